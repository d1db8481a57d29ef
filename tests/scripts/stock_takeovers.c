/* Unchanged Redis clients, with no code for retries or for finding the leader, on three daemons. */
#include "support/fleet.h"
#include "support/status.h"
#include "support/support.h"

#define CONNECTIONS_EACH 5

static const char *const cyclers[] = {
    "exec /usr/bin/python3 tests/scripts/cycles.py $0",
    "exec node tests/scripts/cycles.js $0",
};

struct program {
    struct child *child;
    struct wire *wire;
    struct proxy *proxy; /* counts connections, since a library may reconnect without a word */
};

static struct program start_program(const char *command, const struct picketd *daemon,
                                    const char *settings)
{
    struct program program = {.proxy = proxy_start(daemon->port)};

    program.wire = wire_to_child(
        (struct child_options){
            .argv = ARGS("sh", "-c", command,
                         formatted("redis://%s%s", proxy_address(program.proxy), settings)),
            .env = ARGS("NODE_PATH=scripts/examples/node_modules"),
        },
        &program.child);
    return program;
}

static void await_progress(const struct program *programs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        expect(programs[i].wire, "working", "progress");
}

START_TEST(stock_clients_see_no_error_and_leak_no_lock_when_the_leader_goes)
{
    struct fleet *fleet = fleet_start(NULL);
    struct program programs[2 * COUNT_OF(cyclers)];

    for (size_t i = 0; i < COUNT_OF(programs); i++)
        programs[i] = start_program(cyclers[i / 2], fleet->daemons[1 + i % 2], "");
    await_progress(programs, COUNT_OF(programs));
    strike(fleet->daemons[0], _i);
    await_progress(programs, COUNT_OF(programs));
    revive(fleet->daemons[0], _i);
    await_progress(programs, COUNT_OF(programs));
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        wire_end_input(programs[i].wire);
        expect_closed(programs[i].wire);
        ck_assert_int_eq(child_wait(programs[i].child), 0);
        ck_assert_uint_eq(proxy_accepted(programs[i].proxy), CONNECTIONS_EACH);
    }
    ck_assert_int_eq(picketd_stat(fleet_leader(fleet, NULL), "leases"), 0);
}
END_TEST

/* Newer versions do this by default, after five seconds. This one then gives up at its second. */
static struct program start_impatient_python(const struct picketd *daemon)
{
    return start_program("exec /usr/bin/python3 tests/scripts/relay.py $0", daemon,
                         "?socket_timeout=2&retry_on_timeout=true");
}

START_TEST(a_wait_beyond_the_read_timeout_ends_on_time)
{
    struct fleet *fleet = fleet_start(NULL);
    struct program python = start_impatient_python(fleet->daemons[1]);

    acquire(picketd_connect(fleet->daemons[0]), "stock");
    expect(python.wire, "ERROR,\"BUSY", "ACQUIRE stock wait=2500ms id=0123456789abcdef");
    ck_assert_uint_eq(proxy_accepted(python.proxy), 2);
}
END_TEST

START_TEST(a_wait_beyond_the_read_timeout_is_not_overtaken)
{
    struct fleet *fleet = fleet_start(NULL);
    struct program python = start_impatient_python(fleet->daemons[1]);
    struct wire *holder = picketd_connect(fleet->daemons[0]);
    token held = acquire(holder, "stock");

    say(python.wire, "ACQUIRE stock wait=30s owner=python id=0123456789abcdef");
    await_waiters(holder, "stock", 1);
    say(picketd_connect(fleet->daemons[2]), "ACQUIRE stock wait=30s owner=later");
    await_waiters(holder, "stock", 2);

    int64_t requests = picketd_stat(fleet->daemons[0], "acquires");

    AWAIT(picketd_stat(fleet->daemons[0], "acquires") > requests);
    expect(holder, "OK", "RELEASE stock %" PRIu64, held);
    expect_reply(python.wire, "\"OK\"");
    ck_assert_str_eq(queue_of(holder, "stock"), "later ");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("stock takeovers", a_wait_beyond_the_read_timeout_ends_on_time,
                            a_wait_beyond_the_read_timeout_is_not_overtaken);

    suite_add_loop(suite, stock_clients_see_no_error_and_leak_no_lock_when_the_leader_goes,
                   DAEMON_FAULT_COUNT);
    return suite;
}
