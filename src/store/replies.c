/*
 * What Redis's answers do to the state machine of phases.h. A read leads to standing by or to a
 * claim, a claim that landed to an epoch, and a commit to the release of the held replies. Nothing
 * is confirmed unless it was applied, enough replicas have it, and the Redis that says so is
 * believed to be the one that the epoch began on. Any other answer leads to a resync.
 */
#include "store/phases.h"
#include "store/proofs.h"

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
        phase_close_down(store, now);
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

    phase_abandon(store, now);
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
            phase_close_down(store, now);
        break;
    case CANDIDACY_CLAIMED:
        phase_enter(store, PHASE_CLAIMING, now);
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
            phase_close_down(store, now);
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
        phase_close_down(store, now);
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
        phase_enter(store, PHASE_FOLLOWING, now);
        return;
    }
    if (!redis_history_matches(&leader_record(leader)->history, reply->facts)) {
        setbacks_note_void_claim(&store->setbacks, now);
        phase_resync(store, now);
        return;
    }
    if (!has_enough_acks(store, reply, now)) {
        phase_resync(store, now);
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
        phase_enter(store, PHASE_PREPARING, now);
    else if (leader_is_proving(leader, now))
        phase_enter(store, PHASE_PROVING, now);
    else
        phase_begin_grace(store, now);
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
        phase_resync(store, now);
        if (reply->full && !reply->applied) {
            problem_set(&store->problem, now, "Redis is out of memory: free some, or %s",
                        store_room_cure(store));
            phase_abandon(store, now);
        }
        return;
    }
    node_learn_position(&store->node, &commit->position);
    tokens_learn_fresh(&store->tokens, commit->position.last_token, commit->sent_at);
    if (commit->inspects && !learn_head(store, commit, reply, now))
        return;
    if (commit->inspects && leader_is_outdated(leader, &store->head, commit->position.version)) {
        phase_resync(store, now);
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
        phase_finish_resigning(store, now);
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

void store_redis_up(struct store *store, mono_time now)
{
    store->connected = true;
    tokens_learn(&store->tokens, store->node.state.last_token, now);
    topology_reset(&store->topology, now);
    phase_resync(store, now);
}

void store_redis_down(struct store *store, const char *why, mono_time now)
{
    if (store->phase < PHASE_CLOSING)
        problem_set(&store->problem, now, "%s", why);
    phase_resync(store, now);
    store->connected = false;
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
            problem_set(&store->problem, now, "%s", topology_failure(topology));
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
