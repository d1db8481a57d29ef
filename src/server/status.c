#include "server/status.h"

#include <inttypes.h>

/* These texts can come from Redis, and a line break would add a line to systemd's protocol. */
static void add_first_line(struct buffer *out, const char *label, const char *detail)
{
    buffer_printf(out, "%s%.*s", label, (int)strcspn(detail, "\r\n"), detail);
}

void status_describe(const struct store_status *status, bool linked, struct buffer *out)
{
    switch (status->state) {
    case STORE_WAITING:
        add_first_line(out, "waiting: ", status->problem != NULL ? status->problem : "starting");
        break;
    case STORE_STANDBY:
        add_first_line(out, "standby of ", status->leader != NULL ? status->leader : "a leader");
        if (status->first_start)
            buffer_add(out, TEXT(", which waits after a first start; if the namespace is new, run "
                                 "`picket init`"));
        if (!linked)
            buffer_add(out, TEXT("; no link to it"));
        break;
    case STORE_SERVING:
        buffer_add(out, TEXT("leader"));
        break;
    case STORE_GRACE:
        buffer_printf(out, "grace period, %" PRId64 "s left",
                      (status->grace_left + SECOND - 1) / SECOND);
        if (status->first_start)
            buffer_add(out, TEXT(": a first start; if the namespace is new, run `picket init`"));
        break;
    case STORE_STOPPED:
        buffer_add(out, TEXT("stopping"));
        break;
    }
}
