/*
 * Unchanged Redis clients, at their default settings, as Picket clients. Each is driven one line at
 * a time and answers as redis-cli --csv does, which marks what the client took for an error.
 */
#include <stdlib.h>

#include "support/support.h"

#define GRANTED "\"OK\""
#define REFUSED(code) "ERROR,\"" code
#define SOME_ID "id=0123456789abcdef"

static const char *const clients[] = {
    "exec redis-cli --csv --no-auth-warning -u $0 2>&1",
    "exec /usr/bin/python3 tests/scripts/relay.py $0",
    "exec node tests/scripts/relay.js ioredis $0",
    "exec node tests/scripts/relay.js redis $0",
};

static struct wire *start_client(int index, const char *address)
{
    struct child *child;

    return wire_to_child(
        (struct child_options){
            .argv = ARGS("sh", "-c", clients[index], formatted("redis://%s", address)),
            .env = ARGS("NODE_PATH=scripts/examples/node_modules"),
        },
        &child);
}

static token token_in(const char *reply)
{
    ck_assert_msg(reply_matches(reply, GRANTED ",\""), "not a grant: %s", reply);
    return strtoull(reply + strlen(GRANTED ",\""), NULL, 10);
}

/* What an application does when its client reports a broken connection instead of resending. */
static const char *retry_if_broken(struct wire *client, const char *reply, const char *request)
{
    return reply_matches(reply, GRANTED) ? reply : ask(client, "%s", request);
}

static void waits_renews_and_releases(struct wire *client, struct wire *rival)
{
    token first = acquire(rival, "stock");

    expect(client, REFUSED("BUSY"), "ACQUIRE stock");
    say(client, "ACQUIRE stock wait=30s");
    await_waiters(rival, "stock", 1);
    expect(rival, "OK", "RELEASE stock %" PRIu64, first);

    token second = token_in(hear(client));
    ck_assert_uint_gt(second, first);
    ck_assert_uint_eq(token_in(ask(client, "RENEW stock %" PRIu64, second)), second);
    expect(rival, "BUSY", "ACQUIRE stock");
    expect(client, GRANTED, "RELEASE stock %" PRIu64, second);
    expect(client, REFUSED("LOST"), "RENEW stock %" PRIu64, second);
}

static void keeps_its_lease_across_a_reconnection(struct wire *client, struct proxy *proxy)
{
    token held = token_in(ask(client, "ACQUIRE order ttl=60s"));
    const char *renew = formatted("RENEW order %" PRIu64, held);
    size_t connections = proxy_accepted(proxy);

    proxy_disconnect(proxy);
    ck_assert_uint_eq(token_in(retry_if_broken(client, ask(client, "%s", renew), renew)), held);
    ck_assert_uint_gt(proxy_accepted(proxy), connections);
}

static void recovers_a_grant_whose_reply_was_lost(struct wire *client, struct wire *rival,
                                                  struct proxy *proxy)
{
    const char *request = "ACQUIRE payment ttl=60s " SOME_ID;

    proxy_black_hole(proxy, PROXY_REPLIES);
    say(client, "%s", request);
    AWAIT(proxy_held(proxy, PROXY_REPLIES) > 0);

    const char *holders = formatted("%s", ask(rival, "STATUS payment"));
    proxy_disconnect(proxy);
    proxy_heal(proxy);
    assert_contains(
        holders, formatted("%" PRIu64, token_in(retry_if_broken(client, hear(client), request))));
}

START_TEST(a_stock_client_holds_locks)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *rival = picketd_connect(daemon);
    struct proxy *proxy = proxy_start(daemon->port);
    struct wire *client = start_client(_i, proxy_address(proxy));

    waits_renews_and_releases(client, rival);
    ck_assert_uint_eq(proxy_accepted(proxy), 1);
    keeps_its_lease_across_a_reconnection(client, proxy);
    recovers_a_grant_whose_reply_was_lost(client, rival, proxy);
    waits_renews_and_releases(client, rival);
}
END_TEST

START_TEST(a_stock_client_logs_in_again_after_a_reconnection)
{
    const char *secret = "a-secret-of-some-length";
    struct picketd *daemon =
        picketd_new(NULL, formatted("users: [{name: shop, secret_file: %s, prefixes: [order]}]",
                                    scratch_file("secret", secret)));

    daemon->user = "shop";
    daemon->secret = secret;
    picketd_restart(daemon);

    struct proxy *proxy = proxy_start(daemon->port);
    struct wire *client = start_client(_i, formatted("shop:%s@%s", secret, proxy_address(proxy)));
    keeps_its_lease_across_a_reconnection(client, proxy);
    expect(client, "ERROR*DENIED", "ACQUIRE stock");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("stock clients");

    suite_add_loop(suite, a_stock_client_holds_locks, COUNT_OF(clients));
    suite_add_loop(suite, a_stock_client_logs_in_again_after_a_reconnection, COUNT_OF(clients));
    return suite;
}
