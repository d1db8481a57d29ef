/* Holds every reply to the guarantees of picket-guarantees(7). */
#ifndef SIM_CHECKS_H
#define SIM_CHECKS_H

#include "history.h"

/* Also enters the reply in the history. */
void check_reply(struct request *request, const struct reply *reply);

#endif
