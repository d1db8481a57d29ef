/* A deadlock's cycle in words, for its refusal and for the log. */
#ifndef CORE_CYCLES_H
#define CORE_CYCLES_H

#include "base/buffer.h"
#include "core/account.h"
#include "locks/locks.h"

/* Each appends "a -> b -> a". Where `reader` may not use a lock, it says "(hidden)". */
void cycle_add_names(struct buffer *out, const struct cycle *cycle, const struct account *reader);
void cycle_add_owners(struct buffer *out, const struct cycle *cycle, const struct account *reader);

/* For the log, which hides nothing, and quotes what users wrote. */
void cycle_add_story(struct buffer *out, const struct cycle *cycle);

#endif
