/*
 * The store's state machine. Only enter() changes the phase.
 *
 *                                +--> PREPARING ----------+--> SERVING --+
 *     FOLLOWING --> CLAIMING ----+--> PROVING --+---------+              +--> RESIGNING
 *       ^   |                    +--------------+--> GRACE (--> SERVING) +        |
 *       |   |                                                                     |
 *       |   +--> CLOSING <---------------------------------- RESIGNED <-----------+
 *       |           +--> STOPPED
 *       +-- from any phase with an epoch, on any surprise, and at the end of a grace period
 *
 * There is one answer to every surprise, a resync: give up the epoch, read Redis afresh, ask
 * trust.c for a plan, and claim a new epoch. That fences off any commit that is still on its way.
 */
#include "store/store.h"

#include <stdlib.h>

#include "base/memory.h"
#include "store/announce.h"
#include "store/proofs.h"
#include "store/state.h"

/* Not zero, which stands for "none" on the lease clock. */
#define FIRST_CLOCK MINUTE

/* How long heirs get to answer before clients are told of a grace period. */
#define ANSWER_TIMEOUT (3 * SECOND)
#define EAGER_HEARTBEAT (20 * MILLISECOND)

/* How long a daemon may take to stop: if others depend on it, if not, and when told again. */
#define HANDOVER_TIMEOUT (25 * SECOND)
#define STOP_TIMEOUT (3 * SECOND)
#define SUCCESSOR_TIMEOUT (1500 * MILLISECOND)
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
    store->pending.link = &store->host.link;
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

static wall_time wall_clock(const struct store *store)
{
    return store->host.wall_clock(store->host.context);
}

static bool is_stopping(const struct store *store)
{
    return store->stop_asked_at != FOREVER;
}

static bool has_epoch(const struct store *store)
{
    return store->phase >= PHASE_PREPARING && store->phase <= PHASE_RESIGNING;
}

static bool takes_requests(const struct store *store)
{
    return store->phase == PHASE_SERVING || store->phase == PHASE_GRACE;
}

static void pause_unless_open(struct store *store)
{
    locks_set_paused(store->locks, !takes_requests(store) || is_stopping(store));
}

static void enter(struct store *store, enum phase phase, mono_time now)
{
    store->phase = phase;
    store->phase_began = now;
    pause_unless_open(store);
}

/* Gives up on the replies that are held back. */
static void abandon(struct store *store, mono_time now)
{
    pipeline_owe_nothing(&store->leader.pipeline);
    locks_set_paused(store->locks, true);
    store->events.abandoned(store->events.context);
    locks_abandon(store->locks, store_clock(store, now));
    pause_unless_open(store);
}

/* Replies that are held back may yet be confirmed, in the next epoch. */
static void resync(struct store *store, mono_time now)
{
    if (store->phase >= PHASE_RESIGNED)
        return;
    pending_ignore_all(&store->pending);
    pipeline_rewind(&store->leader.pipeline, takes_requests(store), now);
    store->head.known = false;
    candidate_start_over(&store->candidate);
    follower_resync(&store->follower, now);
    enter(store, PHASE_FOLLOWING, now);
}

static void close_down(struct store *store, mono_time now)
{
    resync(store, now);
    pending_ignore_all(&store->pending);
    enter(store, PHASE_CLOSING, now);
    abandon(store, now);
    store->stop_by = time_min(store->stop_by, now + STOP_TIMEOUT);
}

static void finish_resigning(struct store *store, mono_time now)
{
    if (leader_record(&store->leader)->heirs.count == 0) {
        close_down(store, now);
        return;
    }
    resync(store, now);
    store->leading = false;
    store->stop_by = time_min(store->stop_by, now + SUCCESSOR_TIMEOUT);
    enter(store, PHASE_RESIGNED, now);
    abandon(store, now);
    follower_expect_takeover(&store->follower, 0, now);
}

static void begin_serving(struct store *store, mono_time now)
{
    leader_begin_serving(&store->leader, store->clock_offset, now);
    store->grace_announced = false;
    enter(store, PHASE_SERVING, now);
}

static void begin_grace(struct store *store, mono_time now)
{
    const struct leader_record *record = leader_record(&store->leader);

    enter(store, PHASE_GRACE, now);
    abandon(store, now);
    leader_begin_grace(&store->leader);
    if (store->leader.plan == PLAN_INHERIT_GRACE && store->grace_announced)
        return;
    store->grace_announced = true;
    store->counts.grace_periods++;
    announce_grace(&store->host, &store->leader, record->grace.ends - store_clock(store, now));
}

/* Takes in the head that a reply brought. Returns false, having failed, if it is too new. */
static bool learn_head(struct store *store, const struct pending_request *request,
                       const struct call_reply *reply, mono_time now)
{
    struct head *head = &store->head;
    mono_time last_read = head->asked_at;

    if (!head_read(head, &reply->head, request->sent_at, now)) {
        problem_set(&store->problem, now,
                    "the namespace in Redis has a newer format than this picketd reads (%d); "
                    "upgrade picketd, or choose another redis.namespace",
                    STORED_FORMAT);
        store->failed = true;
        close_down(store, now);
        return false;
    }
    if (head->intact && head->has_moved && now - last_read < TAKEOVER_TIME)
        tokens_learn_fresh(&store->tokens, head->position.last_token, now);
    tokens_learn(&store->tokens, head->position.last_token, head->unchanged_since);
    node_meet_redis(&store->node, reply->facts,
                    tokens_floor(&store->tokens, wall_clock(store), now) + 1);
    node_learn_head(&store->node, head);
    tokens_learn(&store->tokens, store->node.state.last_token, now);
    leader_observe(&store->leader, head);
    return true;
}

static void stand_by(struct store *store, mono_time now)
{
    /* A Redis that refuses writes still answers reads, so only a leader's commit shows it well. */
    if (store->head.has_moved && topology_is_confirmed(&store->topology, now)) {
        candidate_note_commit(&store->candidate);
        problem_clear(&store->problem, now);
    }
    follower_stand_by(&store->follower, &store->head, now);
}

/* Another process's log is the latest, and this daemon's memory can do no better. */
static bool is_superseded(const struct store *store, mono_time now)
{
    const struct head *head = &store->head;

    return head->intact && !node_knows_better(&store->node, &head->position) &&
           !leader_owns_log(&store->leader, head) && !leader_has_memory(&store->leader, now);
}

static void step_down(struct store *store, mono_time now)
{
    const struct leader_record *record = &store->head.record;

    abandon(store, now);
    leader_give_up_table(&store->leader);
    log_reader_discard(&store->follower.reader);
    if (record->process == store->node.process)
        return;
    store->leading = false;
    store->grace_announced = false;
    host_log(
        &store->host, LEVEL_WARNING,
        "no longer the leader: %s took over while this daemon was stalled or cut off from Redis",
        record->address);
}

static void follow_log(struct store *store, const struct pending_request *read,
                       const struct call_reply *reply, mono_time now)
{
    const struct head *head = &store->head;

    /* The stored clock, plus the time that has surely passed since it was written. */
    if (follower_can_follow(&store->follower, head))
        store->clock_offset = head->position.clock - head->unchanged_since;
    follower_replay(&store->follower, head, read->read_from, reply, now);
}

static bool has_handed_over(const struct store *store, mono_time now)
{
    const struct head *head = &store->head;

    if (!store->leading)
        return follower_has_signed_out(&store->follower, head, now);
    return head->intact && head->record.process == store->node.process && head->record.resigned;
}

static void consider_leading(struct store *store, const struct redis_facts *read, mono_time now)
{
    struct evidence evidence = {
        .options = &store->options,
        .head = &store->head,
        .node = &store->node,
        .table = table_state(store),
        .clock = store_clock(store, now),
        .has_memory = leader_has_memory(&store->leader, now),
        .leading = store->leading,
        .saw_a_leader = store->follower.saw_a_leader,
        .leader_is_gone =
            store->follower.suspect != 0 && store->follower.suspect == store->head.record.process,
        .commit_is_recent =
            store->head.moved_after != 0 && now - store->head.moved_after < store->options.max_ttl};

    switch (candidate_consider(&store->candidate, evidence, read, is_stopping(store), now)) {
    case CANDIDACY_NONE:
        stand_by(store, now);
        break;
    case CANDIDACY_WAITING:
        break;
    case CANDIDACY_NEEDS_A_READ:
        follower_hurry(&store->follower, now);
        break;
    case CANDIDACY_POINTLESS:
        /* A leader that has something to hand over may yet need this daemon's word. */
        if (store->leading || !follower_is_needed(&store->follower, now))
            close_down(store, now);
        break;
    case CANDIDACY_CLAIMED:
        enter(store, PHASE_CLAIMING, now);
        break;
    }
}

static void read_answered(struct store *store, const struct pending_request *read,
                          const struct call_reply *reply, mono_time now)
{
    if (!learn_head(store, read, reply, now))
        return;
    if (store->phase == PHASE_RESIGNED) {
        if (store->head.record.process != store->node.process)
            close_down(store, now);
        return;
    }
    if (store->leading && is_superseded(store, now) &&
        (store->leader.log_id != 0 || store->head.record.process != store->node.process))
        step_down(store, now);
    if (!store->leading)
        node_shun_twin(&store->node, &store->head, store->tokens.anchor, now);
    follower_observe(&store->follower, &store->head, now);
    if (store->leader.log_id == 0)
        follow_log(store, read, reply, now);
    if (is_stopping(store) && has_handed_over(store, now)) {
        close_down(store, now);
        return;
    }
    consider_leading(store, reply->facts, now);
    if (store->phase == PHASE_FOLLOWING)
        follower_report(&store->follower, &store->head, is_stopping(store), now);
}

static bool has_enough_acks(struct store *store, const struct call_reply *reply, mono_time now)
{
    unsigned need = reply->facts != NULL ? leader_acks_needed(&store->leader, reply->facts) : 0;

    return candidate_count_replicas(&store->candidate, reply->acks, need, now);
}

static void claim_answered(struct store *store, const struct pending_request *claim,
                           const struct call_reply *reply, mono_time now)
{
    struct leader *leader = &store->leader;
    const struct leader_record *before = &store->head.record;

    if (!reply->applied) {
        /* Perhaps only a report got in first, so the silence seen so far still counts. */
        follower_hurry(&store->follower, now);
        enter(store, PHASE_FOLLOWING, now);
        return;
    }
    if (!history_matches(&leader_record(leader)->history, reply->facts)) {
        setbacks_note_void_claim(&store->setbacks, now);
        resync(store, now);
        return;
    }
    if (!has_enough_acks(store, reply, now)) {
        resync(store, now);
        return;
    }
    if (store->leading && !store->head.intact)
        setbacks_note_empty_redis(&store->setbacks, &store->host, now);
    if (!store->leading && store->head.intact && before->daemon != store->node.state.daemon) {
        store->counts.takeovers++;
        host_log(&store->host, LEVEL_INFO, "took over from %s, which %s", before->address,
                 before->resigned ? "resigned" : "had stopped serving; check on it");
    }
    if (!learn_head(store, claim, reply, now))
        return;
    problem_clear(&store->problem, now);
    store->leading = true;
    candidate_note_commit(&store->candidate);
    follower_take_lead(&store->follower);
    pipeline_confirm(&leader->pipeline, claim);
    log_writer_measure(&leader->pipeline.writer, &store->topology.facts);
    leader_begin_epoch(leader, now - store->topology.first_confirmed_at, store_clock(store, now),
                       now);
    if (!leader_record(leader)->grace.on)
        enter(store, PHASE_PREPARING, now);
    else if (leader_is_proving(leader, now))
        enter(store, PHASE_PROVING, now);
    else
        begin_grace(store, now);
}

/* An heir that it listed before its disk knows of its term could serve without anybody knowing. */
static bool may_tend(const struct store *store)
{
    return store->phase != PHASE_PREPARING && store->phase != PHASE_RESIGNING;
}

static void commit_answered(struct store *store, const struct pending_request *commit,
                            const struct call_reply *reply, mono_time now)
{
    struct leader *leader = &store->leader;
    struct pipeline *pipeline = &leader->pipeline;
    bool had_gap = !store->options.private_redis && now - pipeline->verified_at >= TAKEOVER_TIME;

    if (!reply->applied || !has_enough_acks(store, reply, now) ||
        !pipeline_believes(pipeline, reply->facts, had_gap)) {
        resync(store, now);
        if (reply->full && !reply->applied) {
            problem_set(&store->problem, now, "Redis is out of memory: free some, or %s",
                        store_room_cure(store));
            abandon(store, now);
        }
        return;
    }
    node_learn_position(&store->node, &commit->position);
    tokens_learn_fresh(&store->tokens, commit->position.last_token, commit->sent_at);
    if (commit->inspects && !learn_head(store, commit, reply, now))
        return;
    if (commit->inspects && leader_is_outdated(leader, &store->head, commit->position.version)) {
        resync(store, now);
        return;
    }
    pipeline_confirm(pipeline, commit);
    log_reader_forget_old_fields(&store->follower.reader, &commit->position.log);
    if (commit->carries_changes) {
        if (store->phase == PHASE_SERVING && !commit->in_grace)
            leader_served(leader, commit->sent_at, store->clock_offset);
        store->counts.commits++;
        store->counts.last_commit_time = now - commit->sent_at;
        store->events.confirmed(store->events.context, pipeline->changes->confirmed);
    }
    if (store->phase == PHASE_RESIGNING && pipeline_record_is_settled(pipeline))
        finish_resigning(store, now);
    else if (commit->inspects && may_tend(store))
        leader_tend(leader, &store->head, now);
}

void store_called(struct store *store, const struct call_reply *reply, mono_time now)
{
    struct pending_request request = pending_take(&store->pending);

    if (request.kind >= PENDING_CLAIM && (reply->applied || reply->full))
        store->leader.pipeline.redis_full = reply->full;
    if (request.kind >= PENDING_CLAIM && reply->full)
        setbacks_note_full_redis(&store->setbacks, &store->host, store_room_cure(store), now);
    if (request.kind == PENDING_READ)
        read_answered(store, &request, reply, now);
    else if (request.kind == PENDING_CLAIM)
        claim_answered(store, &request, reply, now);
    else if (request.kind == PENDING_COMMIT)
        commit_answered(store, &request, reply, now);
}

void store_scanned(struct store *store, const struct scan_reply *reply, mono_time now)
{
    if (pending_take(&store->pending).kind == PENDING_SCAN)
        follower_take_page(&store->follower, reply, now);
}

void store_link_up(struct store *store, mono_time now)
{
    store->linked = true;
    tokens_learn(&store->tokens, store->node.state.last_token, now);
    topology_reset(&store->topology, now);
    resync(store, now);
}

void store_link_down(struct store *store, const char *why, mono_time now)
{
    if (store->phase < PHASE_CLOSING)
        problem_set(&store->problem, now, "%s", why);
    resync(store, now);
    store->linked = false;
    pending_clear(&store->pending);
    topology_reset(&store->topology, now);
}

void store_topology_checked(struct store *store, const struct topology_report *report,
                            mono_time now)
{
    struct topology *topology = &store->topology;
    bool majority_vouches = has_epoch(store) && report->facts != NULL &&
                            leader_has_majority(&store->leader, report->facts);

    if (!topology_take(topology, report, majority_vouches, now)) {
        if (store->phase == PHASE_FOLLOWING && !topology_is_confirmed(topology, now))
            problem_set(&store->problem, now, "%s", topology_doubt(topology));
        return;
    }
    profile_note_clock_lead(&store->node.profile, topology->facts.clock_lead);
    if (has_epoch(store))
        log_writer_measure(&store->leader.pipeline.writer, report->facts);
    if (store->phase == PHASE_FOLLOWING && candidate_wishes_to_lead(&store->candidate))
        follower_hurry(&store->follower, now);
    else if (has_epoch(store) && report->confirmation == PRIMARY_CONFIRMED &&
             leader_follow_topology(&store->leader, report->facts, now))
        topology_check_soon(topology);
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
        begin_serving(store, now);
    } else if (store->node.failing) {
        resync(store, now);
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
        begin_serving(store, now);
        return FOREVER;
    }
    if (store->phase == PHASE_PROVING) {
        mono_time until = time_min(store->phase_began + ANSWER_TIMEOUT, store_reclaims_from(store));

        if (leader_is_proving(leader, now) && now < until)
            return until;
        begin_grace(store, now);
    }

    /* It ends with a new claim, which raises the counter to the wall clock. */
    if (store_clock(store, now) >= grace->ends)
        resync(store, now);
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
    struct commit_terms terms = {
        .carries_changes = takes_requests(store),
        .heartbeat = store->phase == PHASE_PROVING ? EAGER_HEARTBEAT : HEARTBEAT_INTERVAL,
        .not_before = tokens_paced_until(&store->tokens),
        .clock = store_clock(store, now),
        .term = store->node.state.term,
        .last_token = store->tokens.last,
        .acks = leader_acks_needed(&store->leader, &store->topology.facts),
    };

    return pipeline_tick(&store->leader.pipeline, &terms, now);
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
        enter(store, PHASE_RESIGNING, now);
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
    if (is_stopping(store) && !store->linked && !is_depended_on(store, now) &&
        store->leader.pipeline.owed_since == FOREVER) {
        close_down(store, now);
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
    return store->linked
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
        problem_set(&store->problem, now, "%s", topology_doubt(&store->topology));
        resync(store, now);
    }
    if (now - store->leader.pipeline.owed_since >= STORE_TIMEOUT) {
        if (takes_requests(store)) {
            problem_set(&store->problem, now, "Redis is too slow to confirm a write");
            resync(store, now);
        }
        abandon(store, now);
    }
    if (now >= store->stop_by && store->phase < PHASE_CLOSING)
        close_down(store, now);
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
    if (store->phase == PHASE_RESIGNED && store->linked)
        next = time_min(next, follower_tick(&store->follower, false, now));
    next = time_min(next, node_tick(&store->node, store->phase == PHASE_CLOSING, now));
    if (store->phase == PHASE_CLOSING) {
        if (node_is_settled(&store->node) || now >= store->stop_by)
            enter(store, PHASE_STOPPED, now);
        return store->phase == PHASE_STOPPED ? FOREVER : time_min(next, store->stop_by);
    }
    if (store->linked)
        next = time_min(next, topology_tick(&store->topology, &store->host.link, now));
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
    resync(store, now);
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
    pause_unless_open(store);
    follower_hurry(&store->follower, now);
    pipeline_hurry(&store->leader.pipeline);
}
