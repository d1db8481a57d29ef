#include "nodes.h"

#define RETRY_TIME (100 * MILLISECOND)

static struct redis_setup setup;
static struct node nodes[NODES_MAX];
static struct node *named;
static unsigned promotions;
static true_time promoted_at;
static redis_id last_id;

/* What each node last said, kept until something changes. */
static const struct redis_facts *infos[NODES_MAX];
static const struct redis_facts *details[NODES_MAX];

unsigned node_count(void)
{
    return setup.node_count;
}

struct node *node_at(unsigned index)
{
    return &nodes[index];
}

struct node *named_primary(void)
{
    return named;
}

unsigned promotion_count(void)
{
    return promotions;
}

true_time last_promotion(void)
{
    return promoted_at;
}

const struct redis_setup *nodes_setup(void)
{
    return &setup;
}

bool node_answers(const struct node *node, host peer)
{
    return node->up && !node->frozen && network_joins(node_host(node), peer);
}

void nodes_changed(void)
{
    memset(infos, 0, sizeof infos);
    memset(details, 0, sizeof details);
    setup.changed();
}

static bool is_attached(const struct node *replica, const struct node *primary)
{
    return replica->primary == primary && replica->state != REPLICA_DETACHED;
}

static void detach(struct node *replica)
{
    replica->state = REPLICA_DETACHED;
    replica->arriving = NULL;
    timer_set(&replica->replicate, run.now + random_scale(MILLISECOND, 300 * MILLISECOND));
}

static void start_history(struct node *node, redis_id previous)
{
    node->replid = ++last_id;
    node->previous_replid = previous;
    node->previous_offset = node->data->offset;
}

void node_drop_replicas(struct node *node, bool backlog_expires)
{
    for (unsigned i = 0; i < setup.node_count; i++)
        if (is_attached(&nodes[i], node))
            detach(&nodes[i]);
    if (backlog_expires && node->has_backlog && node->primary == NULL) {
        node->has_backlog = false;
        start_history(node, 0);
    }
    nodes_changed();
}

void node_drop_clients(struct node *node)
{
    node->connections++;
    nodes_changed();
}

static void feed(struct node *replica)
{
    if (replica->arriving != NULL || replica->data == replica->primary->data)
        return;
    replica->arriving = replica->primary->data;
    timer_set(&replica->replicate, run.now + network_delay() + replica->lag);
}

void node_write(struct node *node, const struct dataset *data)
{
    node->data = data;
    for (unsigned i = 0; i < setup.node_count; i++)
        if (nodes[i].primary == node && nodes[i].state == REPLICA_ONLINE)
            feed(&nodes[i]);
}

static uint64_t used_memory(const struct node *node)
{
    return node->other_memory + node->data->bytes;
}

bool node_is_full(const struct node *node)
{
    return node->max_memory != 0 && used_memory(node) > node->max_memory;
}

unsigned node_acks(const struct node *node, uint64_t offset)
{
    unsigned acks = 0;

    for (unsigned i = 0; i < setup.node_count; i++)
        acks += nodes[i].primary == node && nodes[i].state == REPLICA_ONLINE &&
                nodes[i].data->offset >= offset;
    return acks;
}

static bool can_continue(const struct node *replica, const struct node *primary)
{
    if (!primary->has_backlog || !replica->has_backlog)
        return false;
    if (replica->replid == primary->replid)
        return replica->data->offset <= primary->data->offset;
    return replica->replid == primary->previous_replid &&
           replica->data->offset <= primary->previous_offset;
}

static void go_online(struct node *replica)
{
    replica->state = REPLICA_ONLINE;
    replica->replaced = false;
    replica->has_backlog = true;
    feed(replica);
}

static void attach(struct node *replica, struct node *primary)
{
    if (can_continue(replica, primary)) {
        TRACE("redis%u continues from redis%u", replica->index, primary->index);
        if (replica->replid != primary->replid) {
            start_history(replica, replica->replid);
            replica->replid = primary->replid;
        }
        go_online(replica);
        return;
    }
    if (!primary->has_backlog)
        start_history(primary, 0);
    primary->has_backlog = true;
    primary->full_syncs++;
    replica->state = REPLICA_SYNCING;
    replica->arriving = primary->data;
    timer_set(&replica->replicate, run.now + random_scale(MILLISECOND, 300 * MILLISECOND));
}

static void finish_full_sync(struct node *replica)
{
    TRACE("redis%u has copied redis%u", replica->index, replica->primary->index);
    replica->replid = replica->primary->replid;
    replica->previous_replid = 0;
    node_snapshot(replica);
    go_online(replica);
    nodes_changed();
}

static void replicate(void *context)
{
    struct node *replica = context;
    struct node *primary = replica->primary;

    if (!replica->up || primary == NULL)
        return;
    if (replica->frozen || !node_answers(primary, node_host(replica)) || primary->primary != NULL) {
        timer_set(&replica->replicate, run.now + random_between(1, RETRY_TIME));
    } else if (replica->state == REPLICA_DETACHED) {
        attach(replica, primary);
        nodes_changed();
    } else if (replica->arriving != NULL) {
        replica->data = replica->arriving;
        replica->arriving = NULL;
        if (replica->state == REPLICA_SYNCING) {
            finish_full_sync(replica);
        } else {
            feed(replica);
            setup.changed();
        }
    }
}

static void follow_authority(void *context)
{
    struct node *node = context;

    if (node == named || node->primary == named)
        return;
    if (!node_answers(node, HOST_AUTHORITY)) {
        timer_set(&node->follow_authority, run.now + RETRY_TIME);
        return;
    }
    TRACE("redis%u is told to follow redis%u", node->index, named->index);
    node->primary = named;
    detach(node);
    node_drop_replicas(node, false);
    node_drop_clients(node);
}

bool node_can_be_promoted(const struct node *node)
{
    return node != named && node->primary != NULL && !node->replaced &&
           node_answers(node, HOST_AUTHORITY);
}

void node_promote(struct node *node)
{
    named->replaced = true;
    named = node;
    promotions++;
    promoted_at = run.now;
    node->primary = NULL;
    node->state = REPLICA_DETACHED;
    node->arriving = NULL;
    start_history(node, node->replid);
    for (unsigned i = 0; i < setup.node_count; i++)
        timer_set(&nodes[i].follow_authority,
                  run.now + random_scale(MILLISECOND, setup.reconfiguration));
    node_drop_clients(node);
}

void node_snapshot(struct node *node)
{
    if (setup.persistence != PERSIST_SNAPSHOTS)
        return;
    node->disk = node->data;
    node->disk_replid = node->has_backlog ? node->replid : 0;
}

static const struct dataset *without_last_writes(const struct dataset *data, unsigned writes)
{
    while (writes-- > 0 && data->parent != NULL)
        data = data->parent;
    return data;
}

void node_stop(struct node *node, bool cleanly)
{
    if (cleanly)
        node_snapshot(node);
    if (setup.persistence == PERSIST_EVERY_WRITE)
        node->disk = node->data;
    if (setup.persistence == PERSIST_EVERY_SECOND)
        node->disk = without_last_writes(node->data, cleanly ? 0 : random_below(12));
    node->up = node->frozen = false;
    detach(node);
    node_drop_replicas(node, false);
    node_drop_clients(node);
}

void node_start(struct node *node)
{
    node->up = true;
    node->run_id = ++last_id;
    node->full_syncs = 0;
    node->data = node->disk;
    node->has_backlog = node->disk_replid != 0;
    if (node->primary != NULL && node->has_backlog) {
        node->replid = node->disk_replid;
        node->previous_replid = 0;
    } else {
        start_history(node, node->disk_replid);
    }
    detach(node);
    nodes_changed();
}

static void spell_id(char text[REDIS_ID_SIZE], redis_id id)
{
    if (id != 0)
        snprintf(text, REDIS_ID_SIZE, "%04u%036u", id % 10000, 0U);
}

static void describe(struct redis_node *out, const struct node *node, bool with_ids)
{
    snprintf(out->address, sizeof out->address, "redis%u:6379", node->index);
    out->online = node->state == REPLICA_ONLINE;
    if (!with_ids)
        return;
    spell_id(out->run_id, node->run_id);
    spell_id(out->replid, node->replid);
    spell_id(out->previous_replid, node->previous_replid);
}

static const struct redis_facts *gather(const struct node *node, bool in_detail)
{
    struct redis_facts *facts = run_allocate(sizeof *facts);

    describe(&facts->primary, node, true);
    if (in_detail) {
        facts->primary.full_syncs = node->full_syncs;
        facts->used_memory = used_memory(node);
        facts->max_memory = node->max_memory;
        facts->synced = setup.shows_config && setup.persistence == PERSIST_EVERY_WRITE;
    }
    for (unsigned i = 0; i < setup.node_count; i++)
        if (is_attached(&nodes[i], node))
            describe(&facts->replicas[facts->replica_count++], &nodes[i], false);
    return facts;
}

const struct redis_facts *node_info(const struct node *node)
{
    if (infos[node->index] == NULL)
        infos[node->index] = gather(node, false);
    return infos[node->index];
}

const struct redis_facts *node_details(const struct node *node)
{
    if (details[node->index] == NULL || node->max_memory != 0)
        details[node->index] = gather(node, true);
    return details[node->index];
}

void nodes_begin(const struct redis_setup *wanted)
{
    setup = *wanted;
    named = &nodes[0];
    promotions = last_id = 0;
    memset(nodes, 0, sizeof nodes);
    for (unsigned i = 0; i < setup.node_count; i++) {
        struct node *node = &nodes[i];

        *node = (struct node){.index = i, .disk = &empty_dataset, .primary = i > 0 ? named : NULL};
        timer_init(&node->replicate, replicate, node);
        timer_init(&node->follow_authority, follow_authority, node);
        node_start(node);
    }
}
