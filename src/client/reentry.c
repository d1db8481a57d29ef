#include "client/reentry.h"

#include <search.h>

#include "client/failure.h"

static int compare(const void *left, const void *right)
{
    const struct held_name *a = left, *b = right;

    if (a->thread != b->thread)
        return a->thread < b->thread ? -1 : 1;
    return strcmp(a->name, b->name);
}

bool reentry_add(struct picket_lock *lock)
{
    for (size_t i = 0; i < lock->name_count; i++) {
        lock->names[i].thread = thread_serial();

        struct held_name **found = tsearch(&lock->names[i], &lock->client->held_names, compare);

        if (found == NULL)
            return false;
        lock->names[i].indexed = *found == &lock->names[i];
    }
    return true;
}

void reentry_remove(struct picket_lock *lock)
{
    for (size_t i = 0; i < lock->name_count; i++) {
        if (lock->names[i].indexed)
            (void)tdelete(&lock->names[i], &lock->client->held_names, compare);
        lock->names[i].indexed = false;
    }
}

static struct picket_lock *holder_of(const struct held_name *held)
{
    struct held_name **found = tfind(held, &held->lock->client->held_names, compare);

    return found != NULL ? (*found)->lock : NULL;
}

enum picket_result reentry_find(const struct picket_lock *wanted, struct picket_lock **held)
{
    struct picket_lock *lock = holder_of(&wanted->names[0]);

    *held = NULL;
    for (size_t i = 1; i < wanted->name_count; i++)
        if (holder_of(&wanted->names[i]) != lock)
            return failure_set(PICKET_CONFLICT, "this thread holds some of these names already: "
                                                "take them all in its first call");
    if (lock == NULL)
        return PICKET_OK;
    if (lock->limit != wanted->limit || (lock->shared && !wanted->shared))
        return failure_set(PICKET_CONFLICT,
                           "this thread holds %s as another kind of lock: release that first",
                           hold_name(wanted));
    *held = lock;
    return PICKET_OK;
}
