#include "store/trust.h"

#include "store/proofs.h"

/* Longer than a heartbeat, so that a leader on this host can show itself. */
#define LOCAL_HEAD_START (300 * MILLISECOND)

/* The leader, which has the clients, was waiting for the same replicas. */
#define LEADERS_HEAD_START (400 * MILLISECOND)

/* For the heir that a resigning leader has chosen. */
#define SUCCESSORS_HEAD_START (300 * MILLISECOND)

/* How long to wait for the replicas to follow a promoted one, rather than take a grace period. */
#define CONTINUITY_TIMEOUT (3 * SECOND)

token trust_debt(const struct node *node, const struct roster *roster)
{
    token debt = node->state.owes;

    for (size_t i = 0; i < roster->count; i++) {
        if (debt < roster->members[i].owes)
            debt = roster->members[i].owes;
    }
    return debt;
}

bool trust_heirs(const struct heir_list *remembered, const struct roster *roster, token epoch,
                 token term)
{
    for (size_t i = 0; i < remembered->count; i++) {
        const struct member *heir = roster_find(roster, remembered->daemons[i]);

        if (heir == NULL || heir->answers != epoch || heir->term > term)
            return false;
    }
    return true;
}

static bool is_named(const struct evidence *evidence)
{
    return evidence->head->record.daemon == evidence->node->state.daemon;
}

const char *trust_redis(const struct evidence *evidence)
{
    const struct head *head = evidence->head;

    if (!head->intact || node_knows_better(evidence->node, &head->position))
        return NULL;

    /*
     * A claim on a replaced primary can have a later epoch than the one that this daemon answered,
     * even though its author never learned that it had landed. But it continues the older log.
     */
    if (head->position.log.id < evidence->node->state.newest_log)
        return NULL;

    /* A private Redis that another daemon wrote is a copy, and the original may have gone on. */
    if (evidence->options->private_redis && !is_named(evidence))
        return NULL;

    /*
     * Where nothing counts Redis's nodes, a daemon that has lost the record knows of no majority.
     * Once its grace period is over, it may serve on the old primary alone.
     */
    if (evidence->facts->named_nodes == 0 && !evidence->commit_is_recent &&
        continuity_is_possible(&head->record, evidence->facts))
        return NULL;
    return prove_nothing_lost(&head->record, evidence->facts);
}

static bool is_entitled(const struct evidence *evidence)
{
    const struct leader_record *record = &evidence->head->record;

    return record->resigned || is_named(evidence) ||
           heir_list_has(&record->heirs, evidence->node->state.daemon);
}

/*
 * A first start looks like a total loss. Only if everything is on this host is it taken for one,
 * and only by a daemon that has never seen an epoch, whose leader may have had clients elsewhere.
 */
static bool is_local_first_start(const struct evidence *evidence)
{
    return evidence->options->local && evidence->node->state.term == 0 &&
           evidence->node->state.seen.epoch == 0 &&
           (evidence->facts == NULL || !evidence->facts->remote) &&
           trust_debt(evidence->node, &evidence->head->roster) == 0;
}

static bool has_waited(const struct evidence *evidence, duration time)
{
    return evidence->leading || evidence->options->private_redis ||
           head_silence(evidence->head) >= time;
}

bool trust_wishes_to_lead(const struct evidence *evidence)
{
    const struct head *head = evidence->head;
    const struct leader_record *record = &head->record;

    if (has_waited(evidence, is_local_first_start(evidence) ? LOCAL_HEAD_START : TAKEOVER_TIME))
        return true;
    if (!head->intact)
        return false;
    if (record->resigned)
        return record->successor == 0 || record->successor == evidence->node->state.daemon ||
               head_silence(head) >= SUCCESSORS_HEAD_START;
    return record->process == evidence->node->process ||
           (is_named(evidence) && !evidence->saw_a_leader) ||
           (evidence->leader_is_gone && is_entitled(evidence));
}

/* A claim without a proof would spoil one that this daemon, or another, may be about to have. */
static bool should_hold_back(const struct evidence *evidence)
{
    const struct head *head = evidence->head;
    const struct heir_list *heirs = &head->record.heirs;

    if (!evidence->leading && evidence->shorthanded_ago < LEADERS_HEAD_START)
        return true;
    if (trust_redis(evidence) != NULL) {
        size_t others = heirs->count - heir_list_has(heirs, evidence->node->state.daemon);

        return !has_waited(evidence, others > 0 ? 2 * TAKEOVER_TIME : TAKEOVER_TIME);
    }
    return !has_waited(evidence, TAKEOVER_TIME) ||
           (head->intact && continuity_is_possible(&head->record, evidence->facts) &&
            evidence->wished < CONTINUITY_TIMEOUT);
}

static enum plan plan_with_redis_proof(const struct evidence *evidence)
{
    const struct grace *grace = &evidence->head->record.grace;

    if (!grace->on)
        return PLAN_SERVE;
    if (evidence->waived || (grace->ends != 0 && evidence->clock >= grace->ends))
        return PLAN_END_GRACE;
    return evidence->has_memory ? PLAN_PROVE_MEMORY : PLAN_INHERIT_GRACE;
}

enum plan trust_plan(const struct evidence *evidence)
{
    const struct head *head = evidence->head;
    bool is_owed = trust_debt(evidence->node, &head->roster) > head->record.grace_epoch;
    bool has_all_leases =
        !is_owed && evidence->table == TABLE_WHOLE && trust_redis(evidence) != NULL;

    if (evidence->table == TABLE_LOADING)
        return PLAN_WAIT;
    if (has_all_leases && is_entitled(evidence))
        return plan_with_redis_proof(evidence);
    if (evidence->has_memory)
        return PLAN_PROVE_MEMORY;
    if (is_local_first_start(evidence))
        return PLAN_FIRST_START;
    if (should_hold_back(evidence))
        return PLAN_WAIT;
    return has_all_leases ? PLAN_GRACE_WITH_TABLE : PLAN_GRACE;
}
