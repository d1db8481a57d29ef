/*
 * The places of waits whose connections ended. For a few seconds a resend of such a request takes
 * up its place and its deadline. Meanwhile it is in no queue, and so delays nobody.
 *
 * Also the places of waits from an earlier leader. Their ages would order them only to within the
 * delays of the links, so the first one's age fixes an offset between the two clocks for them all.
 */
#ifndef CORE_PLACES_H
#define CORE_PLACES_H

#include <sys/queue.h>

#include "base/table.h"

struct place {
    lease_time place;
    lease_time deadline;
};

#define ERAS_MAX 4

struct era {
    uint64_t id;
    duration offset; /* from its clock to this one */
};

struct places {
    uint64_t era; /* this clock's */
    struct era earlier[ERAS_MAX];
    size_t earlier_count;

    struct hash_key key;
    struct table by_request;
    TAILQ_HEAD(, saved_place) by_age;
    size_t limit; /* past it, the oldest goes */
};

void places_init(struct places *places, const struct hash_key *key, uint64_t random);
void places_free(struct places *places);

/* A request is known by its id, its user and its names. */
struct place_key {
    struct text id;
    struct text user;
    struct text names;
};

void places_save(struct places *places, struct place_key key, struct place place, mono_time now);

/* Returns false if there is none. Otherwise it is used up. */
bool places_take(struct places *places, struct place_key key, struct place *place, mono_time now);

/* Puts a place from that era on this clock. `estimate` is the same place by the request's age. */
lease_time places_convert(struct places *places, uint64_t era, lease_time place,
                          lease_time estimate);

/* Forgets a bounded number that are too old. Returns when to call it next. */
mono_time places_tick(struct places *places, mono_time now);

/* They are of no use once the lease clock has changed. */
void places_clear(struct places *places);

#endif
