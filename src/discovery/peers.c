#include "discovery/peers.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"

static void on_heard(struct probe *probe, const struct answer *answer, mono_time now)
{
    struct peer *peer = CONTAINER_OF(probe, struct peer, probe);

    peer->late = now - probe->asked_at > ROUND_TIME;
    if (answer == NULL)
        return;
    peer->is_primary = answer->is_primary;
    peer->node = answer->facts.primary;
    peer->owner = answer->cluster.owner;
    if (peer->set->reconnects)
        probe_hang_up(probe);
    if (!probe->fresh)
        probe_ask(probe, peer->set->questions, now);
}

/* Takes the peer for `endpoint` out of the set, or makes one. */
static struct peer *take(struct peers *peers, const struct endpoint *endpoint)
{
    struct peer *peer;

    for (size_t i = 0; i < peers->count; i++) {
        peer = peers->items[i];
        if (endpoint_equal(&peer->probe.endpoint, endpoint)) {
            peers->items[i] = peers->items[--peers->count];
            return peer;
        }
    }
    peer = must_allocate(sizeof *peer);
    peer->set = peers;
    peer->probe.host = peers->host;
    peer->probe.endpoint = *endpoint;
    peer->probe.heard = on_heard;
    return peer;
}

void peers_ask(struct peers *peers, const struct endpoint *endpoints, size_t count, mono_time now)
{
    struct peer *wanted[ENDPOINTS_MAX];

    assert(count <= ENDPOINTS_MAX);
    for (size_t i = 0; i < count; i++)
        wanted[i] = take(peers, &endpoints[i]);
    peers_free(peers);
    peers->round_began = now;
    for (size_t i = 0; i < count; i++) {
        struct peer *peer = wanted[i];

        peers->items[peers->count++] = peer;
        peer->late |= peer->probe.busy && now - peer->probe.asked_at > ROUND_TIME;
        probe_begin_round(&peer->probe);
        probe_ask(&peer->probe, peers->questions, now);
    }
}

mono_time peers_round_ends(const struct peers *peers)
{
    for (size_t i = 0; i < peers->count; i++)
        if (!peers->items[i]->probe.fresh && !peers->items[i]->late)
            return peers->round_began + ROUND_TIME;
    return peers->round_began;
}

void peers_free(struct peers *peers)
{
    while (peers->count > 0) {
        struct peer *peer = peers->items[--peers->count];

        probe_hang_up(&peer->probe);
        free(peer);
    }
}
