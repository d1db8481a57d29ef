/* Every query of the Grafana dashboard, against a real Prometheus that scrapes three daemons. */
#include <math.h>

#include "support/fleet.h"
#include "web/calls.h"

#define DASHBOARD "conf/grafana.json"

/* Returns its address. A second job shows whether a query keeps to the chosen one. */
static const char *start_prometheus(const struct fleet *fleet, struct picketd *stranger)
{
    const char *address = formatted("127.0.0.1:%d", free_port());
    const char *config = formatted(
        "global: {scrape_interval: 250ms}\n"
        "scrape_configs:\n"
        "- {job_name: picket-other, static_configs: [{targets: ['%s']}]}\n"
        "- job_name: picket\n"
        "  static_configs: [{targets: ['127.0.0.1:%d', '127.0.0.1:%d', '127.0.0.1:%d']}]\n",
        http_address(stranger), fleet->http_ports[0], fleet->http_ports[1], fleet->http_ports[2]);
    struct child *prometheus = CHILD_START(
        "prometheus", "--config.file", scratch_file("prometheus.yml", config),
        "--storage.tsdb.path", scratch_directory("tsdb"), "--web.listen-address", address);

    child_await(prometheus, "Server is ready");
    return address;
}

static const char *replaced(const char *text, const char *part, const char *replacement)
{
    for (const char *at; (at = strstr(text, part)) != NULL;)
        text = formatted("%.*s%s%s", (int)(at - text), text, replacement, at + strlen(part));
    return text;
}

/* Fills in the variables, as Grafana does, and returns the series. */
static json_t *query(const char *prometheus, const char *expression)
{
    const char *form = "query=";

    expression = replaced(expression, "$job", "picket");
    expression = replaced(replaced(expression, "$__rate_interval", "1m"), "$__range", "3h");
    for (const char *at = expression; *at != '\0'; at++)
        form = formatted("%s%%%02x", form, (unsigned char)*at);

    const char *response =
        http_exchange(prometheus, formatted("GET /api/v1/query?%s HTTP/1.0\r\n\r\n", form));

    ck_assert_msg(http_code(response) == 200, "%s: %.500s", expression, response);
    return json_object_get(json_object_get(parse_json(strstr(response, "\r\n\r\n")), "data"),
                           "result");
}

/* Of the first series. NaN if there is none. */
static double value_of(const json_t *series)
{
    const json_t *value = json_array_get(json_object_get(json_array_get(series, 0), "value"), 1);

    return value != NULL ? strtod(json_string_value(value), NULL) : NAN;
}

static const char *string_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static const char *first_query(const json_t *panels, const char *title)
{
    for (size_t i = 0; i < json_array_size(panels); i++) {
        const json_t *panel = json_array_get(panels, i);

        if (strcmp(string_at(panel, "title"), title) == 0)
            return string_at(json_array_get(json_object_get(panel, "targets"), 0), "expr");
    }
    fixture_fail("no panel is called %s", title);
}

static void expect_data(const char *prometheus, const json_t *target)
{
    const char *expression = string_at(target, "expr");
    const char *legend = string_at(target, "legendFormat");
    const char *label = legend != NULL ? strstr(legend, "{{") : NULL;
    const json_t *series = query(prometheus, expression);

    ck_assert_msg(isfinite(value_of(series)), "no data from %s", expression);
    if (label == NULL)
        ck_assert_msg(json_array_size(series) == 1, "several lines share a name: %s", expression);
    else
        ck_assert_msg(json_object_getn(json_object_get(json_array_get(series, 0), "metric"),
                                       label + 2, strcspn(label + 2, "}")) != NULL,
                      "%s has no label for %s", expression, legend);
    ck_assert_msg(!(value_of(query(prometheus, replaced(expression, "$job", "none"))) > 0) &&
                      strstr(expression, "$job") != NULL,
                  "%s ignores the chosen job", expression);
}

START_TEST(every_query_has_data_and_the_figures_are_true)
{
    json_t *dashboard = parse_json(read_whole_file(DASHBOARD));
    json_t *panels = json_object_get(dashboard, "panels");
    struct fleet *fleet = fleet_start(&(struct fleet_options){.http = true});
    const char *prometheus = start_prometheus(fleet, picketd_start(NULL, WITH_HTTP));
    struct wire *client = picketd_connect(fleet->daemons[1]);
    size_t queries = 0;
    json_t *panel, *target;
    size_t i, k;

    assert_contains(read_whole_file(DASHBOARD), "label_values(picket_build_info, job)");
    AWAIT(value_of(query(prometheus, "count(count_over_time(picket_build_info[1m]) > 2)")) == 4);
    acquire(client, "forgotten ttl=10ms");
    acquire(client, "forgotten ttl=30s wait=5s");
    acquire(client, "other ttl=30s");
    say(picketd_connect(fleet->daemons[2]), "ACQUIRE other wait=forever");

    AWAIT(value_of(query(prometheus, first_query(panels, "Waiters"))) == 1);
    ck_assert(value_of(query(prometheus, first_query(panels, "Leases"))) == 2);
    ck_assert(value_of(query(prometheus, first_query(panels, "State"))) == 2);
    AWAIT(value_of(query(prometheus, first_query(panels, "Locks lost"))) == 1);
    AWAIT(value_of(query(prometheus, first_query(panels, "Standbys ready"))) == 2);
    json_array_foreach (panels, i, panel) {
        json_array_foreach (json_object_get(panel, "targets"), k, target) {
            expect_data(prometheus, target);
            queries++;
        }
    }
    ck_assert_uint_gt(queries, 30);

    for (i = 0; i < FLEET_SIZE; i++)
        picketd_kill(fleet->daemons[i]);
    AWAIT(value_of(query(prometheus, first_query(panels, "State"))) == 0);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("dashboard", every_query_has_data_and_the_figures_are_true);
}
