/* The HTTP API as people use it from a shell. */
#include "support/fleet.h"
#include "web/calls.h"

#define CURL_ARGS "curl", "-q", "-sS", "--noproxy", "*", "-w", "%{http_code}"
#define CURL(...) read_output(MUST_RUN(CURL_ARGS, __VA_ARGS__))

static struct response read_output(const char *output)
{
    const char *end = strchr(output, '\n');

    ck_assert_msg(end != NULL, "curl printed: %s", output);

    const char *body = formatted("%.*s", (int)(end - output), output);

    return (struct response){strtol(end, NULL, 10), "", body, parse_json(body)};
}

static const char *url(struct picketd *daemon, const char *verb)
{
    return formatted("http://%s/v1/%s", web_address(daemon), verb);
}

static struct response outcome_of(struct child *curl)
{
    ck_assert_int_eq(child_wait(curl), 0);
    return read_output(child_output(curl));
}

static const char *lease(token fence)
{
    return formatted("{\"name\": \"stock:1\", \"token\": %" PRIu64 "}", fence);
}

START_TEST(curl_takes_waits_for_renews_and_releases_through_a_standby)
{
    struct fleet *fleet = fleet_start(&(struct fleet_options){.yaml = WITH_WEB});
    struct picketd *standby = fleet->daemons[1];
    struct wire *leader = picketd_connect(fleet->daemons[0]);
    token first = token_in(CURL(url(standby, "acquire"), "-d",
                                "{\"name\": \"stock:1\", \"ttl\": \"30s\", \"owner\": \"7\"}"));

    expect(leader, "OK", "CHECK stock:1 %" PRIu64, first);
    expect_response(CURL(url(standby, "acquire"), "-d", "name=stock:1"), 409, "\"owner\":\"7\"");

    struct child *waiter = CHILD_START(CURL_ARGS, url(standby, "acquire"), "-d",
                                       "{\"name\": \"stock:1\", \"wait\": \"forever\"}");

    await_waiters(leader, "stock:1", 1);
    expect_response(CURL(url(standby, "status?name=stock:1")), 200, "\"waiter_count\":1");
    ck_assert(token_in(CURL(url(standby, "renew"), "-d", lease(first))) == first);
    expect_response(CURL(url(standby, "release"), "-d", lease(first)), 200, "{}");

    token second = token_in(outcome_of(waiter));

    ck_assert(second > first);
    expect(leader, "OK", "CHECK stock:1 %" PRIu64, second);
    expect_response(CURL(url(standby, "renew"), "-d", lease(first)), 410,
                    "\"reason\":\"released\"");
}
END_TEST

START_TEST(a_wait_outlives_the_leader)
{
    struct fleet *fleet = fleet_start(&(struct fleet_options){.yaml = WITH_WEB});
    struct picketd *standby = fleet->daemons[2];
    struct wire *holder = picketd_connect(standby);
    token first = acquire(holder, "stock:1 ttl=30s");
    struct child *waiter =
        CHILD_START(CURL_ARGS, url(standby, "acquire"), "-d", "name=stock:1&wait=forever");

    await_waiters(holder, "stock:1", 1);
    strike(fleet->daemons[0], DAEMON_KILLED);
    fleet_leader(fleet, fleet->daemons[0]);
    expect(holder, "OK", "RELEASE stock:1 %" PRIu64, first);
    ck_assert(token_in(outcome_of(waiter)) > first);
}
END_TEST

START_TEST(an_interrupted_curl_leaves_the_queue)
{
    struct picketd *daemon = picketd_start(NULL, WITH_WEB);
    struct wire *holder = picketd_connect(daemon);
    token held = acquire(holder, "stock:1");
    struct child *waiter =
        CHILD_START(CURL_ARGS, url(daemon, "acquire"), "-d", "name=stock:1", "-d", "wait=forever");

    await_waiters(holder, "stock:1", 1);
    child_kill(waiter);
    await_waiters(holder, "stock:1", 0);
    expect(holder, "OK", "RELEASE stock:1 %" PRIu64, held);
    acquire(holder, "stock:1");
}
END_TEST

START_TEST(each_way_to_send_a_body_names_the_same_lock)
{
    struct picketd *daemon = picketd_start(NULL, WITH_WEB);
    const char *json = "{\"name\": \"a \\\"b\\\" & \xc3\xa9\"}";
    const char *field = "name=a \"b\" & \xc3\xa9";
    const char *file = scratch_file("body.json", formatted("\xef\xbb\xbf\r\n%s\r\n", json));
    const char *const ways[][4] = {
        {"-d", json, "-H", "Content-Type: application/json"},
        {"-d", json, "-H", "Transfer-Encoding: chunked"},
        {"-d", json, "-H", "Expect: 100-continue"},
        {"-d", json, "--http2", "-s"},
        {"-d", json, "--http1.0", "-s"},
        {"--data-binary", formatted("@%s", file), "-s", "-s"},
        {"--data-urlencode", field, "-d", "ttl=5s"},
        {"--data-urlencode", field, "-G", "-XPOST"},
    };

    acquire(picketd_connect(daemon), "\"a \\\"b\\\" & \xc3\xa9\" owner=first");
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        expect_response(
            CURL(url(daemon, "acquire"), ways[i][0], ways[i][1], ways[i][2], ways[i][3]), 409,
            "\"owner\":\"first\"");
}
END_TEST

START_TEST(tls_and_users_are_those_of_the_lock_port)
{
    const struct certificates *certificates = certificates_make();
    struct picketd *daemon =
        picketd_new(NULL, formatted(WITH_WEB "tls: {cert_file: %s, key_file: %s}\n"
                                             "users: [{name: ci, secret_file: %s}]\n",
                                    certificates->server.cert_file, certificates->server.key_file,
                                    scratch_file("secret", "with:a colon and \"quotes\"")));

    picketd_launch(daemon);

    const char *secure = formatted("https://%s/v1/acquire?name=x", web_address(daemon));

    expect_response(CURL(url(daemon, "ping")), 400, "TLS connections only");
    expect_response(CURL("--cacert", certificates->ca_file, "-XPOST", secure), 401, "curl -u");
    AWAIT(CURL("--cacert", certificates->ca_file, "-XPOST", secure, "-u",
               "ci:with:a colon and \"quotes\"")
              .status == 200);
}
END_TEST

START_TEST(a_trusted_proxy_says_who_calls)
{
    struct picketd *daemon = picketd_new(NULL, WITH_WEB "trusted_proxies: [127.0.0.1]\n");

    picketd_launch(daemon);

    struct wire *proxy = web_connect(daemon);

    wire_send(proxy, TEXT("PROXY TCP4 192.0.2.7 192.0.2.1 4000 7442\r\n"));
    AWAIT(post(proxy, "init", "").status == 200);
    token_in(post(proxy, "acquire", "name=x"));
    expect_response(CURL("--haproxy-protocol", url(daemon, "status?name=x")), 200,
                    "192.0.2.7:4000");
    ck_assert_int_ne(RUN(CURL_ARGS, url(daemon, "ping")).status, 0);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("curl", curl_takes_waits_for_renews_and_releases_through_a_standby,
                    a_wait_outlives_the_leader, an_interrupted_curl_leaves_the_queue,
                    each_way_to_send_a_body_names_the_same_lock,
                    tls_and_users_are_those_of_the_lock_port, a_trusted_proxy_says_who_calls);
}
