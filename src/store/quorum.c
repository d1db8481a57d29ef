#include "store/quorum.h"

static size_t place_of(const struct quorum *quorum, const struct redis_node *node)
{
    for (size_t i = 0; node->run_id[0] != '\0' && i < quorum->count; i++) {
        if (strcmp(quorum->voters[i].run_id, node->run_id) == 0)
            return i;
    }
    for (size_t i = 0; i < quorum->count; i++) {
        if (strcmp(quorum->voters[i].address, node->address) == 0)
            return i;
    }
    return quorum->count;
}

const struct voter *quorum_find(const struct quorum *quorum, const struct redis_node *node)
{
    size_t place = place_of(quorum, node);

    return place < quorum->count ? &quorum->voters[place] : NULL;
}

size_t quorum_majority(const struct quorum *quorum)
{
    return quorum->count / 2 + 1;
}

unsigned quorum_least_acks(const struct quorum *quorum)
{
    return quorum->enforced ? (unsigned)(quorum->count / 2) : 0;
}

unsigned quorum_acks(const struct quorum *quorum, const struct redis_facts *facts)
{
    if (!quorum->enforced)
        return 0;

    size_t acks = quorum_least_acks(quorum) + facts->unlisted_replicas;

    for (size_t i = 0; i < facts->replica_count; i++)
        acks += facts->replicas[i].online && quorum_find(quorum, &facts->replicas[i]) == NULL;
    return (unsigned)acks;
}

unsigned online_replicas(const struct redis_facts *facts)
{
    size_t count = facts->unlisted_replicas;

    for (size_t i = 0; i < facts->replica_count; i++)
        count += facts->replicas[i].online;
    return (unsigned)count;
}

/* Records what a topology check learned of a voter. Returns whether that is news. */
static bool describe(struct voter *voter, const struct redis_node *node, mono_time now)
{
    bool news = strcmp(voter->address, node->address) != 0;

    voter->present_at = now;
    text_copy(voter->address, sizeof voter->address, text_of(node->address));
    if (node->run_id[0] == '\0')
        return news;
    news |= strcmp(voter->run_id, node->run_id) != 0 || voter->full_syncs != node->full_syncs;
    text_copy(voter->run_id, sizeof voter->run_id, text_of(node->run_id));
    voter->full_syncs = node->full_syncs;
    return news;
}

static bool refresh_one(struct quorum *quorum, const struct redis_node *node, mono_time now)
{
    size_t place = place_of(quorum, node);

    return place < quorum->count && describe(&quorum->voters[place], node, now);
}

static bool refresh(struct quorum *quorum, const struct redis_facts *facts, mono_time now)
{
    bool news = refresh_one(quorum, &facts->primary, now);

    for (size_t i = 0; i < facts->replica_count; i++) {
        if (facts->replicas[i].online)
            news |= refresh_one(quorum, &facts->replicas[i], now);
    }
    return news;
}

static void add(struct quorum *quorum, const struct redis_node *node, mono_time now)
{
    quorum->voters[quorum->count] = (struct voter){0};
    describe(&quorum->voters[quorum->count++], node, now);
    quorum->enforced = quorum->count >= VOTERS_FOR_MAJORITY;
}

static bool add_one(struct quorum *quorum, const struct redis_facts *facts, mono_time now)
{
    for (size_t i = 0; i < facts->replica_count && quorum->count < VOTERS_MAX; i++) {
        const struct redis_node *replica = &facts->replicas[i];

        if (replica->online && quorum_find(quorum, replica) == NULL) {
            add(quorum, replica, now);
            return true;
        }
    }
    return false;
}

static bool drop_one(struct quorum *quorum, mono_time now)
{
    /* The step down to two nodes was itself confirmed by a majority; only now does waiting end. */
    if (quorum->enforced && quorum->count < VOTERS_FOR_MAJORITY) {
        quorum->enforced = false;
        return true;
    }

    size_t present = 0;

    for (size_t i = 0; i < quorum->count; i++)
        present += quorum->voters[i].present_at == now;

    /* A replaced node must go before the next is replaced, or the majority would be out of reach.
     */
    duration timeout = present >= VOTERS_FOR_MAJORITY ? 0 : VOTER_ABSENCE;

    for (size_t i = 0; i < quorum->count; i++) {
        if (now - quorum->voters[i].present_at > timeout) {
            quorum->voters[i] = quorum->voters[--quorum->count];
            return true;
        }
    }
    return false;
}

void quorum_adopt(struct quorum *quorum, const struct redis_facts *facts, bool afresh,
                  mono_time now)
{
    if (afresh || quorum_find(quorum, &facts->primary) == NULL) {
        quorum->count = 0;
        add(quorum, &facts->primary, now);
        while (add_one(quorum, facts, now))
            continue;
    }
    for (size_t i = 0; i < quorum->count; i++)
        quorum->voters[i].present_at = now;
    refresh(quorum, facts, now);
}

bool quorum_update(struct quorum *quorum, const struct redis_facts *facts, mono_time now)
{
    bool news = refresh(quorum, facts, now);

    return add_one(quorum, facts, now) || drop_one(quorum, now) || news;
}
