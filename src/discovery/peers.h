/*
 * Some Redis nodes that each topology check puts the same questions to. A round waits briefly for
 * them, and not at all for one that was late the last time.
 */
#ifndef DISCOVERY_PEERS_H
#define DISCOVERY_PEERS_H

#include "discovery/probe.h"

struct peer {
    struct probe probe;
    struct peers *set;
    bool late;

    /* While the probe is ANSWERING: its latest answer, which may be from an earlier round. */
    bool is_primary;
    struct redis_node node;
    struct slot_owner owner;
};

struct peers {
    /* Its owner sets these in a zeroed set. */
    const struct discovery_host *host;
    unsigned questions;
    bool reconnects; /* for each question, so as to see where a name leads now */

    struct peer *items[ENDPOINTS_MAX]; /* in the order of peers_ask() */
    size_t count;
    mono_time round_began;
};

/* Starts a round with up to ENDPOINTS_MAX nodes, and hangs up on any others. */
void peers_ask(struct peers *peers, const struct endpoint *endpoints, size_t count, mono_time now);

/* When the round is over, unless more answers end it sooner. */
mono_time peers_round_ends(const struct peers *peers);

void peers_free(struct peers *peers);

#endif
