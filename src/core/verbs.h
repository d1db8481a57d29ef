/* The verbs that a core runs: what each needs, and which function carries it out. */
#ifndef CORE_VERBS_H
#define CORE_VERBS_H

#include "core/command.h"

enum verb_trait {
    COSTLY = 1 << 0,           /* waits for a later pass if this one has had its share */
    NO_GRACE = 1 << 1,         /* refused during a grace period */
    WAITS_FOR_READER = 1 << 2, /* put off while its client is behind with reading */
};

unsigned verb_traits(enum verb verb);

/* Returns false, with the job's result, if it asks for more than the settings allow. */
bool verb_check_limits(const struct engine *engine, struct job *job);

void verb_run(struct command *command);

#endif
