/* The real service on a private Redis that answers at once, with a clock that moves when told. */
#ifndef FUZZ_RIG_H
#define FUZZ_RIG_H

#include "service/service.h"
#include "sim/dataset.h"

/* Every byte of the secret for links. */
#define RIG_SECRET_BYTE 0x5a

/* Returns NULL if the state file is refused. The wall clock stands at 10, so tokens are short. */
struct service *rig_open(const struct dataset *dataset, struct text state_file,
                         const struct service_policy *policy);

/* Kills the service, and starts another on what it left. Free every client first. */
struct service *rig_restart(void);

/* Kills it, and starts another daemon, which has dialled it and takes over in a second. */
struct service *rig_stand_by(void);

/* Free every client first. */
void rig_close(void);

mono_time rig_now(void);

/* Runs the service until it has nothing to do before `time` has passed. */
void rig_run(duration time);

#endif
