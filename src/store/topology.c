#include "store/topology.h"

#include <stdio.h>

#define LONGEST_CONFIRMATION (3 * SECOND)
#define CHECKS_PER_CONFIRMATION 3
#define CHECK_RETRY (100 * MILLISECOND)

void topology_init(struct topology *topology, const struct store_options *options)
{
    topology->life =
        options->private_redis ? FOREVER : time_min(options->switchover_time, LONGEST_CONFIRMATION);
}

void topology_reset(struct topology *topology, mono_time now)
{
    topology->running = false;
    topology->good = false;
    topology->due_at = now;
    topology->failure[0] = '\0';
}

mono_time topology_tick(struct topology *topology, const struct store_driver *driver, mono_time now)
{
    if (topology->running)
        return FOREVER;
    if (now < topology->due_at)
        return topology->due_at;
    topology->running = true;
    topology->asked_at = now;
    topology->due_at =
        now + time_min(topology->life, LONGEST_CONFIRMATION) / CHECKS_PER_CONFIRMATION;
    driver->check_topology(driver->context);
    return FOREVER;
}

bool topology_take(struct topology *topology, const struct topology_report *report,
                   bool majority_vouches, mono_time now)
{
    topology->running = false;
    if (report->confirmation != PRIMARY_CONFIRMED &&
        (report->confirmation != PRIMARY_UNCONTESTED || !majority_vouches)) {
        (void)snprintf(topology->failure, sizeof topology->failure, "%s", report->why);
        topology->due_at = now + CHECK_RETRY;
        return false;
    }
    if (!topology->good)
        topology->first_confirmed_at = now;
    topology->facts = *report->facts;
    topology->failure[0] = '\0';
    topology->good = true;
    topology->confirmed_at = topology->asked_at;
    topology->answered_at = now;
    return true;
}

bool topology_is_confirmed(const struct topology *topology, mono_time now)
{
    return topology->good && now - topology->confirmed_at < topology->life;
}

bool topology_require(struct topology *topology, mono_time since, mono_time now)
{
    if (topology->asked_at < since)
        topology->due_at = now;
    return topology_is_confirmed(topology, now) && topology->confirmed_at >= since;
}

void topology_check_soon(struct topology *topology)
{
    topology->due_at = time_min(topology->due_at, topology->asked_at + CHECK_RETRY);
}

const char *topology_failure(const struct topology *topology)
{
    return topology->failure[0] != '\0'
               ? topology->failure
               : "this Redis has not been confirmed as the primary in time; it, or whatever names "
                 "it, is slow to answer";
}
