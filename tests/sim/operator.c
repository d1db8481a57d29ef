#include "operator.h"

#include "connections.h"
#include "truth.h"

#define LOOK_INTERVAL (100 * MILLISECOND)

static void leave(struct listener *listener, const struct request *request,
                  const struct reply *reply)
{
    (void)listener;
    (void)reply;
    connection_leave(request->connection, 0);
}

static void ignore(struct listener *listener)
{
    (void)listener;
}

static void order(struct daemon *daemon, enum verb verb)
{
    static struct listener listener = {leave, ignore};
    struct connection *connection = daemon->frozen ? NULL : connection_open(daemon, &listener);

    if (connection != NULL)
        connection_send(connection, &(struct request){.verb = verb});
}

static void look_for_first_start(void *context)
{
    if (truth_last_service() >= 0)
        return;
    for (host i = 0; i < daemon_count(); i++)
        if (daemon_state(daemon_at(i)) == STORE_GRACE && daemon_at(i)->counted.first_start)
            order(daemon_at(i), VERB_INIT);
    after(LOOK_INTERVAL, look_for_first_start, context);
}

void operator_attend_first_start(void)
{
    look_for_first_start(NULL);
}

static struct daemon *choose_daemon(void)
{
    for (host i = 0; i < daemon_count(); i++)
        if (daemon_state(daemon_at(i)) == STORE_GRACE && !one_in(4))
            return daemon_at(i);
    return daemon_at(random_below(daemon_count()));
}

void operator_resume(void)
{
    struct daemon *daemon = choose_daemon();

    /* That would vouch for absent Redis nodes being gone for good, and here they come back. */
    if (daemon_state(daemon) == STORE_WAITING && node_count() > 1)
        return;
    order(daemon, VERB_RESUME);
}

void operator_init(void)
{
    order(choose_daemon(), VERB_INIT);
}
