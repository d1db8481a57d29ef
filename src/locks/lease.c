#include "locks/lease.h"

#include <stdlib.h>

#include "base/memory.h"
#include "locks/internal.h"

_Static_assert(TTL_MAX / MILLISECOND <= UINT32_MAX, "a TTL fits its field");
_Static_assert(SEMAPHORE_LIMIT_MAX < 1 << 14 && LEASE_NAMES_MAX < 1 << 6, "numbers fit too");
_Static_assert(OWNER_MAX <= UINT8_MAX && REQUEST_ID_MAX <= UINT8_MAX, "sizes fit their fields");

const char *lease_end_name(enum lease_end reason)
{
    static const char *const names[] = {
        [LEASE_RELEASED] = "released",   [LEASE_EXPIRED] = "expired",
        [LEASE_REVOKED] = "revoked",     [LEASE_MAX_HOLD] = "max_hold",
        [LEASE_DISPLACED] = "displaced", [LEASE_WITHDRAWN] = "withdrawn"};

    return names[reason];
}

static struct text copy_to(char *room, struct text text)
{
    if (text.size > 0)
        memcpy(room, text.data, text.size);
    return (struct text){room, text.size};
}

struct origin *origin_new(struct text peer, struct text user)
{
    struct origin *origin = must_allocate(sizeof *origin + peer.size + user.size);
    char *texts = (char *)(origin + 1);

    origin->references = 1;
    origin->peer = copy_to(texts, peer);
    origin->user = copy_to(texts + peer.size, user);
    return origin;
}

void origin_drop(struct origin *origin)
{
    if (origin != NULL && --origin->references == 0)
        free(origin);
}

static void add_terms(struct lease *lease, struct text id)
{
    lease->terms = must_allocate(sizeof(struct terms) + id.size);
    lease->terms->lease = lease;
    lease->terms->id_size = (uint8_t)copy_to(lease->terms->id, id).size;
}

struct terms *lease_terms(struct lease *lease)
{
    if (lease->terms == NULL)
        add_terms(lease, TEXT(""));
    return lease->terms;
}

struct lease *lease_new(const struct lock_request *request)
{
    size_t count = request->name_count;
    struct lease *lease =
        must_allocate(sizeof *lease + count * sizeof(struct claim) + request->owner.size);

    lease->since = request->arrival;
    lease->origin = request->origin;
    lease->origin->references++;
    lease->ttl_ms = (uint32_t)((request->ttl + MILLISECOND - 1) / MILLISECOND);
    lease->ttl_unchosen = request->ttl_unchosen;
    lease->kind = request->kind & 3U;
    lease->stamp = request->stamp & STAMP_MAX;
    lease->name_count = count & 63U;
    lease->owner_size = (uint8_t)copy_to((char *)&lease->claims[count], request->owner).size;
    for (size_t i = 0; i < count; i++)
        lease->claims[i].lease = lease;
    if (request->id.size > 0)
        add_terms(lease, request->id);
    return lease;
}

void lease_free(struct lease *lease)
{
    origin_drop(lease->origin);
    free(lease->terms);
    free(lease);
}

duration lease_ttl(const struct lease *lease)
{
    return lease->ttl_ms * MILLISECOND;
}

void lease_set_waited(struct lease *lease, duration waited)
{
    lease->waited_ms = (uint32_t)time_min(waited / MILLISECOND, UINT32_MAX);
}

void lease_set_slot(struct lease *lease, unsigned slot)
{
    lease->slot = slot & 0x3fffU;
}

bool lease_is_kept(const struct lease *lease)
{
    return lease->terms != NULL && lease->terms->keeper != NULL && !lease->terms->lapsed;
}

lease_time lease_promised(const struct lease *lease)
{
    return lease_is_kept(lease) ? lease->terms->promised : lease->end.at;
}

lease_time lease_end_if_dropped(const struct lease *lease, lease_time moment)
{
    if (!lease_is_kept(lease))
        return lease->end.at;

    const struct terms *terms = lease->terms;
    lease_time end = time_min(moment, terms->keep_until) + lease_ttl(lease);

    end = time_max(end, terms->promised);
    return terms->hard_end != 0 ? time_min(end, terms->hard_end) : end;
}

duration lease_remaining(const struct lease *lease, lease_time now)
{
    return time_max(lease_end_if_dropped(lease, now) - now, 0);
}

void lease_describe(const struct lease *lease, struct lease_view *view)
{
    const struct terms *terms = lease->terms;

    view->token = lease->token;
    view->kind = (enum lock_kind)lease->kind;
    view->limit = lease->claims[0].lock->limit;
    view->slot = lease->slot;
    view->revoked = lease->revoked;
    view->reclaimed = lease->reclaimed;
    view->ttl_unchosen = lease->ttl_unchosen;
    view->ttl = lease_ttl(lease);
    view->waited = lease->waited_ms * MILLISECOND;
    view->since = lease->since;
    view->renewed = lease->renewed;
    view->promised = lease_promised(lease);
    view->binding = terms != NULL && terms->keeper != NULL
                        ? (struct binding){terms->keeper->key, terms->keep_until, terms->lapsed}
                        : (struct binding){0};
    view->stamp = lease->stamp;
    view->hard_end = terms != NULL ? terms->hard_end : 0;
    view->owner = (struct text){(const char *)&lease->claims[lease->name_count], lease->owner_size};
    view->id = terms != NULL ? (struct text){terms->id, terms->id_size} : TEXT("");
    view->peer = lease->origin->peer;
    view->user = lease->origin->user;
}

token lease_token(const struct lease *lease)
{
    return lease->token;
}

const struct origin *lease_origin(const struct lease *lease)
{
    return lease->origin;
}

struct text lease_user(const struct lease *lease)
{
    return lease->origin->user;
}

size_t lease_name_count(const struct lease *lease)
{
    return lease->name_count;
}

struct text lease_name(const struct lease *lease, size_t index)
{
    return lock_name(lease->claims[index].lock);
}
