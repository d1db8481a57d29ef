/* The head of the state hash as this daemon last read it, and for how long it has stood still. */
#ifndef STORE_HEAD_H
#define STORE_HEAD_H

#include "store/records.h"

struct head {
    bool known;      /* read since the last resync */
    bool intact;     /* the position and the leader's record are there, and readable */
    bool has_moved;  /* the last read showed another position than the one before */
    uint64_t format; /* zero if Redis has none */

    /* If Redis has lost these two, they are the last that were seen. */
    struct position position;
    struct leader_record record;
    struct roster roster;

    /* Exactly as they were read, for use as guards. */
    struct buffer counter_text;
    struct buffer position_text;
    struct buffer roster_text;

    mono_time asked_at;        /* when the last read was sent */
    mono_time moved_after;     /* a commit is known to have come after this; else zero */
    mono_time unchanged_since; /* when a reply first showed this position */
};

void head_free(struct head *head);

/* Returns false if the format is too new. */
bool head_read(struct head *head, const struct store_head *texts, mono_time asked_at,
               mono_time now);

/* For how long reads have shown no commit. */
static inline duration head_silence(const struct head *head)
{
    return head->asked_at - head->unchanged_since;
}

/* Whether Redis holds nothing that a leader wrote. */
static inline bool head_is_blank(const struct head *head)
{
    return buffer_size(&head->counter_text) == 0 && buffer_size(&head->position_text) == 0;
}

#endif
