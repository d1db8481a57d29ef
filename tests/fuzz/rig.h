/* The real service on a private Redis that answers at once, with a clock that moves when told. */
#ifndef FUZZ_RIG_H
#define FUZZ_RIG_H

#include "service/service.h"
#include "sim/dataset.h"

/* Returns NULL if the witness is refused. The wall clock stands at zero, so tokens are short. */
struct service *rig_open(const struct dataset *dataset, struct text witness,
                         const struct service_policy *policy);

/* Free every client first. */
void rig_close(void);

mono_time rig_now(void);
const struct dataset *rig_dataset(void);

/* Runs the service until it has nothing to do before `time` has passed. */
void rig_run(duration time);

#endif
