#include "client/store_check.h"

#include <stdio.h>
#include <stdlib.h>

/* What a silent address can add to a client's first call. */
#define STRAGGLER_WAIT (100 * MILLISECOND)

/* The limit of a look that has no answer on the main connection to go by. */
#define LOOK_TIME SECOND

#define SECOND_LOOK_DELAY SECOND
#define RESULT_LIFE SECOND

#define PLACE_SIZE 128

_Static_assert(SERVERS_MAX <= 64, "a set of addresses is one word");

struct member {
    struct side side;
    char place[PLACE_SIZE]; /* its namespace and database, in words; empty if never told */
    uint64_t store_id;      /* the latest that it told */

    /* In the latest look. */
    bool answered;
    bool told_id;
    bool changed;

    /* Sets of the other addresses. */
    uint64_t once_shared;
    uint64_t other_store; /* shown by two looks */
};

static uint64_t bit(size_t index)
{
    return (uint64_t)1 << index;
}

bool store_check_init(struct store_check *check, const struct route *route, SSL_CTX *tls,
                      struct text login)
{
    *check = (struct store_check){.route = route, .tls = tls, .login = login, .home = SIZE_MAX};
    if (route->count > 1)
        check->members = calloc(route->count, sizeof *check->members);
    return route->count == 1 || check->members != NULL;
}

void store_check_free(struct store_check *check)
{
    store_check_stop(check);
    free(check->members);
}

void store_check_stop(struct store_check *check)
{
    for (size_t i = 0; check->state != STORE_CHECK_IDLE && i < check->route->count; i++)
        side_close(&check->members[i].side);
    check->state = STORE_CHECK_IDLE;
}

/* `skipped` answers on the main connection, or is SIZE_MAX. */
static void look(struct store_check *check, enum store_check_state state, size_t skipped,
                 mono_time now)
{
    check->state = state;
    check->step_ends_at = skipped == SIZE_MAX ? now + LOOK_TIME : FOREVER;
    check->judged_at = 0;
    for (size_t i = 0; i < check->route->count; i++) {
        const struct route_entry *server = &check->route->servers[i];
        struct member *member = &check->members[i];

        member->answered = member->told_id = member->changed = false;
        if (i == skipped)
            continue;
        channel_open(&member->side.channel, &server->address, check->tls, server->turn);
        buffer_add(&member->side.requests, TEXT("@1 STATS\n"));
    }
}

static void note(struct store_check *check, size_t index, struct text stats, mono_time now)
{
    struct member *member = &check->members[index];
    struct text namespace = report_field(stats, "namespace");
    struct text database = report_field(stats, "database");
    char place[PLACE_SIZE] = "";
    uint64_t store_id = 0;

    if (namespace.size > 0)
        (void)snprintf(place, sizeof place, "namespace %.*s, database %.*s", TEXT_ARGS(namespace),
                       TEXT_ARGS(database));
    member->answered = true;
    member->told_id = text_to_number(report_field(stats, "store_id"), &store_id);
    member->changed =
        strcmp(place, member->place) != 0 || (member->told_id && store_id != member->store_id);
    if (member->changed) {
        memcpy(member->place, place, sizeof place);
        member->store_id = store_id;
        member->other_store = 0;
        for (size_t i = 0; i < check->route->count; i++)
            check->members[i].other_store &= ~bit(index);
    }
    if (index == check->route->index)
        check->step_ends_at = time_min(check->step_ends_at, now + STRAGGLER_WAIT);
}

static bool is_recent(const struct store_check *check, mono_time now)
{
    return check->judged_at != 0 && now < check->judged_at + RESULT_LIFE;
}

void store_check_connected(struct store_check *check, mono_time now)
{
    size_t index = check->route->index;

    if (check->members != NULL && !(is_recent(check, now) && check->members[index].answered))
        look(check, STORE_CHECK_FIRST_LOOK, index, now);
}

void store_check_greeted(struct store_check *check, struct text stats, mono_time now)
{
    size_t index = check->route->index;

    if (check->members == NULL)
        return;
    note(check, index, stats, now);
    if (check->state == STORE_CHECK_IDLE && check->members[index].changed)
        look(check, STORE_CHECK_FIRST_LOOK, SIZE_MAX, now);
}

void store_check_served(struct store_check *check)
{
    check->home = check->route->index;
}

bool store_check_refresh(struct store_check *check, mono_time now)
{
    if (check->state == STORE_CHECK_IDLE && !is_recent(check, now))
        look(check, STORE_CHECK_FIRST_LOOK, SIZE_MAX, now);
    return check->state != STORE_CHECK_IDLE;
}

static bool are_in_conflict(const struct store_check *check, size_t i, size_t j)
{
    const struct member *a = &check->members[i], *b = &check->members[j];
    bool differ = (a->other_store & bit(j)) != 0 ||
                  (a->place[0] != '\0' && b->place[0] != '\0' && strcmp(a->place, b->place) != 0);

    return differ && ((a->answered && b->answered) || (a->once_shared & bit(j)) == 0);
}

bool store_check_is_astray(const struct store_check *check)
{
    return check->home != SIZE_MAX && are_in_conflict(check, check->home, check->route->index);
}

/* Returns true if the two need a second look. */
static bool compare_ids(struct store_check *check, size_t i, size_t j)
{
    struct member *a = &check->members[i];
    const struct member *b = &check->members[j];

    if (!a->told_id || !b->told_id || strcmp(a->place, b->place) != 0)
        return false;
    if (a->store_id == b->store_id)
        a->once_shared |= bit(j);
    else if (check->state == STORE_CHECK_FIRST_LOOK)
        return (a->other_store & bit(j)) == 0;
    else if (!a->changed && !b->changed)
        a->other_store |= bit(j);
    return false;
}

static void describe_conflict(struct store_check *check, size_t i, size_t j)
{
    const struct member *a = &check->members[i], *b = &check->members[j];
    const char *aside = strcmp(a->place, b->place) == 0 ? ", on another Redis" : "";
    char first[ADDRESS_TEXT_MAX], second[ADDRESS_TEXT_MAX];

    (void)snprintf(check->conflict, sizeof check->conflict,
                   "%.160s (%s) and %.160s (%s%s) belong to different stores, so each could grant "
                   "the same lock: list only daemons that share one Redis database and namespace",
                   address_format(&check->route->servers[i].address, first), a->place,
                   address_format(&check->route->servers[j].address, second), b->place, aside);
}

static void judge(struct store_check *check, mono_time now)
{
    size_t count = check->route->count;
    bool in_doubt = false;

    check->has_conflict = false;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < count; j++) {
            in_doubt |= compare_ids(check, i, j);
            if (!check->has_conflict && are_in_conflict(check, i, j)) {
                check->has_conflict = true;
                describe_conflict(check, i, j);
            }
        }
    }
    store_check_stop(check);
    if (in_doubt) {
        check->state = STORE_CHECK_PAUSE;
        check->step_ends_at = now + SECOND_LOOK_DELAY;
    } else {
        check->judged_at = now;
    }
}

size_t store_check_interests(const struct store_check *check, struct pollfd *polled)
{
    size_t count = check->state == STORE_CHECK_IDLE ? 0 : check->route->count;

    for (size_t i = 0; i < count; i++)
        polled[i] = channel_interest(&check->members[i].side.channel);
    return count;
}

static void hear(struct store_check *check, size_t index, short events, mono_time now)
{
    struct side *side = &check->members[index].side;
    struct answer answer;

    channel_progress(&side->channel, events);
    if (side_read(side, &answer)) {
        note(check, index, answer.body, now);
        side_close(side);
    } else {
        side_flush(side, check->login);
    }
}

mono_time store_check_next_time(const struct store_check *check)
{
    if (check->state == STORE_CHECK_IDLE)
        return FOREVER;
    if (check->state == STORE_CHECK_PAUSE || check->step_ends_at >= FOREVER)
        return check->step_ends_at;
    for (size_t i = 0; i < check->route->count; i++) {
        if (channel_interest(&check->members[i].side.channel).fd >= 0)
            return check->step_ends_at;
    }
    return 0;
}

void store_check_react(struct store_check *check, const struct pollfd *polled, size_t count,
                       mono_time now)
{
    for (size_t i = 0; i < count; i++) {
        if (polled[i].revents != 0)
            hear(check, i, polled[i].revents, now);
    }
    if (now < store_check_next_time(check))
        return;
    if (check->state == STORE_CHECK_PAUSE)
        look(check, STORE_CHECK_SECOND_LOOK, SIZE_MAX, now);
    else
        judge(check, now);
}
