#include "locks/watches.h"

#include <stdlib.h>

#include "base/memory.h"

/* So many hear of a loss in the commit that causes it. */
#define PROMPT_WATCHES 16

/* Its result describes up to so many holders, and as many waiters. */
#define DESCRIBED_MAX 100

struct watch {
    struct wait wait;
    TAILQ_ENTRY(watch) link;
    struct subject *subject;
    uint64_t version;
};

struct subject {
    struct table_entry by_name;
    TAILQ_HEAD(, watch) watches;
    size_t count;
    size_t unreviewed; /* since the latest event; it is due while there are any */
    TAILQ_ENTRY(subject) due_link;

    struct lease *lease; /* until it is lost */
    enum lease_end reason;
    struct text name; /* empty if it is about a lease */
};

struct watches {
    struct table by_name;
    TAILQ_HEAD(, subject) due;
};

struct watches *watches_new(void)
{
    struct watches *watches = must_allocate(sizeof *watches);

    table_init(&watches->by_name);
    TAILQ_INIT(&watches->due);
    return watches;
}

void watches_free(struct watches *watches)
{
    table_free(&watches->by_name);
    free(watches);
}

static struct subject *subject_new(struct text name)
{
    struct subject *subject = must_allocate(sizeof *subject + name.size);

    TAILQ_INIT(&subject->watches);
    subject->name = text_copy_to((char *)(subject + 1), name);
    return subject;
}

static struct subject *find_subject(const struct watches *watches, struct text name, uint32_t hash)
{
    struct table_entry *entry = NULL;

    while ((entry = table_find(&watches->by_name, hash, entry)) != NULL) {
        if (text_equal(CONTAINER_OF(entry, struct subject, by_name)->name, name))
            return CONTAINER_OF(entry, struct subject, by_name);
    }
    return NULL;
}

static struct watch *add_watch(struct locks *locks, struct subject *subject, lease_time until,
                               void *handle)
{
    struct watch *watch = must_allocate(sizeof *watch);

    watch->wait.is_watch = true;
    watch->wait.handle = handle;
    watch->subject = subject;
    TAILQ_INSERT_TAIL(&subject->watches, watch, link);
    subject->count++;
    heap_set(&locks->timeouts, &watch->wait.timeout, time_min(until, FOREVER));
    return watch;
}

struct wait *watch_lease(struct locks *locks, struct lease *lease, lease_time until, void *handle)
{
    struct lease_options *options = lease_options(lease);

    if (options->watched == NULL) {
        options->watched = subject_new(TEXT(""));
        options->watched->lease = lease;
    }
    return &add_watch(locks, options->watched, until, handle)->wait;
}

struct wait *watch_name(struct locks *locks, struct text name, uint64_t version, lease_time until,
                        void *handle)
{
    uint32_t hash = lock_hash(locks, name);
    struct subject *subject = find_subject(locks->watches, name, hash);

    if (subject == NULL) {
        subject = subject_new(name);
        table_add(&locks->watches->by_name, &subject->by_name, hash);
    }

    struct watch *watch = add_watch(locks, subject, until, handle);

    watch->version = version;
    return &watch->wait;
}

static void set_unreviewed(struct watches *watches, struct subject *subject, size_t count)
{
    if (subject->unreviewed == 0 && count > 0)
        TAILQ_INSERT_TAIL(&watches->due, subject, due_link);
    if (subject->unreviewed > 0 && count == 0)
        TAILQ_REMOVE(&watches->due, subject, due_link);
    subject->unreviewed = count;
}

static void remove_watch(struct locks *locks, struct watch *watch)
{
    struct subject *subject = watch->subject;

    heap_remove(&locks->timeouts, &watch->wait.timeout);
    TAILQ_REMOVE(&subject->watches, watch, link);
    free(watch);
    if (--subject->count < subject->unreviewed)
        set_unreviewed(locks->watches, subject, subject->count);
    if (subject->count > 0)
        return;
    if (subject->name.size > 0)
        table_remove(&locks->watches->by_name, &subject->by_name);
    if (subject->lease != NULL)
        subject->lease->options->watched = NULL;
    free(subject);
}

static const struct lock *lock_of(const struct locks *locks, const struct subject *subject)
{
    return lock_lookup(locks, subject->name, subject->by_name.hash);
}

static long described(size_t count)
{
    return count < DESCRIBED_MAX ? (long)count : DESCRIBED_MAX;
}

long watch_settle(struct locks *locks, struct wait *wait, enum verdict verdict, lease_time now)
{
    struct watch *watch = CONTAINER_OF(wait, struct watch, wait);
    const struct subject *subject = watch->subject;
    struct outcome outcome = {.verdict = verdict, .lease = subject->lease};
    long work = 1;

    if (verdict != VERDICT_UNAVAILABLE && subject->name.size > 0)
        outcome = (struct outcome){.verdict = VERDICT_SEEN, .lock = lock_of(locks, subject)};
    else if (verdict != VERDICT_UNAVAILABLE && subject->lease == NULL)
        outcome = (struct outcome){.verdict = VERDICT_LOST, .reason = subject->reason};
    if (outcome.lock != NULL)
        work +=
            described(lock_holder_count(outcome.lock)) + described(lock_waiter_count(outcome.lock));
    locks->events.settled(locks->events.context, wait->handle, &outcome, now);
    remove_watch(locks, watch);
    return work;
}

struct lease *watch_subject(const struct wait *wait)
{
    return ((const struct watch *)wait)->subject->lease;
}

void watch_put_first(struct wait *wait)
{
    struct watch *watch = CONTAINER_OF(wait, struct watch, wait);

    TAILQ_REMOVE(&watch->subject->watches, watch, link);
    TAILQ_INSERT_HEAD(&watch->subject->watches, watch, link);
}

void watches_note_loss(struct locks *locks, struct lease *lease, enum lease_end reason,
                       lease_time now)
{
    struct subject *subject = lease->options != NULL ? lease->options->watched : NULL;

    if (subject == NULL)
        return;
    lease->options->watched = NULL;
    subject->lease = NULL;
    subject->reason = reason;
    set_unreviewed(locks->watches, subject, subject->count);
    for (size_t left = subject->count < PROMPT_WATCHES ? subject->count : PROMPT_WATCHES; left > 0;
         left--)
        watch_settle(locks, &TAILQ_FIRST(&subject->watches)->wait, VERDICT_LOST, now);
}

void watches_note_change(struct locks *locks, const struct lock *lock)
{
    struct watches *watches = locks->watches;

    if (watches->by_name.count == 0)
        return;

    struct subject *subject = find_subject(watches, lock_name(lock), lock->entry.hash);

    if (subject != NULL)
        set_unreviewed(watches, subject, subject->count);
}

bool watches_are_due(const struct watches *watches)
{
    return !TAILQ_EMPTY(&watches->due);
}

/* The holders may have changed and changed back, or the watch may be newer than the change. */
static long review(struct locks *locks, struct subject *subject, lease_time now)
{
    struct watches *watches = locks->watches;
    struct watch *watch = TAILQ_FIRST(&subject->watches);
    size_t left = subject->unreviewed - 1;

    /* Subjects take turns, so that one with a crowd delays no other. */
    set_unreviewed(watches, subject, 0);
    set_unreviewed(watches, subject, left);
    if (subject->name.size == 0 || lock_version(lock_of(locks, subject)) != watch->version)
        return watch_settle(locks, &watch->wait, VERDICT_SEEN, now);
    TAILQ_REMOVE(&subject->watches, watch, link);
    TAILQ_INSERT_TAIL(&subject->watches, watch, link);
    return 1;
}

void watches_settle_due(struct locks *locks, lease_time now)
{
    for (long work = 0; work < WORK_BUDGET && watches_are_due(locks->watches);)
        work += review(locks, TAILQ_FIRST(&locks->watches->due), now);
}
