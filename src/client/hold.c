#include "client/hold.h"

#include <stdlib.h>

#include "client/keeper.h"
#include "client/notifier.h"
#include "client/reentry.h"
#include "client/request.h"
#include "os/clock.h"

/* A shorter hold costs no watch: its release tells of a loss soon enough. */
#define WATCH_DELAY (40 * MILLISECOND)
#define WATCH_RETRY_DELAY SECOND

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
    size_t size = sizeof(struct picket_lock) + count * sizeof(struct name_claim) + strlen(name) + 1;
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
        .keep_ms = options->keep_ms,
        .on_loss = options->on_loss,
        .context = options->context,
        .renewal.done = renewed,
        .watch = {.wait_until = FOREVER, .deadline = FOREVER, .done = watched},
        .name_count = count,
    };
    space = (char *)&lock->claims[count];
    for (size_t i = 0; i < count; i++) {
        lock->claims[i] = (struct name_claim){thread_serial(), space, lock, false};
        space = stpcpy(space, i == 0 ? name : options->and_names[i - 1]) + 1;
    }
    return lock;
}

void hold_free(struct picket_lock *lock)
{
    buffer_free(&lock->renewal_request);
    buffer_free(&lock->watch_request);
    free(lock);
}

/* The watch needs no CANCEL: it ends with the lease, or with the connection. */
static void stop_calls(struct picket_lock *lock)
{
    lock->client->watch_count -= lock->watch.state != CALL_IDLE;
    exchange_forget(&lock->client->exchange, &lock->renewal);
    exchange_forget(&lock->client->exchange, &lock->watch);
}

static void lose(struct picket_lock *lock, const char *reason)
{
    bool is_news = lock->loss == NULL;

    if (is_news || lock->loss == REASON_DEADLINE)
        lock->loss = reason;
    stop_calls(lock);
    if (is_news)
        notifier_add(lock);
}

static const char *lapse_reason(const struct picket_lock *lock)
{
    return lock->safe_until >= lock->hold_ends_at ? REASON_MAX_HOLD : REASON_DEADLINE;
}

static bool needs_binding(const struct picket_lock *lock)
{
    return lock->keep_ms > 0 && lock->kept_by != lock->client->exchange.connection;
}

static mono_time renewal_time(const struct picket_lock *lock)
{
    if (lock->renewal.state != CALL_IDLE || !(lock->has_watchdog || needs_binding(lock)))
        return FOREVER;
    return needs_binding(lock) ? 0 : lock->renew_at;
}

static mono_time next_time(const struct picket_lock *lock)
{
    mono_time next = time_min(lock->safe_until, renewal_time(lock));

    return lock->watch.state == CALL_IDLE ? time_min(next, lock->watch_at) : next;
}

/* A lease never gets shorter, so an earlier promise stands. */
static void extend(struct picket_lock *lock, const struct answer *answer, mono_time sent_at,
                   duration least_ttl)
{
    mono_time safe_until = answer_safe_until(answer, sent_at);

    if (safe_until > lock->safe_until)
        lock->safe_until = safe_until;
    lock->ttl = time_max(answer->ttl_ms * MILLISECOND, least_ttl);
    lock->renew_at = safe_until - lock->ttl * 2 / 3;
}

static void renewed(struct call *call, const struct answer *answer, mono_time now)
{
    struct picket_lock *lock = CONTAINER_OF(call, struct picket_lock, renewal);

    lock->kept_by = lock->client->exchange.connection;
    if (answer->result == PICKET_LOST) {
        lose(lock, answer->reason);
        return;
    }
    /* Past the deadline picket_held() may have said no, and the callback must agree with it. */
    if (answer->result == PICKET_OK && now < lock->safe_until)
        extend(lock, answer, call->sent_at, MILLISECOND);
    else
        lock->renew_at = now + lock->ttl / 10;
    if (lock->safe_until >= lock->hold_ends_at && lock->renew_at < now + lock->ttl / 3)
        lock->renew_at = now + time_max(lock->ttl / 3, WATCH_DELAY);
    keeper_tend_by(lock->client, next_time(lock));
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
    keeper_tend_by(lock->client, lock->watch_at);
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

static void start_renewal(struct picket_lock *lock, mono_time now)
{
    request_start(&lock->renewal_request, "RENEW", hold_name(lock), lock->token);
    request_add_ms(&lock->renewal_request, "keep", lock->keep_ms);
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
    if (lock->loss == NULL && now >= lock->safe_until)
        lose(lock, lapse_reason(lock));
    if (lock->loss != NULL)
        return FOREVER;
    if (now + lock->ttl / 30 >= renewal_time(lock))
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

void hold_begin(struct picket_lock *lock, const struct caller *grant, int64_t max_hold_ms)
{
    const struct answer *answer = &grant->answer;

    lock->token = answer->token;
    lock->slot = (int)answer->slot;
    lock->depth = 1;
    lock->kept_by = grant->connection;
    lock->watch_at = clock_now() + WATCH_DELAY;
    extend(lock, answer, grant->call.sent_at, MILLISECOND);
    /* An estimate, a little early. It names the loss and calms the watchdog; it ends nothing. */
    lock->hold_ends_at = max_hold_ms == 0 ? FOREVER
                                          : lock->safe_until - lock->ttl * 11 / 10 +
                                                max_hold_ms * MILLISECOND * 99 / 100;
    LIST_INSERT_HEAD(&lock->client->locks, lock, among_locks);
    keeper_tend_by(lock->client, next_time(lock));
}

void hold_end(struct picket_lock *lock)
{
    lock->depth = 0;
    LIST_REMOVE(lock, among_locks);
    reentry_remove(lock);
    stop_calls(lock);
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
    if (answer->result != PICKET_OK || (lock->loss != NULL && lock->loss != REASON_DEADLINE))
        return;
    if (binds_keep)
        lock->kept_by = caller->connection;
    /* What merely remains is no new TTL: frequent calls would put the watchdog off for ever. */
    extend(lock, answer, caller->call.sent_at, lock->ttl);
    /* A lease that has ended never comes back, so this one was held all along. */
    if (now < lock->safe_until)
        lock->loss = NULL;
    keeper_tend_by(lock->client, next_time(lock));
}

mono_time hold_gone_by(const struct picket_lock *lock, mono_time now)
{
    return time_max(now, lock->safe_until) + lock->ttl + lock->keep_ms * MILLISECOND + SECOND;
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
