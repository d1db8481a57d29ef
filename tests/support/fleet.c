#include "support/fleet.h"

#include <unistd.h>

#include "support/internal.h"

/* Debian's place for it, which is not in an ordinary user's PATH. */
#define SYSTEM_HAPROXY "/usr/sbin/haproxy"

static struct picketd *prepare_daemon(struct fleet *fleet, size_t index,
                                      const struct fleet_options *options)
{
    struct picketd *daemon = picketd_new_exposed(fleet->redis->url, NULL);
    const char *yaml = options->yaml != NULL ? options->yaml : "";

    daemon->user = options->user;
    daemon->secret = options->secret;
    daemon->tls = options->tls;
    if (options->link_proxy && index == 0) {
        fleet->link_proxy = proxy_start(daemon->port);
        yaml = formatted("%s\nadvertise: %s", yaml, proxy_address(fleet->link_proxy));
    }
    if (options->http) {
        fleet->http_ports[index] = free_port();
        yaml = formatted("%s\nhttp: 127.0.0.1:%d", yaml, fleet->http_ports[index]);
    }
    picketd_configure(daemon, yaml);
    return daemon;
}

struct fleet *fleet_start(const struct fleet_options *options)
{
    static const struct fleet_options defaults;
    struct fleet *fleet = fixture_allocate(sizeof *fleet);

    if (options == NULL)
        options = &defaults;
    fleet->redis = test_redis_start(options->redis_settings);
    for (size_t i = 0; i < FLEET_SIZE; i++) {
        struct picketd *daemon = fleet->daemons[i] = prepare_daemon(fleet, i, options);

        picketd_launch(daemon);
        if (i == 0)
            picketd_init(daemon);
        else
            await_linked(daemon);
        fleet->addresses =
            i == 0 ? daemon->address : formatted("%s,%s", fleet->addresses, daemon->address);
    }
    return fleet;
}

static struct picketd *find_leader(struct fleet *fleet, const struct picketd *absent)
{
    for (size_t i = 0; i < FLEET_SIZE; i++)
        if (fleet->daemons[i] != absent && picketd_is(fleet->daemons[i], "serving"))
            return fleet->daemons[i];
    return NULL;
}

struct picketd *fleet_leader(struct fleet *fleet, const struct picketd *absent)
{
    struct picketd *leader = NULL;

    AWAIT((leader = find_leader(fleet, absent)) != NULL);
    return leader;
}

void await_linked(struct picketd *daemon)
{
    AWAIT(picketd_flag(daemon, "heir") && picketd_flag(daemon, "linked"));
}

void restart_as_standby(struct picketd *daemon)
{
    strike(daemon, DAEMON_STOPPED);
    revive(daemon, DAEMON_STOPPED);
}

void strike(struct picketd *daemon, enum daemon_fault fault)
{
    if (fault == DAEMON_STOPPED)
        picketd_stop(daemon);
    else if (fault == DAEMON_KILLED)
        picketd_kill(daemon);
    else
        child_freeze(daemon->child);
}

void revive(struct picketd *daemon, enum daemon_fault fault)
{
    if (fault == DAEMON_FROZEN)
        child_thaw(daemon->child);
    else
        picketd_launch(daemon);
    await_linked(daemon);
}

static const char *server_line(const struct fleet *fleet, size_t index)
{
    const char *line = formatted("  server lock-%zu %s", index, fleet->daemons[index]->address);

    if (fleet->http_ports[index] == 0)
        return line;
    return formatted("%s check port %d inter 500ms fall 1 rise 1", line, fleet->http_ports[index]);
}

const char *fleet_balancer(const struct fleet *fleet)
{
    const char *address = formatted("127.0.0.1:%d", free_port());
    const char *config = formatted("global\n"
                                   "  maxconn 200\n"
                                   "listen picket\n"
                                   "  bind %s\n"
                                   "  mode tcp\n"
                                   "  balance roundrobin\n"
                                   "  retries 3\n"
                                   "  option redispatch 1\n"
                                   "  option httpchk GET /readyz\n"
                                   "  timeout connect 5s\n"
                                   "  timeout client 1h\n"
                                   "  timeout server 1h\n",
                                   address);
    struct wire *probe = NULL;

    for (size_t i = 0; i < FLEET_SIZE; i++)
        config = formatted("%s%s\n", config, server_line(fleet, i));
    CHILD_START(access(SYSTEM_HAPROXY, X_OK) == 0 ? SYSTEM_HAPROXY : "haproxy", "-db", "-f",
                scratch_file("fleet-haproxy.cfg", config));
    AWAIT((probe = wire_try_connect(address, NULL)) != NULL);
    wire_close(probe);
    return address;
}
