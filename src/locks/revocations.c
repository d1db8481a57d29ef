#include "locks/revocations.h"

#include <stdlib.h>

#include "base/memory.h"

#define SWEEP_BUDGET 4096

struct revocation {
    struct table_entry entry;
    struct lease_ending ending; /* its name follows */
};

void revocations_init(struct revocations *revocations)
{
    table_init(&revocations->by_token);
}

/* Forgets up to `most` of those that are no longer wanted. */
static void sweep(struct revocations *revocations, size_t most)
{
    for (; most > 0 && revocations_need_sweeping(revocations); most--) {
        struct revocation *last = revocations->all[--revocations->count];

        table_remove(&revocations->by_token, &last->entry);
        free(last);
    }
    if (revocations->count == 0) {
        free((void *)revocations->all);
        revocations->all = NULL;
    }
}

bool revocations_need_sweeping(const struct revocations *revocations)
{
    return !revocations->wanted && revocations->count > 0;
}

void revocations_sweep(struct revocations *revocations)
{
    if (revocations_need_sweeping(revocations))
        sweep(revocations, SWEEP_BUDGET);
}

void revocations_want(struct revocations *revocations, bool wanted)
{
    revocations->wanted = wanted;
    revocations_sweep(revocations);
}

void revocations_free(struct revocations *revocations)
{
    revocations->wanted = false;
    sweep(revocations, SIZE_MAX);
    table_free(&revocations->by_token);
}

bool revocations_have(const struct revocations *revocations, struct text name, token revoked)
{
    struct table_entry *entry = NULL;

    while ((entry = table_find(&revocations->by_token, hash_number(revoked), entry)) != NULL) {
        const struct lease_ending *ending = &CONTAINER_OF(entry, struct revocation, entry)->ending;

        if (ending->token == revoked && text_equal(ending->name, name))
            return true;
    }
    return false;
}

void revocations_note(struct revocations *revocations, const struct lease_ending *ending)
{
    size_t count = revocations->count;

    if (!revocations->wanted || ending->reason != LEASE_REVOKED ||
        revocations_have(revocations, ending->name, ending->token))
        return;

    struct revocation *revocation = must_allocate(sizeof *revocation + ending->name.size);

    revocation->ending = *ending;
    revocation->ending.name.data = memcpy(revocation + 1, ending->name.data, ending->name.size);
    table_add(&revocations->by_token, &revocation->entry, hash_number(ending->token));
    if ((count & (count - 1)) == 0)
        revocations->all = must_resize((void *)revocations->all, 2 * count + 1, sizeof revocation);
    revocations->all[revocations->count++] = revocation;
}

const struct lease_ending *revocations_at(const struct revocations *revocations, size_t index)
{
    return &revocations->all[index]->ending;
}
