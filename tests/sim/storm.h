/* Random faults, alone and together. */
#ifndef SIM_STORM_H
#define SIM_STORM_H

#include "daemons.h"

/* Plans no storm unless `wanted`. `over` is called once the last fault has passed. */
void storm_begin(bool wanted, bool private_redis, void (*over)(void *context));

/* Some faults lie in wait for a daemon that is in the middle of a recovery or a compaction. */
void storm_notice_write(const struct daemon *daemon, const struct store_call *call);

#endif
