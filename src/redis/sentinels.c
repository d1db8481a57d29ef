#include "redis/sentinels.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "redis/connection.h"
#include "redis/info.h"

#define POLL_TIME (200 * MILLISECOND)

struct sentinel {
    struct connection connection;
    struct sentinels *group;
    struct address address;

    /* Questions are numbered from 1. A failure settles all that are outstanding. */
    uint64_t asked;
    uint64_t settled;
    uint64_t first_fresh;

    bool votes;
    struct address vote;
    char problem[REASON_MAX]; /* unless it votes */
};

struct sentinels {
    char *primary_name;
    void (*heard)(void *context);
    void *context;
    struct event *timer;
    char problem[2 * REASON_MAX];
    size_t count;
    struct sentinel members[];
};

static void on_failed(struct connection *connection, const char *why, const char *error)
{
    struct sentinel *sentinel = CONTAINER_OF(connection, struct sentinel, connection);

    (void)error;
    sentinel->settled = sentinel->asked;
    sentinel->votes = false;
    (void)snprintf(sentinel->problem, sizeof sentinel->problem, "%s", why);
    sentinel->group->heard(sentinel->group->context);
}

static void on_answer(struct connection *connection, const redisReply *reply)
{
    struct sentinel *sentinel = CONTAINER_OF(connection, struct sentinel, connection);

    sentinel->vote = (struct address){0};
    if (reply->elements != 2 || !node_address_set(&sentinel->vote, reply_text(reply->element[0]),
                                                  reply_text(reply->element[1]))) {
        connection_fail(connection, "it knows no primary of that name: check redis.primary_name");
        return;
    }
    sentinel->settled++;
    sentinel->votes = true;
    sentinel->group->heard(sentinel->group->context);
}

static void ask(struct sentinel *sentinel)
{
    if (!connection_is_open(&sentinel->connection))
        connection_open(&sentinel->connection, &sentinel->address);
    connection_ask(&sentinel->connection, REDIS_REPLY_ARRAY, on_answer,
                   "SENTINEL get-master-addr-by-name %s", sentinel->group->primary_name);
    connection_flush(&sentinel->connection);
    sentinel->asked++;
}

static void on_poll(evutil_socket_t fd, short what, void *context)
{
    struct sentinels *sentinels = context;

    (void)fd;
    (void)what;
    for (size_t i = 0; i < sentinels->count; i++)
        if (connection_is_idle(&sentinels->members[i].connection))
            ask(&sentinels->members[i]);
    timer_start(sentinels->timer, POLL_TIME);
}

void sentinels_ask(struct sentinels *sentinels)
{
    for (size_t i = 0; i < sentinels->count; i++) {
        ask(&sentinels->members[i]);
        sentinels->members[i].first_fresh = sentinels->members[i].asked;
    }
    timer_start(sentinels->timer, POLL_TIME);
}

static enum verdict tally(const struct sentinels *sentinels, const struct address *primary,
                          bool only_fresh)
{
    size_t votes = 0;
    size_t awaited = 0;

    for (size_t i = 0; i < sentinels->count; i++) {
        const struct sentinel *sentinel = &sentinels->members[i];

        if (sentinel->settled < (only_fresh ? sentinel->first_fresh : 1))
            awaited++;
        else if (sentinel->votes && address_equal(&sentinel->vote, primary))
            votes++;
    }
    if (2 * votes > sentinels->count)
        return VERDICT_YES;
    return awaited > 0 ? VERDICT_PENDING : VERDICT_NO;
}

enum verdict sentinels_confirm(const struct sentinels *sentinels, const struct address *primary)
{
    return tally(sentinels, primary, true);
}

enum verdict sentinels_primary(const struct sentinels *sentinels, struct address *primary)
{
    enum verdict verdict = VERDICT_NO;

    for (size_t i = 0; i < sentinels->count && verdict != VERDICT_YES; i++) {
        *primary = sentinels->members[i].vote;
        verdict = tally(sentinels, primary, false);
    }
    return verdict;
}

const char *sentinels_problem(struct sentinels *sentinels)
{
    const char *cause = "they disagree, as they do during a failover";

    for (size_t i = sentinels->count; i-- > 0;)
        if (!sentinels->members[i].votes && sentinels->members[i].settled > 0)
            cause = sentinels->members[i].problem;
    (void)snprintf(sentinels->problem, sizeof sentinels->problem,
                   "no majority of the Sentinels (%zu of %zu) names one primary; %s",
                   sentinels->count / 2 + 1, sentinels->count, cause);
    return sentinels->problem;
}

struct sentinels *sentinels_new(const struct dialer *dialer, const struct address *addresses,
                                size_t count, const char *primary_name,
                                void (*heard)(void *context), void *context)
{
    struct sentinels *sentinels =
        must_allocate(sizeof *sentinels + count * sizeof sentinels->members[0]);

    sentinels->primary_name = must_copy(primary_name);
    sentinels->heard = heard;
    sentinels->context = context;
    sentinels->timer = dialer_event(dialer, -1, 0, on_poll, sentinels);
    sentinels->count = count;
    for (size_t i = 0; i < count; i++) {
        struct sentinel *sentinel = &sentinels->members[i];

        connection_init(&sentinel->connection, dialer, on_failed);
        sentinel->connection.to_sentinel = true;
        sentinel->group = sentinels;
        sentinel->address = addresses[i];
    }
    return sentinels;
}

void sentinels_free(struct sentinels *sentinels)
{
    if (sentinels == NULL)
        return;
    for (size_t i = 0; i < sentinels->count; i++)
        connection_free(&sentinels->members[i].connection);
    event_free(sentinels->timer);
    free(sentinels->primary_name);
    free(sentinels);
}
