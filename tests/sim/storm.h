/* Random faults, alone and together. */
#ifndef SIM_STORM_H
#define SIM_STORM_H

#include "daemons.h"

enum storm_force {
    STORM_NONE,
    STORM_STILL, /* no faults but the plot's */
    STORM_LIGHT,
    STORM_FULL,
};

/* Unless there is none, `over` is called once the plot is over and the last fault has passed. */
void storm_begin(enum storm_force force, bool private_redis, void (*over)(void *context));

/* Some faults lie in wait for a daemon that is in the middle of a recovery or a compaction. */
void storm_notice_write(const struct daemon *daemon, const struct store_call *call);

#endif
