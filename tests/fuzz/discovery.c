/*
 * Any replies, from Redis nodes and Sentinels, to the questions of the real discovery code.
 *
 * The first byte picks the topology. The rest is a stream of replies in RESP, which go to the
 * connections in the order in which they asked. After an error reply that nothing expects, the
 * connection fails with it, as a real one does, and so redirections are read too.
 */
#include <ctype.h>

#include "discovery/discovery.h"
#include "discovery/refusal.h"
#include "fuzz.h"
#include "redis/questions.h"

#define CONNECTIONS_MAX 128

struct peer_connection {
    bool open;
    uint64_t asked; /* the number of its outstanding question, or zero */
    struct probe *probe;
    unsigned questions;
};

static struct peer_connection connections[CONNECTIONS_MAX]; /* the first is the primary's */
static uint64_t questions_asked;
static bool is_up;

static void require_plain(const char *message)
{
    REQUIRE(message[0] != '\0');
    for (; *message != '\0'; message++)
        REQUIRE(*message >= ' ' && *message <= '~');
}

static void open_one(struct peer_connection *connection, const struct endpoint *target)
{
    REQUIRE(!connection->open && target->host[0] != '\0' && is_one_word(text_of(target->host)));
    connection->open = true;
}

static void ask(void *context, void *channel, unsigned questions)
{
    struct peer_connection *connection = channel;

    (void)context;
    REQUIRE(connection->open && connection->asked == 0);
    connection->asked = ++questions_asked;
    connection->questions = questions;
}

static void close_one(void *context, void *channel)
{
    (void)context;
    REQUIRE(((struct peer_connection *)channel)->open);
    *(struct peer_connection *)channel = (struct peer_connection){0};
}

static void *open_side(void *context, struct probe *probe, const struct endpoint *target,
                       bool is_sentinel)
{
    struct peer_connection *connection = &connections[1];

    (void)context;
    (void)is_sentinel;
    while (connection->open)
        REQUIRE(++connection < connections + CONNECTIONS_MAX);
    open_one(connection, target);
    connection->probe = probe;
    return connection;
}

static void connect_primary(void *context, const struct endpoint *target, bool asking)
{
    (void)context;
    (void)asking;
    open_one(connections, target);
}

static void ask_primary(void *context, unsigned questions)
{
    ask(context, connections, questions);
}

static void disconnect_primary(void *context)
{
    close_one(context, connections);
}

static void on_up(void *context, const struct primary *primary)
{
    (void)context;
    REQUIRE(!is_up && primary->node.run_id[0] != '\0');
    is_up = true;
}

static void on_down(void *context, const char *why)
{
    (void)context;
    require_plain(why);
    is_up = false;
}

/* The store writes these into records whose words are separated by blanks. */
static void require_words(const struct redis_node *node)
{
    REQUIRE(is_one_word(text_of(node->address)) && is_one_word(text_of(node->run_id)) &&
            is_one_word(text_of(node->replid)) && is_one_word(text_of(node->previous_replid)));
}

static void on_checked(void *context, const struct topology_report *report)
{
    (void)context;
    REQUIRE(is_up && (report->facts == NULL) == (report->confirmation == PRIMARY_UNCONFIRMED));
    if (report->confirmation != PRIMARY_CONFIRMED)
        require_plain(report->why);
    if (report->facts == NULL)
        return;
    require_words(&report->facts->primary);
    REQUIRE(report->facts->replica_count <= REDIS_REPLICAS_MAX);
    for (size_t i = 0; i < report->facts->replica_count; i++)
        require_words(&report->facts->replicas[i]);
}

static void on_warning(void *context, const char *message)
{
    (void)context;
    require_plain(message);
}

static struct peer_connection *longest_waiting(void)
{
    struct peer_connection *first = NULL;

    for (size_t i = 0; i < CONNECTIONS_MAX; i++)
        if (connections[i].asked != 0 && (first == NULL || connections[i].asked < first->asked))
            first = &connections[i];
    return first;
}

static void fail(struct discovery *discovery, const struct peer_connection *connection,
                 const char *cause, const char *error, mono_time now)
{
    if (connection->probe != NULL)
        discovery_failed(discovery, connection->probe, cause, now);
    else
        discovery_primary_failed(discovery, cause, error, now);
}

/* Returns false when the input ends. */
static bool answer(struct discovery *discovery, struct peer_connection *connection,
                   redisReader *reader, mono_time now)
{
    static struct inquiry inquiry;
    char cause[CAUSE_MAX];

    for (inquiry_begin(&inquiry, connection->questions); !inquiry_is_complete(&inquiry);) {
        redisReply *reply;

        if (redisReaderGetReply(reader, (void **)&reply) != REDIS_OK || reply == NULL)
            return false;

        bool is_error = reply->type == REDIS_REPLY_ERROR && inquiry.next->type != REPLY_ANY;
        const char *fault = is_error ? cause : inquiry_read(&inquiry, reply);

        if (is_error)
            refusal_explain(cause, reply->str, connection->probe != NULL);
        if (fault != NULL)
            fail(discovery, connection, fault, is_error ? reply->str : "", now);
        freeReplyObject(reply);
        if (fault != NULL)
            return true;
    }
    connection->asked = 0;
    if (connection->probe != NULL)
        discovery_answered(discovery, connection->probe, &inquiry.answer, now);
    else
        discovery_primary_answered(discovery, &inquiry.answer, now);
    return true;
}

/* hiredis allocates for as many elements as an array announces. */
static bool announces_a_long_array(const uint8_t *data, size_t size)
{
    for (size_t i = 0; i + 4 < size; i++)
        if (data[i] == '*' && isdigit(data[i + 1]) && isdigit(data[i + 2]) &&
            isdigit(data[i + 3]) && isdigit(data[i + 4]))
            return true;
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct endpoint endpoints[] = {{1, "a"}, {1, "b"}, {1, "c"}};
    static const struct discovery_host host = {
        NULL,      connect_primary, ask_primary, disconnect_primary, open_side, ask,
        close_one, on_up,           on_down,     on_checked,         on_warning};

    if (size == 0 || announces_a_long_array(data, size))
        return 0;

    const struct discovery_options options = {.endpoints = endpoints,
                                              .endpoint_count = data[0] & 1 ? 3 : 1,
                                              .sentinels = data[0] & 2,
                                              .private_redis = (data[0] & 7) == 4,
                                              .default_ttl = 30 * SECOND};
    struct discovery *discovery = discovery_new(&options, &host);
    redisReader *reader = redisReaderCreate();
    bool more = redisReaderFeed(reader, (const char *)data + 1, size - 1) == REDIS_OK;

    memset(connections, 0, sizeof connections);
    is_up = false;
    for (mono_time now = 0; more; now += data[0] & 8 ? SECOND : 30 * MILLISECOND) {
        if (discovery_due(discovery) <= now)
            discovery_tick(discovery, now);
        discovery_check(discovery, now);
        if (longest_waiting() != NULL)
            more = answer(discovery, longest_waiting(), reader, now);
    }
    discovery_free(discovery);
    for (size_t i = 1; i < CONNECTIONS_MAX; i++)
        REQUIRE(!connections[i].open);
    redisReaderFree(reader);
    return 0;
}
