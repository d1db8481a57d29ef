/* The HTTP API byte by byte: its fields, its errors, its guards and its limits. */
#include <sodium/utils.h>

#include "web/calls.h"

#define SHOP_SECRET "shop-0123456789abcdef"
#define OPS_SECRET "ops-0123456789abcdef"

static const char *with_users(const char *shop_secret)
{
    return formatted(WITH_WEB "users: [{name: shop, secret_file: %s, prefixes: ['stock:']},\n"
                              "        {name: ops, secret_file: %s, admin: true}]\n",
                     scratch_file("shop", shop_secret), scratch_file("ops", OPS_SECRET));
}

static struct picketd *start_with_users(const char *yaml)
{
    struct picketd *daemon = picketd_new(NULL, formatted("%s%s", with_users(SHOP_SECRET), yaml));

    daemon->user = "ops";
    daemon->secret = OPS_SECRET;
    picketd_restart(daemon);
    return daemon;
}

static const char *basic(const char *credentials)
{
    char encoded[256];

    sodium_bin2base64(encoded, sizeof encoded, (const unsigned char *)credentials,
                      strlen(credentials), sodium_base64_VARIANT_ORIGINAL);
    return formatted("Authorization: Basic %s\r\n", encoded);
}

START_TEST(fields_of_each_type_reach_the_lock)
{
    struct picketd *daemon = picketd_start(NULL, WITH_WEB);
    struct wire *web = web_connect(daemon);
    struct wire *line = picketd_connect(daemon);
    token fence = token_in(post(web, "acquire",
                                "{'owner': 'a=b \\\\', 'Name': 'ttl=1s', 'and': ['b c', 7], "
                                "'shared': true, 'ttl': '9s', 'wait': null, 'holding': [1, '2']}"));

    expect(line, "OK*\"owner\":\"a=b \\\\\"*\"shared\"*", "STATUS ttl=1s");
    expect(line, "OK", "CHECK \"b c\" %" PRIu64, fence);
    expect(line, "OK", "CHECK 7 %" PRIu64, fence);
    token_in(post(web, "check", formatted("{'name': '7', 'token': '%" PRIu64 "'}", fence)));
    token_in(post(web, "check", formatted("{'name': '7', 'token': %.16e}", (double)fence)));
    expect_response(post(web, "acquire", "{'name': 'pool', 'limit': 2.0}"), 200, "\"slot\":0");
    expect_response(post(web, "acquire", "{'name': 'pool', 'limit': 3}"), 409, "CONFLICT");
    expect_response(post(web, "revoke", "{'name': 'pool', 'now': true}"), 200, "\"free_in_ms\":0");
}
END_TEST

START_TEST(a_bad_request_names_its_fault_and_takes_nothing)
{
    static const char *const cases[][2] = {
        {"", "name is missing"},
        {"{'nmae': 'a', 'ttl': '5s'}", "name is missing"},
        {"{'name': ''}", "is empty"},
        {"{'name': ['a', 'b']}", "for several locks"},
        {"{'name': [1, 2]}", "for several locks"},
        {"{'name': 1.10}", "must be a string"},
        {"{'name': 'a', 'name': 'b'}", "duplicate"},
        {"{'name': 'a', 'NAME': 'b'}", "given twice"},
        {"{'name': 'a\\nACQUIRE b'}", "control character"},
        {"{'name': 'a', 'owner': 'x\\r'}", "control character"},
        {"{'name': 'a', 'x\\nACQUIRE b ttl': '5s'}", "not the name of a field"},
        {"{'name': 'a', 'owner=x': 'y'}", "not the name of a field"},
        {"{'name': 'a', 'owner': ['x', 'y']}", "cannot be a list"},
        {"{'name': 'a', 'ttl': {'s': 5}}", "must be a string"},
        {"{'name': 'a', 'ttl': 10}", "unit"},
        {"{'name': 'a', 'ttl_ms': 10}", "unknown option"},
        {"{'name': 'a', 'ttl': '9d'}", "lease.max_ttl"},
        {"{'name': 'a', 'pin': '99d'}", "lease.max_pin"},
        {"{'name': 'a', 'limit': 99999}", "LIMIT"},
        {"{'name': 'a',}", "column 14"},
        {"{name: a}", "not JSON"},
        {"['a']", "one JSON object"},
        {"name=a%00b", "control character"},
        {"name=a%0Ab", "control character"},
        {"name=a%ff", "UTF-8"},
        {"name=a&b", "%26"},
    };
    struct picketd *daemon = picketd_start(NULL, WITH_WEB);
    struct wire *web = web_connect(daemon);
    const char *many = "";

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_response(post(web, "acquire", cases[i][0]), 400, cases[i][1]);
    for (int i = 0; i < 33; i++)
        many = formatted("%s&and=%d", many, i);
    expect_response(post(web, "acquire", formatted("name=a%s", many)), 400, "LIMIT");
    expect_response(post(web, "acquire", formatted("name=%s", repeated("n", 513))), 400, "LIMIT");
    expect_response(post(web, "acquire", formatted("name=a&holding=1%s", repeated(",1", 256))), 400,
                    "LIMIT");
    expect_response(post(web, "list", formatted("contains=%s", repeated("n", 513))), 400, "LIMIT");
    expect_response(post(web, "release", "{'name': 'a', 'ttl': '5s'}"), 400, "token that");
    expect_response(post(web, "release", "name=a&token="), 400, "is empty");
    expect_response(post(web, "lock", "{'name': 'a'}"), 404, "acquire");
    expect_response(post(web, "quit", ""), 404, "no verb");
    assert_contains(exchange(web, "GET /v1/acquire?name=a", "", "").head, "\nAllow: POST\n");
    ck_assert_int_eq(picketd_stat(daemon, "grants"), 0);
}
END_TEST

START_TEST(requests_may_come_in_pieces_or_together)
{
    struct wire *web = web_connect(picketd_start(NULL, WITH_WEB));
    const char *request = spell_post("acquire", "{'name': 'a', 'ttl': '200ms', 'wait': '20s'}");
    token last = 0;

    for (const char *at = request; *at != '\0'; at++) {
        wire_send(web, (struct text){at, 1});
        fixture_sleep(MILLISECOND);
    }
    wire_send(web, text_of(formatted("%s%s%s", request, spell_request("HEAD /", "", ""),
                                     spell_post("ping", ""))));
    for (int i = 0; i < 2; i++) {
        token next = token_in(hear_response(web));

        ck_assert(next > last);
        last = next;
    }
    assert_contains(hear_head(web).head, "text/html");
    expect_response(hear_response(web), 200, "{}");
    wire_send(web, text_of(spell_post("acquire", "{'name': 'b'}")));
    wire_end_input(web);
    token_in(hear_response(web));
    expect_closed(web);
}
END_TEST

static void let_passes_go_by(struct wire *observer)
{
    for (int pass = 0; pass < 5; pass++)
        expect(observer, "PONG", "PING");
}

/* The lock is granted in the daemon's memory, but Redis has yet to confirm that. */
START_TEST(a_grant_that_crosses_a_hang_up_is_given_back)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start(redis->url, WITH_WEB);
    struct wire *observer = picketd_connect(daemon);
    struct wire *web = web_connect(daemon);

    child_freeze(redis->child);
    wire_send(web, text_of(spell_post("acquire", "{'name': 'a', 'ttl': '30s', 'wait': '5s'}")));
    let_passes_go_by(observer);
    wire_end_input(web);
    let_passes_go_by(observer);
    child_thaw(redis->child);
    ck_assert_int_ne(hear_response(web).status, 200);
    acquire(observer, "a wait=5s");
}
END_TEST

START_TEST(a_grant_that_crosses_a_reset_is_given_back)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start(redis->url, WITH_WEB);
    struct wire *observer = picketd_connect(daemon);
    struct wire *web = web_connect(daemon);

    child_freeze(redis->child);
    wire_send(web, text_of(spell_post("acquire", "{'name': 'a', 'ttl': '30s', 'min_hold': '1h'}")));
    let_passes_go_by(observer);
    setsockopt(wire_socket(web), SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
               sizeof(struct linger));
    wire_close(web);
    let_passes_go_by(observer);
    child_thaw(redis->child);
    acquire(observer, "a wait=5s");
}
END_TEST

START_TEST(a_stop_answers_the_waits)
{
    struct picketd *daemon = picketd_start(NULL, WITH_WEB);
    struct wire *holder = picketd_connect(daemon);
    struct wire *idle = web_connect(daemon);
    struct wire *waiter = web_connect(daemon);

    acquire(holder, "a");
    expect_response(post(idle, "ping", ""), 200, "{}");
    wire_send(waiter, text_of(spell_post("acquire", "{'name': 'a', 'wait': 'forever'}")));
    await_waiters(holder, "a", 1);
    picketd_stop(daemon);
    expect_response(hear_response(waiter), 503, "stopping");
    expect_closed(idle);
}
END_TEST

START_TEST(a_grace_period_says_when_to_try_again)
{
    struct picketd *daemon = picketd_new_exposed(test_redis_start(NULL)->url, WITH_WEB);

    picketd_launch(daemon);
    picketd_await(daemon, "grace");

    struct wire *web = web_connect(daemon);
    struct response refusal = post(web, "acquire", "{'name': 'a'}");

    expect_response(refusal, 503, "\"message\":\"this is a first start");
    expect_response(refusal, 503, "\"reason\":\"grace\"");
    ck_assert(json_integer_value(json_object_get(refusal.json, "retry_ms")) > 0);
    expect_response(post(web, "init", ""), 200, "{}");
    token_in(post(web, "acquire", "{'name': 'a'}"));
}
END_TEST

START_TEST(each_request_is_judged_by_its_own_credentials)
{
    struct picketd *daemon = start_with_users("");
    struct wire *web = web_connect(daemon);
    const char *shop = basic("shop:" SHOP_SECRET);
    const char *ops = basic("ops:" OPS_SECRET);

    token_in(exchange(web, "POST /v1/acquire", ops, "name=payroll"));
    assert_contains(exchange(web, "GET /v1/list", "", "").head, "WWW-Authenticate: Basic");
    assert_contains(exchange(web, "POST /v1/list", "Origin: http://localhost:7442\r\n", "").head,
                    "WWW-Authenticate: Form");
    expect_response(exchange(web, "GET /v1/auth", ops, ""), 200, "\"admin\":true");
    expect_response(exchange(web, "GET /v1/list", shop, ""), 200, "\"locks\":[]");
    expect_response(exchange(web, "GET /v1/auth", shop, ""), 200, "\"prefixes\":[\"stock:\"]");
    expect_response(exchange(web, "GET /v1/status?name=payroll", shop, ""), 403, "prefixes");
    expect_response(exchange(web, "POST /v1/revoke", shop, "name=stock:1"), 403, "admin");
    expect_response(exchange(web, "GET /v1/list", "Authorization: Bearer x\r\n", ""), 401, "Basic");
    expect_response(exchange(web, "GET /v1/list", basic("a:b\nLIST"), ""), 401, "line break");
    expect_response(exchange(web, "GET /v1/list", ops, ""), 200, "payroll");

    mono_time start = fixture_now();

    expect_response(exchange(web, "GET /v1/list", basic("ops:guess"), ""), 401, "wrong user");
    ck_assert(fixture_now() - start >= 250 * MILLISECOND);
    expect_response(exchange(web, "GET /v1/list", "", ""), 401, "curl -u");
    expect_response(exchange(web, "GET /v1/list", ops, ""), 200, "payroll");
}
END_TEST

START_TEST(a_replaced_secret_does_not_fall_back_to_anonymous_access)
{
    struct picketd *daemon = start_with_users("allow_anonymous: true\n");
    struct wire *web = web_connect(daemon);
    const char *old = basic("shop:" SHOP_SECRET);

    expect_response(exchange(web, "GET /v1/auth", old, ""), 200, "\"user\":\"shop\"");
    reload_with(daemon, formatted("%sallow_anonymous: true\n", with_users("new-" SHOP_SECRET)));
    expect_response(exchange(web, "GET /v1/auth", old, ""), 401, "wrong user");
    expect_response(exchange(web, "GET /v1/auth", "", ""), 200, "\"user\":\"\",\"admin\":false");
}
END_TEST

START_TEST(other_sites_are_refused)
{
    static const char *const refused[] = {
        "Origin: https://other.example\r\n",
        "Origin: http://localhost:8080\r\n",
        "Origin: http://localhost:7442.other.example\r\n",
        "Origin: null\r\n",
        "Sec-Fetch-Site: cross-site\r\n",
        "Sec-Fetch-Site: same-site\r\n",
        "Host: other.example:7442\r\n",
        "Host: other.example\r\nOrigin: http://other.example\r\nSec-Fetch-Site: same-origin\r\n",
        "Host: localhost.other.example\r\n",
        "Host: 127.0.0.1.other.example\r\n",
        "Host: picket.example.other.example\r\n",
    };
    static const char *const allowed[] = {
        "Origin: http://localhost:7442\r\n",
        "Origin: https://proxy.example\r\nSec-Fetch-Site: same-origin\r\n",
        "Sec-Fetch-Site: none\r\n",
        "Host: 10.1.2.3\r\n",
        "Host: [::1]:7442\r\n",
        "Host: Picket.Example:443\r\n",
    };
    struct picketd *daemon = picketd_start(NULL, WITH_WEB "web_hosts: [picket.example]\n");
    struct wire *web = web_connect(daemon);

    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        expect_response(exchange(web, "POST /v1/acquire", refused[i], "name=a"), 403, "DENIED");
        expect_response(exchange(web, "GET /v1/list", refused[i], ""), 403, "DENIED");
    }
    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        expect_response(exchange(web, "POST /v1/list", allowed[i], ""), 200, "\"locks\":[]");
    expect_response(exchange(web, "OPTIONS /v1/acquire", "", ""), 405, "POST");

    const char *page = http_exchange(web_address(daemon), "GET / HTTP/1.0\r\n\r\n");

    assert_contains(page, "Content-Security-Policy: default-src 'none'; frame-ancestors 'none'");
    ck_assert(strstr(page, "unsafe-") == NULL && strstr(page, "Access-Control") == NULL);
}
END_TEST

START_TEST(with_users_any_host_name_will_do)
{
    expect_response(exchange(web_connect(start_with_users("")), "GET /v1/list",
                             formatted("Host: picket\r\n%s", basic("ops:" OPS_SECRET)), ""),
                    200, "locks");
}
END_TEST

static void expect_last_response(struct picketd *daemon, const char *bytes, long status,
                                 const char *part)
{
    struct wire *web = web_connect(daemon);

    wire_send(web, text_of(bytes));
    assert_contains(expect_response(hear_response(web), status, part).head, "Connection: close");
    expect_closed(web);
}

START_TEST(an_oversized_or_broken_request_is_refused_before_its_end)
{
    struct picketd *daemon = picketd_start(NULL, WITH_WEB);
    const char *start = "POST /v1/list HTTP/1.1\r\n";

    expect_last_response(daemon, formatted("%sContent-Length: 65537\r\n\r\n", start), 413, "65536");
    expect_last_response(
        daemon,
        formatted("%sTransfer-Encoding: chunked\r\n\r\nfffff\r\n%s", start, repeated(" ", 65537)),
        413, "65536");
    expect_last_response(daemon, formatted("%sCookie: %s", start, repeated("c", 16384)), 431,
                         "16384");
    expect_last_response(daemon, formatted("GET /%s", repeated("p", 16384)), 431, "16384");
    expect_last_response(
        daemon, formatted("%sContent-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n", start), 400,
        "SYNTAX");
    expect_last_response(daemon, formatted("%sHost: [::1]\r\nHost: b\r\n\r\n", start), 400,
                         "twice");
    expect_last_response(daemon, "ACQUIRE stock\n", 400, "picket-http(7)");

    struct wire *web = web_connect(daemon);

    expect_response(post(web, "list", formatted("{%s}", repeated(" ", 65534))), 200, "locks");
    expect_response(post(web, "list", formatted("prefix=%s", repeated("p", 41000))), 413, "40960");
    expect_response(post(web, "list", formatted("prefix=%s", repeated("p", 40000))), 200, "locks");
}
END_TEST

START_TEST(slow_requests_are_bounded_in_size_and_in_time)
{
    struct picketd *daemon = picketd_start(NULL, WITH_WEB "limits: {memory: 64MiB}\n");
    const char *request = spell_post("list", formatted("{%s}", repeated(" ", 65000)));
    struct wire *callers[300];
    size_t crowded_out = 0;

    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        callers[i] = web_connect(daemon);
        wire_send(callers[i], (struct text){request, strlen(request) - 1});
    }
    expect_response(post(web_connect(daemon), "ping", ""), 200, "{}");
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        struct response response = hear_response(callers[i]);

        if (response.status == 503)
            crowded_out++;
        else
            expect_response(response, 408, "10 seconds");
    }
    ck_assert_uint_gt(crowded_out, 0);
    ck_assert_uint_lt(crowded_out, COUNT_OF(callers));
    expect_response(post(web_connect(daemon), "list", formatted("{%s}", repeated(" ", 65000))), 200,
                    "locks");
}
END_TEST

START_TEST(a_caller_that_never_reads_is_not_read_either)
{
    struct picketd *daemon = picketd_start(NULL, WITH_WEB);

    send_until_stalled(web_connect(daemon), spell_post("stats", ""), picketd_connect(daemon));
}
END_TEST

START_TEST(a_full_daemon_says_so)
{
    struct picketd *daemon = picketd_start(NULL, WITH_WEB "limits: {connections: 4, leases: 1}\n");
    struct wire *web = web_connect(daemon);
    struct response response;

    token_in(post(web, "acquire", "name=a"));
    expect_response(post(web, "acquire", "name=b"), 429, "limits.leases");
    for (int opened = 1; (response = post(web_connect(daemon), "ping", "")).status == 200; opened++)
        ck_assert_int_lt(opened, 4);
    expect_response(response, 429, "limits.connections");
}
END_TEST

START_TEST(the_monitoring_listener_still_shows_no_name)
{
    static const char *const paths[] = {"/",       "/metrics", "/readyz", "/v1/status?name=hidden",
                                        "/v1/top", "/v1/list"};
    struct picketd *daemon = picketd_start(NULL, WITH_WEB WITH_HTTP);

    token_in(post(web_connect(daemon), "acquire", "name=hidden&owner=hidden"));
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        ck_assert_ptr_null(strstr(http_get(daemon, paths[i]), "hidden"));
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF(
        "api", fields_of_each_type_reach_the_lock, a_bad_request_names_its_fault_and_takes_nothing,
        requests_may_come_in_pieces_or_together, a_grant_that_crosses_a_hang_up_is_given_back,
        a_grant_that_crosses_a_reset_is_given_back, a_stop_answers_the_waits,
        a_grace_period_says_when_to_try_again, each_request_is_judged_by_its_own_credentials,
        a_replaced_secret_does_not_fall_back_to_anonymous_access, other_sites_are_refused,
        with_users_any_host_name_will_do, an_oversized_or_broken_request_is_refused_before_its_end,
        slow_requests_are_bounded_in_size_and_in_time, a_caller_that_never_reads_is_not_read_either,
        a_full_daemon_says_so, the_monitoring_listener_still_shows_no_name);
}
