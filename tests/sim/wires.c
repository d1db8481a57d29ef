#include "wires.h"

#define ENDS_PER_WIRE 2

/* One without bytes says that the sender has closed its end. */
struct packet {
    STAILQ_ENTRY(packet) link;
    true_time due;
    struct text bytes;
    struct postmark postmark;
};

struct end {
    LIST_ENTRY(end) link;
    struct end *other;
    struct daemon *daemon;
    unsigned process;
    unsigned number;
    bool dialled;
    struct client *client; /* NULL until the daemon has taken the connection */
    bool woken;
    bool closed;
    bool reset;
    STAILQ_HEAD(, packet) inbox;
    true_time last_due;
    struct timer timer;
};

struct dial {
    struct daemon *caller;
    struct daemon *callee;
};

static struct {
    LIST_HEAD(, end) open[DAEMONS_MAX]; /* newest first */
    const struct dial *dials[DAEMONS_MAX];
    bool refused[DAEMONS_MAX]; /* and the daemon has yet to hear of it */
    int troubles[DAEMONS_MAX][WIRE_TROUBLE_COUNT];
    duration delays[DAEMONS_MAX];
    unsigned last_number;
    true_time last_slow_read;
    duration longest_transit;
} wires;

void wires_begin(void)
{
    memset(&wires, 0, sizeof wires);
    wires.last_slow_read = -FOREVER;
}

static bool has_trouble(const struct daemon *a, const struct daemon *b, enum wire_trouble trouble)
{
    return wires.troubles[a->index][trouble] > 0 || wires.troubles[b->index][trouble] > 0;
}

static bool is_passable(const struct daemon *a, const struct daemon *b)
{
    return network_joins(a->index, b->index) && !has_trouble(a, b, WIRE_DROPPING) &&
           !a->powerless && !b->powerless;
}

static duration transit_time(const struct daemon *a, const struct daemon *b)
{
    duration extra = time_max(wires.delays[a->index], wires.delays[b->index]);

    return network_delay() + (extra > 0 ? random_between(extra / 2, extra) : 0);
}

static void post(struct end *to, struct text bytes)
{
    struct daemon *sender = to->other->daemon;
    struct packet *packet = run_allocate(sizeof *packet);

    to->last_due = time_max(to->last_due, run.now + transit_time(sender, to->daemon));
    *packet = (struct packet){
        .due = to->last_due, .bytes = run_copy(bytes), .postmark = daemon_postmark(sender)};
    STAILQ_INSERT_TAIL(&to->inbox, packet, link);
    timer_hasten(&to->timer, packet->due);
}

static void reset(struct end *end)
{
    if (end->closed)
        return;
    end->reset = true;
    timer_hasten(&end->timer, run.now);
}

static void send_bytes(struct end *from, struct text bytes)
{
    struct end *to = from->other;

    if (from->reset)
        return;
    if (has_trouble(from->daemon, to->daemon, WIRE_REFUSING)) {
        reset(from);
    } else if (!to->closed) {
        post(to, bytes);
    } else if (STAILQ_EMPTY(&from->inbox) && !from->closed &&
               is_passable(from->daemon, to->daemon)) {
        post(from, TEXT("")); /* a host that has started again knows nothing of the wire */
    }
}

static void close_end(struct end *end)
{
    TRACE("daemon%u closes wire %u", end->daemon->index, end->number);
    LIST_REMOVE(end, link);
    timer_cancel(&end->timer);
    end->closed = true;
    if (end->client != NULL)
        client_free(end->client, daemon_now(end->daemon));
    if (!end->daemon->powerless)
        send_bytes(end, TEXT(""));
}

static void wake_daemon(void *context)
{
    const struct end *end = context;

    daemon_pass(end->daemon);
}

static void open_wire(const struct dial *dial)
{
    struct end *ends = run_allocate(ENDS_PER_WIRE * sizeof *ends);

    wires.last_number++;
    TRACE("wire %u joins daemon%u to daemon%u", wires.last_number, dial->caller->index,
          dial->callee->index);
    for (unsigned i = 0; i < ENDS_PER_WIRE; i++) {
        struct end *end = &ends[i];

        end->other = &ends[1 - i];
        end->dialled = i == 0;
        end->daemon = end->dialled ? dial->caller : dial->callee;
        end->process = end->daemon->process;
        end->number = wires.last_number;
        STAILQ_INIT(&end->inbox);
        timer_init(&end->timer, wake_daemon, end);
        LIST_INSERT_HEAD(&wires.open[end->daemon->index], end, link);
    }
}

static void finish_dial(void *context)
{
    const struct dial *dial = context;
    struct daemon *caller = dial->caller;
    const struct daemon *callee = dial->callee;

    if (wires.dials[caller->index] != dial || !is_passable(caller, callee))
        return;
    wires.dials[caller->index] = NULL;
    if (callee->service == NULL || callee->stopping || has_trouble(caller, callee, WIRE_REFUSING))
        wires.refused[caller->index] = true;
    else
        open_wire(dial);
    daemon_pass(caller);
}

void wires_dial(struct daemon *daemon, const char *address)
{
    struct dial *dial = run_allocate(sizeof *dial);

    *dial = (struct dial){.caller = daemon};
    for (host i = 0; i < daemon_count(); i++)
        if (strcmp(daemon_at(i)->address, address) == 0)
            dial->callee = daemon_at(i);
    if (dial->callee == NULL) {
        violation("protocol", "daemon%u dials \"%s\"", daemon->index, address);
        return;
    }
    TRACE_AT(TRACE_TRAFFIC, "daemon%u dials %s", daemon->index, address);
    wires.dials[daemon->index] = dial;
    after(2 * transit_time(daemon, dial->callee), finish_dial, dial);
}

static struct packet *next_packet(struct end *end)
{
    struct packet *packet = STAILQ_FIRST(&end->inbox);

    if (packet != NULL && packet->due > run.now) {
        timer_set(&end->timer, packet->due);
        return NULL;
    }
    return is_passable(end->daemon, end->other->daemon) ? packet : NULL;
}

static void take_connection(struct end *end)
{
    struct daemon *daemon = end->daemon;

    end->client = end->dialled
                      ? client_new_uplink(daemon->service, &end->woken, daemon_now(daemon))
                      : client_new_downlink(daemon->service, &end->woken,
                                            end->other->daemon->address, daemon_now(daemon));
    end->woken = true;
}

static void deliver(struct end *end, const struct packet *packet)
{
    struct text rest = packet->bytes;

    if (end->client == NULL)
        take_connection(end);
    if (run.now - packet->postmark.at > network_longest_delay()) {
        wires.last_slow_read = run.now;
        wires.longest_transit = time_max(wires.longest_transit, run.now - packet->postmark.at);
    }
    while (rest.size > 0 && client_wants_input(end->client)) {
        size_t size = one_in(16) ? 1 + random_below(rest.size) : rest.size;

        size = size < CLIENT_READ_MAX ? size : CLIENT_READ_MAX;
        client_receive(end->client, (struct text){rest.data, size}, daemon_now(end->daemon));
        rest = (struct text){rest.data + size, rest.size - size};
    }
}

const struct postmark *wires_read(struct daemon *daemon)
{
    struct end *next;

    if (wires.refused[daemon->index]) {
        wires.refused[daemon->index] = false;
        service_dial_failed(daemon->service, true, "Connection refused", daemon_now(daemon));
    }
    for (struct end *end = LIST_FIRST(&wires.open[daemon->index]); end != NULL; end = next) {
        struct packet *packet = next_packet(end);

        next = LIST_NEXT(end, link);
        if (end->client == NULL && end->dialled)
            take_connection(end);
        if (end->reset || (packet != NULL && packet->bytes.size == 0)) {
            close_end(end);
        } else if (packet != NULL) {
            STAILQ_REMOVE_HEAD(&end->inbox, link);
            deliver(end, packet);
            return &packet->postmark;
        }
    }
    return NULL;
}

bool wires_write(struct daemon *daemon)
{
    struct end *next;
    bool again = false;

    for (struct end *end = LIST_FIRST(&wires.open[daemon->index]); end != NULL; end = next) {
        next = LIST_NEXT(end, link);
        if (!end->woken)
            continue;
        end->woken = false;

        struct text output = client_output(end->client);

        if (output.size > 0) {
            send_bytes(end, output);
            client_sent(end->client, output.size, daemon_now(daemon));
        }
        if (client_finished(end->client)) {
            close_end(end);
            again = true;
        }
    }
    return again;
}

void wires_close_all(struct daemon *daemon)
{
    wires.dials[daemon->index] = NULL;
    wires.refused[daemon->index] = false;
    while (!LIST_EMPTY(&wires.open[daemon->index]))
        close_end(LIST_FIRST(&wires.open[daemon->index]));
}

void wires_nudge(void)
{
    struct end *end;

    for (host i = 0; i < daemon_count(); i++) {
        LIST_FOREACH (end, &wires.open[i], link)
            if (!STAILQ_EMPTY(&end->inbox))
                timer_hasten(&end->timer, run.now);
    }
}

void wires_trouble(const struct daemon *daemon, enum wire_trouble trouble, int change)
{
    wires.troubles[daemon->index][trouble] += change;
    if (trouble == WIRE_SLOW)
        wires.delays[daemon->index] = change > 0 ? random_scale(10 * MILLISECOND, 3 * SECOND) : 0;
    wires_nudge();
}

/* Often only one end hears of it, and the other is left with silence. */
void wires_reset(const struct daemon *daemon)
{
    struct end *end;

    LIST_FOREACH (end, &wires.open[daemon->index], link) {
        reset(end);
        if (one_in(2))
            reset(end->other);
    }
}

unsigned wires_uplink(const struct daemon *daemon, struct daemon **callee)
{
    const struct end *end;

    LIST_FOREACH (end, &wires.open[daemon->index], link) {
        if (end->dialled) {
            *callee = end->other->daemon;
            return end->number;
        }
    }
    return 0;
}

bool wires_are_drained(unsigned process)
{
    const struct end *end;

    for (host i = 0; i < daemon_count(); i++) {
        LIST_FOREACH (end, &wires.open[i], link) {
            if (end->dialled && end->process == process && end->other->closed)
                return false;
            if (end->dialled || end->other->process != process)
                continue;
            if (end->other->closed || !STAILQ_EMPTY(&end->inbox) ||
                !STAILQ_EMPTY(&end->other->inbox) || daemon_state(end->daemon) != STORE_SERVING)
                return false;
        }
    }
    return true;
}

duration wires_longest_transit(true_time since)
{
    return wires.last_slow_read >= since ? wires.longest_transit : network_longest_delay();
}
