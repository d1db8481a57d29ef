/* The fault table of picket-guarantees(7): one fault at a time, with no grace period, in time. */
#ifndef SIM_DRILLS_H
#define SIM_DRILLS_H

#include "run.h"

struct drill {
    const char *name;
    unsigned least_daemons;
    unsigned least_nodes; /* zero if the private Redis will do */

    /* Returns how long it is until the fault has passed. */
    duration (*inject)(void);

    /* From then until a new epoch serves. Zero if there must be no interruption at all. */
    duration limit;
};

#define DRILL_COUNT 14

extern const struct drill drills[DRILL_COUNT];

#endif
