#include "locks/changes.h"

#include <stdlib.h>

#include "base/memory.h"
#include "locks/internal.h"

#define LEAST_CAPACITY 4096

/* How far large events may run ahead of Redis, in plain changes. */
#define BULK_AHEAD 1024
#define PLAIN_CHANGE_SIZE 128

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

    struct change *change = changes_at(changes, changes->made++);

    *change = (struct change){0};
    return change;
}

static void count_unsent(struct changes *changes, const struct change *change)
{
    changes->unsent_weight += change->weight;
    changes->unsent_bulk += change->in_bulk ? change->weight : 0;
}

static void uncount_unsent(struct changes *changes, const struct change *change)
{
    changes->unsent_weight -= change->weight;
    changes->unsent_bulk -= change->in_bulk ? change->weight : 0;
}

static void fill(struct changes *changes, struct change *place, struct change change,
                 size_t text_size)
{
    uncount_unsent(changes, place);
    *place = change;
    place->weight = (uint32_t)(1 + text_size / PLAIN_CHANGE_SIZE);
    count_unsent(changes, place);
}

static uint64_t place_of(const struct changes *changes, const struct lease *lease)
{
    return changes->confirmed + (lease->change - (uint32_t)changes->confirmed);
}

bool changes_will_send(const struct changes *changes, const struct lease *lease)
{
    return lease->changed && place_of(changes, lease) >= changes->sent;
}

bool changes_is_new_grant(const struct changes *changes, const struct lease *lease)
{
    return lease->token > changes->confirmed_token;
}

/* A lease's next change takes the place of its last, unless that has been sent. */
static struct change *next_change(struct changes *changes, struct lease *lease)
{
    if (changes_will_send(changes, lease))
        return changes_at(changes, place_of(changes, lease));
    if (lease->changed)
        changes_at(changes, place_of(changes, lease))->lease = NULL;
    lease->change = (uint32_t)changes->made;
    lease->changed = true;
    return append(changes);
}

void changes_note(struct changes *changes, struct lease *lease)
{
    fill(changes, next_change(changes, lease),
         (struct change){.lease = lease, .token = lease->token}, lease_text_size(lease));
}

void changes_mark_bulk(struct changes *changes, struct lease *lease)
{
    struct change *change = changes_at(changes, place_of(changes, lease));

    uncount_unsent(changes, change);
    change->in_bulk = true;
    count_unsent(changes, change);
}

/* Under a flood of requests they still get half of every commit. */
bool changes_have_room(const struct changes *changes)
{
    return changes->unsent_bulk < BULK_AHEAD || 2 * changes->unsent_bulk < changes->unsent_weight;
}

void changes_note_end(struct changes *changes, struct lease *lease,
                      const struct lease_ending *ending, bool in_bulk)
{
    struct lease_ending *copy = must_resize(NULL, 1, sizeof *copy + ending->name.size);
    struct change *change = lease != NULL ? next_change(changes, lease) : append(changes);

    *copy = *ending;
    copy->name.data = memcpy(copy + 1, ending->name.data, ending->name.size);
    fill(changes, change,
         (struct change){
             .ending = copy, .token = lease != NULL ? lease->token : 0, .in_bulk = in_bulk},
         ending->name.size);
}

uint64_t changes_barrier(struct changes *changes)
{
    if (changes->sent == changes->made)
        fill(changes, append(changes), (struct change){0}, 0);
    return changes->made;
}

const struct change *changes_take(struct changes *changes)
{
    const struct change *change = changes_at(changes, changes->sent++);

    uncount_unsent(changes, change);
    return change;
}

static void forget(const struct change *change)
{
    if (change->lease != NULL)
        change->lease->changed = false;
    free(change->ending);
}

void changes_confirm(struct changes *changes, uint64_t place)
{
    /* A change that was superseded after it was sent is resent only by its successor. */
    if (place < changes->rewound_at)
        return;
    for (; changes->confirmed < place; changes->confirmed++) {
        const struct change *change = changes_at(changes, changes->confirmed);

        forget(change);
        if (change->token > changes->confirmed_token)
            changes->confirmed_token = change->token;
    }
    if (changes->confirmed == changes->made && changes->capacity > LEAST_CAPACITY)
        resize(changes, LEAST_CAPACITY);
}

void changes_rewind(struct changes *changes)
{
    while (changes->sent > changes->confirmed)
        count_unsent(changes, changes_at(changes, --changes->sent));
    changes->rewound_at = changes->made;
}

void changes_drop(struct changes *changes)
{
    uint64_t made = changes->made;

    for (uint64_t place = changes->confirmed; place < made; place++)
        forget(changes_at(changes, place));
    free(changes->ring);
    *changes = (struct changes){.confirmed = made, .sent = made, .made = made};
}
