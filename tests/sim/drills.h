/* The fault table of picket-guarantees(7): one row at a time, each at its stated cost. */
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

    /* There is a grace period, which a job must survive. The limit is on top of that. */
    bool costs_grace;
};

/* At least this, since a leader's memory counts for no longer, and some outages last for 4 s. */
#define DRILL_MAX_TTL (5 * SECOND)

#define DRILL_COUNT 21

/* The first few strike only the leader, and the other daemons' clients must not notice. */
#define TAKEOVER_DRILL_COUNT 4

extern const struct drill drills[DRILL_COUNT];

#endif
