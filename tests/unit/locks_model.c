/*
 * The lock table against a plain model: one array of requests in arrival order, searched afresh
 * after every step. Each seed also plays Redis, and checks that what it stored restores the same.
 */
#include <stdio.h>
#include <stdlib.h>

#include "locks/recovery.h"
#include "store/lease_record.h"
#include "support/suite.h"

#define SEEDS 300
#define STEPS 400
#define NAMES 6
#define PLAIN_NAMES 5 /* the last name is a semaphore */
#define SLOTS 3
#define SESSIONS 2
#define RECORD_MAX 400

enum stage {
    GONE,
    WAITING,
    HOLDING,
    LINGERING /* it has ended within its minimum hold */
};

struct entry {
    /* The request. */
    unsigned names; /* a bit for each */
    enum lock_kind kind;
    duration ttl, keep, max_hold, min_hold, pin;
    int session;
    char id[REQUEST_ID_MAX];

    /* What the model expects. */
    enum stage expected;
    lease_time gives_up, promised, keep_until, hard_end, min_end, pin_until;
    bool revoked;
    unsigned label;

    /* What the table did, and what Redis would hold. */
    enum stage actual;
    struct wait *wait;
    token token;
    unsigned slot;
    char record[RECORD_MAX];
};

/* Each name has one watch at a time. */
struct watcher {
    struct wait *wait;
    lease_time gives_up;
    bool expected;
    uint64_t holders; /* as the model last had them */
    uint64_t version; /* and the table */
};

static const struct text labels[] = {{"", 0}, {"x", 1}, {"a much longer label", 19}};
static struct watcher watchers[NAMES];
static const struct text names[NAMES] = {{"a", 1}, {"b", 1}, {"c", 1},
                                         {"d", 1}, {"e", 1}, {"pool", 4}};
static struct entry entries[STEPS];
static size_t entry_count;
static struct locks *locks;
static struct origin *origin;
static lease_time now;
static token last_token;
static unsigned seed, first_seed;

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : fixture_fail("seed %u: not %s", first_seed, #condition))

static unsigned pick(size_t choices)
{
    return (unsigned)((size_t)rand_r(&seed) % choices);
}

static duration some_time(void)
{
    return (1 + pick(40)) * MILLISECOND;
}

static duration rarely_some_time(void)
{
    return pick(4) == 0 ? some_time() : 0;
}

/* The model. */

static lease_time end_of(const struct entry *entry, lease_time connection_ends)
{
    lease_time end = entry->promised;

    if (entry->keep_until != 0)
        end = time_max(end, time_min(entry->keep_until, connection_ends) + entry->ttl);

    /* No reply promises more of a pin than one TTL, so only that much outlasts its lifting. */
    end = time_max(end, time_min(entry->pin_until, connection_ends + entry->ttl));
    return time_min(end, entry->hard_end);
}

static bool takes_room(const struct entry *entry)
{
    return entry->expected == HOLDING || entry->expected == LINGERING;
}

static void end_hold(struct entry *entry)
{
    entry->expected = entry->min_end > now ? LINGERING : GONE;
}

/* Differs whenever a follower of the name should hear. */
static uint64_t holders_of(unsigned name)
{
    uint64_t sum = 0;

    for (const struct entry *entry = entries; entry < entries + entry_count; entry++) {
        if (takes_room(entry) && (entry->names >> name & 1))
            sum = (((sum * STEPS + (uint64_t)(entry - entries)) * 5 + entry->expected) * 3 +
                   entry->label) *
                      3 +
                  entry->revoked;
    }
    return sum;
}

static bool is_admissible(const struct entry *entry)
{
    unsigned fellows = 0;

    for (const struct entry *other = entries; other < entries + entry_count; other++) {
        if ((other->names & entry->names) == 0)
            continue;
        if (other->expected == WAITING && other < entry)
            return false;
        if (takes_room(other) && (entry->kind == LOCK_EXCLUSIVE || other->kind == LOCK_EXCLUSIVE))
            return false;
        fellows += takes_room(other);
    }
    return entry->kind != LOCK_SEMAPHORE || fellows < SLOTS;
}

static void settle_model(void)
{
    for (struct entry *entry = entries; entry < entries + entry_count; entry++) {
        if (entry->expected == LINGERING ||
            (entry->expected == HOLDING && end_of(entry, FOREVER) <= now))
            end_hold(entry);
    }
    for (struct entry *entry = entries; entry < entries + entry_count; entry++) {
        if (entry->expected != WAITING)
            continue;
        if (is_admissible(entry)) {
            entry->expected = HOLDING;
            entry->promised = now + entry->ttl;
            entry->keep_until = entry->keep > 0 ? now + entry->keep : 0;
            entry->hard_end = entry->max_hold > 0 ? now + entry->max_hold : FOREVER;
            entry->min_end = now + entry->min_hold;
            entry->pin_until = now + entry->pin;
        } else if (entry->gives_up <= now) {
            entry->expected = GONE;
        }
    }
}

static void stop_keeping(struct entry *entry)
{
    entry->promised = end_of(entry, now);
    entry->keep_until = 0;
}

/* What the table reports. */

static struct entry *entry_with(token wanted)
{
    struct entry *entry = entries;

    while (entry->token != wanted)
        entry++;
    return entry;
}

static void on_settled(void *context, void *handle, const struct outcome *outcome, lease_time at)
{
    struct entry *entry = handle;
    struct lease_view view;

    (void)context, (void)at;
    if (outcome->verdict == VERDICT_SEEN || outcome->verdict == VERDICT_UNAVAILABLE) {
        for (size_t name = 0; name < NAMES; name++)
            watchers[name].wait = handle == &watchers[name] ? NULL : watchers[name].wait;
        return;
    }
    entry->wait = outcome->wait;
    entry->actual = outcome->verdict == VERDICT_QUEUED ? WAITING : GONE;
    if (outcome->verdict != VERDICT_HELD)
        return;
    lease_describe(outcome->lease, &view);
    entry->actual = HOLDING;
    entry->token = view.token;
    entry->slot = view.slot;
}

static void on_granted(void *context, const struct lease *lease, lease_time at)
{
    (void)context, (void)at;
    REQUIRE(lease_token(lease) > last_token);
    last_token = lease_token(lease);
}

static void on_ended(void *context, const struct lease *lease, enum lease_end reason, lease_time at)
{
    struct entry *entry = entry_with(lease_token(lease));

    (void)context, (void)at;
    REQUIRE(reason == LEASE_WITHDRAWN || (reason == LEASE_REVOKED) == entry->revoked);
    REQUIRE(entry->actual == HOLDING);
    entry->actual = GONE;
}

static void on_recalled(void *context, const struct lease *lease, const struct lease_ending *ending)
{
    (void)context, (void)lease;
    REQUIRE(entry_with(ending->token)->actual == GONE);
}

static token next_token(void *context)
{
    (void)context;
    return last_token + 1;
}

static struct locks *new_table(void)
{
    struct locks *table = locks_new(
        &(struct hash_key){{(unsigned char)seed}},
        &(struct locks_events){NULL, on_settled, on_granted, on_ended, on_recalled, next_token});

    locks_set_limits(table, (struct locks_limits){.leases = STEPS, .waiters = STEPS});
    locks_set_paused(table, false);
    return table;
}

/* The steps. */

static struct outcome send_request(struct entry *entry)
{
    struct text chosen[NAMES];
    size_t count = 0;

    for (unsigned i = 0, first = pick(NAMES); i < NAMES; i++) {
        if (entry->names >> (first + i) % NAMES & 1)
            chosen[count++] = names[(first + i) % NAMES];
    }
    return locks_acquire(locks,
                         &(struct lock_request){.names = chosen,
                                                .name_count = count,
                                                .kind = entry->kind,
                                                .limit = entry->kind == LOCK_SEMAPHORE ? SLOTS : 0,
                                                .ttl = entry->ttl,
                                                .wait = time_max(entry->gives_up - now, 0),
                                                .keep = entry->keep,
                                                .max_hold = entry->max_hold,
                                                .min_hold = entry->min_hold,
                                                .pin = entry->pin,
                                                .id = text_of(entry->id),
                                                .origin = origin,
                                                .session = (session_key)entry->session + 1,
                                                .arrival = now,
                                                .handle = entry},
                         now);
}

static void request_anew(void)
{
    struct entry *entry = &entries[entry_count];

    /* No two waits, and no wait and lease, end at one instant: either order would be right. */
    duration wait = pick(4) > 0 ? 3 * some_time() + (duration)entry_count + 1 : 0;

    *entry = (struct entry){.kind = (enum lock_kind)pick(3),
                            .ttl = some_time(),
                            .keep = rarely_some_time(),
                            .max_hold = rarely_some_time(),
                            .min_hold = rarely_some_time(),
                            .pin = 2 * rarely_some_time(),
                            .session = (int)pick(SESSIONS),
                            .gives_up = now + wait,
                            .expected = WAITING};
    entry->names = entry->kind == LOCK_SEMAPHORE ? 1U << PLAIN_NAMES : 1U << pick(PLAIN_NAMES);
    while (entry->kind != LOCK_SEMAPHORE && pick(3) == 0)
        entry->names |= 1U << pick(PLAIN_NAMES);
    if (pick(2) == 0)
        (void)snprintf(entry->id, sizeof entry->id, "request-number-%zu", entry_count);
    entry_count++;

    struct outcome outcome = send_request(entry);

    on_settled(NULL, entry, &outcome, now);
}

static void retry(struct entry *entry)
{
    token before = entry->token;
    struct outcome outcome = send_request(entry);

    on_settled(NULL, entry, &outcome, now);
    REQUIRE(entry->token == before);
    if (entry->expected == HOLDING && entry->keep > 0) {
        stop_keeping(entry);
        entry->keep_until = now + entry->keep;
    }
}

static struct lease *lease_of(struct locks *table, const struct entry *entry)
{
    return locks_find_lease(table, names[__builtin_ctz(entry->names)], entry->token, now);
}

static void repin(struct entry *entry, duration pin)
{
    entry->promised = end_of(entry, now);
    entry->pin_until = now + pin;
}

static void revoke_lease(struct entry *entry)
{
    bool at_once = pick(2) == 0;

    entry->revoked = true;
    locks_revoke(locks, lease_of(locks, entry), at_once, now);
    stop_keeping(entry);
    repin(entry, 0);
    entry->min_end = 0;
    if (at_once)
        end_hold(entry);
}

static void act_as_holder(struct entry *entry)
{
    unsigned choice = pick(8);
    duration time = some_time();

    if (choice < 3 || entry->revoked) {
        locks_release(locks, lease_of(locks, entry), now);
        end_hold(entry);
    } else if (choice < 5) {
        locks_renew(locks, lease_of(locks, entry), time, now);
        entry->promised = time_max(entry->promised, now + time);
    } else if (choice == 5) {
        time *= pick(3);
        locks_pin(locks, lease_of(locks, entry), time, now);
        repin(entry, time);
    } else if (choice == 6) {
        entry->label = pick(COUNT_OF(labels));
        locks_relabel(locks, lease_of(locks, entry), labels[entry->label]);
    } else {
        revoke_lease(entry);
    }
}

static void watch(unsigned name)
{
    struct watcher *watcher = &watchers[name];
    duration wait = some_time();

    if (watcher->wait != NULL)
        locks_cancel(locks, watcher->wait, now);
    REQUIRE(watcher->wait == NULL);
    watcher->wait = locks_watch_name(locks, names[name], wait, watcher, now);
    watcher->gives_up = now + wait;
    watcher->expected = true;
}

static void drop_session(int session)
{
    locks_drop_session(locks, (session_key)session + 1, now);
    for (struct entry *entry = entries; entry < entries + entry_count; entry++) {
        if (entry->expected == HOLDING && entry->session == session)
            stop_keeping(entry);
    }
}

static void take_a_step(void)
{
    struct entry *entry = &entries[entry_count - 1 - pick(entry_count < 15 ? entry_count : 15)];
    unsigned choice = pick(23);

    if (choice < 7) {
        request_anew();
    } else if (choice < 11) {
        now = time_min(now + some_time(), locks_next_deadline(locks));
    } else if (choice == 11) {
        drop_session((int)pick(SESSIONS));
    } else if (choice > 20) {
        watch(pick(NAMES));
    } else if (entry->expected == LINGERING) {
        locks_revoke(locks, lease_of(locks, entry), false, now);
        entry->expected = GONE;
    } else if (choice < 14 && entry->id[0] != '\0' && entry->expected != GONE && !entry->revoked) {
        retry(entry);
    } else if (entry->expected == HOLDING) {
        act_as_holder(entry);
    } else if (entry->expected == WAITING) {
        locks_cancel(locks, entry->wait, now);
        entry->expected = GONE;
    }
}

/* The checks. */

static bool is_about(duration actual, duration expected, duration rounding)
{
    return actual >= expected && actual <= expected + rounding;
}

static void compare_lease(struct locks *table, const struct entry *entry, duration rounding)
{
    const struct lease *lease = lease_of(table, entry);
    bool ended = entry->expected == LINGERING;
    duration lasts = ended ? 0 : end_of(entry, now) - now;
    duration pinned = ended ? 0 : time_max(time_min(entry->pin_until, entry->hard_end) - now, 0);
    duration excludes = time_max(time_max(lasts, pinned), entry->min_end - now);
    struct lease_view view;

    REQUIRE(lease != NULL && lease_has_ended(lease) == ended);
    REQUIRE(is_about(lease_remaining(lease, now), lasts, rounding));
    REQUIRE(is_about(lease_pin_remaining(lease, now), pinned, rounding));
    REQUIRE(is_about(lease_excludes_for(lease, now), excludes, rounding));
    lease_describe(lease, &view);
    REQUIRE(view.slot == entry->slot && view.kind == entry->kind && view.revoked == entry->revoked);
    REQUIRE(text_equal(view.id, text_of(entry->id)) &&
            text_equal(view.owner, labels[entry->label]));
}

static uint64_t version_of(struct locks *table, unsigned name)
{
    return lock_version(locks_find(table, names[name], now));
}

static void compare_watch(unsigned name)
{
    struct watcher *watcher = &watchers[name];
    bool has_changed = holders_of(name) != watcher->holders;

    watcher->expected &= !has_changed && now < watcher->gives_up;
    REQUIRE((watcher->wait != NULL) == watcher->expected);
    REQUIRE((version_of(locks, name) != watcher->version) == has_changed);
    watcher->holders = holders_of(name);
    watcher->version = version_of(locks, name);
}

static void compare_with_model(void)
{
    unsigned slots = 0;
    size_t count = 0;

    for (struct entry *entry = entries; entry < entries + entry_count; entry++) {
        REQUIRE(entry->actual == (entry->expected == LINGERING ? GONE : entry->expected));
        if (!takes_room(entry))
            continue;
        count++;
        compare_lease(locks, entry, 0);
        if (entry->kind == LOCK_SEMAPHORE) {
            REQUIRE(entry->slot < SLOTS && (slots >> entry->slot & 1) == 0);
            slots |= 1U << entry->slot;
        }
    }
    REQUIRE(locks_lease_count(locks) == count);
    for (unsigned name = 0; name < NAMES; name++)
        compare_watch(name);
}

static void commit(size_t most)
{
    struct changes *changes = locks_changes(locks);

    for (size_t i = 0; i < most && changes_unsent(changes) > 0; i++) {
        const struct change *change = changes_take(changes);
        struct buffer record = {0};

        if (change->lease != NULL)
            lease_record_write(&record, change->lease, false);
        if (change->lease != NULL || change->ending != NULL)
            REQUIRE(text_copy(entry_with(change->token)->record, RECORD_MAX, buffer_text(&record)));
        buffer_free(&record);
    }
    if (pick(5) == 0)
        changes_rewind(changes);
    else if (pick(2) == 0)
        changes_confirm(changes, changes->sent);
}

/* Wherever a commit ends, Redis holds no conflict. */
static struct locks *restore(void)
{
    struct locks *successor = new_table();
    struct origin *stored_origin = origin_new(origin->peer, origin->user);

    for (struct entry *entry = entries; entry < entries + entry_count; entry++) {
        struct stored_lease stored;

        if (entry->record[0] == '\0')
            continue;
        REQUIRE(lease_record_read(entry->token, text_of(entry->record), TEXT(""), &stored));
        REQUIRE(locks_replay(successor, &stored, stored_origin));
    }
    origin_drop(stored_origin);
    return successor;
}

static void compare_with_successor(void)
{
    commit(SIZE_MAX);

    struct locks *successor = restore();

    locks_reap(successor, now);
    REQUIRE(locks_lease_count(successor) == locks_lease_count(locks));
    for (struct entry *entry = entries; entry < entries + entry_count; entry++) {
        if (takes_room(entry))
            compare_lease(successor, entry, MILLISECOND);
    }
    for (unsigned name = 0; name < NAMES; name++)
        REQUIRE(version_of(successor, name) == watchers[name].version);
    locks_free(successor);
}

static void run_seed(void)
{
    locks = new_table();
    origin = origin_new(TEXT("127.0.0.1:1"), TEXT(""));
    memset(watchers, 0, sizeof watchers);
    entry_count = 0;
    last_token = 0;
    now = MINUTE;
    request_anew();
    for (int step = 1; step < STEPS; step++) {
        locks_reap(locks, now);
        settle_model();
        compare_with_model();
        commit(pick(3));
        if (step % 10 == 0)
            locks_free(restore());
        if (step % 50 == 0)
            compare_with_successor();
        take_a_step();
    }
    locks_set_paused(locks, true);
    locks_abandon(locks, now);
    locks_free(locks);
    REQUIRE(origin->references == 1);
    origin_drop(origin);
}

START_TEST(the_table_agrees_with_a_plain_model)
{
    for (first_seed = 1; first_seed <= SEEDS; first_seed++) {
        seed = first_seed;
        run_seed();
    }
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("locks model", the_table_agrees_with_a_plain_model);
}
