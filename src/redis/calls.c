#include <stdlib.h>

#include "base/memory.h"
#include "os/clock.h"
#include "redis/info.h"
#include "redis/internal.h"

/* Fields in a page: few enough that neither Redis nor this loop stalls on one. */
#define SCAN_COUNT 1500

static void on_plain_result(struct connection *connection, const redisReply *reply)
{
    struct redis_link *link = link_of(connection);

    store_called(link->store, &(struct call_reply){.applied = reply->integer == 1},
                 link_begin_report(link));
}

static void on_result(struct connection *connection, const redisReply *reply)
{
    link_of(connection)->pending.reply = (struct call_reply){.applied = reply->integer == 1};
}

static void on_inspection(struct connection *connection, const redisReply *reply)
{
    struct pending_reply *pending = &link_of(connection)->pending;
    struct store_head *head = &pending->reply.head;
    struct text *const texts[SCRIPT_HEAD_TEXTS] = {&head->counter, &head->format, &head->position,
                                                   &head->leader, &head->roster};

    if (reply->elements != 1 + SCRIPT_HEAD_TEXTS) {
        connection_fail(connection, "the script's reply is malformed");
        return;
    }
    on_result(connection, reply->element[0]);
    for (size_t i = 0; i < SCRIPT_HEAD_TEXTS; i++) {
        buffer_clear(&pending->head[i]);
        buffer_add(&pending->head[i], reply_text(reply->element[1 + i]));
        if (pending->head[i].failed)
            out_of_memory();
        *texts[i] = buffer_text(&pending->head[i]);
    }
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
    connection_ask(&link->primary, REDIS_REPLY_ARRAY, on_page, "HSCAN %s %llu COUNT %d",
                   link->script.state_key, (unsigned long long)cursor, SCAN_COUNT);
    connection_flush(&link->primary);
}

void calls_free(struct redis_link *link)
{
    for (size_t i = 0; i < SCRIPT_HEAD_TEXTS; i++)
        buffer_free(&link->pending.head[i]);
}
