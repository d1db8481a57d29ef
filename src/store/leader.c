#include "store/leader.h"

#include <sodium/utils.h>

#include "store/proofs.h"

/* Short of the takeover time, for rounding and for clocks that drift. */
#define EXPIRY_HORIZON (TAKEOVER_TIME - 100 * MILLISECOND)

#define SWEEP_BUCKETS 4096

void leader_init(struct leader *leader, struct node *node, struct pending *pending,
                 struct locks *locks, const struct token_list *old_fields)
{
    leader->options = node->options;
    leader->node = node;
    leader->locks = locks;
    pipeline_init(&leader->pipeline, pending, locks, old_fields);
    locks_set_horizon(locks, -FOREVER);
}

void leader_free(struct leader *leader)
{
    pipeline_free(&leader->pipeline);
}

static token epoch_of(const struct leader *leader)
{
    return leader->pipeline.position.version.epoch;
}

void leader_observe(struct leader *leader, const struct head *head)
{
    if (leader->node->state.term > leader->term || (head->intact && head->record.grace.owed) ||
        trust_debt(leader->node, &head->roster) > leader->memory.grace_epoch)
        leader->memory.valid = false;
}

bool leader_has_memory(const struct leader *leader, mono_time now)
{
    return leader->memory.valid && (leader->options->private_redis ||
                                    now - leader->memory.served_at < leader->options->max_ttl);
}

bool leader_owns_log(const struct leader *leader, const struct head *head)
{
    return head->intact && head->record.process == leader->node->process &&
           head->position.log.id == leader->log_id;
}

void leader_give_up_table(struct leader *leader)
{
    leader->memory.valid = false;
    leader->repair_unstored = false;
    leader->log_id = 0;
    locks_set_horizon(leader->locks, -FOREVER);
}

static unsigned acks_for(const struct leader *leader, const struct quorum *quorum,
                         const struct redis_facts *facts)
{
    if (leader->options->replica_acks != REPLICA_ACKS_AUTO)
        return (unsigned)leader->options->replica_acks;

    /*
     * The set on record is lost or rolled back with the rest of the data. Nodes that are cut off
     * would still have it, and could later prove continuity among themselves: so outvote them.
     */
    unsigned remembered = leader->options->private_redis ? 0 : leader->node->state.majority_acks;
    unsigned recorded = quorum_acks(quorum, facts);

    return recorded > remembered ? recorded : remembered;
}

unsigned leader_acks_needed(const struct leader *leader, const struct redis_facts *facts)
{
    return acks_for(leader, &leader_record(leader)->quorum, facts);
}

/* The latest record, on a node that it does not name and that was no replica: its slot moved. */
static bool has_migrated(const struct leader *leader, const struct head *head,
                         const struct redis_facts *facts)
{
    return facts->clustered && head->intact && !node_knows_better(leader->node, &head->position) &&
           quorum_find(&head->record.quorum, &facts->primary) == NULL &&
           strcmp(facts->primary.previous_replid, head->record.history.replid) != 0;
}

unsigned leader_choose_quorum(struct leader *leader, const struct head *head,
                              const struct redis_facts *facts, bool afresh, mono_time now)
{
    bool knows_no_record = head->record.daemon == 0 && leader->node->state.majority_acks == 0;

    if (afresh || has_migrated(leader, head, facts))
        node_set_majority(leader->node, 0);
    else if (knows_no_record && facts->named_nodes >= VOTERS_FOR_MAJORITY)
        node_set_majority(leader->node, (unsigned)(facts->named_nodes / 2));
    leader->quorum = head->record.quorum;
    if (leader->options->replica_acks == REPLICA_ACKS_AUTO)
        quorum_adopt(&leader->quorum, facts, afresh, now);
    else
        leader->quorum = (struct quorum){0};
    return acks_for(leader, &leader->quorum, facts);
}

bool leader_has_majority(const struct leader *leader, const struct redis_facts *facts)
{
    const struct quorum *quorum = &leader_record(leader)->quorum;

    return quorum->enforced && quorum->count >= VOTERS_FOR_MAJORITY && facts->named_nodes > 0 &&
           quorum_least_acks(quorum) >= facts->named_nodes / 2;
}

bool leader_follow_topology(struct leader *leader, const struct redis_facts *facts, mono_time now)
{
    struct pipeline *pipeline = &leader->pipeline;
    struct leader_record *record = &pipeline->record;

    if (!redis_history_matches(&record->history, facts) || !pipeline_record_is_settled(pipeline))
        return false;

    bool nodes_changed = leader->options->replica_acks == REPLICA_ACKS_AUTO &&
                         quorum_update(&record->quorum, facts, now);
    bool synced = is_synced_and_alone(facts, &record->quorum);

    if (nodes_changed || synced != record->history.synced)
        pipeline_edit_record(pipeline)->history.synced = synced;
    return nodes_changed;
}

bool leader_goes_on_from_memory(const struct leader *leader, enum plan plan)
{
    return plan == PLAN_PROVE_MEMORY || (plan == PLAN_SERVE && leader->memory.valid);
}

/* Sets what the record says of grace periods, past and present. */
static void draft_grace(const struct leader *leader, enum plan plan, const struct head *head,
                        token epoch, struct leader_record *record)
{
    const struct leader_record *old = &head->record;

    if (plan == PLAN_PROVE_MEMORY) {
        record->grace_epoch = leader->memory.grace_epoch;
    } else if (plan_begins_grace(plan)) {
        record->grace_epoch = epoch;
        record->grace.owed = old->grace.owed || trust_debt(leader->node, &head->roster) != 0;
    } else if (plan != PLAN_FIRST_START) {
        record->grace_epoch = old->grace_epoch;
    }
    if (plan == PLAN_SERVE)
        record->blocked_from = old->blocked_from;
    record->after_grace = plan == PLAN_END_GRACE || (plan == PLAN_SERVE && old->after_grace);
    if (plan == PLAN_INHERIT_GRACE) {
        record->grace = old->grace;
        record->limits = old->limits;
    }
    record->grace.on |= plan_begins_grace(plan);
}

static struct leader_record draft_record(struct leader *leader, enum plan plan,
                                         const struct evidence *evidence, token epoch)
{
    const struct node_state *own = &leader->node->state;
    const struct head *head = evidence->head;
    struct leader_record record = {.daemon = own->daemon,
                                   .process = leader->node->process,
                                   .store_id = own->store_id != 0 ? own->store_id : epoch,
                                   .limits = own->limits,
                                   .quorum = leader->quorum,
                                   .profile = node_profile(leader->node)};

    text_copy(record.address, sizeof record.address, text_of(leader->options->address));
    if (!leader->options->private_redis) {
        if (leader->options->spare_address != NULL)
            text_copy(record.spare_address, sizeof record.spare_address,
                      text_of(leader->options->spare_address));
        sodium_bin2hex(record.link_secret, sizeof record.link_secret, leader->options->link_secret,
                       LINK_SECRET_SIZE);
    }
    redis_history_record(&record.history, evidence->facts);
    record.history.synced = is_synced_and_alone(evidence->facts, &record.quorum);
    draft_grace(leader, plan, head, epoch, &record);
    if (!leader_goes_on_from_memory(leader, plan))
        heirs_inherit(&leader->heirs, &head->record.heirs, &head->roster, &record);
    record.heirs = leader->heirs.remembered;
    return record;
}

/* The daemons that may have requests to bring: every standby, and a leader that has handed over. */
static size_t count_fronts(const struct head *head, daemon_id own)
{
    size_t count = head->intact && head->record.resigned && heir_list_has(&head->record.heirs, own);

    for (size_t i = 0; i < head->roster.count; i++) {
        const struct member *member = &head->roster.members[i];

        count += member->daemon != own && member->daemon != head->record.daemon && !member->leaving;
    }
    return count;
}

void leader_claim(struct leader *leader, enum plan plan, const struct evidence *evidence,
                  token counter, token epoch, mono_time now)
{
    const struct head *head = evidence->head;
    struct leader_record record = draft_record(leader, plan, evidence, epoch);
    bool begins_term = !record.grace.on && !leader_goes_on_from_memory(leader, plan);
    struct position position = {
        .version = {epoch, 0},
        .clock = evidence->clock,
        .term = begins_term ? epoch : leader->node->state.term,
        .last_token = epoch,
        .log = plan_keeps_log(plan) ? head->position.log : log_extent_new(epoch),
    };

    position.log.incomplete |= leader->repair_unstored && plan_keeps_log(plan);
    leader->memory.valid = leader_goes_on_from_memory(leader, plan);
    leader->plan = plan;
    leader->expected_fronts = count_fronts(head, record.daemon);
    pipeline_claim(&leader->pipeline, head, &position, &record, counter,
                   acks_for(leader, &record.quorum, evidence->facts), now);
}

/* It begins only now, since a claim on an empty Redis may have landed after anything at all. */
static void start_grace_clock(struct leader *leader, duration confirmed_for, lease_time clock)
{
    struct leader_record *record = pipeline_edit_record(&leader->pipeline);
    duration switchover = record->limits.switchover;

    /* The last commit on a replaced primary must be a takeover time behind, too. */
    duration margin = switchover > 0 ? time_max(TAKEOVER_TIME - confirmed_for, 0) : 0;

    record->grace.reclaims_from = clock + switchover + margin;
    record->grace.ends = time_round_up(clock) + record->limits.max_ttl + 2 * switchover;
}

/* Whoever knows of longer limits than the record's may know of leases that were granted by them. */
static void stretch_grace(struct leader *leader, struct time_limits known)
{
    if (limits_cover(leader_record(leader)->limits, known))
        return;

    struct leader_record *record = pipeline_edit_record(&leader->pipeline);
    struct time_limits longer = longer_limits(record->limits, known);
    duration more_switchover = longer.switchover - record->limits.switchover;

    record->grace.reclaims_from += more_switchover;
    record->grace.ends += longer.max_ttl - record->limits.max_ttl + 2 * more_switchover;
    record->limits = longer;
}

void leader_begin_epoch(struct leader *leader, duration confirmed_for, lease_time clock,
                        mono_time now)
{
    const struct leader_record *record = leader_record(leader);

    leader->log_id = leader->pipeline.position.log.id;
    leader->sweeping =
        (record->after_grace && !leader->memory.valid) || leader->plan == PLAN_FIRST_START;
    leader->sweep = 0;
    heirs_restart(&leader->heirs, now);
    leader->repair_unstored = false;
    if (!plan_keeps_log(leader->plan))
        locks_unconfirm_before(leader->locks, clock + 1);
    if (record->grace.on) {
        if (record->grace.ends == 0)
            start_grace_clock(leader, confirmed_for, clock);
        stretch_grace(leader, leader->node->state.limits);
    } else if (!leader->memory.valid) {
        leader->term = epoch_of(leader);
        node_set_out_to_serve(leader->node, leader->term);
    }
}

enum readiness leader_prepare(struct leader *leader, lease_time clock)
{
    const struct node_state *durable = &leader->node->durable;

    for (int i = 0; leader->sweeping && i < SWEEP_BUCKETS; i++) {
        leader->sweep = locks_give_up_unconfirmed(leader->locks, leader->sweep, clock);
        leader->sweeping = leader->sweep != 0;
    }
    if (leader->sweeping)
        return READY_SOON;
    return leader->memory.valid || durable->led == leader->term ? READY : READY_AFTER_SAVING;
}

bool leader_is_proving(const struct leader *leader, mono_time now)
{
    return leader_record(leader)->grace.on && leader_has_memory(leader, now);
}

bool leader_prove_memory(struct leader *leader, const struct roster *roster, lease_time clock,
                         mono_time now)
{
    struct memory *memory = &leader->memory;

    if (!leader_is_proving(leader, now) ||
        !trust_heirs(&leader->heirs.remembered, roster, epoch_of(leader), leader->term))
        return false;

    struct leader_record *record = pipeline_edit_record(&leader->pipeline);

    /* Two failovers in a row can hide another daemon's grace period inside a short gap. */
    bool had_gap = now - memory->served_at >= TAKEOVER_TIME ||
                   strcmp(memory->run_id, record->history.run_id) != 0;

    if (had_gap && !leader->options->private_redis)
        memory->blocked_from = clock + record->limits.switchover;
    record->grace = (struct grace){0};
    record->blocked_from = memory->blocked_from;
    locks_unconfirm_before(leader->locks, 0);
    log_writer_rewrite(&leader->pipeline.writer, true);
    leader->repair_unstored = true;
    return true;
}

void leader_begin_grace(struct leader *leader)
{
    locks_set_horizon(leader->locks, -FOREVER);
    revocations_want(locks_revocations(leader->locks), true);

    /* So that the standbys can show the last known holders too. */
    if (!plan_keeps_log(leader->plan))
        log_writer_rewrite(&leader->pipeline.writer, false);
}

static void move_horizon(struct leader *leader, mono_time sent_at, duration clock_offset)
{
    locks_set_horizon(leader->locks, leader->options->private_redis
                                         ? FOREVER
                                         : sent_at + EXPIRY_HORIZON + clock_offset);
}

void leader_served(struct leader *leader, mono_time sent_at, duration clock_offset)
{
    leader->repair_unstored = false;
    leader->memory.served_at = sent_at;
    memcpy(leader->memory.run_id, leader_record(leader)->history.run_id, REDIS_ID_SIZE);
    move_horizon(leader, sent_at, clock_offset);
}

void leader_begin_serving(struct leader *leader, duration clock_offset, mono_time now)
{
    const struct leader_record *record = leader_record(leader);
    mono_time verified_at = leader->pipeline.verified_at;

    /* After a memory proof, Redis has yet to take a commit outside grace. */
    if (leader->plan == PLAN_PROVE_MEMORY)
        move_horizon(leader, verified_at, clock_offset);
    else
        leader_served(leader, verified_at, clock_offset);
    if (!leader->memory.valid || leader->plan == PLAN_PROVE_MEMORY)
        leader->serving_since = now;
    leader->memory.valid = true;
    leader->memory.blocked_from = record->blocked_from;
    leader->memory.grace_epoch = record->grace_epoch;
    locks_block_from(leader->locks, record->blocked_from, record->limits.max_ttl);
    revocations_want(locks_revocations(leader->locks), false);
}

bool leader_is_outdated(const struct leader *leader, const struct head *head,
                        struct version version)
{
    const struct leader_record *record = leader_record(leader);
    const struct node *node = leader->node;

    return !head->intact || version_before(version, node->state.seen) ||
           (!record->grace.on && node->state.term > leader->term) ||
           trust_debt(node, &head->roster) > record->grace_epoch;
}

/*
 * Once every lease from before its service has ended, grace periods can be shorter again, and no
 * successor need finish the last one.
 */
static void forget_earlier_leases(struct leader *leader, mono_time now)
{
    struct time_limits own = {leader->options->max_ttl, leader->options->switchover_time};
    struct time_limits recorded = leader_record(leader)->limits;

    if (!leader->memory.valid ||
        now - leader->serving_since <= recorded.max_ttl + 2 * recorded.switchover)
        return;
    if (!limits_cover(own, recorded))
        pipeline_edit_record(&leader->pipeline)->limits = own;
    if (leader_record(leader)->after_grace)
        pipeline_edit_record(&leader->pipeline)->after_grace = false;
}

static void tend_heirs(struct leader *leader, const struct head *head, mono_time now)
{
    struct pipeline *pipeline = &leader->pipeline;
    const struct heir_list *listed = &pipeline->record.heirs;
    struct roster roster = head->roster;
    struct heir_list wanted = heirs_review(&leader->heirs, &pipeline->record, &roster,
                                           epoch_of(leader), !leader_is_proving(leader, now), now);

    if (wanted.count != listed->count ||
        memcmp(wanted.daemons, listed->daemons, wanted.count * sizeof(daemon_id)) != 0) {
        pipeline_edit_record(pipeline)->heirs = wanted;
        pipeline_hurry(pipeline);
    }
    if (heirs_prune(&leader->heirs, &roster))
        pending_replace_roster(pipeline->pending, buffer_text(&head->roster_text), &roster, now);
}

void leader_tend(struct leader *leader, const struct head *head, mono_time now)
{
    const struct leader_record *record = leader_record(leader);
    struct profile profile = node_profile(leader->node);

    if (pipeline_record_is_settled(&leader->pipeline))
        tend_heirs(leader, head, now);
    if (!profile_equal(&profile, &record->profile))
        pipeline_edit_record(&leader->pipeline)->profile = profile;
    for (size_t i = 0; i < head->roster.count; i++) {
        const struct member *member = &head->roster.members[i];

        log_writer_replace(&leader->pipeline.writer, member->damaged);
        if (record->grace.on)
            stretch_grace(leader, member->limits);
        if (record->grace.on && !record->grace.owed && member->owes > leader->memory.grace_epoch)
            pipeline_edit_record(&leader->pipeline)->grace.owed = true;
    }
    if (!record->grace.on)
        forget_earlier_leases(leader, now);
}

/* From the moment that it is sent, anybody may serve. */
void leader_resign(struct leader *leader, const struct roster *roster)
{
    struct leader_record *record = pipeline_edit_record(&leader->pipeline);

    leader->memory.valid = false;
    record->resigned = true;
    record->successor = heirs_choose_successor(&record->heirs, roster);
}
