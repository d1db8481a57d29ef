#include "store/proofs.h"

static bool same_id(const char *a, const char *b)
{
    return a[0] != '\0' && strcmp(a, b) == 0;
}

void redis_history_record(struct redis_history *history, const struct redis_facts *facts)
{
    text_copy(history->address, sizeof history->address, text_of(facts->primary.address));
    text_copy(history->run_id, sizeof history->run_id, text_of(facts->primary.run_id));
    text_copy(history->replid, sizeof history->replid, text_of(facts->primary.replid));
}

bool redis_history_matches(const struct redis_history *history, const struct redis_facts *facts)
{
    return same_id(history->run_id, facts->primary.run_id) &&
           same_id(history->replid, facts->primary.replid);
}

bool is_synced_and_alone(const struct redis_facts *facts, const struct quorum *quorum)
{
    return facts->synced && facts->replica_count == 0 && quorum->count <= 1;
}

static bool has_synced_disk(const struct leader_record *record, const struct redis_facts *facts)
{
    /* A previous replication id betrays a promotion, or a start from a snapshot. */
    return record->history.synced && is_synced_and_alone(facts, &record->quorum) &&
           same_id(record->history.address, facts->primary.address) &&
           facts->primary.previous_replid[0] == '\0';
}

/* The voter that is this very process, or NULL. */
static const struct voter *voter_of(const struct leader_record *record,
                                    const struct redis_node *node)
{
    const struct voter *voter = quorum_find(&record->quorum, node);

    return voter != NULL && same_id(voter->run_id, node->run_id) ? voter : NULL;
}

/* The process on record, which moved on from the recorded history without a full resync. */
static bool has_continued(const struct leader_record *record, const struct redis_facts *facts,
                          const struct redis_node *node)
{
    return voter_of(record, node) != NULL &&
           same_id(node->previous_replid, record->history.replid) &&
           same_id(node->replid, facts->primary.replid);
}

/* Whether this node may have overwritten another with its own, perhaps stale, copy. */
static bool has_served_full_sync(const struct leader_record *record, const struct redis_node *node)
{
    const struct voter *voter = voter_of(record, node);

    return voter != NULL && voter->full_syncs != node->full_syncs;
}

bool continuity_is_possible(const struct leader_record *record, const struct redis_facts *facts)
{
    return record->quorum.enforced && record->quorum.count >= VOTERS_FOR_MAJORITY &&
           has_continued(record, facts, &facts->primary) &&
           !has_served_full_sync(record, &facts->primary);
}

/*
 * Every acknowledged commit reached a majority. A replica can continue from a new primary only if
 * it is not ahead of it, so if a majority continued, the new primary has every such commit.
 */
static bool has_continuity(const struct leader_record *record, const struct redis_facts *facts)
{
    size_t continued = 1;

    if (!continuity_is_possible(record, facts))
        return false;
    for (size_t i = 0; i < facts->replica_count; i++) {
        const struct redis_node *replica = &facts->replicas[i];

        if (has_served_full_sync(record, replica))
            return false;
        continued += replica->online && has_continued(record, facts, replica);
    }
    return continued >= quorum_majority(&record->quorum);
}

const char *prove_nothing_lost(const struct leader_record *record, const struct redis_facts *facts)
{
    if (redis_history_matches(&record->history, facts))
        return "Redis has neither restarted nor failed over";
    if (has_synced_disk(record, facts))
        return "Redis restarted, but syncs every write";
    if (has_continuity(record, facts))
        return "Redis failed over, but a majority of its nodes kept every write";
    return NULL;
}
