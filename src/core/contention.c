/*
 * Each name hashes to one slot. A conflict on the slot's own name adds to its count, and one on
 * another name takes from it, so the name with most of a slot's conflicts ends up owning it.
 */
#include "core/contention.h"

#include <stdlib.h>

#include "base/limits.h"
#include "base/memory.h"

#define HALF_LIFE (10 * SECOND)

struct slot {
    uint64_t conflicts;
    mono_time halved;
    size_t size;
    char name[LOCK_NAME_MAX];
};

struct contention {
    struct hash_key key;
    struct slot slots[CONTENTION_SLOTS];
};

struct contention *contention_new(const struct hash_key *key)
{
    struct contention *contention = must_allocate(sizeof *contention);

    contention->key = *key;
    return contention;
}

void contention_free(struct contention *contention)
{
    free(contention);
}

static void decay(struct slot *slot, mono_time now)
{
    for (; slot->conflicts > 0 && now - slot->halved >= HALF_LIFE; slot->halved += HALF_LIFE)
        slot->conflicts /= 2;
}

void contention_note(struct contention *contention, struct text name, mono_time now)
{
    struct slot *slot = &contention->slots[hash_text(&contention->key, name) % CONTENTION_SLOTS];

    decay(slot, now);
    if (slot->conflicts == 0) {
        memcpy(slot->name, name.data, name.size);
        slot->size = name.size;
        slot->halved = now;
    }
    if (text_equal((struct text){slot->name, slot->size}, name))
        slot->conflicts++;
    else
        slot->conflicts--;
}

uint64_t contention_of(const struct contention *contention, struct text name)
{
    const struct slot *slot =
        &contention->slots[hash_text(&contention->key, name) % CONTENTION_SLOTS];

    return text_equal((struct text){slot->name, slot->size}, name) ? slot->conflicts : 0;
}

static int by_conflicts(const void *left, const void *right)
{
    const struct contended *a = left;
    const struct contended *b = right;

    return (a->conflicts < b->conflicts) - (a->conflicts > b->conflicts);
}

size_t contention_rank(struct contention *contention, struct contended names[CONTENTION_SLOTS],
                       mono_time now)
{
    size_t count = 0;

    for (struct slot *slot = contention->slots; slot < contention->slots + CONTENTION_SLOTS;
         slot++) {
        decay(slot, now);
        if (slot->conflicts > 0)
            names[count++] = (struct contended){{slot->name, slot->size}, slot->conflicts};
    }
    qsort(names, count, sizeof *names, by_conflicts);
    return count;
}
