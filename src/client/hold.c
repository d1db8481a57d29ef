#include "client/hold.h"

#include <stdlib.h>

#include "client/binding.h"
#include "client/cleanup.h"
#include "client/notifier.h"
#include "client/ownership.h"
#include "client/reentry.h"
#include "client/request.h"
#include "client/wakeup.h"
#include "os/clock.h"

/* A shorter hold costs no watch: its release tells of a loss soon enough. */
#define WATCH_DELAY (40 * MILLISECOND)
#define WATCH_RETRY_DELAY SECOND

/* With the stop margin of `picket run`, a lease of 60 s then rides out an outage of 40 s. */
#define RENEWALS_PER_TTL 6
#define RETRY_DELAY_MAX SECOND

#define NO_CONNECTION UINT64_MAX

/* A server bounds the waits of a connection. Other locks learn by renewing. */
#define WATCHES_MAX 4096

/* Waits stand still while the host is suspended, so none that guards a lease is longer than this.
 */
#define TEND_INTERVAL_MAX SECOND

static void renewed(struct call *call, const struct answer *answer, mono_time now);
static void watched(struct call *call, const struct answer *answer, mono_time now);

struct picket_lock *hold_new(struct picket *client, const char *name,
                             const struct picket_acquire_options *options)
{
    size_t count = 1 + options->and_count;
    const char *owner = options->owner != NULL ? options->owner : client->default_owner;
    size_t size = sizeof(struct picket_lock) + count * sizeof(struct held_name) + strlen(name) + 1;
    struct picket_lock *lock;
    char *space;

    for (size_t i = 0; i < options->and_count; i++)
        size += strlen(options->and_names[i]) + 1;
    if ((lock = malloc(size)) == NULL)
        return NULL;
    *lock = (struct picket_lock){
        .client = client,
        .shared = options->shared,
        .limit = options->limit,
        .has_watchdog = !options->no_watchdog,
        .reenters = !options->no_reentry,
        .ttl_ms = options->ttl_ms,
        .keep_ms = options->keep_ms,
        .on_loss = options->on_loss,
        .context = options->context,
        .renewal = {.in_grace = GRACE_FAIL,
                    .may_be_put_off = true,
                    .for_own_lease = true,
                    .done = renewed},
        .watch = {.wait_until = FOREVER,
                  .deadline = FOREVER,
                  .in_grace = GRACE_FAIL,
                  .may_be_put_off = true,
                  .for_own_lease = true,
                  .done = watched},
        .reclaimed_on = NO_CONNECTION,
        .name_count = count,
    };
    space = (char *)&lock->names[count];
    for (size_t i = 0; i < count; i++) {
        lock->names[i] = (struct held_name){thread_serial(), space, lock, false};
        space = stpcpy(space, i == 0 ? name : options->and_names[i - 1]) + 1;
    }
    (void)text_copy(lock->owner, sizeof lock->owner, text_of(owner));
    return lock;
}

void hold_free(struct picket_lock *lock)
{
    buffer_free(&lock->renewal_request);
    buffer_free(&lock->watch_request);
    free(lock);
}

/* The watch ends with its lease. If that may go on, it would use up a wait of the connection. */
static void stop_calls(struct picket_lock *lock, bool lease_may_go_on)
{
    lock->client->watch_count -= lock->watch.state != CALL_IDLE;
    if (lease_may_go_on)
        exchange_withdraw(&lock->client->exchange, &lock->watch);
    exchange_forget(&lock->client->exchange, &lock->renewal);
    exchange_forget(&lock->client->exchange, &lock->watch);
    (void)pthread_cond_broadcast(&lock->client->renewal_ended);
}

static void lose(struct picket_lock *lock, const char *reason)
{
    bool is_news = lock->loss == NULL;

    if (is_news || lock->loss == REASON_DEADLINE)
        lock->loss = reason;
    stop_calls(lock, reason == REASON_DEADLINE);
    if (is_news)
        notifier_add(lock);
}

/* An estimate, a little early. It names the loss and calms the watchdog; it ends nothing. */
static bool nears_max_hold(const struct picket_lock *lock)
{
    return lock->safe_until >= lock->nears_max_hold_at;
}

static const char *lapse_reason(const struct picket_lock *lock)
{
    return nears_max_hold(lock) ? REASON_MAX_HOLD : REASON_DEADLINE;
}

static bool needs_binding(const struct picket_lock *lock)
{
    return lock->keep_ms > 0 && lock->kept_by != lock->client->exchange.connection;
}

static mono_time renewal_time(const struct picket_lock *lock)
{
    if (lock->renewal.state != CALL_IDLE)
        return FOREVER;
    if (lock->unconfirmed || needs_binding(lock))
        return lock->retry_at;
    return lock->has_watchdog ? time_max(lock->renew_at, lock->retry_at) : FOREVER;
}

static mono_time next_time(const struct picket_lock *lock)
{
    mono_time next = time_min(lock->safe_until, renewal_time(lock));

    return lock->watch.state == CALL_IDLE ? time_min(next, lock->watch_at) : next;
}

static bool is_reclaim(const struct call *call)
{
    return call->send_by != 0;
}

/* A lease never gets shorter, so an earlier promise stands. */
static void extend(struct picket_lock *lock, const struct answer *answer, mono_time sent_at,
                   duration least_ttl)
{
    mono_time safe_until = answer_safe_until(answer, sent_at);

    lock->ttl = time_max(answer->ttl_ms * MILLISECOND, least_ttl);
    lock->renew_at = safe_until - lock->ttl + lock->ttl / RENEWALS_PER_TTL;
    /* The daemon counts what remained of `max_hold` from when it got round to the RECLAIM. */
    if (lock->reclaimed_on != NO_CONNECTION)
        safe_until = time_min(safe_until, lock->max_hold_at);
    if (safe_until > lock->safe_until)
        lock->safe_until = safe_until;
    lock->pinned_until = answer->pin_ms > 0 ? clock_now() + answer->pin_ms * MILLISECOND : 0;
    lock->unconfirmed = false;
    /* If the program's own call got this answer, a RECLAIM may still be on its way. */
    lock->reclaim_in_doubt = lock->renewal.state != CALL_IDLE && is_reclaim(&lock->renewal);
}

/* `call` asked for `keep`, and got its OK on `connection`, or else aside, which will not last. */
static void bind_keep(struct picket_lock *lock, const struct call *call, uint64_t connection)
{
    struct picket *client = lock->client;
    struct binding *earlier = lock->binding;

    if (lock->keep_ms == 0)
        return;
    lock->kept_by = call->aside ? NO_CONNECTION : connection;
    if (!is_reclaim(call))
        lock->kept_until = call->sent_at + lock->keep_ms * MILLISECOND;
    lock->binding = needs_binding(lock) ? NULL : binding_share(client);
    binding_drop(client, &earlier);
}

static void take_renewal(struct picket_lock *lock, const struct answer *answer, mono_time now)
{
    const struct call *call = &lock->renewal;

    if (is_reclaim(call))
        lock->reclaimed_on = lock->client->exchange.connection;
    lock->renewals++;
    bind_keep(lock, call, lock->client->exchange.connection);
    extend(lock, answer, call->sent_at, MILLISECOND);
    if (nears_max_hold(lock))
        lock->renew_at = time_max(lock->renew_at, now + time_max(lock->ttl / 3, WATCH_DELAY));
}

/* The next try is a plain RENEW, which every daemon understands. */
static void take_refusal(struct picket_lock *lock, const struct answer *answer, mono_time now)
{
    const struct call *call = &lock->renewal;

    /* The next leader may allow less. The lease's own TTL always passes. */
    if (lock->is_attached && answer->result == PICKET_LIMIT)
        lock->ttl_ms = 0;
    lock->unconfirmed = !lock->is_attached && !is_reclaim(call) && answer->reason == REASON_GRACE;
    if (!lock->unconfirmed)
        lock->retry_at = now + time_min(lock->ttl / 10, RETRY_DELAY_MAX);
    /* A daemon that does not know the verb has not acted on it. */
    if (is_reclaim(call) && answer->result == PICKET_INVALID && !call->in_doubt)
        lock->reclaim_in_doubt = false;
}

static void renewed(struct call *call, const struct answer *answer, mono_time now)
{
    struct picket_lock *lock = CONTAINER_OF(call, struct picket_lock, renewal);

    if (answer->result == PICKET_LOST) {
        lose(lock, answer->reason);
        return;
    }
    /* Past the deadline picket_held() may have said no, and the callback must agree with it. */
    if (answer->result == PICKET_OK && now < lock->safe_until)
        take_renewal(lock, answer, now);
    else
        take_refusal(lock, answer, now);
    (void)pthread_cond_broadcast(&lock->client->renewal_ended);
    wake_to_tend_by(lock->client, next_time(lock));
}

static void ask_for_reclaim(struct picket_lock *lock)
{
    lock->unconfirmed = true;
    wake_to_tend_by(lock->client, renewal_time(lock));
}

static void watched(struct call *call, const struct answer *answer, mono_time now)
{
    struct picket_lock *lock = CONTAINER_OF(call, struct picket_lock, watch);

    lock->client->watch_count--;
    if (answer->result == PICKET_LOST) {
        lose(lock, answer->reason);
        return;
    }
    lock->watch_at = now + WATCH_RETRY_DELAY;
    wake_to_tend_by(lock->client, lock->watch_at);
    /* A fixed lease needs no reclaim until it is renewed: the grace period outlasts it. */
    if (answer->reason == REASON_GRACE && lock->has_watchdog && !lock->is_attached &&
        lock->reclaimed_on != lock->client->exchange.connection)
        ask_for_reclaim(lock);
}

/* Returns false without memory. */
static bool submit(struct picket_lock *lock, struct call *call, struct buffer *request,
                   mono_time now)
{
    if (request->failed) {
        buffer_free(request);
        return false;
    }
    call->request = buffer_text(request);
    exchange_submit(&lock->client->exchange, call, now);
    return true;
}

static int64_t remaining_ms(mono_time end, mono_time now)
{
    return end >= FOREVER ? 0 : time_max((end - now) / MILLISECOND, 1);
}

static void write_reclaim(const struct picket_lock *lock, struct buffer *out, mono_time now)
{
    request_start(out, "RECLAIM", hold_name(lock), lock->token);
    request_add_text(out, "id", lock->id);
    request_add_ms(out, "ttl", lock->ttl_ms);
    request_add_text(out, "owner", lock->owner);
    request_add_text(out, "shared", lock->shared ? "yes" : NULL);
    request_add_number(out, "limit", lock->limit);
    if (lock->slot >= 0) {
        buffer_add(out, TEXT(" slot="));
        buffer_add_number(out, (uint64_t)lock->slot);
    }
    request_add_ms(out, "max_hold", remaining_ms(lock->max_hold_at, now));
    if (lock->kept_until > now)
        request_add_ms(out, "keep", remaining_ms(lock->kept_until, now));
    if (lock->min_hold_until > now)
        request_add_ms(out, "min_hold", remaining_ms(lock->min_hold_until, now));
    if (lock->pinned_until > now)
        request_add_ms(out, "pin", remaining_ms(lock->pinned_until, now));
    for (size_t i = 1; i < lock->name_count; i++)
        request_add_text(out, "and", lock->names[i].name);
}

static void start_renewal(struct picket_lock *lock, mono_time now)
{
    if (lock->unconfirmed) {
        write_reclaim(lock, &lock->renewal_request, now);
        lock->reclaim_in_doubt = true;
    } else {
        request_start(&lock->renewal_request, "RENEW", hold_name(lock), lock->token);
        request_add_ms(&lock->renewal_request, "ttl", lock->is_attached ? lock->ttl_ms : 0);
        request_add_ms(&lock->renewal_request, "keep", lock->keep_ms);
    }
    lock->renewal.send_by = lock->unconfirmed ? lock->safe_until : 0;
    lock->renewal.in_doubt = false;
    lock->renewal.deadline = lock->safe_until;
    if (!submit(lock, &lock->renewal, &lock->renewal_request, now))
        renewed(&lock->renewal, &(struct answer){.result = PICKET_SYSTEM}, now);
}

static void start_watch(struct picket_lock *lock, mono_time now)
{
    lock->watch_at = now + WATCH_RETRY_DELAY;
    if (lock->client->watch_count >= WATCHES_MAX)
        return;
    request_start(&lock->watch_request, "CHECK", hold_name(lock), lock->token);
    if (submit(lock, &lock->watch, &lock->watch_request, now))
        lock->client->watch_count++;
}

/* Work that is nearly due is done too, so that many locks take few passes and few writes. */
static mono_time tend(struct picket_lock *lock, mono_time now)
{
    if (lock->loss == NULL && now >= lock->safe_until) {
        lose(lock, lapse_reason(lock));
        if (lock->reclaim_in_doubt || lock->reclaimed_on == lock->client->exchange.connection)
            exchange_reconnect(&lock->client->exchange);
    }
    if (lock->loss != NULL)
        return FOREVER;
    if (now >= lock->retry_at && now + lock->ttl / 30 >= renewal_time(lock))
        start_renewal(lock, now);
    if (lock->watch.state == CALL_IDLE && now + WATCH_DELAY / 4 >= lock->watch_at)
        start_watch(lock, now);
    return time_min(next_time(lock), now + TEND_INTERVAL_MAX);
}

mono_time holds_tend(struct picket *client, mono_time now)
{
    mono_time next = FOREVER;
    struct picket_lock *lock;

    LIST_FOREACH (lock, &client->locks, among_locks)
        next = time_min(next, tend(lock, now));
    return next;
}

void hold_begin(struct picket_lock *lock, const struct caller *grant,
                const struct picket_acquire_options *options)
{
    const struct answer *answer = &grant->answer;
    int64_t max_hold_ms = options->max_hold_ms;

    lock->token = answer->token;
    lock->slot = (int)answer->slot;
    lock->depth = 1;
    if (lock->ttl_ms == 0)
        lock->ttl_ms = answer->ttl_ms;
    bind_keep(lock, &grant->call, grant->connection);
    lock->watch_at = clock_now() + WATCH_DELAY;
    extend(lock, answer, grant->call.sent_at, MILLISECOND);
    lock->max_hold_at = lock->nears_max_hold_at = FOREVER;
    if (max_hold_ms > 0) {
        lock->max_hold_at = grant->call.sent_at + (answer->waited_ms + max_hold_ms) * MILLISECOND;
        lock->nears_max_hold_at =
            lock->max_hold_at - max_hold_ms * MILLISECOND / 100 - lock->ttl / 10;
    }
    if (options->min_hold_ms > 0)
        lock->min_hold_until = clock_now() + options->min_hold_ms * MILLISECOND;
    if (lock->reenters)
        ownership_take(lock);
    LIST_INSERT_HEAD(&lock->client->locks, lock, among_locks);
    wake_to_tend_by(lock->client, next_time(lock));
}

void hold_end(struct picket_lock *lock, bool lease_goes_on)
{
    if (lock->loss == NULL && lock->reclaim_in_doubt)
        exchange_reconnect(&lock->client->exchange);
    lock->depth = 0;
    LIST_REMOVE(lock, among_locks);
    reentry_remove(lock);
    ownership_drop(lock);
    stop_calls(lock, lease_goes_on);
    if (lease_goes_on && lock->keep_ms > 0 && !needs_binding(lock) && !hold_is_over(lock))
        cleanup_unbind(lock->client, hold_name(lock), lock->token);
    binding_drop(lock->client, &lock->binding);
    notifier_forget(lock);
}

void hold_confirm(struct picket_lock *lock, const struct caller *caller, bool binds_keep)
{
    const struct answer *answer = &caller->answer;
    mono_time now = clock_now();

    if (lock->depth == 0) /* a callback, racing with the release that waits for it */
        return;
    if (answer->result == PICKET_LOST)
        lose(lock, answer->reason);
    if (answer->result != PICKET_OK || hold_is_over(lock))
        return;
    if (binds_keep)
        bind_keep(lock, &caller->call, caller->connection);
    /* What merely remains is no new TTL: frequent calls would put the watchdog off for ever. */
    extend(lock, answer, caller->call.sent_at, lock->ttl);
    /* A lease that has ended never comes back, so this one was held all along. */
    if (now < lock->safe_until)
        lock->loss = NULL;
    wake_to_tend_by(lock->client, next_time(lock));
}

bool hold_reclaim(struct picket_lock *lock, mono_time until)
{
    struct picket *client = lock->client;
    uint64_t renewals = lock->renewals;

    ask_for_reclaim(lock);
    while (lock->unconfirmed && lock->depth > 0 && !client->closing && picket_held(lock) &&
           clock_now() < until)
        thread_wait(&client->renewal_ended, &client->mutex, time_min(until, lock->safe_until));
    return lock->renewals != renewals;
}

bool hold_is_over(const struct picket_lock *lock)
{
    const char *loss = picket_loss_reason(lock);

    return loss != NULL && (loss != REASON_DEADLINE || lock->reclaim_in_doubt);
}

mono_time hold_gone_by(const struct picket_lock *lock, mono_time now)
{
    mono_time promised = time_max(lock->safe_until, lock->pinned_until);

    return time_max(now, promised) + lock->ttl + lock->keep_ms * MILLISECOND + SECOND;
}

bool picket_held(const struct picket_lock *lock)
{
    return picket_loss_reason(lock) == NULL;
}

const char *picket_loss_reason(const struct picket_lock *lock)
{
    const char *loss = lock->loss;

    return loss == NULL && clock_now() >= lock->safe_until ? lapse_reason(lock) : loss;
}

picket_token picket_lock_token(const struct picket_lock *lock)
{
    return lock->token;
}

int picket_lock_slot(const struct picket_lock *lock)
{
    return lock->slot;
}

picket_time picket_safe_until(const struct picket_lock *lock)
{
    return lock->safe_until;
}

picket_time picket_pinned_until(const struct picket_lock *lock)
{
    return lock->pinned_until;
}
