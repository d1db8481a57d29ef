#include "client/reentry.h"

#include <search.h>

#include "client/failure.h"

static int compare(const void *left, const void *right)
{
    const struct name_claim *a = left, *b = right;

    if (a->thread != b->thread)
        return a->thread < b->thread ? -1 : 1;
    return strcmp(a->name, b->name);
}

bool reentry_add(struct picket_lock *lock)
{
    for (size_t i = 0; i < lock->name_count; i++) {
        struct name_claim **found = tsearch(&lock->claims[i], &lock->client->claims, compare);

        if (found == NULL)
            return false;
        lock->claims[i].indexed = *found == &lock->claims[i];
    }
    return true;
}

void reentry_remove(struct picket_lock *lock)
{
    for (size_t i = 0; i < lock->name_count; i++) {
        if (lock->claims[i].indexed)
            (void)tdelete(&lock->claims[i], &lock->client->claims, compare);
        lock->claims[i].indexed = false;
    }
}

static struct picket_lock *holder_of(const struct name_claim *claim)
{
    struct name_claim **found = tfind(claim, &claim->lock->client->claims, compare);

    return found != NULL ? (*found)->lock : NULL;
}

enum picket_result reentry_find(const struct picket_lock *wanted, struct picket_lock **held)
{
    struct picket_lock *lock = holder_of(&wanted->claims[0]);
    const char *loss;

    *held = NULL;
    for (size_t i = 1; i < wanted->name_count; i++)
        if (holder_of(&wanted->claims[i]) != lock)
            return failure_set(PICKET_CONFLICT, "this thread holds some of these names already: "
                                                "take them all in its first call");
    if (lock == NULL)
        return PICKET_OK;
    if (lock->limit != wanted->limit || (lock->shared && !wanted->shared))
        return failure_set(PICKET_CONFLICT,
                           "this thread holds %s as another kind of lock: release that first",
                           hold_name(wanted));
    if ((loss = picket_loss_reason(lock)) != NULL)
        return failure_lost(loss);
    *held = lock;
    return PICKET_OK;
}
