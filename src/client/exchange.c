#include "client/exchange.h"

#include <stdio.h>

/* How long a server may be quiet before it gets a PING: if a reply is due, and if all calls wait.
 */
#define PROBE_DELAY (100 * MILLISECOND)
#define IDLE_PROBE_DELAY SECOND

/* How long it then has to answer, or to take a step in connecting. */
#define PATIENCE_MIN (200 * MILLISECOND)
#define PATIENCE_MAX SECOND
#define PATIENCE_DOUBLINGS 3

/* A daemon that is waiting for Redis answers nothing for two seconds, not even PING. */
#define STALL_MAX (2500 * MILLISECOND)

#define REPLY_SIZE_MAX ((size_t)64 << 20)

/* What should become of the connection, once its replies are read. */
struct verdict {
    bool refused; /* retrying would not help */
    bool has_leader;
    struct address leader;
};

void exchange_init(struct exchange *exchange)
{
    TAILQ_INIT(&exchange->queued);
    TAILQ_INIT(&exchange->sent);
    exchange->probe_at = FOREVER;
    exchange->give_up_at = FOREVER;
}

static uint64_t write_tag(struct exchange *exchange)
{
    struct buffer *output = &exchange->channel.output;

    buffer_add(output, TEXT("@"));
    buffer_add_number(output, ++exchange->last_tag);
    buffer_add(output, TEXT(" "));
    return exchange->last_tag;
}

static void enter_sent(struct exchange *exchange, struct call *call)
{
    call->state = CALL_SENT;
    TAILQ_INSERT_TAIL(&exchange->sent, call, in_order);
    LIST_INSERT_HEAD(&exchange->buckets[call->tag % TAG_BUCKETS], call, in_bucket);
    exchange->prompt_count += call->wait_until == 0;
}

static void enter_queued(struct exchange *exchange, struct call *call)
{
    call->state = CALL_QUEUED;
    TAILQ_INSERT_TAIL(&exchange->queued, call, in_order);
}

void exchange_forget(struct exchange *exchange, struct call *call)
{
    if (call->state == CALL_QUEUED) {
        TAILQ_REMOVE(&exchange->queued, call, in_order);
    } else if (call->state == CALL_SENT) {
        TAILQ_REMOVE(&exchange->sent, call, in_order);
        LIST_REMOVE(call, in_bucket);
        exchange->prompt_count -= call->wait_until == 0;
    }
    call->state = CALL_IDLE;
}

static void send_call(struct exchange *exchange, struct call *call, mono_time now)
{
    struct buffer *output = &exchange->channel.output;
    mono_time probe_at = now + time_min(PROBE_DELAY, (call->deadline - now) / 4);

    if (TAILQ_EMPTY(&exchange->sent) || probe_at < exchange->probe_at)
        exchange->probe_at = probe_at;
    call->tag = write_tag(exchange);
    call->sent_at = now;
    buffer_add(output, call->request);
    if (call->wait_until >= FOREVER) {
        buffer_add(output, TEXT(" wait=forever"));
    } else if (call->wait_until > now) {
        buffer_add(output, TEXT(" wait="));
        buffer_add_number(output, (uint64_t)((call->wait_until - now - 1) / MILLISECOND + 1));
        buffer_add(output, TEXT("ms"));
    }
    buffer_add(output, TEXT("\n"));
    enter_sent(exchange, call);
}

void exchange_submit(struct exchange *exchange, struct call *call, mono_time now)
{
    if (exchange->ready)
        send_call(exchange, call, now);
    else
        enter_queued(exchange, call);
}

void exchange_withdraw(struct exchange *exchange, struct call *call)
{
    if (call->state == CALL_SENT && call->wait_until != 0) {
        (void)write_tag(exchange);
        buffer_add(&exchange->channel.output, TEXT("CANCEL "));
        buffer_add_number(&exchange->channel.output, call->tag);
        buffer_add(&exchange->channel.output, TEXT("\n"));
    }
    exchange_forget(exchange, call);
}

void exchange_bequeath(struct exchange *exchange, struct call *call, struct call *heir,
                       mono_time now)
{
    bool awaits_answer = call->state == CALL_SENT;

    exchange_withdraw(exchange, call);
    heir->tag = call->tag;
    if (awaits_answer)
        enter_sent(exchange, heir);
    else
        exchange_submit(exchange, heir, now);
}

/* Leaves the most urgent call time for another server, and grows while every server is silent. */
static duration patience(const struct exchange *exchange, mono_time now)
{
    const struct route *route = &exchange->route;
    bool has_choice = route_has_choice(route);
    bool only_waiting = exchange->heard && exchange->prompt_count == 0;
    duration length = only_waiting || (exchange->ready && !has_choice) ? STALL_MAX : PATIENCE_MAX;
    size_t rounds = route->silences / route->count;
    const struct call *call;

    /* The resolver has limits of its own, and starting over would only lose its progress. */
    if (exchange->channel.state == CHANNEL_RESOLVING && !has_choice)
        return FOREVER;
    TAILQ_FOREACH (call, exchange->ready ? &exchange->sent : &exchange->queued, in_order)
        length = time_min(length, (call->deadline - now) / (has_choice ? 3 : 2));
    return time_max(length, PATIENCE_MIN)
           << (rounds < PATIENCE_DOUBLINGS ? rounds : PATIENCE_DOUBLINGS);
}

static bool wants_probe(const struct exchange *exchange)
{
    return !TAILQ_EMPTY(&exchange->sent) && exchange->give_up_at >= FOREVER;
}

static bool wants_retry(const struct exchange *exchange)
{
    return !TAILQ_EMPTY(&exchange->queued) &&
           (exchange->ready || exchange->channel.state == CHANNEL_CLOSED);
}

void exchange_prepare(struct exchange *exchange, mono_time now)
{
    struct call *call;

    if (wants_retry(exchange) && now >= exchange->retry_at && !exchange->ready) {
        const struct server *server = route_current(&exchange->route);

        channel_open(&exchange->channel, &server->address, exchange->tls, server->turn);
        exchange->give_up_at = now + patience(exchange, now);
    }
    while (exchange->ready && now >= exchange->retry_at &&
           (call = TAILQ_FIRST(&exchange->queued)) != NULL) {
        exchange_forget(exchange, call);
        send_call(exchange, call, now);
    }
    if (wants_probe(exchange) && now >= exchange->probe_at) {
        (void)write_tag(exchange);
        buffer_add(&exchange->channel.output, TEXT("PING\n"));
        channel_flush(&exchange->channel);
        exchange->give_up_at = now + patience(exchange, now);
    }
}

mono_time exchange_next_time(const struct exchange *exchange)
{
    mono_time next = wants_probe(exchange) ? exchange->probe_at : exchange->give_up_at;

    if (exchange->channel.state == CHANNEL_BROKEN)
        return 0;
    return wants_retry(exchange) ? time_min(next, exchange->retry_at) : next;
}

static void describe(struct exchange *exchange, struct answer *answer, enum picket_result result,
                     const char *cause)
{
    char server[ADDRESS_TEXT_MAX];

    answer_make(answer, result, "");
    (void)snprintf(answer->message, sizeof answer->message, "%s: %.480s",
                   address_format(&route_current(&exchange->route)->address, server), cause);
}

void exchange_explain(struct exchange *exchange, struct answer *answer)
{
    if (exchange->trouble.result != PICKET_OK)
        *answer = exchange->trouble;
    else if (exchange->channel.state == CHANNEL_RESOLVING)
        describe(exchange, answer, PICKET_UNAVAILABLE, "the name was not resolved in time");
    else
        describe(exchange, answer, PICKET_UNAVAILABLE, "no answer in time");
}

static struct call *find_call(struct exchange *exchange, uint64_t tag)
{
    struct call *call;

    LIST_FOREACH (call, &exchange->buckets[tag % TAG_BUCKETS], in_bucket)
        if (call->tag == tag)
            break;
    return call;
}

static void follow(struct exchange *exchange, const struct answer *answer, struct verdict *verdict)
{
    struct text rest = text_of(answer->message);
    char cause[sizeof "not the leader: " + MESSAGE_SIZE];

    /* A unix socket has no TLS, and its path means nothing on another host. */
    verdict->has_leader =
        address_parse(&verdict->leader, text_cut(&rest, ' '), PORT_REQUIRED) == NULL &&
        (!verdict->leader.is_unix || exchange->channel.address.is_unix);
    (void)snprintf(cause, sizeof cause, "not the leader: %s", answer->message);
    channel_break(&exchange->channel, cause);
}

static bool gives_up_in_grace(const struct call *call, const struct answer *answer, mono_time now)
{
    if (call->wait_until != 0)
        return now >= call->wait_until;
    return call->impatient && now + answer->retry_ms * MILLISECOND > call->deadline;
}

/* The leader cannot serve just now. Outside a grace period, another daemon may be able to. */
static void postpone(struct exchange *exchange, struct call *call, const struct answer *answer,
                     mono_time now)
{
    bool in_grace = answer->reason == REASON_GRACE;

    describe(exchange, &exchange->trouble, PICKET_UNAVAILABLE, answer->message);
    exchange->explained_at = now;
    exchange->trouble.reason = answer->reason;
    exchange->trouble.retry_ms = answer->retry_ms;
    if (in_grace ? gives_up_in_grace(call, answer, now) : call->once) {
        call->done(call, &exchange->trouble, now);
        return;
    }
    call->in_doubt |= !in_grace;
    enter_queued(exchange, call);
    if (exchange->retry_at <= now)
        exchange->retry_at = now + route_pause(&exchange->route);
    if (!in_grace && route_has_choice(&exchange->route))
        channel_break(&exchange->channel, answer->message);
}

static void settle(struct exchange *exchange, struct call *call, const struct answer *answer,
                   struct verdict *verdict, mono_time now)
{
    exchange_forget(exchange, call);
    exchange->route.refusals = 0;
    if (answer->not_leader) {
        enter_queued(exchange, call);
        follow(exchange, answer, verdict);
    } else if (answer->result == PICKET_UNAVAILABLE) {
        postpone(exchange, call, answer, now);
    } else {
        route_served(&exchange->route);
        exchange->trouble.result = PICKET_OK;
        call->done(call, answer, now);
    }
}

static void take_line(struct exchange *exchange, struct text line, struct verdict *verdict,
                      mono_time now)
{
    struct answer answer;
    struct call *call;

    if (!answer_read(&answer, line) || (answer.tag == 0 && answer.message[0] == '\0')) {
        channel_break(&exchange->channel, "what answers there is not a Picket server");
        return;
    }
    exchange->heard = true;
    exchange->heard_at = now;
    exchange->route.silences = 0;
    if (answer.tag != 0 && answer.tag != exchange->login_tag) {
        if ((call = find_call(exchange, answer.tag)) != NULL)
            settle(exchange, call, &answer, verdict, now);
    } else if (answer.result == PICKET_OK) {
        exchange->ready = true;
    } else {
        verdict->refused = answer.result != PICKET_UNAVAILABLE && answer.result != PICKET_LIMIT;
        exchange->channel.state = CHANNEL_OPEN; /* these words explain any break that follows */
        channel_break(&exchange->channel, answer.message);
    }
}

static void take_input(struct exchange *exchange, struct verdict *verdict, mono_time now)
{
    struct buffer *input = &exchange->channel.input;

    for (;;) {
        struct text rest = buffer_text(input);
        const char *end =
            memchr(rest.data + exchange->scanned, '\n', rest.size - exchange->scanned);

        exchange->scanned = end == NULL ? rest.size : 0;
        if (end == NULL)
            break;
        rest.size = (size_t)(end - rest.data);
        take_line(exchange, rest, verdict, now);
        buffer_consume(input, rest.size + 1);
    }
    if (exchange->scanned > REPLY_SIZE_MAX)
        channel_break(&exchange->channel, "a reply is longer than 64 MiB");
    if (exchange->ready) {
        exchange->give_up_at = FOREVER;
        exchange->probe_at = now + (exchange->prompt_count > 0 ? PROBE_DELAY : IDLE_PROBE_DELAY);
    }
}

/* Calls wait for AUTH's reply: behind a failed one, they might be served as anonymous. */
static void greet(struct exchange *exchange)
{
    if (buffer_size(&exchange->login) == 0) {
        exchange->ready = true;
        exchange->give_up_at = FOREVER;
        return;
    }
    exchange->login_tag = write_tag(exchange);
    buffer_add(&exchange->channel.output, buffer_text(&exchange->login));
    channel_flush(&exchange->channel);
}

static void disconnect(struct exchange *exchange)
{
    struct call *call;

    channel_close(&exchange->channel);
    exchange->connection++;
    exchange->ready = false;
    exchange->heard = false;
    exchange->scanned = 0;
    exchange->give_up_at = FOREVER;
    while ((call = TAILQ_FIRST(&exchange->sent)) != NULL) {
        exchange_forget(exchange, call);
        call->in_doubt = true;
        enter_queued(exchange, call);
    }
}

void exchange_reset(struct exchange *exchange)
{
    disconnect(exchange);
    while (!TAILQ_EMPTY(&exchange->queued))
        exchange_forget(exchange, TAILQ_FIRST(&exchange->queued));
}

/* Ends the calls that another connection cannot help. Such an answer changes no other call. */
static void fail_calls(struct exchange *exchange, bool refused, mono_time now)
{
    struct answer failure = exchange->trouble;

    failure.result = refused ? PICKET_DENIED : PICKET_UNAVAILABLE;
    for (struct call *call = TAILQ_FIRST(&exchange->queued), *next; call != NULL; call = next) {
        next = TAILQ_NEXT(call, in_order);
        if (refused || (call->once && call->in_doubt)) {
            exchange_forget(exchange, call);
            call->done(call, &failure, now);
        }
    }
}

static void move_on(struct exchange *exchange, const struct verdict *verdict, mono_time now)
{
    struct route *route = &exchange->route;
    bool refused = verdict->refused || (exchange->channel.tls_failed && !exchange->heard);
    duration pause;

    /* A daemon's own account of its trouble is worth more than the silences that go with it. */
    if (refused || exchange->trouble.result == PICKET_OK ||
        now > exchange->explained_at + 2 * STALL_MAX)
        describe(exchange, &exchange->trouble, PICKET_UNAVAILABLE, exchange->channel.trouble);
    disconnect(exchange);
    pause = route_move_on(route, verdict->has_leader ? &verdict->leader : NULL);
    exchange->retry_at = time_max(exchange->retry_at, now + pause);
    /* One server may be misconfigured, so each gets its turn. */
    fail_calls(exchange, refused && ++route->refusals % route->count == 0, now);
}

void exchange_react(struct exchange *exchange, short events, mono_time now)
{
    struct channel *channel = &exchange->channel;
    enum channel_state before = channel->state;
    struct verdict verdict = {0};

    if (events != 0)
        channel_progress(channel, events);
    if (channel->state != before) {
        exchange->give_up_at = now + patience(exchange, now);
        if (channel->state == CHANNEL_OPEN)
            greet(exchange);
    }
    if (buffer_size(&channel->input) > exchange->scanned)
        take_input(exchange, &verdict, now);
    if (now >= exchange->give_up_at && channel->state != CHANNEL_BROKEN) {
        exchange->route.silences++;
        channel_break(channel, channel->state == CHANNEL_RESOLVING
                                   ? "the name was not resolved in time"
                                   : "no answer in time");
    }
    if (channel->state == CHANNEL_BROKEN)
        move_on(exchange, &verdict, now);
}
