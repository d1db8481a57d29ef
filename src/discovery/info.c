#include "discovery/info.h"

#include <stdio.h>

#include "discovery/endpoint.h"

/* A replica acknowledges every second, so one that lags by more may be a dead connection. */
#define LIVE_LAG_SECONDS 1

static struct text take_line(struct text *rest)
{
    struct text line = text_cut(rest, '\n');

    return text_cut(&line, '\r');
}

struct text info_field(struct text info, const char *name)
{
    while (info.size > 0) {
        struct text line = take_line(&info);

        if (text_equal(text_cut(&line, ':'), text_of(name)))
            return line;
    }
    return TEXT("");
}

bool info_says(struct text info, const char *name, const char *value)
{
    return text_equal(info_field(info, name), text_of(value));
}

bool info_is_primary(struct text info)
{
    return info_says(info, "role", "master");
}

static void read_id(struct text info, const char *name, char id[REDIS_ID_SIZE])
{
    struct text value = info_field(info, name);

    (void)text_copy(id, REDIS_ID_SIZE, value);
    if (!is_one_word(value) || id[strspn(id, "0")] == '\0')
        id[0] = '\0';
}

void info_read_server(struct text info, struct redis_node *node)
{
    read_id(info, "run_id", node->run_id);
}

void info_read_product(struct text info, struct redis_facts *facts)
{
    /* Each of the others shows a redis_version too. */
    static const struct {
        const char *field;
        const char *name;
    } products[] = {
        {"dragonfly_version", "Dragonfly"}, {"kvrocks_version", "Kvrocks"},
        {"upstash_version", "Upstash"},     {"garnet_version", "Garnet"},
        {"valkey_version", "Valkey"},       {"redis_version", "Redis"},
    };
    uint64_t time = info_number(info, "server_time_usec");

    facts->wall_clock = time < TOKEN_LIMIT ? (wall_time)time : 0;
    facts->product[0] = '\0';
    for (size_t i = 0; i < COUNT_OF(products) && facts->product[0] == '\0'; i++) {
        struct text version = info_field(info, products[i].field);

        if (version.size > 0 && is_one_word(version))
            (void)snprintf(facts->product, sizeof facts->product, "%s %.*s", products[i].name,
                           TEXT_ARGS(version));
    }
}

void info_read_replication(struct text info, struct redis_node *node)
{
    read_id(info, "master_replid", node->replid);
    read_id(info, "master_replid2", node->previous_replid);
}

uint64_t info_number(struct text info, const char *name)
{
    uint64_t number;

    return text_to_number(info_field(info, name), &number) ? number : 0;
}

void info_read_stats(struct text info, struct redis_node *node)
{
    node->full_syncs = info_number(info, "sync_full");
}

void info_read_memory(struct text info, struct redis_facts *facts)
{
    uint64_t used = info_number(info, "used_memory");
    uint64_t not_counted = info_number(info, "mem_not_counted_for_evict");

    facts->used_memory = used > not_counted ? used - not_counted : 0;
    facts->max_memory = info_number(info, "maxmemory");

    /* The volatile policies drop only keys that expire, and the namespace's two never do. */
    facts->evicts = text_starts_with(info_field(info, "maxmemory_policy"), TEXT("allkeys-"));
}

enum append_log info_read_persistence(struct text info)
{
    if (!info_says(info, "aof_enabled", "1") || !info_says(info, "aof_last_write_status", "ok"))
        return APPEND_LOG_NONE;
    return info_says(info, "aof_rewrite_in_progress", "0") &&
                   info_says(info, "aof_rewrite_scheduled", "0") &&
                   info_says(info, "aof_last_bgrewrite_status", "ok")
               ? APPEND_LOG_SETTLED
               : APPEND_LOG_REWRITING;
}

/* One value from "ip=10.0.0.2,port=6379,state=online". */
static struct text replica_field(struct text fields, const char *name)
{
    while (fields.size > 0) {
        struct text field = text_cut(&fields, ',');

        if (text_equal(text_cut(&field, '='), text_of(name)))
            return field;
    }
    return TEXT("");
}

static bool is_live(struct text fields)
{
    uint64_t lag;

    return text_equal(replica_field(fields, "state"), TEXT("online")) &&
           text_to_number(replica_field(fields, "lag"), &lag) && lag <= LIVE_LAG_SECONDS;
}

/* Takes lines up to the next that lists a replica. */
static bool take_replica(struct text *info, struct text *fields)
{
    const struct text prefix = TEXT("slave");

    while (info->size > 0) {
        *fields = take_line(info);

        struct text name = text_cut(fields, ':');
        uint64_t index;

        if (text_starts_with(name, prefix) &&
            text_to_number((struct text){name.data + prefix.size, name.size - prefix.size}, &index))
            return true;
    }
    return false;
}

/* How many live replicas in `earlier` show the same address. */
static unsigned count_namesakes(struct text earlier, struct text fields)
{
    struct text other;
    unsigned count = 0;

    while (is_live(fields) && take_replica(&earlier, &other))
        count += is_live(other) &&
                 text_equal(replica_field(other, "ip"), replica_field(fields, "ip")) &&
                 text_equal(replica_field(other, "port"), replica_field(fields, "port"));
    return count;
}

/*
 * Behind NAT or a service mesh, several replicas can show one address. Each acknowledges for
 * itself, so each must count: all but the first get a number after the address.
 */
static void add_replica(struct redis_facts *facts, struct text earlier, struct text fields)
{
    struct text host = replica_field(fields, "ip");
    struct text port = replica_field(fields, "port");
    struct redis_node node = {.online = text_equal(replica_field(fields, "state"), TEXT("online"))};
    char suffix[sizeof "#" + NUMBER_DIGITS_MAX] = "";

    if (facts->replica_count == REDIS_REPLICAS_MAX) {
        facts->unlisted_replicas++;
        return;
    }

    unsigned namesakes = count_namesakes(earlier, fields);

    if (namesakes > 0) {
        (void)snprintf(suffix, sizeof suffix, "#%u", namesakes + 1);
        facts->replicas_share_address = true;
    }
    if (snprintf(node.address, sizeof node.address, "%.*s:%.*s%s", TEXT_ARGS(host), TEXT_ARGS(port),
                 suffix) <= ADDRESS_TEXT_MAX &&
        is_one_word(text_of(node.address)))
        facts->replicas[facts->replica_count++] = node;
    else
        facts->unlisted_replicas++;
}

void info_read_replicas(struct text info, struct redis_facts *facts)
{
    struct text earlier = {info.data, 0};
    struct text fields;

    facts->replica_count = 0;
    facts->unlisted_replicas = 0;
    facts->replicas_share_address = false;
    for (struct text rest = info; take_replica(&rest, &fields);
         earlier.size = info.size - rest.size)
        add_replica(facts, earlier, fields);
}
