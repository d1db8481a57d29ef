#include <stdlib.h>

#include "base/memory.h"
#include "os/clock.h"
#include "redis/info.h"
#include "redis/internal.h"

/* Fields in a page: few enough that neither Redis nor this loop stalls on one. */
#define SCAN_COUNT 1500

static struct call_reply outcome_of(const redisReply *reply)
{
    return (struct call_reply){.applied = (reply->integer & SCRIPT_APPLIED) != 0,
                               .full = (reply->integer & SCRIPT_FULL) != 0};
}

static void on_plain_result(struct connection *connection, const redisReply *reply)
{
    struct redis_link *link = link_of(connection);
    struct call_reply outcome = outcome_of(reply);

    store_called(link->store, &outcome, link_begin_report(link));
}

static void on_result(struct connection *connection, const redisReply *reply)
{
    link_of(connection)->pending.reply = outcome_of(reply);
}

static void on_inspection(struct connection *connection, const redisReply *reply)
{
    struct pending_reply *pending = &link_of(connection)->pending;
    struct text *texts = pending->texts;
    size_t count = reply->elements - 1;

    if (reply->elements <= SCRIPT_HEAD_TEXTS || count > COUNT_OF(pending->texts)) {
        connection_fail(connection, "the script's reply is malformed");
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

static void on_acks(struct connection *connection, const redisReply *reply)
{
    link_of(connection)->pending.reply.acks = (unsigned)reply->integer;
}

static void on_server(struct connection *connection, const redisReply *reply)
{
    info_read_server(reply_text(reply), &link_of(connection)->session.node);
}

static void on_replication(struct connection *connection, const redisReply *reply)
{
    struct redis_link *link = link_of(connection);

    if (!link_read_replication(link, reply_text(reply), &link->pending.facts))
        return;
    link->pending.reply.facts = &link->pending.facts;
    store_called(link->store, &link->pending.reply, link_begin_report(link));
}

void calls_send(void *context, const struct store_call *call)
{
    struct redis_link *link = context;
    struct connection *primary = &link->primary;

    if (!link->session.up)
        return;
    link_prepare_keys(link);
    script_encode(&link->script, call, call->inspect || !link->session.script_sent,
                  &primary->stream.output);
    link->session.script_sent = true;
    if (call->inspect)
        connection_expect(primary, REDIS_REPLY_ARRAY, on_inspection);
    else
        connection_expect(primary, REDIS_REPLY_INTEGER,
                          call->acks > 0 ? on_result : on_plain_result);

    if (call->acks > 0)
        connection_ask(primary, REDIS_REPLY_INTEGER, on_acks, "WAIT %u %d", call->acks,
                       (int)(REPLICA_WAIT_TIME / MILLISECOND));
    if (call->inspect)
        connection_ask(primary, REDIS_REPLY_STRING, on_server, "INFO server");
    if (call->inspect || call->acks > 0)
        connection_ask(primary, REDIS_REPLY_STRING, on_replication, "INFO replication");
    connection_flush(primary);
}

static void on_page(struct connection *connection, const redisReply *reply)
{
    struct redis_link *link = link_of(connection);
    struct scan_reply page;

    if (reply->elements != 2 || !text_to_number(reply_text(reply->element[0]), &page.cursor) ||
        reply->element[1]->elements % 2 != 0) {
        connection_fail(connection, "its reply to HSCAN is malformed");
        return;
    }
    page.item_count = reply->element[1]->elements;

    struct text *items = must_resize(NULL, page.item_count + 1, sizeof *items);
    for (size_t i = 0; i < page.item_count; i++)
        items[i] = reply_text(reply->element[1]->element[i]);
    page.items = items;
    store_scanned(link->store, &page, link_begin_report(link));
    free(items);
}

void calls_scan(void *context, uint64_t cursor)
{
    struct redis_link *link = context;

    if (!link->session.up)
        return;
    link_prepare_keys(link);
    connection_ask(&link->primary, REDIS_REPLY_ARRAY, on_page,
                   "HSCAN %s %llu MATCH [0-9]* COUNT %d", link->script.state_key,
                   (unsigned long long)cursor, SCAN_COUNT);
    connection_flush(&link->primary);
}

void calls_free(struct redis_link *link)
{
    buffer_free(&link->pending.bytes);
}
