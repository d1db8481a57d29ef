#include "store/candidate.h"

/* The operator's request is answered within this, so that no word outlives its reply. */
#define WAIVER_LIFE STORE_TIMEOUT

/* A real Redis takes a new replication id now and then, but not this often in a row. */
#define MISMATCHES_MAX 20

void candidate_init(struct candidate *candidate, struct leader *leader, struct topology *topology,
                    struct tokens *tokens, struct problem *problem)
{
    *candidate = (struct candidate){
        leader, topology, tokens, problem, .wished_since = FOREVER, .shorthanded_at = -FOREVER};
}

void candidate_start_over(struct candidate *candidate)
{
    candidate->wished_since = FOREVER;
}

void candidate_note_commit(struct candidate *candidate)
{
    candidate->shorthanded_at = -FOREVER;
    candidate->waiver = WAIVES_NOTHING;
}

static bool counts_nodes_itself(const struct candidate *candidate)
{
    return candidate->leader->options->replica_acks == REPLICA_ACKS_AUTO;
}

bool candidate_count_replicas(struct candidate *candidate, unsigned have, unsigned need,
                              mono_time now)
{
    if (have >= need)
        return true;
    candidate->shorthanded_at = now;
    problem_set(candidate->problem, now,
                "a write must reach %u of Redis's replicas but reaches %u; bring them back, or if "
                "they are gone for good, %s",
                need, have,
                counts_nodes_itself(candidate) ? "run `picket resume --force`"
                                               : "lower redis.replica_acks");
    return false;
}

bool candidate_is_shorthanded(const struct candidate *candidate)
{
    return candidate->shorthanded_at != -FOREVER && counts_nodes_itself(candidate);
}

void candidate_waive(struct candidate *candidate, enum waiver waiver, mono_time now)
{
    candidate->waiver = waiver;
    candidate->waived_at = now;
}

static bool is_waived(const struct candidate *candidate, enum waiver waiver, mono_time now)
{
    return candidate->waiver == waiver && now - candidate->waived_at < WAIVER_LIFE;
}

static bool claim(struct candidate *candidate, enum plan plan, const struct evidence *evidence,
                  mono_time now)
{
    const struct store_host *host = evidence->node->host;
    struct text text = buffer_text(&evidence->head->counter_text);
    token counter = 0;

    if (text.size > 0 && (!text_to_number(text, &counter) || counter >= TOKEN_LIMIT)) {
        problem_set(candidate->problem, now,
                    "the token counter in Redis is not a token; delete that key");
        return false;
    }

    token epoch =
        tokens_begin_epoch(candidate->tokens, counter, host->wall_clock(host->context), now);

    if (epoch == 0) {
        problem_set(candidate->problem, now,
                    "tokens are about to pass 2^53; check the wall clock, and if it was ever "
                    "centuries ahead, move to a new namespace");
        return false;
    }
    candidate->proof = plan_keeps_log(plan) ? trust_redis(evidence) : NULL;
    leader_claim(candidate->leader, plan, evidence, counter, epoch, now);
    return true;
}

static enum candidacy try_to_claim(struct candidate *candidate, const struct evidence *evidence,
                                   bool stopping, mono_time now)
{
    unsigned acks = leader_choose_quorum(candidate->leader, evidence->head, evidence->facts,
                                         is_waived(candidate, WAIVES_REPLICAS, now), now);
    enum plan plan = trust_plan(evidence);

    if (!candidate_count_replicas(candidate, online_replicas(evidence->facts), acks, now) ||
        plan == PLAN_WAIT)
        return CANDIDACY_WAITING;
    if (stopping &&
        (plan == PLAN_GRACE || plan == PLAN_GRACE_WITH_TABLE || plan == PLAN_FIRST_START))
        return CANDIDACY_POINTLESS;

    /* It could never begin a term, and would only keep a healthy daemon from leading. */
    if (evidence->node->failing && !leader_goes_on_from_memory(candidate->leader, plan)) {
        problem_set(candidate->problem, now, "cannot write to the state directory; check its disk");
        return CANDIDACY_WAITING;
    }
    return claim(candidate, plan, evidence, now) ? CANDIDACY_CLAIMED : CANDIDACY_WAITING;
}

/* Of the topology check and the read after it. */
static bool is_same_history(struct candidate *candidate, const struct redis_facts *read,
                            mono_time now)
{
    if (strcmp(candidate->topology->facts.primary.replid, read->primary.replid) == 0) {
        candidate->mismatches = 0;
        return true;
    }
    if (++candidate->mismatches >= MISMATCHES_MAX)
        problem_set(candidate->problem, now,
                    "Redis will not do: its master_replid keeps changing, so a loss of leases "
                    "would go unseen; see picket-redis(7)");
    return false;
}

enum candidacy candidate_consider(struct candidate *candidate, struct evidence evidence,
                                  const struct redis_facts *read, bool stopping, mono_time now)
{
    struct topology *topology = candidate->topology;

    if (!trust_wishes_to_lead(&evidence)) {
        candidate_start_over(candidate);
        return CANDIDACY_NONE;
    }

    /* A claim rests on a topology check made after the wish, and on a read made after the check. */
    candidate->wished_since = time_min(candidate->wished_since, evidence.head->asked_at);
    if (!topology_require(topology, candidate->wished_since, now))
        return CANDIDACY_WAITING;
    if (evidence.head->asked_at < topology->answered_at)
        return CANDIDACY_NEEDS_A_READ;
    topology_check_soon(topology);
    if (!is_same_history(candidate, read, now))
        return CANDIDACY_WAITING;
    evidence.facts = &topology->facts;
    evidence.wished = now - candidate->wished_since;
    evidence.shorthanded_ago = now - candidate->shorthanded_at;
    evidence.waived =
        is_waived(candidate, WAIVES_GRACE, now) ||
        (is_waived(candidate, WAIVES_FIRST_START, now) && evidence.node->state.term == 0);
    return try_to_claim(candidate, &evidence, stopping, now);
}
