#include "client/exchange.h"

#include <stdio.h>

/* How long a server may be quiet before it gets a PING: if a reply is due, and if all calls wait.
 */
#define PROBE_DELAY (100 * MILLISECOND)
#define IDLE_PROBE_DELAY SECOND

/* How long it then has to answer, or to take a step in connecting. */
#define SILENCE_MIN (200 * MILLISECOND)
#define SILENCE_MAX SECOND
#define SILENCE_DOUBLINGS 3

/* While it waits for Redis, a daemon of release 0.1.0 is silent for two seconds, even to PING. */
#define STALL_MAX (2500 * MILLISECOND)

/* Calls that went aside are sent afresh this often, in case that connection alone has died. */
#define SIDE_TIME (10 * SECOND)

#define REPLY_SIZE_MAX ((size_t)64 << 20)

/* What should become of the connection, once its replies are read. */
struct next_step {
    bool refused; /* retrying would not help */
    bool has_leader;
    struct address leader;
};

bool exchange_init(struct exchange *exchange)
{
    TAILQ_INIT(&exchange->queued);
    TAILQ_INIT(&exchange->sent);
    exchange->probe_at = FOREVER;
    exchange->give_up_at = FOREVER;
    return store_check_init(&exchange->stores, &exchange->route, exchange->tls,
                            buffer_text(&exchange->login));
}

void exchange_free(struct exchange *exchange)
{
    store_check_free(&exchange->stores);
    if (exchange->login.data != NULL)
        explicit_bzero(exchange->login.data, exchange->login.capacity);
    buffer_free(&exchange->login);
    SSL_CTX_free(exchange->tls);
    route_free(&exchange->route);
}

static struct buffer *output_for(struct exchange *exchange, const struct call *call)
{
    return call->aside ? &exchange->side.requests : &exchange->channel.output;
}

static uint64_t write_tag(struct exchange *exchange, struct buffer *output)
{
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

static bool goes_aside(const struct exchange *exchange, const struct call *call)
{
    return call->may_be_put_off && exchange->delay == DELAY_LIKELY;
}

static bool is_open_for_calls(const struct exchange *exchange)
{
    return exchange->ready && exchange->stores.state == STORE_CHECK_IDLE;
}

static bool is_barred(const struct exchange *exchange, const struct call *call)
{
    return exchange->stores.has_conflict &&
           (!call->for_own_lease || store_check_is_astray(&exchange->stores));
}

static void send_call(struct exchange *exchange, struct call *call, mono_time now)
{
    if (call->send_by != 0 && now >= call->send_by)
        return;
    call->aside = goes_aside(exchange, call);

    struct buffer *output = output_for(exchange, call);
    mono_time probe_at = now + time_min(PROBE_DELAY, (call->deadline - now) / 4);

    if (TAILQ_EMPTY(&exchange->sent) || probe_at < exchange->probe_at)
        exchange->probe_at = probe_at;
    call->tag = write_tag(exchange, output);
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
    if (is_open_for_calls(exchange) && !goes_aside(exchange, call) && !is_barred(exchange, call))
        send_call(exchange, call, now);
    else
        enter_queued(exchange, call);
}

void exchange_withdraw(struct exchange *exchange, struct call *call)
{
    if (call->state == CALL_SENT && call->wait_until != 0) {
        struct buffer *output = output_for(exchange, call);

        (void)write_tag(exchange, output);
        buffer_add(output, TEXT("CANCEL "));
        buffer_add_number(output, call->tag);
        buffer_add(output, TEXT("\n"));
    }
    exchange_forget(exchange, call);
}

void exchange_transfer(struct exchange *exchange, struct call *call, struct call *successor,
                       mono_time now)
{
    bool awaits_answer = call->state == CALL_SENT;

    exchange_withdraw(exchange, call);
    successor->tag = call->tag;
    if (awaits_answer)
        enter_sent(exchange, successor);
    else
        exchange_submit(exchange, successor, now);
}

void exchange_reconnect(struct exchange *exchange)
{
    if (exchange->ready)
        channel_break(&exchange->channel, "a lock was not reclaimed in time");
}

/* Leaves the most urgent call time for another server, and grows while every server is silent. */
static duration silence_timeout(const struct exchange *exchange, mono_time now)
{
    const struct route *route = &exchange->route;
    bool has_choice = route_has_choice(route);
    bool only_waiting = exchange->heard && exchange->prompt_count == 0;
    duration length = only_waiting || (exchange->ready && !has_choice) ? STALL_MAX : SILENCE_MAX;
    size_t rounds = route->silences / route->count;
    const struct call *call;

    /* The resolver has limits of its own, and starting over would only lose its progress. */
    if (exchange->channel.state == CHANNEL_RESOLVING && !has_choice)
        return FOREVER;
    TAILQ_FOREACH (call, exchange->ready ? &exchange->sent : &exchange->queued, in_order)
        length = time_min(length, (call->deadline - now) / (has_choice ? 3 : 2));
    return time_max(length, SILENCE_MIN)
           << (rounds < SILENCE_DOUBLINGS ? rounds : SILENCE_DOUBLINGS);
}

static bool wants_probe(const struct exchange *exchange)
{
    return !TAILQ_EMPTY(&exchange->sent) && exchange->give_up_at >= FOREVER;
}

static bool wants_retry(const struct exchange *exchange)
{
    return !TAILQ_EMPTY(&exchange->queued) &&
           (is_open_for_calls(exchange) || exchange->channel.state == CHANNEL_CLOSED);
}

static void send_queued(struct exchange *exchange, mono_time now)
{
    for (struct call *call = TAILQ_FIRST(&exchange->queued), *next; call != NULL; call = next) {
        next = TAILQ_NEXT(call, in_order);
        if (!is_barred(exchange, call)) {
            exchange_forget(exchange, call);
            send_call(exchange, call, now);
        }
    }
}

static void flush_side(struct exchange *exchange, mono_time now)
{
    struct side *side = &exchange->side;

    if (side_is_closed(side) && (buffer_size(&side->requests) > 0 || side->requests.failed)) {
        channel_open_beside(&side->channel, &exchange->channel);
        exchange->side_ends_at = now + SIDE_TIME;
    }
    side_flush(side, buffer_text(&exchange->login));
}

void exchange_prepare(struct exchange *exchange, mono_time now)
{
    if (wants_retry(exchange) && now >= exchange->retry_at && !exchange->ready) {
        const struct route_entry *server = route_current(&exchange->route);

        channel_open(&exchange->channel, &server->address, exchange->tls, server->turn);
        exchange->give_up_at = now + silence_timeout(exchange, now);
    }
    if (is_open_for_calls(exchange) && now >= exchange->retry_at)
        send_queued(exchange, now);
    flush_side(exchange, now);
    if (wants_probe(exchange) && now >= exchange->probe_at) {
        (void)write_tag(exchange, &exchange->channel.output);
        buffer_add(&exchange->channel.output, TEXT("PING\n"));
        channel_flush(&exchange->channel);
        exchange->give_up_at = now + silence_timeout(exchange, now);
    }
}

size_t exchange_interests(const struct exchange *exchange,
                          struct pollfd polled[EXCHANGE_POLLED_MAX])
{
    polled[0] = channel_interest(&exchange->channel);
    if (side_is_closed(&exchange->side) && exchange->stores.state == STORE_CHECK_IDLE)
        return 1;
    polled[1] = channel_interest(&exchange->side.channel);
    return 2 + store_check_interests(&exchange->stores, polled + 2);
}

mono_time exchange_next_time(const struct exchange *exchange)
{
    mono_time next = wants_probe(exchange) ? exchange->probe_at : exchange->give_up_at;

    if (exchange->channel.state == CHANNEL_BROKEN || exchange->side.channel.state == CHANNEL_BROKEN)
        return 0;
    if (!side_is_closed(&exchange->side))
        next = time_min(next, exchange->side_ends_at);
    next = time_min(next, store_check_next_time(&exchange->stores));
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
    else if (exchange->delay == DELAY_LIKELY)
        describe(exchange, answer, PICKET_UNAVAILABLE,
                 "a grace period has just begun, and answers about leases are put off");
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

static void follow(struct exchange *exchange, const struct answer *answer, struct next_step *step)
{
    struct text rest = text_of(answer->message);
    char cause[sizeof "not the leader: " + MESSAGE_SIZE];

    /* A unix socket has no TLS, and its path means nothing on another host. */
    step->has_leader = address_parse(&step->leader, text_cut(&rest, ' '), PORT_REQUIRED) == NULL &&
                       (!step->leader.is_unix || exchange->channel.address.is_unix);
    (void)snprintf(cause, sizeof cause, "not the leader: %s", answer->message);
    channel_break(&exchange->channel, cause);
}

static bool gives_up_in_grace(const struct call *call, const struct answer *answer, mono_time now)
{
    if (call->in_grace == GRACE_RETRY)
        return call->wait_until != 0 && now >= call->wait_until;
    return call->in_grace == GRACE_FAIL || now + answer->retry_ms * MILLISECOND > call->deadline;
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
    if (in_grace && exchange->delay == DELAY_UNKNOWN)
        exchange->delay = DELAY_LIKELY;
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
                   struct next_step *step, mono_time now)
{
    exchange_forget(exchange, call);
    exchange->route.refusals = 0;
    if (answer->not_leader) {
        enter_queued(exchange, call);
        follow(exchange, answer, step);
    } else if (answer->signed_out && buffer_size(&exchange->login) > 0) {
        /* A reload has signed this connection out. A new one shows whether that still stands. */
        enter_queued(exchange, call);
        channel_break(&exchange->channel, answer->message);
    } else if (answer->result == PICKET_UNAVAILABLE) {
        postpone(exchange, call, answer, now);
    } else {
        route_served(&exchange->route);
        store_check_served(&exchange->stores);
        exchange->trouble.result = PICKET_OK;
        call->done(call, answer, now);
    }
}

/*
 * After an outage the daemon may be in grace, and among several it may belong to another store.
 * STATS tells both. A client's first call to its only daemon is spared the round trip.
 */
static void ask_for_stats(struct exchange *exchange)
{
    if (exchange->connection == 0 && exchange->route.count == 1) {
        exchange->ready = true;
        exchange->give_up_at = FOREVER;
        return;
    }
    exchange->stats_tag = write_tag(exchange, &exchange->channel.output);
    buffer_add(&exchange->channel.output, TEXT("STATS\n"));
    channel_flush(&exchange->channel);
}

/* If STATS was refused, `stats` is empty, and the calls will find out why for themselves. */
static void take_stats(struct exchange *exchange, struct text stats, mono_time now)
{
    struct text problem = report_field(stats, "problem");
    char cause[MESSAGE_SIZE];

    exchange->ready = true;
    /* Calls would be told the same, but only after a wait that the client may not sit out. */
    if (problem.size > 0) {
        (void)snprintf(cause, sizeof cause, "%.*s", TEXT_ARGS(problem));
        describe(exchange, &exchange->trouble, PICKET_UNAVAILABLE, cause);
        exchange->explained_at = now;
    }
    if (text_equal(report_field(stats, "state"), TEXT("grace")))
        exchange->delay = DELAY_LIKELY;
    store_check_greeted(&exchange->stores, stats, now);
}

static void take_line(struct exchange *exchange, struct text line, struct next_step *step,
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
    if (answer.tag != 0 && answer.tag == exchange->stats_tag) {
        take_stats(exchange, answer.body, now);
    } else if (answer.tag != 0 && answer.tag != exchange->login_tag) {
        if ((call = find_call(exchange, answer.tag)) != NULL)
            settle(exchange, call, &answer, step, now);
    } else if (answer.result == PICKET_OK) {
        ask_for_stats(exchange);
    } else {
        step->refused = answer.result != PICKET_UNAVAILABLE && answer.result != PICKET_LIMIT;
        exchange->channel.state = CHANNEL_OPEN; /* these words explain any break that follows */
        channel_break(&exchange->channel, answer.message);
    }
}

static void take_input(struct exchange *exchange, struct next_step *step, mono_time now)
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
        take_line(exchange, rest, step, now);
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
static void greet(struct exchange *exchange, mono_time now)
{
    store_check_connected(&exchange->stores, now);
    if (buffer_size(&exchange->login) == 0) {
        ask_for_stats(exchange);
        return;
    }
    exchange->login_tag = write_tag(exchange, &exchange->channel.output);
    buffer_add(&exchange->channel.output, buffer_text(&exchange->login));
    channel_flush(&exchange->channel);
}

static void queue_again(struct exchange *exchange, struct call *call)
{
    exchange_forget(exchange, call);
    call->in_doubt = true;
    enter_queued(exchange, call);
}

static void hear_side(struct exchange *exchange, short events, struct next_step *step,
                      mono_time now)
{
    struct side *side = &exchange->side;
    struct answer answer;
    struct call *call;

    if (events != 0)
        channel_progress(&side->channel, events);
    while (side_read(side, &answer)) {
        if ((call = find_call(exchange, answer.tag)) == NULL)
            continue;
        if (answer.result == PICKET_OK)
            exchange->delay = DELAY_OVER;
        settle(exchange, call, &answer, step, now);
    }
    /* A daemon that takes no second connection is asked on the first. */
    if (side->channel.state == CHANNEL_BROKEN)
        exchange->delay = DELAY_OVER;
    if (exchange->delay != DELAY_OVER && now < exchange->side_ends_at)
        return;
    side_close(side);
    for (struct call *sent = TAILQ_FIRST(&exchange->sent), *next; sent != NULL; sent = next) {
        next = TAILQ_NEXT(sent, in_order);
        if (sent->aside)
            queue_again(exchange, sent);
    }
}

/* Calls for held locks are not refused: they wait for a daemon of their own store. */
static void refuse_barred_calls(struct exchange *exchange, mono_time now)
{
    struct answer refusal;

    answer_make(&refusal, PICKET_INVALID, exchange->stores.conflict);
    for (struct call *call = TAILQ_FIRST(&exchange->queued), *next; call != NULL; call = next) {
        next = TAILQ_NEXT(call, in_order);
        if (call->for_own_lease)
            continue;
        if (store_check_refresh(&exchange->stores, now))
            return;
        exchange_forget(exchange, call);
        call->done(call, &refusal, now);
    }
    if (store_check_is_astray(&exchange->stores))
        channel_break(&exchange->channel, exchange->stores.conflict);
}

static void disconnect(struct exchange *exchange)
{
    struct call *call;

    channel_close(&exchange->channel);
    side_close(&exchange->side);
    store_check_stop(&exchange->stores);
    exchange->delay = DELAY_UNKNOWN;
    exchange->connection++;
    exchange->ready = false;
    exchange->heard = false;
    exchange->scanned = 0;
    exchange->give_up_at = FOREVER;
    while ((call = TAILQ_FIRST(&exchange->sent)) != NULL)
        queue_again(exchange, call);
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

static void move_on(struct exchange *exchange, const struct next_step *step, mono_time now)
{
    struct route *route = &exchange->route;
    bool refused = step->refused || (exchange->channel.tls_failed && !exchange->heard);
    duration pause;

    /* A daemon's own account of its trouble is worth more than the silences that go with it. */
    if (refused || exchange->trouble.result == PICKET_OK ||
        now > exchange->explained_at + 2 * STALL_MAX)
        describe(exchange, &exchange->trouble, PICKET_UNAVAILABLE, exchange->channel.trouble);
    disconnect(exchange);
    pause = route_move_on(route, step->has_leader ? &step->leader : NULL);
    exchange->retry_at = time_max(exchange->retry_at, now + pause);
    /* One server may be misconfigured, so each gets its turn. */
    fail_calls(exchange, refused && ++route->refusals % route->count == 0, now);
}

void exchange_react(struct exchange *exchange, const struct pollfd *polled, size_t count,
                    mono_time now)
{
    struct channel *channel = &exchange->channel;
    enum channel_state before = channel->state;
    struct next_step step = {0};

    if (polled[0].revents != 0)
        channel_progress(channel, polled[0].revents);
    if (channel->state != before) {
        exchange->give_up_at = now + silence_timeout(exchange, now);
        if (channel->state == CHANNEL_OPEN)
            greet(exchange, now);
    }
    if (buffer_size(&channel->input) > exchange->scanned)
        take_input(exchange, &step, now);
    if (count > 1 && !side_is_closed(&exchange->side))
        hear_side(exchange, polled[1].revents, &step, now);
    if (count > 1)
        store_check_react(&exchange->stores, polled + 2, count - 2, now);
    if (exchange->stores.has_conflict && is_open_for_calls(exchange))
        refuse_barred_calls(exchange, now);
    if (now >= exchange->give_up_at && channel->state != CHANNEL_BROKEN) {
        exchange->route.silences++;
        channel_break(channel, channel->state == CHANNEL_RESOLVING
                                   ? "the name was not resolved in time"
                                   : "no answer in time");
    }
    if (channel->state == CHANNEL_BROKEN)
        move_on(exchange, &step, now);
}
