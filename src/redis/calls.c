#include "redis/calls.h"

#include <stdlib.h>

#include "base/memory.h"
#include "discovery/refusal.h"
#include "os/clock.h"
#include "os/log.h"

/* Fields in a page: few enough that neither Redis nor this loop stalls on one. */
#define SCAN_COUNT 1500

/* Longer than WAIT may take, and shorter than a client's request may wait. */
#define REPLY_TIME (1500 * MILLISECOND)

/* With no success between them, this many are no coincidence. */
#define DIGEST_FAILURES_MAX 3

mono_time reporter_begin(const struct reporter *reporter)
{
    if (reporter->reported != NULL)
        reporter->reported(reporter->context);
    return clock_now();
}

static struct calls *calls_of(struct redis_connection *connection)
{
    return CONTAINER_OF(connection, struct calls, channel.connection);
}

/* Call it before queueing a command that names a key. */
static void prepare_keys(struct redis_connection *connection, bool asking)
{
    if (asking)
        redis_connection_ask(connection, REDIS_REPLY_STATUS, NULL, "ASKING");
}

static struct call_reply outcome_of(const redisReply *reply)
{
    return (struct call_reply){.applied = (reply->integer & SCRIPT_APPLIED) != 0,
                               .full = (reply->integer & SCRIPT_FULL) != 0};
}

static void on_plain_result(struct redis_connection *connection, const redisReply *reply)
{
    struct calls *calls = calls_of(connection);
    struct call_reply outcome = outcome_of(reply);

    store_called(calls->reporter->store, &outcome, reporter_begin(calls->reporter));
}

static void on_result(struct redis_connection *connection, const redisReply *reply)
{
    calls_of(connection)->pending.reply = outcome_of(reply);
}

/* EVAL can do all that EVALSHA does, for the price of sending the script each time. */
static void note_digest_failure(struct calls *calls, const char *error)
{
    if (strcasestr(error, "evalsha") != NULL)
        calls->digest_failures = DIGEST_FAILURES_MAX;
    else if (strstr(error, "NOSCRIPT") != NULL || refusal_cure(error, false) == NULL)
        calls->digest_failures++;
    if (calls->digest_failures == DIGEST_FAILURES_MAX)
        log_warning("EVALSHA does not work on this Redis, so each commit now carries the whole "
                    "script, which is slower; allow that command, and restart picketd");
}

static bool is_digest_result(struct redis_connection *connection, const redisReply *reply)
{
    if (reply->type == REDIS_REPLY_INTEGER) {
        calls_of(connection)->digest_failures = 0;
        return true;
    }
    if (reply->type == REDIS_REPLY_ERROR)
        note_digest_failure(calls_of(connection), reply->str);
    redis_connection_reject(connection, reply);
    return false;
}

static void on_plain_digest_result(struct redis_connection *connection, const redisReply *reply)
{
    if (is_digest_result(connection, reply))
        on_plain_result(connection, reply);
}

static void on_digest_result(struct redis_connection *connection, const redisReply *reply)
{
    if (is_digest_result(connection, reply))
        on_result(connection, reply);
}

static void on_inspection(struct redis_connection *connection, const redisReply *reply)
{
    struct pending_reply *pending = &calls_of(connection)->pending;
    struct text *texts = pending->texts;
    size_t count = reply->elements - 1;

    if (reply->elements <= SCRIPT_HEAD_TEXTS || count > COUNT_OF(pending->texts)) {
        redis_connection_give_up(connection, "the script's reply is malformed");
        return;
    }
    on_result(connection, reply->element[0]);
    buffer_clear(&pending->bytes);
    for (size_t i = 0; i < count; i++)
        buffer_add(&pending->bytes, reply_text(reply->element[1 + i]));
    if (pending->bytes.failed)
        out_of_memory();

    const char *copy = buffer_text(&pending->bytes).data;

    for (size_t i = 0; i < count; copy += texts[i++].size)
        texts[i] = (struct text){copy, reply_text(reply->element[1 + i]).size};
    pending->reply.head = (struct store_head){texts[0], texts[1], texts[2], texts[3], texts[4]};
    pending->reply.entries = texts + SCRIPT_HEAD_TEXTS;
    pending->reply.entry_count = count - SCRIPT_HEAD_TEXTS;
}

static void on_acks(struct redis_connection *connection, const redisReply *reply)
{
    calls_of(connection)->pending.reply.acks = (unsigned)reply->integer;
}

static void on_server(struct redis_connection *connection, const redisReply *reply)
{
    struct calls *calls = calls_of(connection);
    struct redis_node *node = &calls->pending.facts.primary;

    info_read_server(reply_text(reply), node);
    if (strcmp(node->run_id, calls->primary->node.run_id) != 0)
        redis_connection_give_up(connection, CHANGED_RUN_ID);
}

static void on_replication(struct redis_connection *connection, const redisReply *reply)
{
    struct calls *calls = calls_of(connection);

    if (!info_is_primary(reply_text(reply))) {
        redis_connection_fail(connection, calls->primary->if_replica);
        return;
    }
    info_read_replication(reply_text(reply), &calls->pending.facts.primary);
    info_read_replicas(reply_text(reply), &calls->pending.facts);
    calls->pending.reply.facts = &calls->pending.facts;
    store_called(calls->reporter->store, &calls->pending.reply, reporter_begin(calls->reporter));
}

void calls_send(struct calls *calls, const struct store_call *call)
{
    struct redis_connection *primary = &calls->channel.connection;
    bool by_digest =
        !call->inspect && calls->script_sent && calls->digest_failures < DIGEST_FAILURES_MAX;

    if (calls->primary == NULL)
        return;
    prepare_keys(primary, calls->primary->asking);
    script_encode(&calls->script, call, !by_digest, &primary->stream.output);
    calls->script_sent = true;
    if (call->inspect)
        redis_connection_expect(primary, REDIS_REPLY_ARRAY, on_inspection);
    else if (by_digest)
        redis_connection_expect(primary, REPLY_ANY,
                                call->acks > 0 ? on_digest_result : on_plain_digest_result);
    else
        redis_connection_expect(primary, REDIS_REPLY_INTEGER,
                                call->acks > 0 ? on_result : on_plain_result);

    if (call->acks > 0)
        redis_connection_ask(primary, REDIS_REPLY_INTEGER, on_acks, "WAIT %u %d", call->acks,
                             (int)(REPLICA_WAIT_TIME / MILLISECOND));
    if (call->inspect)
        redis_connection_ask(primary, REDIS_REPLY_STRING, on_server, "INFO server");
    if (call->inspect || call->acks > 0)
        redis_connection_ask(primary, REDIS_REPLY_STRING, on_replication, "INFO replication");
    redis_connection_flush(primary);
}

static void on_page(struct redis_connection *connection, const redisReply *reply)
{
    struct calls *calls = calls_of(connection);
    struct scan_reply page;

    if (reply->elements != 2 || !text_to_number(reply_text(reply->element[0]), &page.cursor) ||
        reply->element[1]->elements % 2 != 0) {
        redis_connection_give_up(connection, "its reply to HSCAN is malformed");
        return;
    }
    page.item_count = reply->element[1]->elements;

    struct text *items = must_resize(NULL, page.item_count + 1, sizeof *items);
    for (size_t i = 0; i < page.item_count; i++)
        items[i] = reply_text(reply->element[1]->element[i]);
    page.items = items;
    store_scanned(calls->reporter->store, &page, reporter_begin(calls->reporter));
    free(items);
}

void calls_scan(struct calls *calls, uint64_t cursor)
{
    struct redis_connection *primary = &calls->channel.connection;

    if (calls->primary == NULL)
        return;
    prepare_keys(primary, calls->primary->asking);
    redis_connection_ask(primary, REDIS_REPLY_ARRAY, on_page, "HSCAN %s %llu MATCH [0-9]* COUNT %d",
                         calls->script.state_key, (unsigned long long)cursor, SCAN_COUNT);
    redis_connection_flush(primary);
}

void calls_connect(struct calls *calls, const struct endpoint *target, unsigned database,
                   bool asking)
{
    struct redis_connection *primary = &calls->channel.connection;

    redis_channel_open(&calls->channel, target, false);
    if (database != 0)
        redis_connection_ask(primary, REDIS_REPLY_STATUS, NULL, "SELECT %u", database);

    /* The value does not matter. This draws a redirection, or LOADING, before the store asks. */
    prepare_keys(primary, asking);
    redis_connection_ask(primary, REDIS_REPLY_STRING, NULL, "GET %s", calls->script.counter_key);
}

void calls_begin(struct calls *calls, const struct primary *primary)
{
    calls->channel.connection.timeout = REPLY_TIME;
    calls->primary = primary;
    calls->script_sent = false;
    calls->pending.facts.primary = primary->node;
    calls->pending.facts.clustered = primary->clustered;
}

void calls_disconnect(struct calls *calls)
{
    redis_connection_close(&calls->channel.connection);
    calls->primary = NULL;
}

void calls_init(struct calls *calls, const char *namespace, const struct reporter *reporter)
{
    script_init(&calls->script, namespace);
    calls->reporter = reporter;
}

void calls_free(struct calls *calls)
{
    script_free(&calls->script);
    buffer_free(&calls->pending.bytes);
}
