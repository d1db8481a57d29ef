#ifndef OS_RANDOM_H
#define OS_RANDOM_H

#include "base/types.h"

/* Fills `memory` from the kernel, so forked processes differ. Returns false with errno set. */
bool random_fill(void *memory, size_t size) __attribute__((warn_unused_result));

#endif
