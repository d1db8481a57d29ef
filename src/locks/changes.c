#include "locks/changes.h"

#include <stdlib.h>

#include "base/memory.h"
#include "locks/internal.h"

#define LEAST_CAPACITY 4096

struct change *changes_at(const struct changes *changes, uint64_t place)
{
    return &changes->ring[place & (changes->capacity - 1)];
}

static void resize(struct changes *changes, size_t capacity)
{
    struct change *ring = must_resize(NULL, capacity, sizeof *ring);

    for (uint64_t place = changes->confirmed; place < changes->made; place++)
        ring[place & (capacity - 1)] = *changes_at(changes, place);
    free(changes->ring);
    changes->ring = ring;
    changes->capacity = capacity;
}

static struct change *append(struct changes *changes)
{
    if (changes->made - changes->confirmed == changes->capacity)
        resize(changes, changes->capacity > 0 ? 2 * changes->capacity : LEAST_CAPACITY);
    return changes_at(changes, changes->made++);
}

/* The place for a lease's next change: that of its last, unless it has been sent. */
static uint64_t place_for(struct changes *changes, const struct lease *lease)
{
    if (lease->changed) {
        uint64_t place = changes->confirmed + (lease->change - (uint32_t)changes->confirmed);

        if (place >= changes->sent)
            return place;
        *changes_at(changes, place) = (struct change){.token = lease->token};
    }
    append(changes);
    return changes->made - 1;
}

void changes_note(struct changes *changes, struct lease *lease, enum change_kind kind)
{
    uint64_t place = place_for(changes, lease);

    *changes_at(changes, place) = (struct change){
        .lease = kind == CHANGE_WRITE ? lease : NULL, .token = lease->token, .kind = kind};
    lease->change = (uint32_t)place;
    lease->changed = true;
    changes->unsent_expiries += kind == CHANGE_EXPIRE;
}

uint64_t changes_barrier(struct changes *changes)
{
    if (changes->sent == changes->made)
        *append(changes) = (struct change){0};
    return changes->made;
}

const struct change *changes_take(struct changes *changes)
{
    const struct change *change = changes_at(changes, changes->sent++);

    changes->unsent_expiries -= change->kind == CHANGE_EXPIRE;
    return change;
}

void changes_confirm(struct changes *changes, uint64_t place)
{
    /* A change that was superseded after it was sent is resent only by its successor. */
    if (place < changes->rewound_at)
        return;
    for (; changes->confirmed < place; changes->confirmed++) {
        const struct change *change = changes_at(changes, changes->confirmed);

        if (change->lease != NULL)
            change->lease->changed = false;
        if (change->token > changes->confirmed_token)
            changes->confirmed_token = change->token;
    }
    if (changes->confirmed == changes->made && changes->capacity > LEAST_CAPACITY)
        resize(changes, LEAST_CAPACITY);
}

void changes_rewind(struct changes *changes)
{
    while (changes->sent > changes->confirmed)
        changes->unsent_expiries += changes_at(changes, --changes->sent)->kind == CHANGE_EXPIRE;
    changes->rewound_at = changes->made;
}

void changes_drop(struct changes *changes)
{
    uint64_t made = changes->made;

    for (uint64_t place = changes->confirmed; place < made; place++) {
        if (changes_at(changes, place)->lease != NULL)
            changes_at(changes, place)->lease->changed = false;
    }
    free(changes->ring);
    *changes = (struct changes){.confirmed = made, .sent = made, .made = made};
}
