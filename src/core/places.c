#include "core/places.h"

#include <stdlib.h>

#include "base/memory.h"

#define PLACE_LIFE (10 * SECOND)
#define TICK_BUDGET 1024

struct saved_place {
    struct table_entry entry; /* by the hash of its id */
    uint32_t rest;            /* the hash of the user and the names; a collision costs a place */
    TAILQ_ENTRY(saved_place) link;
    mono_time until;
    struct place place;
    size_t id_size;
    char id[];
};

void places_init(struct places *places, const struct hash_key *key, uint64_t random)
{
    places->era = random | 1;
    places->key = *key;
    table_init(&places->by_request);
    TAILQ_INIT(&places->by_age);
}

static void forget(struct places *places, struct saved_place *saved)
{
    table_remove(&places->by_request, &saved->entry);
    TAILQ_REMOVE(&places->by_age, saved, link);
    free(saved);
}

static void forget_oldest(struct places *places, mono_time through, size_t most)
{
    struct saved_place *saved = TAILQ_FIRST(&places->by_age);

    for (; most > 0 && saved != NULL && saved->until <= through; most--) {
        struct saved_place *next = TAILQ_NEXT(saved, link);

        forget(places, saved);
        saved = next;
    }
}

void places_clear(struct places *places)
{
    forget_oldest(places, FOREVER, SIZE_MAX);
    places->era += 2;
    places->earlier_count = 0;
}

void places_free(struct places *places)
{
    places_clear(places);
    table_free(&places->by_request);
}

static uint32_t hash_rest(const struct places *places, struct place_key key)
{
    return hash_text(&places->key, key.user) * 31 + hash_text(&places->key, key.names);
}

bool places_take(struct places *places, struct place_key key, struct place *place, mono_time now)
{
    if (places->by_request.count == 0)
        return false;

    uint32_t hash = hash_text(&places->key, key.id);
    struct table_entry *entry = NULL;

    while ((entry = table_find(&places->by_request, hash, entry)) != NULL) {
        struct saved_place *saved = CONTAINER_OF(entry, struct saved_place, entry);

        if (text_equal((struct text){saved->id, saved->id_size}, key.id) &&
            saved->rest == hash_rest(places, key)) {
            bool is_fresh = now < saved->until;

            *place = saved->place;
            forget(places, saved);
            return is_fresh;
        }
    }
    return false;
}

void places_save(struct places *places, struct place_key key, struct place place, mono_time now)
{
    struct saved_place *saved = must_allocate(sizeof *saved + key.id.size);
    struct place earlier;

    places_take(places, key, &earlier, now);
    if (places->by_request.count >= places->limit)
        forget_oldest(places, FOREVER, 1);
    saved->rest = hash_rest(places, key);
    saved->until = now + PLACE_LIFE;
    saved->place = place;
    saved->id_size = key.id.size;
    memcpy(saved->id, key.id.data, key.id.size);
    table_add(&places->by_request, &saved->entry, hash_text(&places->key, key.id));
    TAILQ_INSERT_TAIL(&places->by_age, saved, link);
}

lease_time places_convert(struct places *places, uint64_t era, lease_time place,
                          lease_time estimate)
{
    if (era == places->era)
        return place;
    for (size_t i = 0; i < places->earlier_count; i++) {
        if (places->earlier[i].id == era)
            return place + places->earlier[i].offset;
    }
    if (era != 0 && places->earlier_count < ERAS_MAX)
        places->earlier[places->earlier_count++] = (struct era){era, estimate - place};
    return estimate;
}

mono_time places_tick(struct places *places, mono_time now)
{
    forget_oldest(places, now, TICK_BUDGET);
    return TAILQ_EMPTY(&places->by_age) ? FOREVER : TAILQ_FIRST(&places->by_age)->until;
}
