/*
 * The places of waits whose connections ended. For a few seconds a resend of such a request takes
 * up its place and its deadline. Meanwhile it is in no queue, and so delays nobody.
 */
#ifndef CORE_PLACES_H
#define CORE_PLACES_H

#include <sys/queue.h>

#include "base/table.h"

struct place {
    lease_time place;
    lease_time deadline;
};

struct places {
    struct hash_key key;
    struct table by_request;
    TAILQ_HEAD(, saved_place) by_age;
    size_t limit; /* past it, the oldest goes */
};

void places_init(struct places *places, const struct hash_key *key);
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

/* Forgets a bounded number that are too old. Returns when to call it next. */
mono_time places_tick(struct places *places, mono_time now);

/* They are of no use once the lease clock has changed. */
void places_clear(struct places *places);

#endif
