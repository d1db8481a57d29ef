/*
 * Drives the store's state machine with time and with an operator's commands: what each phase does
 * in a tick, and its deadlines. phases.h has the picture, and replies.c what Redis's answers do.
 */
#include "store/store.h"

#include <stdlib.h>

#include "base/memory.h"
#include "store/announce.h"
#include "store/phases.h"

/* Not zero, which stands for "none" on the lease clock. */
#define FIRST_CLOCK MINUTE

/* How long heirs get to answer before clients are told of a grace period. */
#define ANSWER_TIMEOUT (3 * SECOND)
#define EAGER_HEARTBEAT (20 * MILLISECOND)

/* How long a daemon may take to stop: if others depend on it, and when told again. */
#define HANDOVER_TIMEOUT (25 * SECOND)
#define LAST_TIMEOUT (300 * MILLISECOND)

struct store *store_new(const struct store_options *options, const struct store_host *host,
                        const struct store_events *events, struct locks *locks, const char **error)
{
    struct store *store = must_allocate(sizeof *store);

    store->options = *options;
    store->options.address = store->address;
    store->options.max_ttl = time_round_up(options->max_ttl);
    store->options.switchover_time = time_round_up(options->switchover_time);
    text_copy(store->address, sizeof store->address, text_of(options->address));
    store->options.spare_address = store->spare_address;
    if (options->spare_address != NULL)
        text_copy(store->spare_address, sizeof store->spare_address,
                  text_of(options->spare_address));
    store->host = *host;
    *error = node_init(&store->node, &store->options, &store->host);
    if (*error != NULL) {
        free(store);
        return NULL;
    }
    store->events = *events;
    store->locks = locks;
    store->pending.driver = &store->host.driver;
    tokens_init(&store->tokens);
    topology_init(&store->topology, &store->options);
    follower_init(&store->follower, &store->node, &store->pending, locks);
    leader_init(&store->leader, &store->node, &store->pending, locks,
                &store->follower.reader.old_fields);
    candidate_init(&store->candidate, &store->leader, &store->topology, &store->tokens,
                   &store->problem);
    store->clock_offset = FIRST_CLOCK;
    store->stop_asked_at = store->stop_by = FOREVER;
    return store;
}

void store_free(struct store *store)
{
    leader_free(&store->leader);
    follower_free(&store->follower);
    head_free(&store->head);
    pending_free(&store->pending);
    node_free(&store->node);
    free(store);
}

void store_saved(struct store *store, bool saved, mono_time now)
{
    node_saved(&store->node, saved);

    /* A leader may be waiting for the answer that has just become durable. */
    if (store->head.record.grace.on)
        follower_hurry(&store->follower, now);
}

static mono_time prepare(struct store *store, mono_time now)
{
    enum readiness readiness = leader_prepare(&store->leader, store_clock(store, now));

    if (readiness == READY_SOON)
        return now;
    if (readiness == READY) {
        if (!store->leader.memory.valid)
            announce_term(&store->host, &store->leader, store->candidate.proof);
        phase_begin_serving(store, now);
    } else if (store->node.failing) {
        phase_resync(store, now);
    }
    return FOREVER;
}

static mono_time sit_out_grace(struct store *store, mono_time now)
{
    struct leader *leader = &store->leader;
    const struct grace *grace = &leader_record(leader)->grace;

    if (leader_prove_memory(leader, &store->head.roster, store_clock(store, now), now)) {
        store->counts.repairs++;
        if (now >= store->setbacks.rest_until)
            announce_repair(&store->host, leader);
        phase_begin_serving(store, now);
        return FOREVER;
    }
    if (store->phase == PHASE_PROVING) {
        mono_time until = time_min(store->phase_began + ANSWER_TIMEOUT, store_reclaims_from(store));

        if (leader_is_proving(leader, now) && now < until)
            return until;
        phase_begin_grace(store, now);
    }

    /* It ends with a new claim, which raises the counter to the wall clock. */
    if (store_clock(store, now) >= grace->ends)
        phase_resync(store, now);
    return grace->ends - store->clock_offset;
}

/* Resigning ends the memory proof, so first make sure that Redis is not failing over just now. */
static bool is_ready_to_resign(struct store *store, mono_time now)
{
    const struct pipeline *pipeline = &store->leader.pipeline;

    return topology_require(&store->topology, store->stop_asked_at, now) &&
           pipeline->verified_at >= store->stop_asked_at && pipeline_is_drained(pipeline) &&
           !leader_is_proving(&store->leader, now);
}

static mono_time commit(struct store *store, mono_time now)
{
    struct commit_options options = {
        .carries_changes = takes_requests(store),
        .heartbeat = store->phase == PHASE_PROVING ? EAGER_HEARTBEAT : HEARTBEAT_INTERVAL,
        .not_before = tokens_paced_until(&store->tokens),
        .clock = store_clock(store, now),
        .term = store->node.state.term,
        .last_token = store->tokens.last,
        .acks = leader_acks_needed(&store->leader, &store->topology.facts),
    };

    return pipeline_tick(&store->leader.pipeline, &options, now);
}

static mono_time lead(struct store *store, mono_time now)
{
    mono_time next = FOREVER;

    if (store->phase == PHASE_PREPARING)
        next = prepare(store, now);
    else if (store->phase == PHASE_PROVING || store->phase == PHASE_GRACE)
        next = sit_out_grace(store, now);
    if (is_stopping(store) && takes_requests(store) && is_ready_to_resign(store, now)) {
        leader_resign(&store->leader, &store->head.roster);
        phase_enter(store, PHASE_RESIGNING, now);
    }
    return has_epoch(store) ? time_min(next, commit(store, now)) : next;
}

/* Whether a daemon that stops without Redis may cost others a grace period. */
static bool is_depended_on(const struct store *store, mono_time now)
{
    if (store->options.private_redis)
        return false;
    if (!store->leading)
        return follower_is_needed(&store->follower, now);
    return !store->options.local || leader_record(&store->leader)->heirs.count > 0 ||
           locks_lease_count(store->locks) > 0;
}

static mono_time follow(struct store *store, mono_time now)
{
    if (is_stopping(store) && !store->connected && !is_depended_on(store, now) &&
        store->leader.pipeline.owed_since == FOREVER) {
        phase_close_down(store, now);
        return now;
    }
    if (!store->handover_announced && now - store->stop_asked_at >= STOP_TIMEOUT / 2 &&
        store->stop_by - store->stop_asked_at > STOP_TIMEOUT) {
        store->handover_announced = true;
        announce_handover(&store->host, store->stop_by - now);
    }
    if (log_reader_tick(&store->follower.reader)) {
        follower_hurry(&store->follower, now);
        if (store->follower.reader.state == READER_DISCARDING)
            return now;
    }
    if (now < store->setbacks.rest_until)
        return store->setbacks.rest_until;
    return store->connected
               ? follower_tick(&store->follower, candidate_wishes_to_lead(&store->candidate), now)
               : FOREVER;
}

static void enforce_deadlines(struct store *store, mono_time now)
{
    /* After a freeze, a look at Redis tells whether to answer or to pass the requests on. */
    if (now - store->ticked_at >= TAKEOVER_TIME)
        pipeline_forgive_stall(&store->leader.pipeline, now);
    store->ticked_at = now;
    if (has_epoch(store) && !topology_is_confirmed(&store->topology, now)) {
        problem_set(&store->problem, now, "%s", topology_failure(&store->topology));
        phase_resync(store, now);
    }
    if (now - store->leader.pipeline.owed_since >= STORE_TIMEOUT) {
        if (takes_requests(store)) {
            problem_set(&store->problem, now, "Redis is too slow to confirm a write");
            phase_resync(store, now);
        }
        phase_abandon(store, now);
    }
    if (now >= store->stop_by && store->phase < PHASE_CLOSING)
        phase_close_down(store, now);
}

mono_time store_tick(struct store *store, mono_time now)
{
    mono_time next = FOREVER;

    if (store->phase == PHASE_STOPPED)
        return FOREVER;
    enforce_deadlines(store, now);
    if (has_epoch(store))
        next = lead(store, now);
    if (store->phase == PHASE_FOLLOWING)
        next = time_min(next, follow(store, now));
    if (store->phase == PHASE_RESIGNED && store->connected)
        next = time_min(next, follower_tick(&store->follower, false, now));
    next = time_min(next, node_tick(&store->node, store->phase == PHASE_CLOSING, now));
    if (store->phase == PHASE_CLOSING) {
        if (node_is_settled(&store->node) || now >= store->stop_by)
            phase_enter(store, PHASE_STOPPED, now);
        return store->phase == PHASE_STOPPED ? FOREVER : time_min(next, store->stop_by);
    }
    if (store->connected)
        next = time_min(next, topology_tick(&store->topology, &store->host.driver, now));
    if (store->leader.pipeline.owed_since != FOREVER)
        next = time_min(time_min(next, now + TAKEOVER_TIME / 2),
                        store->leader.pipeline.owed_since + STORE_TIMEOUT);
    next = time_min(next, problem_tick(&store->problem, &store->host, now));
    return time_min(next, store->stop_by);
}

void store_expect_takeover(struct store *store, process_id gone, mono_time now)
{
    follower_expect_takeover(&store->follower, gone, now);
}

ticket store_ticket(struct store *store)
{
    return changes_barrier(locks_changes(store->locks));
}

token store_next_token(struct store *store, mono_time now)
{
    return tokens_next(&store->tokens, wall_clock(store), now);
}

void store_set_profile(struct store *store, const struct profile *profile)
{
    duration clock_lead = profile_clock_lead(&store->node.profile);

    store->node.profile = *profile;
    profile_note_clock_lead(&store->node.profile, clock_lead);
}

void store_set_frugal(struct store *store, bool frugal)
{
    store->leader.pipeline.writer.frugal = frugal;
}

void store_note_trace(struct store *store)
{
    node_note_holder(&store->node);
}

bool store_accept_token(struct store *store, token claimed, mono_time now)
{
    return tokens_accept(&store->tokens, claimed, wall_clock(store), now);
}

static void waive(struct store *store, enum waiver waiver, mono_time now)
{
    candidate_waive(&store->candidate, waiver, now);
    phase_resync(store, now);
}

bool store_resume(struct store *store, mono_time now)
{
    bool is_shorthanded =
        candidate_is_shorthanded(&store->candidate) && store_state(store) == STORE_WAITING;

    if (store->phase != PHASE_GRACE && !is_shorthanded)
        return false;
    host_log(&store->host, LEVEL_WARNING, "an operator sent RESUME, vouching that %s",
             is_shorthanded ? "the absent Redis nodes are gone for good"
                            : "no earlier lock holder or leader is still running");
    waive(store, is_shorthanded ? WAIVES_REPLICAS : WAIVES_GRACE, now);
    return true;
}

const char *store_init(struct store *store, mono_time now)
{
    if (leader_record(&store->leader)->grace.owed)
        return "a daemon has come from another Redis, where its leases may still be held";
    if (store->node.state.term != 0)
        return "Redis, a daemon's state directory or a client with a token shows earlier use";
    waive(store, WAIVES_FIRST_START, now);
    return NULL;
}

void store_stop(struct store *store, mono_time now)
{
    if (is_stopping(store)) {
        store->stop_by = time_min(store->stop_by, now + LAST_TIMEOUT);
        return;
    }
    store->stop_asked_at = now;
    store->stop_by = now + (is_depended_on(store, now) ? HANDOVER_TIMEOUT : STOP_TIMEOUT);
    phase_pause_unless_open(store);
    follower_hurry(&store->follower, now);
    pipeline_hurry(&store->leader.pipeline);
}
