/* What the store tells of itself. Nothing here changes it. */
#include "store/announce.h"
#include "store/state.h"

static bool is_standby(const struct store *store)
{
    return !store->leading && !candidate_wishes_to_lead(&store->candidate) &&
           follower_is_standby(&store->follower, &store->head);
}

enum store_state store_state(const struct store *store)
{
    switch (store->phase) {
    case PHASE_SERVING:
        return STORE_SERVING;
    case PHASE_GRACE:
        return STORE_GRACE;
    case PHASE_STOPPED:
        return STORE_STOPPED;
    case PHASE_FOLLOWING:
        return is_standby(store) ? STORE_STANDBY : STORE_WAITING;
    default:
        return STORE_WAITING;
    }
}

static const char *reason_to_wait(const struct store *store)
{
    if (problem_exists(&store->problem))
        return store->problem.text;
    if (!store->connected)
        return "connecting to Redis";
    if (store->phase == PHASE_PREPARING)
        return "writing to the state directory";
    if (store->phase == PHASE_PROVING)
        return "Redis may have lost data; checking with the other daemons";
    if (store->head.known && table_state(store) == TABLE_LOADING)
        return "loading the leases from Redis";
    return "waiting for a daemon to take the lead";
}

static uint64_t log_bytes(const struct store *store)
{
    return store->leading ? log_writer_bytes(&store->leader.pipeline.writer)
                          : store->head.position.log.bytes;
}

void store_status(const struct store *store, struct store_status *status, mono_time now)
{
    const struct leader *leader = &store->leader;
    const struct head *head = &store->head;
    const struct leader_record *record = store_leader(store);

    *status = store->counts;
    status->state = store_state(store);
    status->leading = store->leading;
    status->in_touch = store->connected && topology_is_confirmed(&store->topology, now) &&
                       !problem_exists(&store->problem);
    status->proof = store->candidate.proof;
    status->failed = store->failed;
    status->heir = status->state == STORE_STANDBY && follower_is_heir(&store->follower, head);
    status->first_start = record->grace.on && !record->grace.owed && store->node.state.term == 0;
    status->leader = record->address;
    status->problem = reason_to_wait(store);
    status->epoch = (store->leading ? &leader->pipeline.position : &head->position)->version.epoch;
    status->term = leader->term;
    status->expected_fronts = leader->expected_fronts;
    status->last_token = store->node.state.last_token;
    status->log_bytes = log_bytes(store);
    status->compactions = leader->pipeline.writer.compactions;
    if (status->in_touch && status->state != STORE_WAITING)
        status->store_id = record->store_id;
    if (store->phase == PHASE_GRACE) {
        status->grace_left = time_max(record->grace.ends - store_clock(store, now), 0);
        status->grace_cause = cause_of_grace(leader);
    }
}

static size_t count_known_nodes(const struct redis_facts *facts, const struct quorum *quorum)
{
    size_t count = 1 + facts->replica_count + facts->unlisted_replicas;

    count = count > facts->named_nodes ? count : facts->named_nodes;
    return count > quorum->count ? count : quorum->count;
}

void store_setup(const struct store *store, struct store_setup *setup)
{
    const struct redis_facts *facts = &store->topology.facts;
    const struct leader_record *record = store_leader(store);

    *setup = (struct store_setup){
        .options = &store->options,
        .profile = node_profile(&store->node),
        .wall_clock = store->host.wall_clock(store->host.context),
        .redis = facts,
        .known_nodes = count_known_nodes(facts, &record->quorum),
        .room_used_percent =
            log_writer_percent_used(&store->leader.pipeline.writer, facts, log_bytes(store)),
        .in_grace = record->grace.on,
    };
}

const struct leader_record *store_leader(const struct store *store)
{
    return store->leading ? leader_record(&store->leader) : &store->head.record;
}

const struct roster *store_roster(const struct store *store)
{
    return &store->head.roster;
}

process_id store_process(const struct store *store)
{
    return store->node.process;
}

bool store_is_leading(const struct store *store)
{
    return store->leading;
}

bool store_owns_table(const struct store *store)
{
    return store->leading && store->leader.log_id != 0;
}

lease_time store_clock(const struct store *store, mono_time now)
{
    return now + store->clock_offset;
}

enum store_room store_room(const struct store *store)
{
    if (store->leader.pipeline.redis_full)
        return ROOM_REDIS_FULL;
    return log_writer_has_room(&store->leader.pipeline.writer) ? ROOM_ENOUGH : ROOM_USED_UP;
}

/* The private Redis's maxmemory follows its disk. */
const char *store_room_cure(const struct store *store)
{
    return store->options.private_redis ? "free space on the state directory's disk"
                                        : "raise its maxmemory";
}

mono_time store_reclaims_from(const struct store *store)
{
    return leader_record(&store->leader)->grace.reclaims_from - store->clock_offset;
}

duration store_longest_ttl(const struct store *store)
{
    return leader_record(&store->leader)->limits.max_ttl;
}
