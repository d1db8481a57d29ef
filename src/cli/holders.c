#include "cli/holders.h"

#include <stdlib.h>

#include "cli/session.h"

static json_t *lease_in(const json_t *leases, picket_token fence)
{
    json_t *lease;
    size_t i;

    json_array_foreach (leases, i, lease) {
        if ((picket_token)field_number(lease, "token") == fence)
            return lease;
    }
    return NULL;
}

json_t *holder_in(const json_t *status, picket_token fence)
{
    return lease_in(json_object_get(status, "holders"), fence);
}

/* A command may be running, so a report that cannot be read is no reason to exit. */
static json_t *parse(char *report)
{
    json_t *object = report != NULL ? json_loads(report, 0, NULL) : NULL;

    free(report);
    return object;
}

json_t *holders_ask(struct picket *client, const char *name, int64_t timeout_ms)
{
    char *report;

    picket_status(client, name, timeout_ms, &report);
    return parse(report);
}

bool holder_is_gone(struct picket *client, const char *name, picket_token fence, int64_t timeout_ms)
{
    json_t *status = holders_ask(client, name, timeout_ms);
    size_t listed = json_array_size(json_object_get(status, "holders"));
    bool is_gone = status != NULL && holder_in(status, fence) == NULL;

    /* The history tells too, but on a busy lock only for a moment. */
    if (is_gone && field_number(status, "holder_count") > (int64_t)listed) {
        char *report;

        picket_history(client, name, timeout_ms, &report);
        json_t *history = parse(report);

        is_gone = lease_in(json_object_get(history, "leases"), fence) != NULL;
        json_decref(history);
    }
    json_decref(status);
    return is_gone;
}
