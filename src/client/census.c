#include "client/census.h"

#include <stdio.h>
#include <stdlib.h>

/* What a silent address can add to a client's first call. */
#define STRAGGLER_WAIT (100 * MILLISECOND)

/* The limit of a look that has no answer on the main connection to go by. */
#define LOOK_TIME SECOND

#define SECOND_LOOK_DELAY SECOND
#define VERDICT_LIFE SECOND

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

bool census_init(struct census *census, const struct route *route, SSL_CTX *tls, struct text login)
{
    *census = (struct census){.route = route, .tls = tls, .login = login, .home = SIZE_MAX};
    if (route->count > 1)
        census->members = calloc(route->count, sizeof *census->members);
    return route->count == 1 || census->members != NULL;
}

void census_free(struct census *census)
{
    census_stop(census);
    free(census->members);
}

void census_stop(struct census *census)
{
    for (size_t i = 0; census->state != CENSUS_IDLE && i < census->route->count; i++)
        side_close(&census->members[i].side);
    census->state = CENSUS_IDLE;
}

/* `skipped` answers on the main connection, or is SIZE_MAX. */
static void look(struct census *census, enum census_state state, size_t skipped, mono_time now)
{
    census->state = state;
    census->step_ends_at = skipped == SIZE_MAX ? now + LOOK_TIME : FOREVER;
    census->judged_at = 0;
    for (size_t i = 0; i < census->route->count; i++) {
        const struct server *server = &census->route->servers[i];
        struct member *member = &census->members[i];

        member->answered = member->told_id = member->changed = false;
        if (i == skipped)
            continue;
        channel_open(&member->side.channel, &server->address, census->tls, server->turn);
        buffer_add(&member->side.requests, TEXT("@1 STATS\n"));
    }
}

static void note(struct census *census, size_t index, struct text stats, mono_time now)
{
    struct member *member = &census->members[index];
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
        for (size_t i = 0; i < census->route->count; i++)
            census->members[i].other_store &= ~bit(index);
    }
    if (index == census->route->index)
        census->step_ends_at = time_min(census->step_ends_at, now + STRAGGLER_WAIT);
}

static bool is_recent(const struct census *census, mono_time now)
{
    return census->judged_at != 0 && now < census->judged_at + VERDICT_LIFE;
}

void census_connected(struct census *census, mono_time now)
{
    size_t index = census->route->index;

    if (census->members != NULL && !(is_recent(census, now) && census->members[index].answered))
        look(census, CENSUS_FIRST_LOOK, index, now);
}

void census_greeted(struct census *census, struct text stats, mono_time now)
{
    size_t index = census->route->index;

    if (census->members == NULL)
        return;
    note(census, index, stats, now);
    if (census->state == CENSUS_IDLE && census->members[index].changed)
        look(census, CENSUS_FIRST_LOOK, SIZE_MAX, now);
}

void census_served(struct census *census)
{
    census->home = census->route->index;
}

bool census_refresh(struct census *census, mono_time now)
{
    if (census->state == CENSUS_IDLE && !is_recent(census, now))
        look(census, CENSUS_FIRST_LOOK, SIZE_MAX, now);
    return census->state != CENSUS_IDLE;
}

static bool are_in_conflict(const struct census *census, size_t i, size_t j)
{
    const struct member *a = &census->members[i], *b = &census->members[j];
    bool differ = (a->other_store & bit(j)) != 0 ||
                  (a->place[0] != '\0' && b->place[0] != '\0' && strcmp(a->place, b->place) != 0);

    return differ && ((a->answered && b->answered) || (a->once_shared & bit(j)) == 0);
}

bool census_is_astray(const struct census *census)
{
    return census->home != SIZE_MAX && are_in_conflict(census, census->home, census->route->index);
}

/* Returns true if the two need a second look. */
static bool compare_ids(struct census *census, size_t i, size_t j)
{
    struct member *a = &census->members[i];
    const struct member *b = &census->members[j];

    if (!a->told_id || !b->told_id || strcmp(a->place, b->place) != 0)
        return false;
    if (a->store_id == b->store_id)
        a->once_shared |= bit(j);
    else if (census->state == CENSUS_FIRST_LOOK)
        return (a->other_store & bit(j)) == 0;
    else if (!a->changed && !b->changed)
        a->other_store |= bit(j);
    return false;
}

static void describe_conflict(struct census *census, size_t i, size_t j)
{
    const struct member *a = &census->members[i], *b = &census->members[j];
    const char *aside = strcmp(a->place, b->place) == 0 ? ", on another Redis" : "";
    char first[ADDRESS_TEXT_MAX], second[ADDRESS_TEXT_MAX];

    (void)snprintf(census->conflict, sizeof census->conflict,
                   "%.160s (%s) and %.160s (%s%s) belong to different stores, so each could grant "
                   "the same lock: list only daemons that share one Redis database and namespace",
                   address_format(&census->route->servers[i].address, first), a->place,
                   address_format(&census->route->servers[j].address, second), b->place, aside);
}

static void judge(struct census *census, mono_time now)
{
    size_t count = census->route->count;
    bool in_doubt = false;

    census->has_conflict = false;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < count; j++) {
            in_doubt |= compare_ids(census, i, j);
            if (!census->has_conflict && are_in_conflict(census, i, j)) {
                census->has_conflict = true;
                describe_conflict(census, i, j);
            }
        }
    }
    census_stop(census);
    if (in_doubt) {
        census->state = CENSUS_PAUSE;
        census->step_ends_at = now + SECOND_LOOK_DELAY;
    } else {
        census->judged_at = now;
    }
}

size_t census_interests(const struct census *census, struct pollfd *polled)
{
    size_t count = census->state == CENSUS_IDLE ? 0 : census->route->count;

    for (size_t i = 0; i < count; i++)
        polled[i] = channel_interest(&census->members[i].side.channel);
    return count;
}

static void hear(struct census *census, size_t index, short events, mono_time now)
{
    struct side *side = &census->members[index].side;
    struct answer answer;

    channel_progress(&side->channel, events);
    if (side_read(side, &answer)) {
        note(census, index, answer.json, now);
        side_close(side);
    } else {
        side_flush(side, census->login);
    }
}

mono_time census_next_time(const struct census *census)
{
    if (census->state == CENSUS_IDLE)
        return FOREVER;
    if (census->state == CENSUS_PAUSE || census->step_ends_at >= FOREVER)
        return census->step_ends_at;
    for (size_t i = 0; i < census->route->count; i++) {
        if (channel_interest(&census->members[i].side.channel).fd >= 0)
            return census->step_ends_at;
    }
    return 0;
}

void census_react(struct census *census, const struct pollfd *polled, size_t count, mono_time now)
{
    for (size_t i = 0; i < count; i++) {
        if (polled[i].revents != 0)
            hear(census, i, polled[i].revents, now);
    }
    if (now < census_next_time(census))
        return;
    if (census->state == CENSUS_PAUSE)
        look(census, CENSUS_SECOND_LOOK, SIZE_MAX, now);
    else
        judge(census, now);
}
