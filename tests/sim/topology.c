#include "topology.h"

void topology_open(struct topology *topology, host asker)
{
    *topology = (struct topology){
        .asker = asker, .retry_at = run.now + 3 * network_delay(), .contradicted_at = FOREVER};
}

struct node *topology_connect(struct topology *topology)
{
    struct node *node = named_primary();

    if (!network_joins(topology->asker, HOST_AUTHORITY) || !node_answers(node, topology->asker))
        return NULL;
    topology->node = node;
    topology->connections = node->connections;
    return node;
}

void topology_disconnect(struct topology *topology)
{
    topology->node = NULL;
    topology->check.running = false;
    topology->contradicted_at = FOREVER;
    topology->retry_at = run.now + random_between(MILLISECOND, 150 * MILLISECOND);
}

void topology_start_check(struct topology *topology)
{
    if (topology->node == NULL || topology->check.running)
        violation("link", "daemon%u began a topology check out of turn", topology->asker);
    topology->check = (struct topology_check){
        .running = true, .due = run.now + network_delay(), .expires = run.now + ANSWER_TIME};
}

static void ask_around(struct topology *topology)
{
    struct topology_check *check = &topology->check;
    const struct node *node = topology->node;
    bool informed = network_joins(topology->asker, HOST_AUTHORITY);

    check->due = run.now + 50 * MILLISECOND;
    if (!node_answers(node, topology->asker) || node->connections != topology->connections)
        return;
    check->answered = true;
    check->due = run.now + (informed ? 2 * network_delay() : 300 * MILLISECOND);
    if (informed && node == named_primary())
        check->facts = node_survey(node, topology->asker);
    else if (informed)
        topology->contradicted_at = time_min(topology->contradicted_at, check->due + 1);
}

bool topology_advance_check(struct topology *topology, struct topology_report *report)
{
    struct topology_check *check = &topology->check;

    if (!check->running || run.now < check->due)
        return false;
    if (!check->answered) {
        ask_around(topology);
        return false;
    }
    check->running = false;
    TRACE_AT(TRACE_TRAFFIC, "daemon%u %s redis%u", topology->asker,
             check->facts != NULL ? "confirms" : "CANNOT confirm", topology->node->index);
    *report =
        (struct topology_report){check->facts != NULL ? PRIMARY_CONFIRMED : PRIMARY_UNCONFIRMED,
                                 check->facts, "nothing names the primary"};
    return true;
}

true_time topology_next_work(const struct topology *topology)
{
    if (topology->node == NULL)
        return topology->retry_at;
    return topology->check.running ? topology->check.due : FOREVER;
}

true_time topology_failure_time(const struct topology *topology)
{
    return time_min(topology->contradicted_at,
                    topology->check.running ? topology->check.expires : FOREVER);
}
