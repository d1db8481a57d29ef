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

bool lease_end_parse(struct text name, enum lease_end *reason)
{
    for (*reason = 0; *reason <= LEASE_WITHDRAWN; ++*reason) {
        if (text_equal(name, text_of(lease_end_name(*reason))))
            return true;
    }
    return false;
}

struct origin *origin_new(struct text peer, struct text user)
{
    struct origin *origin = must_allocate(sizeof *origin + peer.size + user.size);
    char *texts = (char *)(origin + 1);

    origin->references = 1;
    origin->peer = text_copy_to(texts, peer);
    origin->user = text_copy_to(texts + peer.size, user);
    return origin;
}

void origin_drop(struct origin *origin)
{
    if (origin != NULL && --origin->references == 0)
        free(origin);
}

static void add_options(struct lease *lease, struct text id)
{
    lease->options = must_allocate(sizeof(struct lease_options) + id.size);
    lease->options->lease = lease;
    lease->options->id_size = (uint8_t)text_copy_to(lease->options->id, id).size;
}

struct lease_options *lease_options(struct lease *lease)
{
    if (lease->options == NULL)
        add_options(lease, TEXT(""));
    return lease->options;
}

struct lease *lease_new(const struct lock_request *request)
{
    size_t count = request->name_count;
    struct lease *lease =
        must_allocate(sizeof *lease + count * sizeof(struct lease_part) + request->owner.size);

    lease->since = request->arrival;
    lease->origin = request->origin;
    lease->origin->references++;
    lease->ttl_ms = (uint32_t)((request->ttl + MILLISECOND - 1) / MILLISECOND);
    lease->ttl_unchosen = request->ttl_unchosen;
    lease->kind = request->kind & 3U;
    lease->stamp = request->stamp & STAMP_MAX;
    lease->name_count = count & 63U;
    lease->owner_size = (uint8_t)text_copy_to((char *)&lease->parts[count], request->owner).size;
    for (size_t i = 0; i < count; i++)
        lease->parts[i].lease = lease;
    if (request->id.size > 0)
        add_options(lease, request->id);
    return lease;
}

void lease_free(struct lease *lease)
{
    origin_drop(lease->origin);
    if (lease->options != NULL)
        free(lease->options->owner);
    free(lease->options);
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

struct text lease_owner(const struct lease *lease)
{
    bool has_changed = lease->options != NULL && lease->options->owner != NULL;

    return (struct text){has_changed ? lease->options->owner
                                     : (const char *)&lease->parts[lease->name_count],
                         lease->owner_size};
}

void lease_set_owner(struct lease *lease, struct text owner)
{
    struct lease_options *options = lease_options(lease);

    options->owner = must_resize(options->owner, owner.size + 1, 1);
    lease->owner_size = (uint8_t)text_copy_to(options->owner, owner).size;
}

size_t lease_text_size(const struct lease *lease)
{
    size_t size = lease->owner_size + lease->origin->peer.size + lease->origin->user.size;

    for (size_t i = 0; i < lease->name_count; i++)
        size += lease->parts[i].lock->name_size;
    return size + (lease->options != NULL ? lease->options->id_size : 0);
}

bool lease_has_options(const struct lease *lease)
{
    return lease->options != NULL;
}

void lease_lift_min_hold(struct lease *lease)
{
    if (lease->options != NULL)
        lease->options->min_end = 0;
}

bool lease_has_ended(const struct lease *lease)
{
    return lease->options != NULL && lease->options->ended;
}

lease_time lease_pin_until(const struct lease *lease)
{
    return lease->options != NULL ? lease->options->pin_until : 0;
}

static bool is_kept(const struct lease_options *options)
{
    return options->session != NULL && !options->lapsed;
}

bool lease_outlasts_promise(const struct lease *lease)
{
    return lease->options != NULL && (is_kept(lease->options) || lease->options->pin_until != 0);
}

lease_time lease_promised(const struct lease *lease)
{
    return lease_outlasts_promise(lease) ? lease->options->promised : lease->end.at;
}

static lease_time within_max_hold(const struct lease_options *options, lease_time end)
{
    return options->hard_end != 0 ? time_min(end, options->hard_end) : end;
}

lease_time lease_end_if_dropped(const struct lease *lease, lease_time moment)
{
    if (!lease_outlasts_promise(lease))
        return lease->end.at;

    const struct lease_options *options = lease->options;
    lease_time end = options->promised;

    if (is_kept(options))
        end = time_max(end, time_min(moment, options->keep_until) + lease_ttl(lease));
    if (options->pin_until != 0)
        end = time_max(end, time_min(moment + lease_ttl(lease), options->pin_until));
    return within_max_hold(options, end);
}

duration lease_remaining(const struct lease *lease, lease_time now)
{
    return lease_has_ended(lease) ? 0 : time_max(lease_end_if_dropped(lease, now) - now, 0);
}

duration lease_pin_remaining(const struct lease *lease, lease_time now)
{
    if (lease_pin_until(lease) == 0)
        return 0;
    return time_max(within_max_hold(lease->options, lease->options->pin_until) - now, 0);
}

duration lease_excludes_for(const struct lease *lease, lease_time now)
{
    duration held = time_max(lease_remaining(lease, now), lease_pin_remaining(lease, now));

    return lease->options != NULL ? time_max(held, lease->options->min_end - now) : held;
}

lease_time lease_blocked_until(const struct locks *locks, const struct lease *lease)
{
    if (locks->blocked_from == 0 || lease_has_ended(lease))
        return 0;
    return locks->blocked_from +
           time_max(lease_ttl(lease), lease->ttl_unchosen ? locks->longest_ttl : 0);
}

enum lease_standing locks_standing(const struct locks *locks, const struct lease *lease,
                                   lease_time now)
{
    if (lease->end.at > now)
        return is_unconfirmed(locks, lease) ? STANDING_UNCONFIRMED : STANDING_LIVE;
    return time_max(lease->end.at, lease_blocked_until(locks, lease)) <=
                   time_min(now, locks->horizon)
               ? STANDING_OVER
               : STANDING_UNCONFIRMED;
}

bool lease_is_in_force(const struct locks *locks, const struct lease *lease, lease_time now)
{
    return !lease->revoked && !lease_has_ended(lease) &&
           locks_standing(locks, lease, now) == STANDING_LIVE;
}

struct lease_part *part_on(struct lease *lease, const struct lock *lock)
{
    for (size_t i = 0; i < lease->name_count; i++) {
        if (lease->parts[i].lock == lock)
            return &lease->parts[i];
    }
    return NULL;
}

void lease_describe(const struct lease *lease, struct lease_view *view)
{
    const struct lease_options *options = lease->options;

    view->token = lease->token;
    view->kind = (enum lock_kind)lease->kind;
    view->limit = lease->parts[0].lock->limit;
    view->slot = lease->slot;
    view->revoked = lease->revoked;
    view->reclaimed = lease->reclaimed;
    view->ttl_unchosen = lease->ttl_unchosen;
    view->ttl = lease_ttl(lease);
    view->waited = lease_waited(lease);
    view->since = lease->since;
    view->renewed = lease->renewed;
    view->promised = lease_promised(lease);
    view->binding =
        options != NULL && options->session != NULL
            ? (struct binding){options->session->key, options->keep_until, options->lapsed}
            : (struct binding){0};
    view->stamp = lease->stamp;
    view->hard_end = options != NULL ? options->hard_end : 0;
    view->min_end = options != NULL ? options->min_end : 0;
    view->pin_until = lease_pin_until(lease);
    view->ended = lease_has_ended(lease);
    view->end_reason = options != NULL ? options->end_reason : LEASE_RELEASED;
    view->owner = lease_owner(lease);
    view->id = options != NULL ? (struct text){options->id, options->id_size} : TEXT("");
    view->peer = lease->origin->peer;
    view->user = lease->origin->user;
}

duration lease_waited(const struct lease *lease)
{
    return lease->waited_ms * MILLISECOND;
}

bool lease_is_revoked(const struct lease *lease)
{
    return lease->revoked;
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
    const struct lock *lock = lease->parts[index].lock;

    return (struct text){lock->name, lock->name_size};
}
