/*
 * Holds the OpenAPI file against the daemon, in both directions. The verbs and options to look for
 * come from the file and from HELP on the lock port; whether each exists, from trying it.
 */
#include <ctype.h>

#include "web/calls.h"

#define DESCRIPTION "src/web/openapi.json"

static json_t *description;

static json_t *at(const json_t *object, const char *path)
{
    json_t *value = (json_t *)object;

    for (struct text rest = text_of(path); rest.size > 0;) {
        struct text key = text_cut(&rest, ' ');

        value = json_object_getn(value, key.data, key.size);
    }
    return value;
}

static json_t *resolve(json_t *node)
{
    const char *reference = json_string_value(at(node, "$ref"));

    if (reference == NULL)
        return node;

    char *path = formatted("%s", reference + strlen("#/"));

    for (char *slash = path; (slash = strchr(slash, '/')) != NULL;)
        *slash = ' ';
    ck_assert_msg(at(description, path) != NULL, "%s leads nowhere", reference);
    return at(description, path);
}

static json_t *operation(const char *verb, const char *method)
{
    return at(description, formatted("paths /v1/%s %s", verb, method));
}

static json_t *request_schema(const char *verb)
{
    return at(operation(verb, "post"), "requestBody content application/json schema");
}

static bool has_string(const json_t *array, const char *string)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        if (strcmp(json_string_value(json_array_get(array, i)), string) == 0)
            return true;
    }
    return false;
}

static struct picketd *start(void)
{
    description = parse_json(read_whole_file(DESCRIPTION));
    return picketd_start(NULL, WITH_WEB);
}

static const char *help(struct picketd *daemon)
{
    return formatted("%s", ask(picketd_connect(daemon), "HELP") + strlen("OK "));
}

/* The keys of the result. */
static json_t *every_verb(struct picketd *daemon)
{
    json_t *verbs = parse_json("{}");
    const char *path;
    json_t *item;

    for (const char *usage = help(daemon); isupper(*usage); usage = strstr(usage, "; ") + 2) {
        char *verb = formatted("%.*s", (int)strcspn(usage, " ;"), usage);

        for (char *letter = verb; *letter != '\0'; letter++)
            *letter = (char)tolower(*letter);
        json_object_set(verbs, verb, json_true());
    }
    ck_assert_uint_gt(json_object_size(verbs), 10);
    json_object_foreach (at(description, "paths"), path, item)
        json_object_set(verbs, path + strlen("/v1/"), json_true());
    return verbs;
}

/* The keys of the result, each with an example. */
static json_t *every_field(struct picketd *daemon)
{
    json_t *fields = parse_json("{}");
    const char *key;
    json_t *schema;

    for (const char *option = help(daemon); (option = strchr(option, '[')) != NULL; option++) {
        size_t size = strcspn(option + 1, "= ]");

        if (option[1 + size] == '=')
            json_object_setn_new(fields, option + 1, size, json_string("1"));
    }
    ck_assert_uint_gt(json_object_size(fields), 10);
    json_object_foreach (at(description, "components schemas"), key, schema) {
        if (at(schema, "examples") != NULL)
            json_object_set(fields, key, json_array_get(at(schema, "examples"), 0));
    }
    return fields;
}

static bool has_type(const json_t *value, const char *type)
{
    static const char *const names[] = {
        [JSON_OBJECT] = "object",   [JSON_ARRAY] = "array", [JSON_STRING] = "string",
        [JSON_INTEGER] = "integer", [JSON_REAL] = "number", [JSON_TRUE] = "boolean",
        [JSON_FALSE] = "boolean",   [JSON_NULL] = "null"};

    return strcmp(names[json_typeof(value)], type) == 0;
}

/* Joins the parts of an allOf, which are all objects. */
static json_t *flatten(json_t *schema)
{
    json_t *parts = at(schema, "allOf");

    if (parts == NULL)
        return schema;

    json_t *whole = parse_json("{\"type\": \"object\", \"required\": [], \"properties\": {}}");

    for (size_t i = 0; i < json_array_size(parts); i++) {
        json_t *part = resolve(json_array_get(parts, i));

        json_array_extend(at(whole, "required"), at(part, "required"));
        json_object_update(at(whole, "properties"), at(part, "properties"));
    }
    return whole;
}

/* Stricter than JSON Schema: a key must be described, unless the schema says that more may come. */
static void expect_fit(json_t *value, json_t *schema, const char *place)
{
    const char *key;
    json_t *item;
    size_t index;

    schema = flatten(resolve(schema));
    ck_assert_msg(schema != NULL, "%s is not described", place);
    ck_assert_msg(has_type(value, json_string_value(at(schema, "type"))), "%s has another type",
                  place);
    ck_assert_msg(at(schema, "enum") == NULL ||
                      has_string(at(schema, "enum"), json_string_value(value)),
                  "%s has a value that is not listed", place);
    json_array_foreach (at(schema, "required"), index, item)
        ck_assert_msg(at(value, json_string_value(item)) != NULL, "%s lacks %s", place,
                      json_string_value(item));
    json_array_foreach (value, index, item)
        expect_fit(item, at(schema, "items"), place);
    json_object_foreach (value, key, item) {
        json_t *property = at(at(schema, "properties"), key);

        if (property != NULL || !json_is_true(at(schema, "additionalProperties")))
            expect_fit(item, property, formatted("%s.%s", place, key));
    }
}

static struct response described(const char *verb, struct response response)
{
    json_t *responses = at(operation(verb, "post"), "responses");
    json_t *own = at(responses, formatted("%ld", response.status));

    ck_assert_msg(own != NULL || response.status != 410, "%s may answer 410", verb);
    expect_fit(response.json,
               at(resolve(own != NULL ? own : at(responses, "default")),
                  "content application/json schema"),
               verb);
    return response;
}

/* Sends the verb's required fields, with `extra` and without `omitted`. */
static struct response try_fields(struct wire *web, const char *verb, json_t *examples,
                                  const char *extra, const char *omitted)
{
    json_t *body = parse_json("{}");
    const char *key;
    json_t *example;

    json_object_foreach (examples, key, example) {
        if (strcmp(key, extra) == 0 ||
            (has_string(at(request_schema(verb), "required"), key) && strcmp(key, omitted) != 0))
            json_object_set(body, key, example);
    }

    char *text = json_dumps(body, 0);

    fixture_defer(free, text);
    return described(verb, post(web, verb, text));
}

START_TEST(the_daemon_serves_the_file)
{
    const char *response =
        http_exchange(web_address(start()), "GET /openapi.json HTTP/1.0\r\n\r\n");

    ck_assert(json_equal(parse_json(strstr(response, "\r\n\r\n")), description));
}
END_TEST

START_TEST(it_has_the_daemons_verbs_and_methods)
{
    struct picketd *daemon = start();
    struct wire *web = web_connect(daemon);
    json_t *verbs = every_verb(daemon);
    const char *verb;
    json_t *unused;

    json_object_foreach (verbs, verb, unused) {
        long posted = post(web, verb, "").status;
        long got = exchange(web, formatted("GET /v1/%s", verb), "", "").status;

        ck_assert_msg((posted != 404) == (operation(verb, "post") != NULL), "POST %s", verb);
        ck_assert_msg((got != 404 && got != 405) == (operation(verb, "get") != NULL), "GET %s",
                      verb);
        ck_assert_msg(posted != 404 || strstr("cancel echo help quit", verb) != NULL,
                      "%s is missing from the API", verb);
    }
}
END_TEST

static void expect_same_parameters(const char *verb)
{
    json_t *parameters = at(operation(verb, "get"), "parameters");
    json_t *properties = at(request_schema(verb), "properties");
    json_t *parameter;
    size_t index;

    ck_assert_uint_eq(json_array_size(parameters), json_object_size(properties));
    json_array_foreach (parameters, index, parameter)
        ck_assert(json_equal(at(parameter, "schema"),
                             at(properties, json_string_value(at(parameter, "name")))));
}

static void expect_same_fields(struct wire *web, const char *verb, json_t *examples)
{
    const char *key;
    json_t *example;

    json_object_foreach (examples, key, example) {
        json_t *schema = at(at(request_schema(verb), "properties"), key);
        struct response with = try_fields(web, verb, examples, key, "");
        bool needs_another =
            strcmp(verb, "reclaim") == 0 && strstr(with.body, "needs both") != NULL;

        if (schema == NULL) {
            ck_assert_msg(strstr(with.body, "unknown option") != NULL, "%s takes %s", verb, key);
            continue;
        }
        expect_fit(example, schema, key);
        ck_assert_msg(with.status != 400 || needs_another, "%s: %s", verb, with.body);
        if (has_string(at(request_schema(verb), "required"), key))
            expect_response(try_fields(web, verb, examples, "", key), 400, "missing");
    }
}

START_TEST(each_verb_has_the_daemons_fields)
{
    struct picketd *daemon = start();
    struct wire *web = web_connect(daemon);
    json_t *examples = every_field(daemon);
    const char *path;
    json_t *item;

    json_object_foreach (at(description, "paths"), path, item) {
        const char *verb = path + strlen("/v1/");

        expect_same_fields(web, verb, examples);
        if (at(item, "get") != NULL)
            expect_same_parameters(verb);
    }
}
END_TEST

static struct response call(struct wire *web, const char *verb, const char *fields)
{
    return described(verb, post(web, verb, fields));
}

START_TEST(full_replies_fit_their_schemas)
{
    static const char *const reports[] = {"list", "top", "members", "stats", "doctor", "auth"};
    struct picketd *daemon = start();
    struct wire *web = web_connect(daemon);
    struct wire *line = picketd_connect(daemon);
    token a = token_in(
        call(web, "acquire", "name=a&and=c&owner=x&keep=1m&max_hold=2h&min_hold=1m&pin=1h"));
    token b = token_in(call(web, "acquire", "name=b&limit=1&owner=y"));

    say(picketd_connect(daemon), "ACQUIRE b limit=1 wait=forever holding=%" PRIu64, a);
    await_waiters(line, "b", 1);
    expect_response(call(web, "acquire", formatted("name=a&wait=20s&holding=%" PRIu64, b)), 409,
                    "\"cycle\":\"a -> b -> a\"");
    expect_response(call(web, "status", "name=a"), 200, "waits_for");
    for (size_t i = 0; i < COUNT_OF(reports); i++)
        expect_response(call(web, reports[i], ""), 200, "");
    for (const char *const *verb = ARGS("renew", "check", "reclaim", "release"); *verb; verb++)
        expect_response(call(web, *verb, formatted("name=a&token=%" PRIu64, a)), 200, "");
    expect_response(call(web, "watch", "name=a"), 200, "\"ended\":true");
    expect_response(call(web, "revoke", "name=b"), 200, "free_in_ms");
    expect_response(call(web, "status", "name=b"), 200, "\"revoked\":true");
    expect_response(call(web, "release", formatted("name=b&token=%" PRIu64, b)), 410, "revoked");
    expect_response(call(web, "history", "name=b"), 200, "ended_ms_ago");
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("openapi", the_daemon_serves_the_file, it_has_the_daemons_verbs_and_methods,
                    each_verb_has_the_daemons_fields, full_replies_fit_their_schemas);
}
