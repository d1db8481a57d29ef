/* The metrics and the alert rules, against the real Prometheus and its promtool. */
#include "server/monitoring.h"

#define RULES "conf/alerts.yml"

START_TEST(the_rules_pass_their_own_tests)
{
    struct outcome tests = RUN("promtool", "test", "rules", "tests/server/alerts_test.yml");

    ck_assert_msg(tests.status == 0, "%.1500s%.1500s", tests.output, tests.errors);
}
END_TEST

START_TEST(the_page_is_well_formed_and_has_all_that_the_rules_use)
{
    const char *page = strstr(http_get(picketd_start(NULL, WITH_HTTP), "/metrics"), "\r\n\r\n") + 4;
    struct outcome lint = child_run(
        &(struct child_options){.argv = ARGS("promtool", "check", "metrics"), .input = page});

    ck_assert_msg(lint.status == 0, "%.1500s", lint.errors);
    for (const char *name = read_whole_file(RULES); (name = strstr(name, "picket_")) != NULL;
         name++)
        assert_contains(
            page, formatted("\n%.*s", (int)strspn(name, "abcdefghijklmnopqrstuvwxyz_"), name));
    assert_contains(page, "\npicket_lock_hold_seconds_bucket{le=\"300\"}");
}
END_TEST

/* Returns its address. */
static const char *start_prometheus(const char *target)
{
    const char *address = formatted("127.0.0.1:%d", free_port());
    const char *config =
        formatted("global: {scrape_interval: 250ms, evaluation_interval: 250ms}\n"
                  "rule_files: [%s]\n"
                  "scrape_configs: [{job_name: picket, static_configs: [{targets: ['%s']}]}]\n",
                  scratch_file("alerts.yml", read_whole_file(RULES)), target);
    struct child *prometheus = CHILD_START(
        "prometheus", "--config.file", scratch_file("prometheus.yml", config),
        "--storage.tsdb.path", scratch_directory("tsdb"), "--web.listen-address", address);

    child_await(prometheus, "Server is ready");
    return address;
}

static bool answer_holds(const char *prometheus, const char *path, const char *part)
{
    const char *request = formatted("GET /api/v1/%s HTTP/1.0\r\n\r\n", path);

    return strstr(http_exchange(prometheus, request), part) != NULL;
}

START_TEST(a_lost_lock_fires_its_alert)
{
    struct picketd *daemon = picketd_start(NULL, WITH_HTTP);
    const char *prometheus = start_prometheus(http_address(daemon));

    AWAIT(answer_holds(prometheus, "query?query=picket_lock_lost_total", ",\"0\"]"));
    ck_assert(!answer_holds(prometheus, "alerts", "firing"));

    acquire(picketd_connect(daemon), "forgotten ttl=10ms");
    AWAIT(answer_holds(prometheus, "alerts", "firing"));
    ck_assert(answer_holds(prometheus, "alerts", "PicketLockLost"));
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("prometheus", the_rules_pass_their_own_tests,
                    the_page_is_well_formed_and_has_all_that_the_rules_use,
                    a_lost_lock_fires_its_alert);
}
