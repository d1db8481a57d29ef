/* HTTP over a wire, for the tests in this folder. */
#ifndef TESTS_WEB_CALLS_H
#define TESTS_WEB_CALLS_H

#include <inttypes.h>

#include "server/monitoring.h"

/* A line of configuration that turns the API on. */
#define WITH_WEB "web: 127.0.0.1:0\n"

struct response {
    long status;
    const char *head;
    const char *body;
    json_t *json;
};

static inline const char *web_address(struct picketd *daemon)
{
    const char *url = logged_address(daemon, "HTTP API on ");
    const char *address = strstr(url, "//") != NULL ? strstr(url, "//") + 2 : url;

    return formatted("%.*s", (int)strcspn(address, "/"), address);
}

static inline struct wire *web_connect(struct picketd *daemon)
{
    return wire_connect(web_address(daemon));
}

static inline void free_json(void *json)
{
    json_decref(json);
}

static inline json_t *parse_json(const char *text)
{
    json_t *json = json_loads(text, JSON_REJECT_DUPLICATES, NULL);

    ck_assert_msg(json_is_object(json), "not a JSON object: %.300s", text);
    fixture_defer(free_json, json);
    return json;
}

static inline struct response hear_head(struct wire *wire)
{
    struct response response = {.head = ""};

    for (const char *line; *(line = hear(wire)) != '\0' && strcmp(line, "\r") != 0;)
        response.head = formatted("%s%.*s\n", response.head, (int)strcspn(line, "\r"), line);
    response.status = http_code(response.head);
    return response;
}

/* Each of the API's bodies is one line. */
static inline struct response hear_response(struct wire *wire)
{
    struct response response = hear_head(wire);

    response.body = formatted("%s", hear(wire));
    response.json = parse_json(response.body);
    assert_contains(response.head, formatted("Content-Length: %zu\n", strlen(response.body) + 1));
    return response;
}

/* `start` is a method and a target. Each of `headers` ends with CRLF. */
static inline const char *spell_request(const char *start, const char *headers, const char *body)
{
    return formatted("%s HTTP/1.1\r\n%s%sContent-Length: %zu\r\n\r\n%s", start,
                     strstr(headers, "Host:") != NULL ? "" : "Host: localhost:7442\r\n", headers,
                     strlen(body), body);
}

static inline struct response exchange(struct wire *wire, const char *start, const char *headers,
                                       const char *body)
{
    wire_send(wire, text_of(spell_request(start, headers, body)));
    return hear_response(wire);
}

/* A request whose JSON has ' in place of each ". */
static inline const char *spell_post(const char *verb, const char *json)
{
    char *body = formatted("%s", json);

    for (char *quote = body; (quote = strchr(quote, '\'')) != NULL;)
        *quote = '"';
    return spell_request(formatted("POST /v1/%s", verb), "", body);
}

static inline struct response post(struct wire *wire, const char *verb, const char *json)
{
    wire_send(wire, text_of(spell_post(verb, json)));
    return hear_response(wire);
}

/* `part` must be in the body. */
#define expect_response(response, status, part) expect_response_at(__LINE__, response, status, part)

static inline struct response expect_response_at(int line, struct response response, long status,
                                                 const char *part)
{
    ck_assert_msg(response.status == status && strstr(response.body, part) != NULL,
                  "line %d: expected %ld with %s, but got %ld %.500s", line, status, part,
                  response.status, response.body);
    return response;
}

static inline token token_in(struct response response)
{
    expect_response(response, 200, "\"token\":");
    return (token)json_integer_value(json_object_get(response.json, "token"));
}

#endif
