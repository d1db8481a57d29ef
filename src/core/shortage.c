#include "core/shortage.h"

static bool would_watch(const struct request *request)
{
    return request->verb != VERB_ACQUIRE && request->wait > 0 &&
           request->cancellation == CANCEL_NONE;
}

/* Asked of a whole table of plain leases, any of these would add half as much again. */
static bool would_enlarge(const struct request *request, const struct lease *lease)
{
    struct lease_view view;

    lease_describe(lease, &view);
    return (request->keep > 0 && !lease_has_options(lease)) ||
           (request->pin > 0 && view.pin_until == 0) ||
           (request->has_owner && !text_equal(request->owner, view.owner));
}

static bool would_grow_table(const struct command *command)
{
    enum verb verb = command->request->verb;

    if (verb != VERB_RENEW && verb != VERB_RECLAIM)
        return false;

    const struct lease *lease = lease_named(command);

    return lease != NULL ? would_enlarge(command->request, lease)
                         : verb == VERB_RECLAIM && command->in_grace;
}

bool shortage_refuses(const struct command *command, enum memory_level level)
{
    if (level >= MEMORY_FULL && would_watch(command->request))
        return !result_error(command->result, ERROR_LIMIT,
                             "leases and waits fill the daemon's memory: ask without wait=, or "
                             "raise limits.memory");
    if (level == MEMORY_EXHAUSTED && would_grow_table(command))
        return !result_error(command->result, ERROR_LIMIT,
                             "the daemon's memory is used up: a lease can be renewed only as it "
                             "is, until others are released or limits.memory is raised");
    return false;
}
