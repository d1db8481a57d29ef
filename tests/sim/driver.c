#include "driver.h"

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

static host host_of(const struct driver *driver)
{
    return driver->daemon->index;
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

static void send_astray(const struct driver *driver, struct message *message, duration delay)
{
    struct straggler *straggler = run_allocate(sizeof *straggler);

    *straggler = (struct straggler){message, driver->node, driver->connections, host_of(driver),
                                    run.now + delay + STRAGGLER_LIFE};
    after(delay, straggle, straggler);
}

static void break_soon(struct driver *driver)
{
    driver->breaks_at = time_min(driver->breaks_at, run.now + network_delay());
    timer_hasten(&driver->at_daemon, driver->breaks_at);
}

static bool takes_trouble(struct driver *driver, enum driver_trouble trouble,
                          struct message *message)
{
    if (driver->trouble != trouble || message->is_scan || !call_writes(&message->call))
        return false;
    driver->trouble = TROUBLE_NONE;
    return true;
}

/* Returns false if the connection ends over it. */
static bool execute(struct driver *driver, struct message *message)
{
    struct node *node = driver->node;

    if (message->is_scan) {
        message->page = dataset_scan(node->data, message->cursor, 3 + node->data->field_count / 8);
        return true;
    }
    if (refuses(node, &message->call))
        return false;
    if (takes_trouble(driver, TROUBLE_DUPLICATE, message)) {
        struct message *copy = run_allocate(sizeof *copy);

        copy->call = message->call;
        copy->stamp = message->stamp;
        send_astray(driver, copy, random_scale(10, 3 * SECOND));
    }
    message->executed = true;
    message->reply = run_script(node, host_of(driver), message);
    message->seen = node->data;
    if (message->reply.applied && call_writes(&message->call)) {
        driver->write_offset = node->data->offset;
        storm_notice_write(driver->daemon, &message->call);
    }
    message->due = run.now + REPLICA_WAIT_TIME;
    return !takes_trouble(driver, TROUBLE_LOST_REPLY, message);
}

/* Returns false while WAIT blocks. */
static bool finish(struct driver *driver, struct message *message)
{
    if (message->call.acks > 0) {
        message->reply.acks = node_acks(driver->node, driver->write_offset);
        if (message->reply.acks < message->call.acks && run.now < message->due)
            return false;
    }
    if (message->call.acks > 0 || message->call.inspect)
        message->reply.facts = node_info(driver->node);
    message->due = run.now + network_delay();
    timer_hasten(&driver->at_daemon, message->due);
    return true;
}

static void work_at_redis(void *context)
{
    struct driver *driver = context;
    struct message *message;

    if (driver->node == NULL || driver->breaks_at != FOREVER ||
        !network_joins(host_of(driver), node_host(driver->node)))
        return;
    if (driver->node->connections != driver->connections) {
        break_soon(driver);
        return;
    }
    while (!driver->node->frozen && (message = driver->unanswered) != NULL) {
        bool arrived = message->executed || message->due <= run.now;

        if (arrived && !message->executed && !execute(driver, message)) {
            message->executed = true;
            break_soon(driver);
            return;
        }
        if (!arrived || !finish(driver, message)) {
            timer_set(&driver->at_redis, message->due);
            return;
        }
        driver->unanswered = message->next;
    }
}

static void send_message(struct driver *driver, struct message *message)
{
    if (driver->node == NULL) {
        violation("driver", "daemon%u called a Redis that is down", host_of(driver));
        return;
    }
    message->sent = run.now;
    message->due = run.now + network_delay();
    if (takes_trouble(driver, TROUBLE_DELAY, message))
        message->due += random_scale(20 * MILLISECOND, 4 * SECOND);
    *(driver->oldest != NULL ? &driver->newest->next : &driver->oldest) = message;
    driver->newest = message;
    if (driver->unanswered == NULL) {
        driver->unanswered = message;
        timer_hasten(&driver->at_redis, message->due);
    }
    timer_hasten(&driver->at_daemon, run.now + ANSWER_TIME);
}

static void send_call(void *context, const struct store_call *call)
{
    struct driver *driver = context;
    struct message *message = run_allocate(sizeof *message);

    if (call->write_count / 2 + call->delete_count > CALL_CHANGES_MAX + 4)
        violation("driver", "a call has too many changes");
    daemon_observe(driver->daemon);
    message->stamp = truth_sending(driver->daemon, call);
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
    struct driver *driver = context;

    topology_start_check(&driver->topology);
}

static void on_connected(struct daemon *daemon, struct node *node, unsigned connections)
{
    struct driver *driver = &daemon->driver;

    driver->node = node;
    driver->connections = connections;
    driver->write_offset = 0;
}

static void disconnect(struct daemon *daemon)
{
    struct driver *driver = &daemon->driver;

    if (driver->unanswered != NULL && driver->breaks_at == FOREVER && !one_in(3)) {
        duration delay = one_in(2) ? 0 : random_scale(MILLISECOND, 2 * SECOND);

        send_astray(driver, driver->unanswered,
                    time_max(driver->unanswered->due - run.now, 0) + delay);
    }
    driver->node = NULL;
    driver->oldest = driver->unanswered = NULL;
    driver->breaks_at = FOREVER;
}

static bool has_reply(const struct driver *driver)
{
    return driver->oldest != driver->unanswered &&
           network_joins(host_of(driver), node_host(driver->node));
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

static void deliver_replies(struct driver *driver)
{
    struct daemon *daemon = driver->daemon;

    while (has_reply(driver) && driver->oldest->due <= run.now) {
        struct message *message = driver->oldest;

        driver->oldest = message->next;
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

static true_time failure_time(const struct driver *driver)
{
    true_time at = driver->breaks_at;

    if (driver->oldest != NULL)
        at = time_min(at, driver->oldest->sent + ANSWER_TIME);
    return at;
}

static true_time next_work(const struct driver *driver)
{
    true_time at = failure_time(driver);

    if (has_reply(driver))
        at = time_min(at, driver->oldest->due);
    return at;
}

static void work_at_daemon(void *context)
{
    struct driver *driver = context;

    if (driver->daemon->frozen)
        return;
    if (next_work(driver) <= run.now) {
        /* After a freeze, either the replies or the timeout may be noticed first. */
        if (run.now < failure_time(driver) || one_in(2))
            deliver_replies(driver);
        if (failure_time(driver) <= run.now)
            topology_fail(&driver->topology,
                          driver->breaks_at <= run.now ? "the connection broke" : "no answer");
        daemon_pass(driver->daemon);
    }
    if (driver->daemon->service != NULL && next_work(driver) != FOREVER)
        timer_set(&driver->at_daemon, next_work(driver));
}

struct store_driver driver_open(struct driver *driver, struct daemon *daemon)
{
    static const struct topology_events events = {on_connected, disconnect};

    *driver = (struct driver){.daemon = daemon, .breaks_at = FOREVER};
    topology_open(&driver->topology, daemon, &events);
    timer_init(&driver->at_redis, work_at_redis, driver);
    timer_init(&driver->at_daemon, work_at_daemon, driver);
    return (struct store_driver){driver, send_call, send_scan, check_topology};
}

void driver_close(struct driver *driver)
{
    disconnect(driver->daemon);
    topology_close(&driver->topology);
    timer_cancel(&driver->at_redis);
    timer_cancel(&driver->at_daemon);
}

void driver_nudge(struct driver *driver)
{
    topology_nudge(&driver->topology);
    if (driver->node != NULL &&
        (driver->unanswered != NULL || driver->node->connections != driver->connections))
        timer_set(&driver->at_redis, run.now);
    if (next_work(driver) != FOREVER)
        timer_hasten(&driver->at_daemon, next_work(driver));
}
