/*
 * What a daemon tells the others of its set-up, beside its row in the roster or its record as the
 * leader. No decision rests on it: it lets any daemon answer DOCTOR for all.
 */
#ifndef STORE_PROFILE_H
#define STORE_PROFILE_H

#include "base/buffer.h"

enum disk_kind {
    DISK_DURABLE,
    DISK_IN_MEMORY,
    DISK_OF_CONTAINER,
    DISK_FAILING,
};

/* Zeroed, it tells nothing. */
struct profile {
    duration default_ttl;
    duration max_ttl;
    duration switchover;
    unsigned replica_acks; /* one more than the setting; zero for auto */
    uint64_t users;        /* a digest of their names and rights, without their secrets */
    uint64_t limits;       /* a digest too */
    unsigned disk;         /* the kind that the state directory is on */

    /* Zero for none. */
    wall_time certificate_ends;
    wall_time redis_certificate_ends; /* of the one that it shows to Redis */

    /* Its wall clock against Redis's. */
    duration clock_ahead;
    duration clock_behind;
};

/* These share a row with other fields. */
void profile_write(struct buffer *out, const struct profile *profile);
void profile_read(struct text words, struct profile *profile);

bool profile_equal(const struct profile *a, const struct profile *b);

static inline duration profile_clock_lead(const struct profile *profile)
{
    return profile->clock_ahead - profile->clock_behind;
}

/* Ignores a small change, so that noise rewrites no record. */
void profile_note_clock_lead(struct profile *profile, duration lead);

#endif
