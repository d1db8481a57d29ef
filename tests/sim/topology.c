/*
 * A server answers as soon as it can be reached, and the answer then takes a round trip to arrive.
 * So every answer is as old as it could be, and older still if the daemon freezes meanwhile.
 */
#include "topology.h"

#include <assert.h>
#include <ctype.h>

#include "daemons.h"
#include "truth.h"

#define CONNECT_TIME (600 * MILLISECOND)
#define RESEND_TIME (200 * MILLISECOND)

static host host_of(const struct topology *topology)
{
    return topology->daemon->index;
}

static struct line *primary_line(struct topology *topology)
{
    return &topology->lines[0];
}

/* Discovery's actions */

static void open_line(struct topology *topology, struct line *line, const struct endpoint *target)
{
    *line = (struct line){.open = true, .server = authority_resolve(target, host_of(topology))};
}

static void send_questions(struct topology *topology, struct line *line)
{
    bool is_primary_line = line == primary_line(topology);

    line->answered = authority_ask(line->server, host_of(topology),
                                   is_primary_line && !topology->up, &line->statement);
    line->due = line->answered ? run.now + 2 * network_delay()
                               : time_min(run.now + RESEND_TIME, line->expires);
    if (!line->answered || !is_primary_line || line->server.kind != SERVER_NODE)
        return;

    unsigned connections = node_at(line->server.index)->connections;

    if (topology->up && connections != line->connections)
        line->statement.error = "the connection broke";
    line->connections = connections;
}

static void ask(void *context, void *channel, unsigned questions)
{
    struct topology *topology = context;
    struct line *line = channel;

    assert(line->open && line->questions == 0);
    line->questions = questions;
    line->expires =
        run.now + (line == primary_line(topology) && topology->up ? ANSWER_TIME : CONNECT_TIME);
    send_questions(topology, line);
}

static void *open_side(void *context, struct probe *probe, const struct endpoint *target,
                       bool is_sentinel)
{
    struct topology *topology = context;
    unsigned index = 1;

    (void)is_sentinel;
    while (index < topology->line_count && topology->lines[index].open)
        index++;
    assert(index < LINES_MAX);
    topology->line_count += index == topology->line_count;
    open_line(topology, &topology->lines[index], target);
    topology->lines[index].probe = probe;
    return &topology->lines[index];
}

static void close_line(void *context, void *channel)
{
    struct line *line = channel;

    (void)context;
    line->open = false;
    line->questions = 0;
}

static void connect_primary(void *context, const struct endpoint *target, bool asking)
{
    (void)asking;
    open_line(context, primary_line(context), target);
}

static void ask_primary(void *context, unsigned questions)
{
    ask(context, primary_line(context), questions);
}

static void disconnect_primary(void *context)
{
    struct topology *topology = context;

    close_line(topology, primary_line(topology));
    topology->checking = false;
    topology->events->disconnected(topology->daemon);
}

static void report_up(void *context, const struct primary *primary)
{
    struct topology *topology = context;
    struct node *node = node_at(primary_line(topology)->server.index);

    (void)primary;
    TRACE("daemon%u connects to redis%u", host_of(topology), node->index);
    topology->up = topology->reported = true;
    topology->events->connected(topology->daemon, node, primary_line(topology)->connections);
    store_redis_up(daemon_store(topology->daemon), daemon_now(topology->daemon));
}

static void report_down(void *context, const char *why)
{
    struct topology *topology = context;

    TRACE_AT(topology->up ? TRACE_STORY : TRACE_TRAFFIC, "daemon%u has no connection to Redis: %s",
             host_of(topology), why);
    topology->up = false;
    topology->reported = true;
    store_redis_down(daemon_store(topology->daemon), why, daemon_now(topology->daemon));
    truth_observe(topology->daemon);
}

static void report_check(void *context, const struct topology_report *report)
{
    static const char *const verbs[] = {[PRIMARY_CONFIRMED] = "confirms",
                                        [PRIMARY_UNCONTESTED] = "hears NOTHING against",
                                        [PRIMARY_UNCONFIRMED] = "CANNOT confirm"};
    struct topology *topology = context;

    TRACE_AT(TRACE_TRAFFIC, "daemon%u %s redis%u", host_of(topology), verbs[report->confirmation],
             primary_line(topology)->server.index);
    topology->checking = false;
    topology->reported = true;
    store_topology_checked(daemon_store(topology->daemon), report, daemon_now(topology->daemon));
}

static void report_warning(void *context, const char *message)
{
    TRACE("daemon%u logs: %s", host_of(context), message);
}

/* Events for discovery */

/* Redis starts its own with a code in capitals. The others are the network's. */
static bool is_error_reply(const char *error)
{
    return isupper((unsigned char)error[0]);
}

static void finish(struct topology *topology, struct line *line)
{
    struct discovery *discovery = topology->discovery;
    const char *error = line->answered ? line->statement.error : "no answer";
    const struct answer *answer =
        error == NULL ? authority_spell_out(&line->statement, line->questions) : NULL;
    mono_time now = daemon_now(topology->daemon);

    line->questions = 0;
    if (line->probe == NULL && answer != NULL)
        discovery_primary_answered(discovery, answer, now);
    else if (line->probe == NULL)
        discovery_primary_failed(discovery, error, is_error_reply(error) ? error : "", now);
    else if (answer != NULL)
        discovery_answered(discovery, line->probe, answer, now);
    else
        discovery_failed(discovery, line->probe, error, now);
}

static void set_timer(struct topology *topology)
{
    const struct daemon *daemon = topology->daemon;
    mono_time due = discovery_due(topology->discovery);
    true_time at = FOREVER;

    if (due != FOREVER)
        at = run.now + 1 +
             time_max(due - daemon_now(daemon), 0) * MILLION / (MILLION + daemon->drift);
    for (unsigned i = 0; i < topology->line_count; i++)
        if (topology->lines[i].questions != 0)
            at = time_min(at, topology->lines[i].due);
    if (at != FOREVER)
        timer_set(&topology->timer, at);
    else
        timer_cancel(&topology->timer);
}

static void work(void *context)
{
    struct topology *topology = context;

    if (topology->daemon->frozen)
        return;
    for (unsigned i = 0; i < topology->line_count; i++) {
        struct line *line = &topology->lines[i];

        if (line->questions == 0 || run.now < line->due)
            continue;
        if (line->answered || run.now >= line->expires)
            finish(topology, line);
        else
            send_questions(topology, line);
    }
    if (discovery_due(topology->discovery) <= daemon_now(topology->daemon))
        discovery_tick(topology->discovery, daemon_now(topology->daemon));
    set_timer(topology);
    if (topology->reported) {
        topology->reported = false;
        daemon_pass(topology->daemon);
    }
}

void topology_start_check(struct topology *topology)
{
    if (!topology->up || topology->checking)
        violation("driver", "daemon%u began a topology check out of turn", host_of(topology));
    topology->checking = true;
    discovery_check(topology->discovery, daemon_now(topology->daemon));
    set_timer(topology);
}

void topology_fail(struct topology *topology, const char *cause)
{
    discovery_primary_failed(topology->discovery, cause, "", daemon_now(topology->daemon));
    set_timer(topology);
}

void topology_nudge(struct topology *topology)
{
    set_timer(topology);
}

void topology_open(struct topology *topology, struct daemon *daemon,
                   const struct topology_events *events)
{
    const struct discovery_host actions = {
        .context = topology,
        .connect = connect_primary,
        .ask_primary = ask_primary,
        .disconnect = disconnect_primary,
        .open = open_side,
        .ask = ask,
        .close = close_line,
        .up = report_up,
        .down = report_down,
        .checked = report_check,
        .warn = report_warning,
    };

    *topology = (struct topology){.daemon = daemon, .events = events, .line_count = 1};
    topology->discovery = discovery_new(authority_options(daemon->index), &actions);
    timer_init(&topology->timer, work, topology);
    timer_set(&topology->timer, run.now + network_delay());
}

void topology_close(struct topology *topology)
{
    discovery_free(topology->discovery);
    timer_cancel(&topology->timer);
}
