/* A daemon with an epoch: the grace period, the memory proof, and the start of service. */
#include "store/internal.h"
#include "store/proofs.h"

/* How long standbys get to answer a new epoch before clients are told of a grace period. */
#define ANSWER_PATIENCE SECOND

static double in_seconds(duration time)
{
    return (double)time / (double)SECOND;
}

void record_history(struct store *store, const struct redis_facts *facts)
{
    struct history *history = &store->lead.record.history;

    text_copy(history->address, sizeof history->address, text_of(facts->primary.address));
    text_copy(history->run_id, sizeof history->run_id, text_of(facts->primary.run_id));
    text_copy(history->replid, sizeof history->replid, text_of(facts->primary.replid));
}

static void announce_grace(struct store *store, mono_time now)
{
    store->phase = PHASE_GRACE;
    store_abandon(store, now);
    if (store->in_grace)
        return;
    store->in_grace = true;
    store->counts.grace_periods++;
    store_say(
        store, LEVEL_WARNING,
        "grace period: Redis may have lost leases, and %s. No lock is granted for %.1f s, until "
        "every earlier lease has ended. Wait; or, if you are sure that no holder is still running, "
        "run `picket resume --force`",
        store->memory.valid
            ? "another daemon has not confirmed that this one's memory is the latest"
            : "this daemon does not remember them",
        in_seconds(store->lead.record.not_before - store_clock(store, now)));
}

void begin_grace(struct store *store, mono_time now)
{
    struct lead *lead = &store->lead;

    if (lead->record.not_before == 0) {
        lead->record.not_before =
            store_clock(store, now) + grace_length(store, lead->record.max_ttl);
        lead->record_changed = true;
    }
    if (!store->memory.valid) {
        announce_grace(store, now);
        return;
    }

    /* After a gap, a daemon that it never met may have taken over: give that one time to speak. */
    bool had_gap = !store->private_redis && now - store->memory.served_at >= TAKEOVER_TIME;

    lead->prove_after = had_gap ? now + TAKEOVER_TIME : lead->claimed_at;
    lead->prove_until = time_max(lead->prove_after, now) + ANSWER_PATIENCE;
    store->phase = PHASE_PROVING;
}

void remember_roster(struct store *store)
{
    store->memory.roster = store->head.roster;
    roster_remove(&store->memory.roster, own_id(store));
}

bool begin_serving(struct store *store, mono_time now)
{
    /* Even with the same table: another daemon's memory proof must notice every spell of service.
     */
    store->witness.testimony.led = store->lead.position.epoch;
    if (!save_witness(store, now)) {
        store_doubt(store, now);
        return false;
    }
    remember_roster(store);
    store->phase = PHASE_SERVING;
    store->in_grace = false;
    store->lead.serves_anew = true;
    locks_set_paused(store->locks, is_stopping(store));
    return true;
}

static void announce_table(struct store *store, bool ends_grace)
{
    const struct lead *lead = &store->lead;

    if (lead->position.version.table != lead->position.epoch)
        store_say(store, LEVEL_INFO, "serving; kept all %zu leases, since %s",
                  locks_lease_count(store->locks), lead->proof);
    else if (ends_grace)
        store_say(store, LEVEL_INFO, "serving; the grace period is over, and every lock is free");
    else
        store_say(store, LEVEL_INFO, "serving, with no leases");
}

void begin_new_table(struct store *store, mono_time now)
{
    bool ends_grace = store->in_grace;

    if (!begin_serving(store, now))
        return;
    announce_table(store, ends_grace);
    store->memory.version = (struct version){store->lead.position.epoch, 0};
    store->memory.began_at = now;
}

static void begin_rewrite(struct store *store, mono_time now)
{
    struct lead *lead = &store->lead;

    if (!begin_serving(store, now))
        return;
    store->counts.repairs++;
    store_say(
        store, LEVEL_WARNING,
        "repairing Redis, which was flushed, restarted, restored or failed over: rewriting all %zu "
        "leases from memory. No lease is lost; if that event was unplanned, see Redis's log",
        locks_lease_count(store->locks));

    /* New leases will outlast the old grace period, so a successor must start its own. */
    lead->record.not_before = 0;
    lead->record_changed = true;
    lead->rewriting = true;
    lead->rewrite_scanned = false;
    lead->rewrite_cursor = 0;
}

static void extend_grace(struct store *store)
{
    struct lead *lead = &store->lead;
    duration excess = largest_max_ttl(store) - lead->record.max_ttl;

    if (excess <= 0)
        return;
    lead->record.max_ttl += excess;
    lead->record.not_before += excess;
    lead->record_changed = true;
}

static bool memory_is_proven(const struct store *store)
{
    const struct lead *lead = &store->lead;

    /* A later spell of service has a higher epoch, unless it followed a whole grace period. */
    bool is_recent = lead->verified_at - store->memory.served_at < store->max_ttl;

    return store->memory.valid && lead->verified_at >= lead->prove_after &&
           prove_memory(&store->memory.roster, &store->head.roster, own_id(store),
                        lead->position.epoch, is_recent ? store->memory.version.table : 1);
}

static mono_time grace_tick(struct store *store, mono_time now)
{
    struct lead *lead = &store->lead;

    if (memory_is_proven(store)) {
        begin_rewrite(store, now);
        return FOREVER;
    }
    extend_grace(store);
    if (store->phase == PHASE_PROVING) {
        if (store->memory.valid && now < lead->prove_until)
            return lead->prove_until;
        announce_grace(store, now);
    }

    /* Grace ends with a new claim, which raises the counter and judges by the stored clock. */
    const struct head *head = &store->head;

    if (head->record.not_before != 0 && head->position.clock >= lead->record.not_before)
        store_doubt(store, now);
    return FOREVER;
}

/* Once every lease from a time of longer TTLs has ended, grace periods can be shorter again. */
static void lower_max_ttl(struct store *store, mono_time now)
{
    struct leader_record *record = &store->lead.record;

    if (record->max_ttl > store->max_ttl && now - store->memory.began_at > record->max_ttl) {
        record->max_ttl = store->max_ttl;
        store->lead.record_changed = true;
    }
}

mono_time lead_tick(struct store *store, mono_time now)
{
    if (store->lead.record.resigned)
        return FOREVER;
    if (store->phase == PHASE_PROVING || store->phase == PHASE_GRACE)
        return grace_tick(store, now);
    if (store->phase == PHASE_SERVING)
        lower_max_ttl(store, now);
    return FOREVER;
}

static bool record_is_settled(const struct store *store)
{
    for (size_t i = 0; i < store->flight_count; i++) {
        if (store->flights[i].carries_record)
            return false;
    }
    return !store->lead.record_changed;
}

void lead_surveyed(struct store *store, mono_time now)
{
    struct lead *lead = &store->lead;
    const struct redis_facts *survey = &store->survey.facts;

    if (!history_matches(&lead->record.history, survey) || !record_is_settled(store))
        return;
    if (store->replica_acks == REPLICA_ACKS_AUTO &&
        quorum_update(&lead->record.quorum, survey, now)) {
        lead->record_changed = true;
        survey_again(store);
    }

    bool synced = is_synced_and_alone(survey, &lead->record.quorum);

    lead->record_changed |= synced != lead->record.history.synced;
    lead->record.history.synced = synced;
}
