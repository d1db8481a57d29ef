/*
 * Everything that time alone brings about: expiries, timeouts, lapses and broken deadlocks. Each
 * kind of work has its own budget for a pass, so none can stall the loop or starve another.
 */
#include "locks/deadlocks.h"
#include "locks/watches.h"

/* In steps of the search, which are much cheaper than other work. */
#define SEARCH_BUDGET 16384
#define REMEDY_COST 32

static struct waiter *waiter_in(struct wait *wait)
{
    return CONTAINER_OF(wait, struct waiter, wait);
}

/* Returns the work done. */
static long end_watch(struct locks *locks, struct wait *wait, lease_time now)
{
    struct lease *lease = watch_subject(wait);
    enum lease_standing standing =
        lease != NULL ? locks_standing(locks, lease, now) : STANDING_LIVE;

    if (standing != STANDING_OVER)
        return watch_settle(locks, wait,
                            standing == STANDING_LIVE ? VERDICT_HELD : VERDICT_UNCONFIRMED, now);
    watch_put_first(wait);
    expire_if_over(locks, lease, now);
    return 1;
}

void locks_cancel(struct locks *locks, struct wait *wait, lease_time now)
{
    if (wait->is_watch)
        end_watch(locks, wait, now);
    else
        refuse_waiter(locks, waiter_in(wait), VERDICT_CANCELLED, NULL, now);
}

/* Returns the work done. */
static long time_out(struct locks *locks, struct wait *wait, lease_time now)
{
    if (wait->is_watch)
        return end_watch(locks, wait, now);

    struct waiter *waiter = waiter_in(wait);
    long count = waiter->lease->name_count;

    for (long i = 0; i < count; i++)
        expire_overdue_holders(locks, waiter->lease->parts[i].lock, now);
    if (!try_to_admit(locks, waiter, false, now))
        refuse_waiter(locks, waiter, VERDICT_BUSY, NULL, now);
    return count;
}

bool abandon_waits(struct locks *locks, lease_time now)
{
    struct deadline *timeout;

    for (long work = 0; work < WORK_BUDGET && (timeout = heap_last(&locks->timeouts)) != NULL;) {
        struct wait *wait = CONTAINER_OF(timeout, struct wait, timeout);

        if (wait->is_watch) {
            work += watch_settle(locks, wait, VERDICT_UNAVAILABLE, now);
        } else {
            work += waiter_in(wait)->lease->name_count;
            refuse_waiter(locks, waiter_in(wait), VERDICT_UNAVAILABLE, NULL, now);
        }
    }
    locks->abandoning = locks->timeouts.count > 0;
    return !locks->abandoning;
}

static bool may_settle_a_binding(const struct locks *locks)
{
    return !LIST_EMPTY(&locks->unsettled_sessions) && !locks->queues_held &&
           changes_have_room(&locks->changes);
}

/* A wait gets a last chance at its end, and that must not come before earlier waits are back. */
static lease_time next_timeout(const struct locks *locks)
{
    return locks->queues_held ? FOREVER : heap_next(&locks->timeouts);
}

/* Returns how many. */
static size_t expire_leases(struct locks *locks, lease_time now)
{
    struct deadline *due;
    size_t count = 0;

    for (long work = 0; work < WORK_BUDGET && changes_have_room(&locks->changes) &&
                        (due = first_due(locks, now)) != NULL;
         count++) {
        work += CONTAINER_OF(due, struct lease, end)->name_count;
        reap_lease(locks, CONTAINER_OF(due, struct lease, end), now);
    }
    return count;
}

static void break_deadlocks(struct locks *locks, lease_time now)
{
    struct deadlock_remedy remedy;
    long work = SEARCH_BUDGET;

    while (!locks->queues_held && deadlocks_search(locks, &work, &remedy, now)) {
        work -= REMEDY_COST * (long)remedy.waiter->lease->name_count;
        if (remedy.let_pass)
            work -= (long)let_pass(locks, remedy.waiter);
        else
            refuse_waiter(locks, remedy.waiter, VERDICT_DEADLOCK, &remedy.cycle, now);
    }
}

void locks_reap(struct locks *locks, lease_time now)
{
    revocations_sweep(&locks->revocations);
    if (locks->abandoning)
        abandon_waits(locks, now);
    if (locks->paused)
        return;
    locks->admission_work = 0;
    admit_ready(locks, 0, now);
    for (int i = 0; i < WORK_BUDGET && may_settle_a_binding(locks); i++)
        settle_binding(locks, next_unsettled_lease(locks), now);
    admit_ready(locks, expire_leases(locks, now), now);
    for (long work = 0; work < WORK_BUDGET && next_timeout(locks) <= now;)
        work += time_out(locks, CONTAINER_OF(heap_due(&locks->timeouts, now), struct wait, timeout),
                         now);
    break_deadlocks(locks, now);
    admit_ready(locks, 0, now);
    watches_settle_due(locks, now);
}

lease_time locks_next_deadline(const struct locks *locks)
{
    bool has_room = changes_have_room(&locks->changes);

    if (locks->abandoning || revocations_need_sweeping(&locks->revocations))
        return 0;
    if (locks->paused)
        return FOREVER;
    if ((may_admit(locks) && has_room) || may_settle_a_binding(locks) ||
        watches_are_due(locks->watches))
        return 0;

    bool may_expire = has_room && first_due(locks, FOREVER) != NULL;
    lease_time next = time_min(next_timeout(locks), may_expire ? heap_next(&locks->ends) : FOREVER);

    return locks->queues_held ? next : time_min(next, deadlocks_next_search(locks->deadlocks));
}
