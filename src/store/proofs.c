#include "store/proofs.h"

static bool same_id(const char *a, const char *b)
{
    return a[0] != '\0' && strcmp(a, b) == 0;
}

bool history_matches(const struct history *history, const struct redis_facts *facts)
{
    return same_id(history->run_id, facts->primary.run_id) &&
           same_id(history->replid, facts->primary.replid);
}

bool is_synced_and_alone(const struct redis_facts *survey, const struct quorum *quorum)
{
    return survey->synced && survey->replica_count == 0 && quorum->count <= 1;
}

static bool same_history(const struct evidence *evidence)
{
    return history_matches(&evidence->record->history, evidence->survey);
}

static bool synced_disk(const struct evidence *evidence)
{
    const struct history *history = &evidence->record->history;
    const struct redis_node *primary = &evidence->survey->primary;

    /* A previous replication id betrays a promotion, or a start from a snapshot. */
    return history->synced && is_synced_and_alone(evidence->survey, &evidence->record->quorum) &&
           same_id(history->address, primary->address) && primary->previous_replid[0] == '\0';
}

bool matches_clean_stop(const struct evidence *evidence)
{
    const struct witness *witness = evidence->witness;
    size_t own_rows = roster_find(evidence->roster, witness->testimony.daemon) != NULL;

    return witness->stopped_epoch == evidence->position->epoch &&
           witness->stopped_sequence == evidence->position->sequence &&
           evidence->roster->count == own_rows;
}

/* Another daemon may have served since the stop, and Redis gone back to a snapshot from before. */
static bool clean_stop(const struct evidence *evidence)
{
    return evidence->waited && matches_clean_stop(evidence);
}

/* The process on record, which moved on from the recorded history without a full resync. */
static bool has_continued(const struct evidence *evidence, const struct redis_node *node)
{
    const struct voter *voter = quorum_find(&evidence->record->quorum, node);

    return voter != NULL && same_id(voter->run_id, node->run_id) &&
           same_id(node->previous_replid, evidence->record->history.replid) &&
           same_id(node->replid, evidence->survey->primary.replid);
}

/* Whether this node may have overwritten another with its own, perhaps stale, copy. */
static bool has_served_full_sync(const struct evidence *evidence, const struct redis_node *node)
{
    const struct voter *voter = quorum_find(&evidence->record->quorum, node);

    return voter != NULL && same_id(voter->run_id, node->run_id) &&
           voter->full_syncs != node->full_syncs;
}

bool continuity_is_possible(const struct evidence *evidence)
{
    const struct quorum *quorum = &evidence->record->quorum;
    const struct redis_node *primary = &evidence->survey->primary;

    return quorum->enforced && quorum->count >= VOTERS_FOR_MAJORITY &&
           has_continued(evidence, primary) && !has_served_full_sync(evidence, primary);
}

/*
 * Every acknowledged commit reached a majority. A replica can continue from a new primary only if
 * it is not ahead of it, so if a majority continued, the new primary has every such commit.
 */
static bool continuity(const struct evidence *evidence)
{
    const struct redis_facts *survey = evidence->survey;
    size_t continued = 1;

    if (!continuity_is_possible(evidence))
        return false;
    for (size_t i = 0; i < survey->replica_count; i++) {
        if (has_served_full_sync(evidence, &survey->replicas[i]))
            return false;
        continued += survey->replicas[i].online && has_continued(evidence, &survey->replicas[i]);
    }
    return continued >= quorum_majority(&evidence->record->quorum);
}

static const struct {
    bool (*holds)(const struct evidence *evidence);
    const char *reason;
} proofs[] = {
    {same_history, "Redis has neither restarted nor failed over"},
    {synced_disk, "Redis restarted, but syncs every write"},
    {clean_stop, "Redis is exactly as a clean stop left it"},
    {continuity, "Redis failed over, but a majority of its nodes kept every write"},
};

const char *prove_redis(const struct evidence *evidence)
{
    if (version_before(evidence->position->version, evidence->witness->testimony.seen))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(proofs); i++) {
        if (proofs[i].holds(evidence))
            return proofs[i].reason;
    }
    return NULL;
}

bool prove_memory(const struct roster *remembered, const struct roster *roster, daemon_id self,
                  token epoch, token harmless_before)
{
    for (size_t i = 0; i < remembered->count; i++) {
        daemon_id daemon = remembered->members[i].testimony.daemon;

        if (daemon != self && roster_find(roster, daemon) == NULL)
            return false;
    }
    for (size_t i = 0; i < roster->count; i++) {
        const struct member *member = &roster->members[i];
        const struct member *before = roster_find(remembered, member->testimony.daemon);
        token led = member->testimony.led;
        bool has_led = before != NULL ? led != before->testimony.led : led >= harmless_before;

        if (member->testimony.daemon != self && (member->answers != epoch || has_led))
            return false;
    }
    return true;
}
