/* Clients that are as exposed as can be when a leader goes, and retry nothing. */
#ifndef SIM_WITNESSES_H
#define SIM_WITNESSES_H

#include "run.h"

/* How long they need to take up their positions. */
#define WITNESSES_LEAD_TIME (400 * MILLISECOND)

/*
 * One holds a short lease by `keep` alone, others queue for it from every daemon, and the rest have
 * requests under way at the moment when the lead time ends.
 */
void witnesses_begin(void);

#endif
