/*
 * The service's handling of deadlocks against a plain model, through the protocol alone.
 *
 * The model knows who holds and who waits from the replies, and works everything else out afresh
 * from one definition. A set of requests is stuck if none of them could be granted even after every
 * other request had gone, and every lease that none of them lists had been released. From that:
 *
 * - A refusal must name a true cycle, in which the refused request is the youngest, within a set
 *   that is stuck whatever the order of the queues. Each refusal is judged on what the earlier ones
 *   left, so a second one for the same cycle fails.
 * - No such set is left among the requests that have waited for 1.5 s.
 * - A request passes another only if it has been on a cycle.
 * - Once the clients release all that they may, every queue empties.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "fuzz/rig.h"
#include "support/suite.h"

#define SEEDS 1500
#define ROUNDS 3
#define REQUESTS_IN_A_ROUND 21
#define PLAIN_NAMES 6 /* a to f; g is a semaphore with two slots, and h has three */
#define NAMES 8
#define REQUEST_MAX 512

#define LOOKED_AT_AFTER SECOND
#define BROKEN_WITHIN (1500 * MILLISECOND)
#define SLICE (25 * MILLISECOND)

/* One bit for each request, the oldest lowest. A lease is the request that it was granted to. */
typedef uint64_t set;

#define ONLY(member) ((set)1 << (member))
#define SET_FOREACH(member, of)                                                                    \
    for (set member##_rest = (of), member = 0; take_oldest(&member##_rest, &member);)

struct wish {
    unsigned names; /* a bit for each */
    bool shared;
    set lists;
    mono_time arrived;
    mono_time gives_up;
    token token;
};

enum order {
    ANY_ORDER,
    QUEUE_ORDER,
    ORDER_AFTER_PASSES, /* which no reply shows: whoever may pass may be ahead, or behind */
};

/* What the seeds must bring about between them, or the test shows nothing. */
enum sight {
    SAW_REFUSAL,
    SAW_OWN_LOCK,
    SAW_LONG_CYCLE,
    SAW_READER,
    SAW_SEMAPHORE,
    SAW_SEVERAL_NAMES,
    SAW_LEASE_LISTED_TWICE,
    SAW_OVERLAP,
    SAW_BYSTANDER,
    SAW_CYCLE_WITH_A_FREE_SLOT,
    SAW_PASS,
    SIGHT_COUNT,
};

static struct {
    struct wish wishes[ROUNDS * REQUESTS_IN_A_ROUND];
    unsigned count;
    set waiting;
    set held;
    set foreign; /* leases of another user */
    set revoked;
    set may_pass;
    mono_time changed_at;
} model;

static struct client *own;
static struct client *other_user;
static unsigned seed, first_seed;
static unsigned sights[SIGHT_COUNT];
static struct buffer story;

static void fail_unless_true(bool condition, const char *spelled)
{
    if (condition)
        return;
    (void)fprintf(stderr, "%.*s", TEXT_ARGS(buffer_text(&story)));
    fixture_fail("seed %u: not %s", first_seed, spelled);
}

#define REQUIRE(condition) fail_unless_true(condition, #condition)

static unsigned pick(size_t choices)
{
    return (unsigned)((size_t)rand_r(&seed) % choices);
}

static unsigned size_of(set members)
{
    return (unsigned)__builtin_popcountll(members);
}

static bool take_oldest(set *members, set *oldest)
{
    if (*members == 0)
        return false;
    *oldest = (set)__builtin_ctzll(*members);
    *members &= *members - 1;
    return true;
}

static set pick_from(set members)
{
    for (unsigned skipped = pick(size_of(members)); skipped > 0; skipped--)
        members &= members - 1;
    return (set)__builtin_ctzll(members);
}

/* The model. */

static unsigned slots_of(set name)
{
    return name < PLAIN_NAMES ? 0 : (unsigned)name - PLAIN_NAMES + 2;
}

static set with_any_of(unsigned names, set among)
{
    set found = 0;

    SET_FOREACH (each, among)
        found |= (model.wishes[each].names & names) != 0 ? ONLY(each) : 0;
    return found;
}

/* Those of `leases` that would keep the request from `name`, if they were the only ones. */
static set in_the_way(set request, set name, set leases)
{
    set holders = with_any_of(1U << name, leases);

    if (slots_of(name) > 0)
        return size_of(holders) >= slots_of(name) ? holders : 0;
    SET_FOREACH (holder, holders)
        if (model.wishes[request].shared && model.wishes[holder].shared)
            holders &= ~ONLY(holder);
    return holders;
}

static set all_in_the_way(set request, set leases)
{
    set found = 0;

    SET_FOREACH (name, model.wishes[request].names)
        found |= in_the_way(request, name, leases);
    return found;
}

static set ahead_of(set request, set among)
{
    return with_any_of(model.wishes[request].names, among & (ONLY(request) - 1));
}

static set listed_by(set requests)
{
    set listed = 0;

    SET_FOREACH (request, requests)
        listed |= model.wishes[request].lists;
    return listed & model.held & ~model.foreign & ~model.revoked;
}

static set listers_of(set leases, set among)
{
    set found = 0;

    SET_FOREACH (request, among)
        found |= (listed_by(ONLY(request)) & leases) != 0 ? ONLY(request) : 0;
    return found;
}

static set waits_for(set request, set among, enum order order)
{
    set found = listers_of(all_in_the_way(request, listed_by(among)), among);

    if (order != ANY_ORDER)
        found |= ahead_of(request, among);
    if (order == ORDER_AFTER_PASSES)
        found |= with_any_of(model.wishes[request].names, among & model.may_pass & ~ONLY(request));
    return found;
}

/* The largest subset that is stuck. */
static set stuck(set requests, enum order order)
{
    for (set before = 0; before != requests;) {
        before = requests;
        SET_FOREACH (request, before)
            if (waits_for(request, requests, order) == 0)
                requests &= ~ONLY(request);
    }
    return requests;
}

static set reached_from(set request, set among, enum order order)
{
    set reached = waits_for(request, among, order);

    for (set visited = 0; visited != reached;) {
        set next = (set)__builtin_ctzll(reached & ~visited);

        visited |= ONLY(next);
        reached |= waits_for(next, among, order);
    }
    return reached;
}

/*
 * The requests that are stuck with this one through no fault but their own, or none. That leaves
 * out a cycle through a semaphore whose other slots are only held up by some other deadlock.
 */
static set deadlock_of(set request)
{
    set members = model.waiting;

    for (set before = 0; before != members;) {
        before = members;
        members = stuck(members, ANY_ORDER);
        members &= reached_from(request, members, ANY_ORDER);

        set reached = members;

        SET_FOREACH (member, reached)
            if ((reached_from(member, reached, ANY_ORDER) & ONLY(request)) == 0)
                members &= ~ONLY(member);
    }
    return members;
}

static set waiting_since(mono_time time)
{
    set found = 0;

    SET_FOREACH (request, model.waiting)
        found |= model.wishes[request].arrived <= time ? ONLY(request) : 0;
    return found;
}

static void note_change(void)
{
    set suspects = stuck(model.waiting, QUEUE_ORDER);

    SET_FOREACH (request, suspects & ~model.may_pass)
        model.may_pass |= reached_from(request, suspects, QUEUE_ORDER) & ONLY(request);

    /* A pass can close another cycle, through a lease that the next one to pass has listed. */
    suspects = (model.may_pass & model.waiting) != 0 ? model.waiting & ~model.may_pass : 0;
    SET_FOREACH (request, listers_of(model.held, suspects))
        SET_FOREACH (other, reached_from(request, model.waiting, ORDER_AFTER_PASSES))
            model.may_pass |= waits_for(other, model.waiting, ANY_ORDER) & ONLY(request);
    model.changed_at = rig_now();
}

/* The replies. */

static void take_grant(set request, const char *reply)
{
    set passed = ahead_of(request, model.waiting);

    REQUIRE(all_in_the_way(request, model.held) == 0);
    REQUIRE(passed == 0 || (model.may_pass & ONLY(request)) != 0);
    sights[SAW_PASS] += passed != 0;
    model.wishes[request].token = strtoull(reply + strlen("OK "), NULL, 10);
    model.held |= ONLY(request);
}

static struct text quoted_after(const char *reply, const char *key)
{
    const char *found = strstr(reply, key);

    REQUIRE(found != NULL);

    struct text rest = text_of(found + strlen(key));

    return text_cut(&rest, '"');
}

/* Takes one word off "a -> b -> a". */
static struct text next_step(struct text *steps)
{
    struct text step = text_cut(steps, ' ');

    REQUIRE(step.size > 0 && (steps->size == 0 || text_equal(text_cut(steps, ' '), TEXT("->"))));
    return step;
}

/* Returns the leases on the cycle that the reply names, which may run only through `members`. */
static set follow_cycle(set victim, set members, const char *reply)
{
    struct text names = quoted_after(reply, " cycle=\"");
    struct text owners = quoted_after(reply, " owners=\"");
    struct text first_name = next_step(&names), first_owner = next_step(&owners);
    struct text name = first_name, owner = first_owner;
    set askers = ONLY(victim), leases = 0;

    while (names.size > 0) {
        set lock = (set)(name.data[0] - 'a'), blockers = 0;
        uint64_t lease = 0;

        REQUIRE(name.size == 1 && lock < NAMES);
        REQUIRE(text_to_number(owner, &lease) && lease < model.count);
        SET_FOREACH (asker, with_any_of(1U << lock, askers))
            blockers |= in_the_way(asker, lock, model.held);
        REQUIRE((blockers & ~leases & ONLY(lease)) != 0);
        askers = listers_of(ONLY(lease), members);
        leases |= ONLY(lease);
        name = next_step(&names);
        owner = next_step(&owners);
    }
    REQUIRE(leases != 0 && (askers & ONLY(victim)) != 0);
    REQUIRE(owners.size == 0 && text_equal(name, first_name) && text_equal(owner, first_owner));
    return leases;
}

static void take_refusal(set victim, const char *reply)
{
    set members = deadlock_of(victim);

    REQUIRE((members & ONLY(victim)) != 0);
    REQUIRE(rig_now() >= model.wishes[victim].arrived + LOOKED_AT_AFTER);

    set no_younger = members & (ONLY(victim) * 2 - 1);
    set leases = follow_cycle(victim, no_younger, reply);

    sights[SAW_REFUSAL]++;
    sights[SAW_OWN_LOCK] += size_of(leases) == 1;
    sights[SAW_LONG_CYCLE] += size_of(leases) > 2;
    sights[SAW_OVERLAP] += stuck(members & ~ONLY(victim), ANY_ORDER) != 0;
    sights[SAW_BYSTANDER] += (stuck(model.waiting, ANY_ORDER) & ~members) > ONLY(victim);
    SET_FOREACH (lease, leases) {
        const struct wish *wish = &model.wishes[lease];

        sights[SAW_READER] += wish->shared;
        sights[SAW_SEMAPHORE] += wish->names >> PLAIN_NAMES != 0;
        sights[SAW_SEVERAL_NAMES] += size_of(wish->names) > 1;
        sights[SAW_LEASE_LISTED_TWICE] += size_of(listers_of(ONLY(lease), model.waiting)) > 1;
    }
}

/* Only an ACQUIRE has a tag. */
static void take_reply(struct text line)
{
    char reply[2 * REQUEST_MAX];
    uint64_t request = 0;

    buffer_printf(&story, "%.3f < %.*s\n", (double)rig_now() / SECOND, TEXT_ARGS(line));
    if (!text_starts_with(line, TEXT("@"))) {
        REQUIRE(text_starts_with(line, TEXT("OK")) ||
                text_equal(line, TEXT("LOST reason=revoked")));
        return;
    }
    text_cut(&line, '@');
    REQUIRE(text_to_number(text_cut(&line, ' '), &request) && request < model.count);
    REQUIRE((model.waiting & ONLY(request)) != 0 && text_copy(reply, sizeof reply, line));
    if (text_starts_with(line, TEXT("OK ")))
        take_grant(request, reply);
    else if (strstr(reply, " reason=deadlock ") != NULL)
        take_refusal(request, reply);
    else
        REQUIRE(text_starts_with(line, TEXT("BUSY ")) &&
                rig_now() >= model.wishes[request].gives_up);
    model.waiting &= ~ONLY(request);
    note_change();
}

static void take_replies(struct client *client)
{
    struct text output = client_output(client);

    for (struct text rest = output; rest.size > 0;)
        take_reply(text_cut(&rest, '\n'));
    client_sent(client, output.size, rig_now());
}

static void check_nobody_waits_in_vain(void)
{
    REQUIRE(stuck(waiting_since(rig_now() - BROKEN_WITHIN), ANY_ORDER) == 0);
    if (rig_now() - model.changed_at < SLICE)
        return;
    SET_FOREACH (request, model.waiting) {
        set rivals = with_any_of(model.wishes[request].names, model.waiting) & ~ONLY(request);

        REQUIRE(all_in_the_way(request, model.held) != 0 || ahead_of(request, rivals) != 0 ||
                (rivals & model.may_pass) != 0);
    }
}

static void let_pass(duration time)
{
    for (; time > 0; time -= SLICE) {
        rig_run(time_min(time, SLICE));
        take_replies(own);
        take_replies(other_user);
        check_nobody_waits_in_vain();
    }
}

/* The clients. */

static FORMAT_AT(2) void say(struct client *client, const char *format, ...)
{
    char line[2 * REQUEST_MAX];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    buffer_printf(&story, "%.3f > %s", (double)rig_now() / SECOND, line);
    note_change();
    client_receive(client, text_of(line), rig_now());
    let_pass(MILLISECOND);
}

static void spell_terms(struct buffer *terms, const struct wish *wish)
{
    const char *joint = "";

    SET_FOREACH (name, wish->names) {
        buffer_printf(terms, "%s%c", joint, (char)('a' + name));
        if (slots_of(name) > 0)
            buffer_printf(terms, " limit=%u", slots_of(name));
        joint = " and=";
    }
    joint = " holding=";
    SET_FOREACH (lease, wish->lists) {
        buffer_printf(terms, "%s%" PRIu64, joint, model.wishes[lease].token);
        joint = ",";
    }
    if (wish->shared)
        buffer_printf(terms, " shared=yes");
    if (wish->gives_up == FOREVER)
        buffer_printf(terms, " wait=forever");
    else
        buffer_printf(terms, " wait=%dms", (int)((wish->gives_up - wish->arrived) / MILLISECOND));
}

/* What a seed's clients are like. */
struct habits {
    unsigned plain_names;
    unsigned semaphores; /* in eight requests; and so are the rest */
    unsigned readers;
    unsigned several_names;
    unsigned listing;
};

static struct wish choose_request(const struct habits *habits)
{
    struct wish wish = {.names = 1U << pick(habits->plain_names), .arrived = rig_now()};

    if (pick(8) < habits->semaphores) {
        wish.names = 1U << (PLAIN_NAMES + (pick(4) == 0));
    } else {
        wish.shared = pick(8) < habits->readers;
        while (pick(8) < habits->several_names)
            wish.names |= 1U << pick(habits->plain_names);
    }
    wish.gives_up = pick(8) > 0 ? FOREVER : rig_now() + pick(3000) * MILLISECOND;
    for (int i = 0; i < 3 && model.held != 0; i++)
        if (pick(8) < habits->listing >> (i > 0))
            wish.lists |= ONLY(pick_from(model.held));

    /* Or most cycles would be of one request. */
    if (pick(8) > 0)
        wish.lists &= ~with_any_of(wish.names, wish.lists);
    return wish;
}

static void acquire(const struct habits *habits)
{
    set request = model.count++;
    struct wish *wish = &model.wishes[request];
    struct buffer terms = {0};

    *wish = choose_request(habits);
    if (pick(16) == 0) {
        /* It does not wait, so all that happens later is told on one connection, in order. */
        wish->gives_up = rig_now();
        model.foreign |= ONLY(request);
    }
    spell_terms(&terms, wish);
    model.waiting |= ONLY(request);
    say(model.foreign & ONLY(request) ? other_user : own,
        "@%u ACQUIRE %.*s owner=%u ttl=1m keep=1h\n", (unsigned)request,
        TEXT_ARGS(buffer_text(&terms)), (unsigned)request);
    buffer_free(&terms);
}

static char name_of(set lease)
{
    return (char)('a' + __builtin_ctz(model.wishes[lease].names));
}

static void release(set lease)
{
    model.held &= ~ONLY(lease);
    say(own, "RELEASE %c %" PRIu64 "\n", name_of(lease), model.wishes[lease].token);
}

static void revoke_lease(set lease)
{
    model.revoked |= ONLY(lease);
    say(own, "REVOKE %c token=%" PRIu64 "\n", name_of(lease), model.wishes[lease].token);
}

static void cancel(set request)
{
    model.wishes[request].gives_up = rig_now();
    say(own, "CANCEL %u\n", (unsigned)request);
}

static void note_free_slots(void)
{
    set old = waiting_since(rig_now() - BROKEN_WITHIN);

    SET_FOREACH (request, with_any_of(~0U << PLAIN_NAMES, old))
        SET_FOREACH (other, listers_of(all_in_the_way(request, model.held), old))
            sights[SAW_CYCLE_WITH_A_FREE_SLOT] +=
                (waits_for(other, old, ANY_ORDER) & ONLY(request)) != 0;
}

static void take_a_step(const struct habits *habits, unsigned haste)
{
    unsigned choice = pick(32);
    set unlisted = model.held & ~listed_by(model.waiting);

    if (choice < 4 && unlisted != 0)
        release(pick_from(unlisted));
    else if (choice == 4 && model.held != 0)
        (pick(2) == 0 ? release : revoke_lease)(pick_from(model.held));
    else if (choice == 5 && model.waiting != 0)
        cancel(pick_from(model.waiting));
    else if (choice < 12)
        let_pass(pick(1600 >> haste) * MILLISECOND);
    else
        acquire(habits);
    note_free_slots();
}

static void drain(void)
{
    while ((model.waiting | model.held) != 0) {
        set unlisted = model.held & ~listed_by(model.waiting);

        if (unlisted != 0)
            release(pick_from(unlisted));
        else
            let_pass(SLICE);
        REQUIRE(rig_now() - model.changed_at <= BROKEN_WITHIN);
    }
}

static void run_seed(void)
{
    static const struct user users[] = {{.name = "own", .secret = {"s", 1}, .admin = true},
                                        {.name = "other", .secret = {"s", 1}}};
    struct service_policy policy = {
        .users = users, .user_count = COUNT_OF(users), .limits = {.leases = 100, .waiters = 100}};
    struct service *service = rig_open(&empty_dataset, TEXT(""), &policy);

    memset(&model, 0, sizeof model);
    buffer_clear(&story);
    own = client_new(service, &own, "127.0.0.1:1", rig_now());
    other_user = client_new(service, &other_user, "127.0.0.1:2", rig_now());
    say(own, "AUTH own s\n");
    say(other_user, "AUTH other s\n");
    for (unsigned round = 1; round <= ROUNDS; round++) {
        struct habits habits = {2 + pick(PLAIN_NAMES - 1), 0, 0, 0, 0};
        unsigned haste = pick(6);

        habits.semaphores = pick(3) * 2;
        habits.readers = pick(3) * 3;
        habits.several_names = pick(3);
        habits.listing = 2 + pick(7);
        while (model.count < round * REQUESTS_IN_A_ROUND)
            take_a_step(&habits, haste);
        let_pass(pick(2) * BROKEN_WITHIN);
        drain();
    }
    client_free(own, rig_now());
    client_free(other_user, rig_now());
    rig_close();
}

START_TEST(each_deadlock_costs_one_request_and_nothing_else_costs_any)
{
    for (first_seed = 1; first_seed <= SEEDS; first_seed++) {
        seed = first_seed;
        run_seed();
    }
    buffer_free(&story);
    for (size_t i = 0; i < SIGHT_COUNT; i++)
        ck_assert_msg(sights[i] >= SEEDS / 100, "sight %zu was seen only %u times", i, sights[i]);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("deadlocks model", each_deadlock_costs_one_request_and_nothing_else_costs_any);
}
