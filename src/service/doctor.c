#include "service/doctor.h"

#include "core/json_out.h"
#include "protocol/names.h"
#include "service/checkup.h"

static const char *const kind_names[] = {[REDIS_SINGLE] = "single",
                                         [REDIS_PRIVATE] = "private",
                                         [REDIS_URL_LIST] = "list",
                                         [REDIS_SENTINELS] = "sentinel",
                                         [REDIS_CLUSTER] = "cluster"};

static void add_daemon(struct checkup *checkup, struct daemon_facts daemon)
{
    if (label_fault(text_of(daemon.address)) != NULL)
        daemon.address = "a daemon";
    checkup->daemons[checkup->daemon_count++] = daemon;
}

static void list_daemons(struct checkup *checkup, const struct store *store)
{
    const struct leader_record *leader = store_leader(store);
    const struct roster *roster = store_roster(store);
    process_id own = store_process(store);

    add_daemon(checkup, (struct daemon_facts){checkup->setup.options->address,
                                              &checkup->setup.profile, checkup->status.heir});
    if (checkup->redis == NULL)
        return;
    if (checkup->status.state == STORE_STANDBY)
        add_daemon(checkup, (struct daemon_facts){leader->address, &leader->profile, false});
    for (size_t i = 0; i < roster->count; i++) {
        const struct member *member = &roster->members[i];
        bool is_heir = member->current && heir_list_has(&leader->heirs, member->daemon);

        if (member->process != own && !member->leaving)
            add_daemon(checkup, (struct daemon_facts){member->address, &member->profile, is_heir});
    }
}

static void describe_redis(const struct checkup *checkup, struct buffer *out)
{
    const struct redis_facts *redis = checkup->redis;

    out_object(out, "redis");
    out_bool(out, "up", redis != NULL);
    if (redis != NULL) {
        out_word(out, "kind", text_of(kind_names[redis->kind]));
        if (redis->kind != REDIS_PRIVATE)
            out_text(out, "address", text_of(redis->primary.address));
        out_text(out, "server", text_of(redis->product[0] != '\0' ? redis->product : "Redis"));
        out_number(out, "used_bytes", redis->used_memory);
        out_number(out, "max_bytes", redis->max_memory);
        out_bool(out, "evicts", redis->evicts && redis->max_memory != 0);
        out_bool(out, "synced", redis->synced);
        out_number(out, "replicas", online_replicas(redis));
        out_number(out, "nodes", checkup->setup.known_nodes);
    }
    out_end_object(out);
}

void doctor_report(const struct store *store, struct buffer *out, mono_time now)
{
    struct checkup checkup = {.out = out};

    store_status(store, &checkup.status, now);
    store_setup(store, &checkup.setup);
    checkup.redis = checkup.status.in_touch ? checkup.setup.redis : NULL;
    list_daemons(&checkup, store);

    out_begin(out);
    out_text(out, "address", text_of(checkup.daemons[0].address));
    out_number(out, "daemons", checkup.daemon_count);
    describe_redis(&checkup, out);
    out_array(out, "findings");
    checkup_redis(&checkup);
    checkup_daemons(&checkup);
    out_end_array(out);
    out_bool(out, "ok", !checkup.has_risk);
    out_end_object(out);
}
