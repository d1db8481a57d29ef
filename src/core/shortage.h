/* What is refused while memory is short, apart from ACQUIRE, which the lock table refuses. */
#ifndef CORE_SHORTAGE_H
#define CORE_SHORTAGE_H

#include "core/command.h"

/* Returns true, having answered, if the job would take memory that this level does not allow. */
bool shortage_refuses(const struct command *command, enum memory_level level);

#endif
