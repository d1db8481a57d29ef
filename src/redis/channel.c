#include "redis/channel.h"

#include "os/clock.h"

void redis_channel_init(struct redis_channel *channel, const struct dialer *dialer,
                        answer_handler *answered, failure_handler *failed)
{
    redis_connection_init(&channel->connection, dialer, failed);
    channel->answered = answered;
}

void redis_channel_open(struct redis_channel *channel, const struct endpoint *target,
                        bool is_sentinel)
{
    struct address address = {.is_unix = target->port == 0, .port = target->port};

    if (address.is_unix)
        (void)text_copy(address.path, sizeof address.path, text_of(target->host));
    else
        (void)text_copy(address.host, sizeof address.host, text_of(target->host));
    channel->connection.to_sentinel = is_sentinel;
    redis_connection_open(&channel->connection, &address);
}

static void note_address(struct redis_channel *channel)
{
    const struct address *peer = &channel->connection.stream.peer;
    struct endpoint endpoint = {.port = peer->is_unix ? 0 : peer->port};

    (void)text_copy(endpoint.host, sizeof endpoint.host,
                    text_of(peer->is_unix ? peer->path : peer->host));
    endpoint_spell(&endpoint, channel->inquiry.answer.facts.primary.address);
}

static void note_clock(struct redis_facts *facts)
{
    facts->clock_lead = facts->wall_clock != 0 ? clock_wall() - facts->wall_clock : 0;
}

static void on_reply(struct redis_connection *connection, const redisReply *reply)
{
    struct redis_channel *channel = CONTAINER_OF(connection, struct redis_channel, connection);
    const char *fault = inquiry_read(&channel->inquiry, reply);

    if (fault != NULL) {
        redis_connection_fail(connection, fault);
    } else if (inquiry_is_complete(&channel->inquiry)) {
        note_address(channel);
        note_clock(&channel->inquiry.answer.facts);
        channel->answered(channel, &channel->inquiry.answer);
    }
}

void redis_channel_ask(struct redis_channel *channel, unsigned questions, const char *subject)
{
    for (const struct redis_command *command = command_after(NULL, questions); command != NULL;
         command = command_after(command, questions))
        redis_connection_ask(&channel->connection, command->type, on_reply, command->format,
                             subject);
    redis_connection_flush(&channel->connection);
    inquiry_begin(&channel->inquiry, questions);
}
