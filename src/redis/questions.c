#include "redis/questions.h"

#include "redis/driver.h"

/* A Sentinel describes a server in about twenty pairs, and those that matter come early. */
#define FIELDS_MAX 128

static const char *read_server(struct inquiry *inquiry, const redisReply *reply)
{
    info_read_server(reply_text(reply), &inquiry->answer.facts.primary);
    info_read_product(reply_text(reply), &inquiry->answer.facts);
    return NULL;
}

static const char *read_cluster_mode(struct inquiry *inquiry, const redisReply *reply)
{
    inquiry->answer.facts.clustered = info_says(reply_text(reply), "cluster_enabled", "1");
    return NULL;
}

static const char *read_replication(struct inquiry *inquiry, const redisReply *reply)
{
    inquiry->answer.is_primary = info_is_primary(reply_text(reply));
    info_read_replication(reply_text(reply), &inquiry->answer.facts.primary);
    info_read_replicas(reply_text(reply), &inquiry->answer.facts);
    return NULL;
}

static const char *read_stats(struct inquiry *inquiry, const redisReply *reply)
{
    info_read_stats(reply_text(reply), &inquiry->answer.facts.primary);
    return NULL;
}

static const char *read_memory(struct inquiry *inquiry, const redisReply *reply)
{
    info_read_memory(reply_text(reply), &inquiry->answer.facts);
    return NULL;
}

static const char *read_persistence(struct inquiry *inquiry, const redisReply *reply)
{
    inquiry->answer.append_log = info_read_persistence(reply_text(reply));
    return NULL;
}

static bool setting_is(struct inquiry *inquiry, const redisReply *reply, struct text value)
{
    inquiry->answer.config_refused |= reply->type == REDIS_REPLY_ERROR;
    return reply->elements == 2 && text_equal(reply_text(reply->element[1]), value);
}

static const char *read_sync_setting(struct inquiry *inquiry, const redisReply *reply)
{
    inquiry->answer.facts.synced = setting_is(inquiry, reply, TEXT("always"));
    return NULL;
}

static const char *read_rewrite_setting(struct inquiry *inquiry, const redisReply *reply)
{
    inquiry->answer.facts.synced &= setting_is(inquiry, reply, TEXT("no"));
    return NULL;
}

static const char *read_salvage(struct inquiry *inquiry, const redisReply *reply)
{
    char *salvage = inquiry->answer.salvage;

    if (reply->type != REDIS_REPLY_NIL &&
        !(is_one_word(reply_text(reply)) && text_copy(salvage, REDIS_ID_SIZE, reply_text(reply))))
        (void)text_copy(salvage, REDIS_ID_SIZE, TEXT("unknown"));
    return NULL;
}

static const char *read_cluster_state(struct inquiry *inquiry, const redisReply *reply)
{
    inquiry->answer.cluster_is_up = info_says(reply_text(reply), "cluster_state", "ok");
    return NULL;
}

static const char *read_slot(struct inquiry *inquiry, const redisReply *reply)
{
    inquiry->slot = (unsigned)reply->integer;
    return NULL;
}

static const char *read_cluster_nodes(struct inquiry *inquiry, const redisReply *reply)
{
    cluster_read(&inquiry->answer.cluster, reply_text(reply), inquiry->slot);
    return NULL;
}

static const char *read_vote(struct inquiry *inquiry, const redisReply *reply)
{
    if (reply->elements == 2 && endpoint_set(&inquiry->answer.vote, reply_text(reply->element[0]),
                                             reply_text(reply->element[1])))
        return NULL;
    return "it knows no primary of that name: check redis.primary_name";
}

static bool is_refused(struct inquiry *inquiry, const redisReply *reply)
{
    inquiry->answer.group.refused |= reply->type == REDIS_REPLY_ERROR;
    return inquiry->answer.group.refused;
}

static size_t list_fields(const redisReply *reply, struct text fields[FIELDS_MAX])
{
    size_t count = reply->elements < FIELDS_MAX ? reply->elements : FIELDS_MAX;

    for (size_t i = 0; i < count; i++)
        fields[i] = reply_text(reply->element[i]);
    return count;
}

static const char *read_sentinel_id(struct inquiry *inquiry, const redisReply *reply)
{
    return is_refused(inquiry, reply) ? NULL
                                      : sentinel_read_id(&inquiry->answer.group, reply_text(reply));
}

static const char *read_monitored(struct inquiry *inquiry, const redisReply *reply)
{
    struct text fields[FIELDS_MAX];

    if (is_refused(inquiry, reply))
        return NULL;
    return sentinel_read_primary(&inquiry->answer.group, fields, list_fields(reply, fields));
}

static const char *read_other_sentinels(struct inquiry *inquiry, const redisReply *reply)
{
    struct text fields[FIELDS_MAX];
    const char *fault = NULL;

    if (is_refused(inquiry, reply))
        return NULL;
    for (size_t i = 0; i < reply->elements && fault == NULL; i++)
        fault = sentinel_read_other(&inquiry->answer.group, fields,
                                    list_fields(reply->element[i], fields));
    return fault;
}

static const struct redis_command commands[] = {
    {ASK_SERVER, REDIS_REPLY_STRING, "INFO server", read_server},
    {ASK_CLUSTER_MODE, REDIS_REPLY_STRING, "INFO cluster", read_cluster_mode},
    {ASK_REPLICATION, REDIS_REPLY_STRING, "INFO replication", read_replication},
    {ASK_STATS, REDIS_REPLY_STRING, "INFO stats", read_stats},
    {ASK_MEMORY, REDIS_REPLY_STRING, "INFO memory", read_memory},
    {ASK_PERSISTENCE, REDIS_REPLY_STRING, "INFO persistence", read_persistence},
    {ASK_SYNC_SETTINGS, REPLY_ANY, "CONFIG GET appendfsync", read_sync_setting},
    {ASK_SYNC_SETTINGS, REPLY_ANY, "CONFIG GET no-appendfsync-on-rewrite", read_rewrite_setting},
    {ASK_SALVAGE, REDIS_REPLY_STRING, "GET " SALVAGE_KEY, read_salvage},
    {ASK_CLUSTER_STATE, REDIS_REPLY_STRING, "CLUSTER INFO", read_cluster_state},
    {ASK_CLUSTER_NODES, REDIS_REPLY_INTEGER, "CLUSTER KEYSLOT %s", read_slot},
    {ASK_CLUSTER_NODES, REDIS_REPLY_STRING, "CLUSTER NODES", read_cluster_nodes},
    {ASK_VOTE, REDIS_REPLY_ARRAY, "SENTINEL get-master-addr-by-name %s", read_vote},
    {ASK_GROUP, REPLY_ANY, "SENTINEL myid", read_sentinel_id},
    {ASK_GROUP, REPLY_ANY, "SENTINEL master %s", read_monitored},
    {ASK_GROUP, REPLY_ANY, "SENTINEL sentinels %s", read_other_sentinels},
};

const struct redis_command *command_after(const struct redis_command *previous, unsigned questions)
{
    for (const struct redis_command *command = previous != NULL ? previous + 1 : commands;
         command < commands + COUNT_OF(commands); command++)
        if (questions & command->question)
            return command;
    return NULL;
}

void inquiry_begin(struct inquiry *inquiry, unsigned questions)
{
    *inquiry =
        (struct inquiry){.answer.questions = questions, .next = command_after(NULL, questions)};
}

const char *inquiry_read(struct inquiry *inquiry, const redisReply *reply)
{
    const struct redis_command *command = inquiry->next;

    inquiry->next = command_after(command, inquiry->answer.questions);
    return command->read(inquiry, reply);
}

bool inquiry_is_complete(const struct inquiry *inquiry)
{
    return inquiry->next == NULL;
}
