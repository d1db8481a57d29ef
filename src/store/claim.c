/* Taking a new epoch: judging what Redis holds, raising the counter, and the compare-and-set. */
#include "base/memory.h"
#include "store/internal.h"
#include "store/proofs.h"

/* Not zero, which stands for "none" on the lease clock. */
#define FIRST_CLOCK MINUTE

/* Tokens that an epoch must have left: twelve days of them at the highest rate. */
#define TOKEN_RESERVE (UINT64_C(1) << 40)

/* How long to wait for the replicas to follow a promoted one, rather than lose every lease. */
#define CONTINUITY_PATIENCE (3 * SECOND)

#define LEADERS_HEAD_START (400 * MILLISECOND)

enum plan {
    PLAN_RESUME, /* memory and Redis agree */
    PLAN_LOAD,
    PLAN_EMPTY, /* a new namespace, or the end of a grace period */
    PLAN_GRACE,
};

static bool has_no_trace(const struct store *store)
{
    const struct head *head = &store->head;
    const struct testimony *own = &store->witness.testimony;

    for (size_t i = 0; i < head->roster.count; i++) {
        if (head->roster.members[i].testimony.led != 0)
            return false;
    }
    return buffer_size(&head->counter_text) == 0 && buffer_size(&head->position_text) == 0 &&
           own->seen.table == 0 && own->led == 0;
}

/* The stored clock, plus the time that has surely passed since it was written. */
static lease_time stored_clock(const struct store *store, mono_time now)
{
    const struct head *head = &store->head;

    return head->intact ? head->position.clock + (now - head->unchanged_since) : FIRST_CLOCK;
}

/* What is left of the grace period in a trusted record, or FOREVER if it must start over. */
static duration inherited_grace(const struct store *store, const char *proof, mono_time now)
{
    const struct leader_record *record = &store->head.record;

    if (proof == NULL || record->not_before == 0)
        return FOREVER;
    return record->not_before - stored_clock(store, now) +
           time_max(largest_max_ttl(store) - record->max_ttl, 0);
}

static enum plan choose_plan(const struct store *store, const char *proof, mono_time now)
{
    const struct head *head = &store->head;

    if (proof != NULL && !head->record.incomplete) {
        return store->memory.valid && store->memory.version.table == head->position.version.table
                   ? PLAN_RESUME
                   : PLAN_LOAD;
    }
    if (has_no_trace(store) || inherited_grace(store, proof, now) <= 0 ||
        (store->resume_ends_grace && now < store->resume_until))
        return PLAN_EMPTY;
    return PLAN_GRACE;
}

/* The counter's floor. Returns zero, with a problem set, if the counter is unusable. */
static token choose_epoch(struct store *store, token *counter, mono_time now)
{
    struct text text = buffer_text(&store->head.counter_text);
    wall_time wall = store->host.wall_clock(store->host.context);

    *counter = 0;
    if (text.size > 0 && (!text_to_number(text, counter) || *counter >= TOKEN_LIMIT)) {
        store_set_problem(store, now, "the token counter in Redis is not a token; delete that key");
        return 0;
    }

    int64_t floor = time_max(wall, now + store->token_offset);

    floor = time_max(floor, (int64_t)*counter);
    floor = time_max(floor, (int64_t)locks_last_token(store->locks));
    floor = time_max(floor, (int64_t)store->claimed_epoch);
    if ((token)floor >= TOKEN_LIMIT - TOKEN_RESERVE) {
        store_set_problem(store, now,
                          "tokens are about to pass 2^53; check the wall clock, and if it "
                          "was ever centuries ahead, move to a new namespace");
        return 0;
    }
    return (token)floor + 1;
}

/* The latest record, on a node that it does not name and that was no replica: its slot moved. */
static bool has_migrated(const struct store *store)
{
    const struct head *head = &store->head;
    const struct redis_facts *survey = &store->survey.facts;

    return survey->clustered && head->intact &&
           !version_before(head->position.version, store->witness.testimony.seen) &&
           quorum_find(&head->record.quorum, &survey->primary) == NULL &&
           strcmp(survey->primary.previous_replid, head->record.history.replid) != 0;
}

static bool choose_quorum(struct store *store, mono_time now)
{
    const struct redis_facts *survey = &store->survey.facts;
    struct quorum *quorum = &store->lead.record.quorum;
    bool afresh = store->lacks_replicas && now < store->resume_until;

    if (afresh || has_migrated(store))
        store->witness.testimony.majority_acks = 0;
    *quorum = store->head.record.quorum;
    if (store->replica_acks == REPLICA_ACKS_AUTO)
        quorum_adopt(quorum, survey, afresh, now);
    else
        *quorum = (struct quorum){0};
    if (online_replicas(survey) >= acks_needed(store, survey))
        return true;
    report_missing_replicas(store, online_replicas(survey), acks_needed(store, survey), now);
    return false;
}

static void draft_record(struct store *store, enum plan plan, mono_time now)
{
    struct leader_record *record = &store->lead.record;
    const struct redis_facts *survey = &store->survey.facts;
    duration grace = inherited_grace(store, store->lead.proof, now);

    record->daemon = own_id(store);
    text_copy(record->address, sizeof record->address, text_of(store->address));
    record->resigned = false;
    record->incomplete = plan == PLAN_GRACE;
    record->not_before =
        plan == PLAN_GRACE && grace != FOREVER ? store_clock(store, now) + grace : 0;
    if (plan == PLAN_GRACE)
        record->max_ttl = largest_max_ttl(store);
    else
        record->max_ttl =
            time_max(store->max_ttl, plan == PLAN_EMPTY ? 0 : store->head.record.max_ttl);
    record_history(store, survey);
    record->history.synced = is_synced_and_alone(survey, &record->quorum);
}

static struct version first_version(const struct store *store, enum plan plan, token epoch)
{
    struct version seen = store->witness.testimony.seen;

    if (plan == PLAN_EMPTY)
        return (struct version){epoch, 0};

    /* Even a grace period for an unknown table leaves a trace in the witness. */
    return seen.table != 0 ? seen : UNKNOWN_VERSION;
}

/* Leases that cannot be trusted are wiped at once: nobody may ever load them. */
static void send_claim(struct store *store, token increment, bool wipe, mono_time now)
{
    struct head *head = &store->head;
    struct lead *lead = &store->lead;
    struct roster roster = head->roster;
    struct member row = own_row(store, lead->position.epoch);
    char digits[NUMBER_DIGITS_MAX];

    roster_put(&roster, &row);
    buffer_clear(&lead->position_text);
    position_write(&lead->position_text, &lead->position);
    buffer_clear(&store->scratch);
    leader_record_write(&store->scratch, &lead->record);

    size_t record_size = buffer_size(&store->scratch);

    roster_write(&store->scratch, &roster);
    if (store->scratch.failed || lead->position_text.failed)
        out_of_memory();

    struct text both = buffer_text(&store->scratch);
    struct text writes[] = {
        TEXT(FIELD_FORMAT),   text_from_number(digits, STORED_FORMAT),
        TEXT(FIELD_POSITION), buffer_text(&lead->position_text),
        TEXT(FIELD_LEADER),   {both.data, record_size},
        TEXT(FIELD_ROSTER),   {both.data + record_size, both.size - record_size},
    };

    store_take_off(store, FLIGHT_CLAIM, now);
    store->host.link.call(store->host.link.context,
                          &(struct store_call){
                              .position = {true, buffer_text(&head->position_text)},
                              .counter = {true, buffer_text(&head->counter_text)},
                              .roster = {true, buffer_text(&head->roster_text)},
                              .increment = increment,
                              .wipe = wipe,
                              .writes = writes,
                              .write_count = COUNT_OF(writes),
                              .needs_room = true,
                              .inspect = true,
                              .acks = acks_needed(store, &store->survey.facts),
                          });
}

/* Returns false if the claim had better wait: a proof may be about to come. */
static bool weigh_evidence(struct store *store, mono_time now)
{
    const struct head *head = &store->head;
    struct evidence evidence = {.position = &head->position,
                                .record = &head->record,
                                .roster = &head->roster,
                                .witness = &store->witness,
                                .survey = &store->survey.facts,
                                .waited = has_waited_for_others(store)};
    bool is_readable = head->intact && !store->data_damaged;

    store->lead.proof = is_readable ? prove_redis(&evidence) : NULL;
    if (store->lead.proof != NULL || store->memory.valid)
        return true;

    /* The leader, which remembers the leases, was waiting for the same replicas. */
    if (now - store->lacked_replicas_at < LEADERS_HEAD_START)
        return false;
    if (is_readable && matches_clean_stop(&evidence) && !evidence.waited)
        return false;
    return !is_readable || !continuity_is_possible(&evidence) ||
           now - store->wanted_since >= CONTINUITY_PATIENCE;
}

void try_to_claim(struct store *store, mono_time now)
{
    struct lead *lead = &store->lead;
    token counter;

    if (!choose_quorum(store, now) || !weigh_evidence(store, now)) {
        survey_again(store);
        return;
    }

    enum plan plan = choose_plan(store, lead->proof, now);

    if (store->memory.valid && (plan == PLAN_LOAD || plan == PLAN_EMPTY))
        store_forget(store, now);
    if (!store->memory.valid && !locks_discard(store->locks))
        return;

    token epoch = choose_epoch(store, &counter, now);

    /* A clean stop proves one start only. */
    store->witness.stopped_epoch = 0;
    if (epoch == 0 || !save_witness(store, now))
        return;
    if (!store->memory.valid)
        store->clock_offset = stored_clock(store, now) - now;
    draft_record(store, plan, now);
    lead->position = (struct position){.epoch = epoch,
                                       .clock = store_clock(store, now),
                                       .version = first_version(store, plan, epoch),
                                       .last_token = epoch};
    lead->claimed_at = now;
    store->claimed_epoch = epoch;
    store->phase = PHASE_CLAIMING;
    send_claim(store, epoch - counter, plan == PLAN_EMPTY || plan == PLAN_GRACE, now);
}

void claim_answered(struct store *store, const struct call_reply *reply, mono_time now)
{
    struct lead *lead = &store->lead;

    if (!reply->applied) {
        /* Perhaps only a report got in first, so the silence seen so far still counts. */
        store->phase = PHASE_WATCHING;
        store->poll_at = now;
        return;
    }
    if (!history_matches(&lead->record.history, reply->facts) ||
        !has_enough_acks(store, reply, now)) {
        store_doubt(store, now);
        return;
    }
    if (!store->leading && store->head.intact && store->head.record.daemon != own_id(store)) {
        store->counts.takeovers++;
        store_say(store, LEVEL_INFO, "took over from %s, which %s", store->head.record.address,
                  store->head.record.resigned ? "resigned" : "had stopped serving; check on it");
    }
    if (!learn_head(store, &reply->head, now))
        return;
    store_clear_problem(store);
    store->leading = true;
    store->followed = 0;
    store->lacks_replicas = false;
    store->data_damaged = false;
    store->resume_until = -FOREVER;
    lead->inspected_at = lead->claimed_at;
    lead->verified_at = lead->claimed_at;
    lead->record_changed = false;
    lead->rewriting = false;
    locks_raise_last_token(store->locks, lead->position.epoch);
    if (lead->record.incomplete)
        begin_grace(store, now);
    else if (store->memory.valid)
        begin_serving(store, now);
    else
        begin_loading(store, now);
}
