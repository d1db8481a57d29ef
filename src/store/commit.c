/* Commits: the leader's changes and heartbeats on their way to Redis, and what comes back. */
#include "base/memory.h"
#include "store/internal.h"
#include "store/lease_record.h"
#include "store/proofs.h"

_Static_assert(COMMIT_CHANGES <= CALL_CHANGES_MAX, "a commit fits one call");

/* A commit is cut short once its records are this large, so that none stalls Redis. */
#define COMMIT_BYTES (256 * 1024)

/* Further commits leave before the first is answered only if they are full: each costs a sync. */
#define COMMITS_IN_FLIGHT 3

#define REWRITE_SHARE COMMIT_CHANGES
#define REWRITE_BUCKETS 4096

/* While waiting for standbys to answer, or for the last moments of a grace period. */
#define EAGER_HEARTBEAT (20 * MILLISECOND)

unsigned acks_needed(const struct store *store, const struct redis_facts *facts)
{
    if (store->replica_acks != REPLICA_ACKS_AUTO)
        return (unsigned)store->replica_acks;

    /*
     * The set on record is lost or rolled back with the rest of the data. Nodes that are cut off
     * would still have it, and could later prove continuity among themselves: so outvote them.
     */
    unsigned remembered = store->private_redis ? 0 : store->witness.testimony.majority_acks;
    unsigned recorded = quorum_acks(&store->lead.record.quorum, facts);

    return recorded > remembered ? recorded : remembered;
}

void report_missing_replicas(struct store *store, unsigned have, unsigned need, mono_time now)
{
    store->lacks_replicas = store->replica_acks == REPLICA_ACKS_AUTO;
    store->lacked_replicas_at = now;
    store_set_problem(store, now,
                      "a write must reach %u of Redis's replicas but reaches %u; bring them "
                      "back, or if they are gone for good, %s",
                      need, have,
                      store->lacks_replicas ? "run `picket resume --force`"
                                            : "lower redis.replica_acks");
}

bool has_enough_acks(struct store *store, const struct call_reply *reply, mono_time now)
{
    unsigned need = reply->facts != NULL ? acks_needed(store, reply->facts) : 0;

    if (reply->acks < need)
        report_missing_replicas(store, reply->acks, need, now);
    return reply->acks >= need;
}

static void feed_rewrite(struct store *store)
{
    struct lead *lead = &store->lead;
    uint64_t enough = store->changes->made + REWRITE_SHARE;

    for (int i = 0; i < REWRITE_BUCKETS && !lead->rewrite_scanned && store->changes->made < enough;
         i++) {
        lead->rewrite_cursor = locks_rewrite(store->locks, lead->rewrite_cursor);
        lead->rewrite_scanned = lead->rewrite_cursor == 0;
        lead->rewrite_through = store->changes->made;
    }
}

/* The scratch buffer may move as it grows, so a value's text holds only its size until the end. */
static void add_write(struct store *store, struct store_call *call, struct text field, size_t start)
{
    store->writes[call->write_count++] = field;
    store->writes[call->write_count++] = (struct text){NULL, buffer_size(&store->scratch) - start};
}

static void point_at_values(struct store *store, const struct store_call *call)
{
    const char *value = buffer_text(&store->scratch).data;

    if (store->scratch.failed)
        out_of_memory();
    for (size_t i = 1; i < call->write_count; i += 2) {
        store->writes[i].data = value;
        value += store->writes[i].size;
    }
}

static void add_changes(struct store *store, struct store_call *call)
{
    for (size_t i = 0; i < COMMIT_CHANGES && changes_unsent(store->changes) > 0 &&
                       buffer_size(&store->scratch) < COMMIT_BYTES;
         i++) {
        const struct change *change = changes_take(store->changes);
        size_t start = buffer_size(&store->scratch);

        if (change->kind == CHANGE_NOTHING)
            continue;

        struct text field = text_from_number(store->tokens[i], change->token);

        if (change->kind == CHANGE_WRITE) {
            lease_record_write(&store->scratch, change->lease);
            add_write(store, call, field, start);
        } else {
            store->deletes[call->delete_count++] = field;
        }
    }
}

static void add_leases(struct store *store, struct store_call *call)
{
    struct lead *lead = &store->lead;

    if (lead->rewriting)
        feed_rewrite(store);
    add_changes(store, call);
    if (lead->rewriting && lead->rewrite_scanned && store->changes->sent >= lead->rewrite_through) {
        lead->rewriting = false;
        lead->record.incomplete = false;
        lead->record_changed = true;
    }
    if (call->write_count > 0 || call->delete_count > 0 || lead->serves_anew)
        store->memory.version.revision++;
    lead->serves_anew = false;
    lead->position.version = store->memory.version;
    call->increment = locks_last_token(store->locks) - lead->position.last_token;
}

static void add_head(struct store *store, struct store_call *call, mono_time now)
{
    struct lead *lead = &store->lead;
    size_t start = buffer_size(&store->scratch);

    if (lead->record_changed) {
        leader_record_write(&store->scratch, &lead->record);
        add_write(store, call, TEXT(FIELD_LEADER), start);
        start = buffer_size(&store->scratch);
    }
    lead->position.sequence++;
    lead->position.clock = store_clock(store, now);
    lead->position.last_token += call->increment;
    position_write(&store->scratch, &lead->position);
    add_write(store, call, TEXT(FIELD_POSITION), start);
}

static void send_commit(struct store *store, bool inspect, mono_time now)
{
    struct lead *lead = &store->lead;
    char counter[NUMBER_DIGITS_MAX];
    bool serves = store->phase == PHASE_SERVING;
    struct store_call call = {
        .position = {true, buffer_text(&lead->position_text)},
        .counter = {true, text_from_number(counter, lead->position.last_token)},
        .writes = store->writes,
        .deletes = store->deletes,
        .needs_room = true,
        .inspect = inspect,
        .acks = acks_needed(store, &store->survey.facts),
    };

    buffer_clear(&store->scratch);
    if (serves)
        add_leases(store, &call);
    else if (lead->record.incomplete)
        lead->position.version = store->witness.testimony.seen;
    add_head(store, &call, now);
    point_at_values(store, &call);
    *store_take_off(store, FLIGHT_COMMIT, now) =
        (struct flight){.kind = FLIGHT_COMMIT,
                        .sent_at = now,
                        .owed_since = time_min(store->queued_since, now),
                        .inspects = inspect,
                        .serves = serves,
                        .carries_record = lead->record_changed,
                        .resigns = lead->record.resigned,
                        .through = store->changes->sent,
                        .version = lead->position.version,
                        .last_token = lead->position.last_token};
    store->host.link.call(store->host.link.context, &call);

    buffer_clear(&lead->position_text);
    buffer_add(&lead->position_text, store->writes[call.write_count - 1]);
    lead->record_changed = false;
    store->queued_since = FOREVER;
    if (inspect)
        lead->inspected_at = now;
    if (serves)
        store->owed_since = time_min(store->owed_since, now);
}

static mono_time heartbeat_time(const struct store *store)
{
    const struct lead *lead = &store->lead;
    mono_time eager = lead->inspected_at + EAGER_HEARTBEAT;
    mono_time usual = lead->inspected_at + HEARTBEAT_INTERVAL;

    if (store->phase == PHASE_PROVING)
        return time_min(usual, time_max(eager, lead->prove_after));
    if (store->phase == PHASE_GRACE)
        return time_min(usual, time_max(eager, lead->record.not_before - store->clock_offset));
    return usual;
}

/* One token per microsecond at most, so that the counter never overtakes the clock. */
static mono_time paced_time(const struct store *store)
{
    const struct lead *lead = &store->lead;

    return lead->claimed_at + (duration)(locks_last_token(store->locks) - lead->position.epoch);
}

static size_t backlog(const struct store *store)
{
    if (store->phase != PHASE_SERVING)
        return 0;
    return changes_unsent(store->changes) + store->lead.serves_anew +
           (store->lead.rewriting ? REWRITE_SHARE : 0);
}

/* The last heartbeat reads the roster afresh; its reply leads to the resignation itself. */
static bool is_ready_to_resign(const struct store *store)
{
    return is_stopping(store) && backlog(store) == 0;
}

static mono_time send_what_is_due(struct store *store, mono_time now)
{
    struct lead *lead = &store->lead;

    while (!lead->record.resigned && store->flight_count < COMMITS_IN_FLIGHT) {
        bool is_idle = store_count_flights(store, FLIGHT_COMMIT) == 0;
        bool beat = now >= heartbeat_time(store) || is_ready_to_resign(store);

        if (!is_idle && backlog(store) < COMMIT_CHANGES)
            return FOREVER;
        if (backlog(store) == 0 && !beat && !lead->record_changed)
            return heartbeat_time(store);
        if (now < paced_time(store))
            return paced_time(store);
        send_commit(store, beat, now);
    }
    return FOREVER;
}

mono_time commit_tick(struct store *store, mono_time now)
{
    mono_time next = send_what_is_due(store, now);

    if (backlog(store) > 0)
        store->queued_since = time_min(store->queued_since, now);
    return next;
}

/* The position matched. Whether that can be believed, given what Redis says of itself. */
static bool check_history(struct store *store, const struct redis_facts *facts, mono_time now)
{
    struct lead *lead = &store->lead;
    struct history *history = &lead->record.history;

    /* After a gap, a successor may have served and been rolled back to this very position. */
    bool had_gap = !store->private_redis && now - lead->verified_at >= TAKEOVER_TIME;

    if (facts == NULL)
        return !had_gap;
    if (history->synced && facts->replica_count > 0) {
        history->synced = false;
        lead->record_changed = true;
    }
    if (history_matches(history, facts))
        return true;
    if (had_gap || strcmp(history->run_id, facts->primary.run_id) != 0)
        return false;

    /* A primary takes a new replication id when its first replica attaches, for one. */
    record_history(store, facts);
    lead->record_changed = true;
    return true;
}

static void confirm_changes(struct store *store, const struct flight *flight, mono_time now)
{
    store->memory.valid = true;
    store->memory.served_at = flight->sent_at;
    store->counts.commits++;
    store->counts.last_commit_time = now - flight->sent_at;
    store->owed_since = store->queued_since;
    for (size_t i = store->flight_count; i-- > 0;) {
        if (store->flights[i].kind == FLIGHT_COMMIT)
            store->owed_since = store->flights[i].owed_since;
    }
    changes_confirm(store->changes, flight->through);
    store->events.confirmed(store->events.context, store->changes->confirmed);
}

static void resign(struct store *store, mono_time now)
{
    store->lead.record.resigned = true;
    store->lead.record_changed = true;
    leave_roster(store, now);
    send_commit(store, true, now);
}

static void finish_resigning(struct store *store, mono_time now)
{
    store->witness.stopped_epoch = store->lead.position.epoch;
    store->witness.stopped_sequence = store->lead.position.sequence;
    save_witness(store, now);
    store_halt(store, now);
}

static void act_on_head(struct store *store, const struct flight *flight, mono_time now)
{
    store->lead.verified_at = flight->sent_at;
    if (flight->serves)
        remember_roster(store);
    if (flight->resigns)
        finish_resigning(store, now);
    else if (is_ready_to_resign(store) && store_count_flights(store, FLIGHT_COMMIT) == 0)
        resign(store, now);
    else
        tend_roster(store, now);
}

void commit_answered(struct store *store, const struct flight *flight,
                     const struct call_reply *reply, mono_time now)
{
    if (!reply->applied || !has_enough_acks(store, reply, now) ||
        !check_history(store, reply->facts, now)) {
        store_doubt(store, now);
        return;
    }
    learn_token(store, flight->last_token, now);
    learn_version(store, flight->version, now);
    if (flight->inspects && !learn_head(store, &reply->head, now))
        return;

    /* The roster may have shown that someone knows of a later state than this one. */
    bool is_outdated = (flight->serves || store->phase == PHASE_LOADING) &&
                       version_before(flight->version, store->witness.testimony.seen);

    if (store->phase == PHASE_WATCHING || is_outdated || !save_witness(store, now)) {
        store_doubt(store, now);
        return;
    }
    if (flight->serves)
        confirm_changes(store, flight, now);
    if (flight->inspects)
        act_on_head(store, flight, now);
}
