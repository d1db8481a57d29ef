/* What the tests in this folder use to watch a daemon from outside. */
#ifndef TESTS_SERVER_MONITORING_H
#define TESTS_SERVER_MONITORING_H

#include <stdlib.h>
#include <sys/socket.h>

#include "support/support.h"

/* A line of configuration that turns HTTP on. */
#define WITH_HTTP "http: 127.0.0.1:0\n"

/* The address that follows `words` in the log. */
static inline const char *logged_address(struct picketd *daemon, const char *words)
{
    child_await(daemon->child, words);

    const char *address = strstr(child_errors(daemon->child), words) + strlen(words);
    return formatted("%.*s", (int)strcspn(address, " \"\n"), address);
}

static inline const char *http_address(struct picketd *daemon)
{
    return logged_address(daemon, "serving HTTP on ");
}

/* Sends `request` as it is, and returns the whole response. */
static inline const char *http_exchange(const char *address, const char *request)
{
    struct wire *wire = wire_connect(address);

    wire_send(wire, text_of(request));

    const char *response = formatted("%s", wire_receive_all(wire));
    wire_close(wire);
    return response;
}

static inline const char *http_get(struct picketd *daemon, const char *path)
{
    return http_exchange(http_address(daemon),
                         formatted("GET %s HTTP/1.1\r\nHost: x\r\n\r\n", path));
}

static inline long http_code(const char *response)
{
    ck_assert_msg(strncmp(response, "HTTP/1.", 7) == 0, "not HTTP: %.200s", response);
    return strtol(response + strlen("HTTP/1.1 "), NULL, 10);
}

/* The whole part of a metric that has no labels. */
static inline int64_t metric(struct picketd *daemon, const char *name)
{
    const char *label = formatted("\npicket_%s ", name);
    const char *line = strstr(http_get(daemon, "/metrics"), label);

    ck_assert_msg(line != NULL, "there is no metric picket_%s", name);
    return (int64_t)strtod(line + strlen(label), NULL);
}

/* Sends SIGHUP, and waits for one more `outcome` in the log. */
static inline void reload_until(struct picketd *daemon, const char *outcome)
{
    size_t before = child_count(daemon->child, outcome);

    child_signal(daemon->child, SIGHUP);
    AWAIT(child_count(daemon->child, outcome) > before);
}

static inline void reload_with(struct picketd *daemon, const char *yaml)
{
    picketd_configure(daemon, yaml);
    reload_until(daemon, "reloaded the configuration");
}

static inline const char *repeated(const char *part, size_t count)
{
    size_t size = strlen(part);
    char *whole = formatted("%*s", (int)(size * count), "");

    for (size_t i = 0; i < size * count; i++)
        whole[i] = part[i % size];
    return whole;
}

/* Repeats `part` until the daemon, which still answers `observer`, has stopped reading. */
static inline void send_until_stalled(struct wire *sender, const char *part, struct wire *observer)
{
    struct text bytes = text_of(repeated(part, 50000 / strlen(part)));
    ssize_t total = 0;

    for (int refusals = 0; refusals < 5;) {
        ssize_t size =
            send(wire_socket(sender), bytes.data, bytes.size, MSG_DONTWAIT | MSG_NOSIGNAL);

        refusals = size > 0 ? 0 : refusals + 1;
        total += size;
        ck_assert_msg(total < 64 << 20, "the daemon reads without limit");
        expect(observer, "PONG", "PING");
    }
}

/* Parses lines that must each be a whole JSON object, into an array that the caller frees. */
static inline json_t *json_lines(const char *lines)
{
    json_t *all = json_array();

    for (struct text rest = text_of(lines); rest.size > 0;) {
        struct text line = text_cut(&rest, '\n');
        json_t *object = json_loadb(line.data, line.size, 0, NULL);

        if (!json_is_object(object))
            ck_abort_msg("not a JSON object: %.*s", TEXT_ARGS(line));
        json_array_append_new(all, object);
    }
    return all;
}

#endif
