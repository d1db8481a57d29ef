#include "link.h"

#include <inttypes.h>

#include "daemons.h"
#include "storm.h"
#include "truth.h"

#define STRAGGLER_LIFE (5 * SECOND)

struct message {
    struct message *next;
    bool is_scan;
    bool executed;
    struct store_call call;
    uint64_t cursor;
    struct stamp stamp;
    true_time sent;
    true_time due; /* at Redis, at the end of WAIT, and then back at the daemon */

    const struct dataset *seen; /* as the call left it */
    struct call_reply reply;
    struct scan_reply page;
};

/* A call that its sender has given up on. */
struct straggler {
    struct message *message; /* and those after it */
    struct node *node;
    unsigned connections;
    host sender;
    true_time expires;
};

static host host_of(const struct link *link)
{
    return link->daemon->index;
}

static bool refuses(const struct node *node, const struct store_call *call)
{
    return (node->refusing || node->primary != NULL) && call_writes(call) &&
           dataset_admits(node->data, call);
}

static void trace_call(const struct node *node, host sender, const struct store_call *call,
                       bool applied)
{
    const char *what = !call_writes(call) ? "reads" : applied ? "writes" : "FAILS to write";

    trace_line("daemon%u %s redis%u%s, counter %.*s, position %.*s", sender, what, node->index,
               call->wipe ? " (wiping it)" : "", TEXT_ARGS(node->data->counter),
               TEXT_ARGS(dataset_get(node->data, TEXT(FIELD_POSITION))));
    for (size_t i = 0; applied && i < call->write_count; i += 2)
        if (!text_equal(call->writes[i], TEXT(FIELD_POSITION)))
            trace_line("    set %.*s = %.*s", TEXT_ARGS(call->writes[i]),
                       TEXT_ARGS(call->writes[i + 1]));
    for (size_t i = 0; applied && i < call->delete_count; i++)
        trace_line("    delete %.*s", TEXT_ARGS(call->deletes[i]));
}

static struct call_reply run_script(struct node *node, host sender, const struct message *message)
{
    const struct dataset *data = node->data;
    struct call_reply reply = dataset_call(&data, &message->call, node_is_full(node));

    if (data != node->data) {
        truth_written(node->data, (struct dataset *)data, &message->stamp);
        node_write(node, data);
    }
    if (run.trace_level >= TRACE_TRAFFIC)
        trace_call(node, sender, &message->call, reply.applied);
    return reply;
}

static void straggle(void *context)
{
    struct straggler *straggler = context;
    struct node *node = straggler->node;

    if (node->connections != straggler->connections || run.now > straggler->expires)
        return;
    if (!node_answers(node, straggler->sender)) {
        after(random_between(1, 200 * MILLISECOND), straggle, straggler);
        return;
    }
    for (struct message *message = straggler->message; message != NULL; message = message->next) {
        if (message->is_scan || message->executed || !call_writes(&message->call))
            continue;
        TRACE("a late call of daemon%u reaches redis%u", straggler->sender, node->index);
        if (!refuses(node, &message->call) && run_script(node, straggler->sender, message).applied)
            count(TALLY_LATE_CALLS_APPLIED);
        else
            count(TALLY_LATE_CALLS_REFUSED);
    }
}

static void send_astray(const struct link *link, struct message *message, duration delay)
{
    struct straggler *straggler = run_allocate(sizeof *straggler);

    *straggler = (struct straggler){message, link->node, link->connections, host_of(link),
                                    run.now + delay + STRAGGLER_LIFE};
    after(delay, straggle, straggler);
}

static void break_soon(struct link *link)
{
    link->breaks_at = time_min(link->breaks_at, run.now + network_delay());
    timer_hasten(&link->at_daemon, link->breaks_at);
}

static bool takes_trouble(struct link *link, enum link_trouble trouble, struct message *message)
{
    if (link->trouble != trouble || message->is_scan || !call_writes(&message->call))
        return false;
    link->trouble = TROUBLE_NONE;
    return true;
}

/* Returns false if the connection ends over it. */
static bool execute(struct link *link, struct message *message)
{
    struct node *node = link->node;

    if (message->is_scan) {
        message->page = dataset_scan(node->data, message->cursor, 3 + node->data->field_count / 8);
        return true;
    }
    if (refuses(node, &message->call))
        return false;
    if (takes_trouble(link, TROUBLE_DUPLICATE, message)) {
        struct message *copy = run_allocate(sizeof *copy);

        copy->call = message->call;
        copy->stamp = message->stamp;
        send_astray(link, copy, random_scale(10, 3 * SECOND));
    }
    message->executed = true;
    message->reply = run_script(node, host_of(link), message);
    message->seen = node->data;
    if (message->reply.applied && call_writes(&message->call)) {
        link->write_offset = node->data->offset;
        storm_notice_write(link->daemon, &message->call);
    }
    message->due = run.now + REPLICA_WAIT_TIME;
    return !takes_trouble(link, TROUBLE_LOST_REPLY, message);
}

/* Returns false while WAIT blocks. */
static bool finish(struct link *link, struct message *message)
{
    if (message->call.acks > 0) {
        message->reply.acks = node_acks(link->node, link->write_offset);
        if (message->reply.acks < message->call.acks && run.now < message->due)
            return false;
    }
    if (message->call.acks > 0 || message->call.inspect)
        message->reply.facts = node_info(link->node);
    message->due = run.now + network_delay();
    timer_hasten(&link->at_daemon, message->due);
    return true;
}

static void work_at_redis(void *context)
{
    struct link *link = context;
    struct message *message;

    if (link->node == NULL || link->breaks_at != FOREVER ||
        !network_joins(host_of(link), node_host(link->node)))
        return;
    if (link->node->connections != link->connections) {
        break_soon(link);
        return;
    }
    while (!link->node->frozen && (message = link->unanswered) != NULL) {
        bool arrived = message->executed || message->due <= run.now;

        if (arrived && !message->executed && !execute(link, message)) {
            message->executed = true;
            break_soon(link);
            return;
        }
        if (!arrived || !finish(link, message)) {
            timer_set(&link->at_redis, message->due);
            return;
        }
        link->unanswered = message->next;
    }
}

static void send_message(struct link *link, struct message *message)
{
    if (link->node == NULL) {
        violation("link", "daemon%u used a link that is down", host_of(link));
        return;
    }
    message->sent = run.now;
    message->due = run.now + network_delay();
    if (takes_trouble(link, TROUBLE_DELAY, message))
        message->due += random_scale(20 * MILLISECOND, 4 * SECOND);
    *(link->oldest != NULL ? &link->newest->next : &link->oldest) = message;
    link->newest = message;
    if (link->unanswered == NULL) {
        link->unanswered = message;
        timer_hasten(&link->at_redis, message->due);
    }
    timer_hasten(&link->at_daemon, run.now + ANSWER_TIME);
}

static void send_call(void *context, const struct store_call *call)
{
    struct link *link = context;
    struct message *message = run_allocate(sizeof *message);

    if (call->write_count / 2 + call->delete_count > CALL_CHANGES_MAX + 4)
        violation("link", "a call has too many changes");
    daemon_observe(link->daemon);
    message->stamp = truth_sending(link->daemon, call);
    message->call = *call;
    message->call.position.value = run_copy(call->position.value);
    message->call.counter.value = run_copy(call->counter.value);
    message->call.roster.value = run_copy(call->roster.value);
    message->call.writes = run_copy_all(call->writes, call->write_count);
    message->call.deletes = run_copy_all(call->deletes, call->delete_count);
    send_message(context, message);
}

static void send_scan(void *context, uint64_t cursor)
{
    struct message *message = run_allocate(sizeof *message);

    message->is_scan = true;
    message->cursor = cursor;
    send_message(context, message);
}

static void check_topology(void *context)
{
    struct link *link = context;

    topology_start_check(&link->topology);
}

static void on_connected(struct daemon *daemon, struct node *node, unsigned connections)
{
    struct link *link = &daemon->link;

    link->node = node;
    link->connections = connections;
    link->write_offset = 0;
}

static void disconnect(struct daemon *daemon)
{
    struct link *link = &daemon->link;

    if (link->unanswered != NULL && link->breaks_at == FOREVER && !one_in(3)) {
        duration delay = one_in(2) ? 0 : random_scale(MILLISECOND, 2 * SECOND);

        send_astray(link, link->unanswered, time_max(link->unanswered->due - run.now, 0) + delay);
    }
    link->node = NULL;
    link->oldest = link->unanswered = NULL;
    link->breaks_at = FOREVER;
}

static bool has_reply(const struct link *link)
{
    return link->oldest != link->unanswered && network_joins(host_of(link), node_host(link->node));
}

static bool only_touches_roster(const struct store_call *call)
{
    return call->roster.checked && !call->position.checked;
}

/* A call that was refused, or only touched the roster, is followed by a read. */
static bool brings_head(const struct message *message)
{
    const struct store_call *call = &message->call;

    return call->inspect && (call->position.checked ? message->reply.applied : !call_writes(call));
}

static void deliver_replies(struct link *link)
{
    struct daemon *daemon = link->daemon;

    while (has_reply(link) && link->oldest->due <= run.now) {
        struct message *message = link->oldest;

        link->oldest = message->next;
        if (message->is_scan) {
            store_scanned(daemon_store(daemon), &message->page, daemon_now(daemon));
            continue;
        }
        if (brings_head(message))
            evidence_show(&daemon->evidence, message->seen, daemon->process);
        if (message->reply.applied && call_writes(&message->call) &&
            !only_touches_roster(&message->call) && message->reply.acks >= message->call.acks)
            truth_acknowledged(&message->stamp, message->seen);
        store_called(daemon_store(daemon), &message->reply, daemon_now(daemon));
        daemon_observe(daemon);
    }
}

static true_time failure_time(const struct link *link)
{
    true_time at = link->breaks_at;

    if (link->oldest != NULL)
        at = time_min(at, link->oldest->sent + ANSWER_TIME);
    return at;
}

static true_time next_work(const struct link *link)
{
    true_time at = failure_time(link);

    if (has_reply(link))
        at = time_min(at, link->oldest->due);
    return at;
}

static void work_at_daemon(void *context)
{
    struct link *link = context;

    if (link->daemon->frozen)
        return;
    if (next_work(link) <= run.now) {
        /* After a freeze, either the replies or the timeout may be noticed first. */
        if (run.now < failure_time(link) || one_in(2))
            deliver_replies(link);
        if (failure_time(link) <= run.now)
            topology_fail(&link->topology,
                          link->breaks_at <= run.now ? "the connection broke" : "no answer");
        daemon_pass(link->daemon);
    }
    if (link->daemon->service != NULL && next_work(link) != FOREVER)
        timer_set(&link->at_daemon, next_work(link));
}

struct store_link link_open(struct link *link, struct daemon *daemon)
{
    static const struct topology_events events = {on_connected, disconnect};

    *link = (struct link){.daemon = daemon, .breaks_at = FOREVER};
    topology_open(&link->topology, daemon, &events);
    timer_init(&link->at_redis, work_at_redis, link);
    timer_init(&link->at_daemon, work_at_daemon, link);
    return (struct store_link){link, send_call, send_scan, check_topology};
}

void link_close(struct link *link)
{
    disconnect(link->daemon);
    topology_close(&link->topology);
    timer_cancel(&link->at_redis);
    timer_cancel(&link->at_daemon);
}

void link_nudge(struct link *link)
{
    topology_nudge(&link->topology);
    if (link->node != NULL &&
        (link->unanswered != NULL || link->node->connections != link->connections))
        timer_set(&link->at_redis, run.now);
    if (next_work(link) != FOREVER)
        timer_hasten(&link->at_daemon, next_work(link));
}
