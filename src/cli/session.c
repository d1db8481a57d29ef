#include "cli/session.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "cli/display.h"

#define PROBE_TIMEOUT_MS 500

static const struct {
    const char *name;
    enum exit_status status;
} outcomes[] = {
    [PICKET_OK] = {"ok", EXIT_OK},
    [PICKET_BUSY] = {"busy", EXIT_REFUSED},
    [PICKET_LOST] = {"lost", EXIT_REFUSED},
    [PICKET_CANCELLED] = {"cancelled", EXIT_UNAVAILABLE},
    [PICKET_UNAVAILABLE] = {"unavailable", EXIT_UNAVAILABLE},
    [PICKET_DENIED] = {"denied", EXIT_DENIED},
    [PICKET_INVALID] = {"invalid", EXIT_USAGE},
    [PICKET_CONFLICT] = {"conflict", EXIT_USAGE},
    [PICKET_LIMIT] = {"limit", EXIT_UNAVAILABLE},
    [PICKET_SYSTEM] = {"system", EXIT_SYSTEM},
    [PICKET_DEADLOCK] = {"deadlock", EXIT_REFUSED},
};

static void print_failure_as_json(const struct picket_failure *failure)
{
    json_t *object = json_pack("{ss}", "error", outcomes[failure->result].name);

    json_object_set_new(object, "message", json_string(failure->message));
    if (failure->reason[0] != '\0')
        json_object_set_new(object, "reason", json_string(failure->reason));
    if (failure->owner[0] != '\0')
        json_object_set_new(object, "owner", json_string(failure->owner));
    if (failure->result == PICKET_BUSY) {
        json_object_set_new(object, "ttl_ms", json_integer(failure->ttl_ms));
        json_object_set_new(object, "waiters", json_integer(failure->waiters));
    }
    if (failure->result == PICKET_DEADLOCK) {
        json_object_set_new(object, "cycle", json_string(failure->cycle));
        json_object_set_new(object, "owners", json_string(failure->owners));
    }
    if (failure->retry_ms > 0)
        json_object_set_new(object, "retry_ms", json_integer(failure->retry_ms));
    print_json(object);
}

const char *grace_advice(const struct picket_failure *failure)
{
    const char *words = strstr(failure->message, "retry_ms=");

    if (words == NULL)
        return failure->message;
    words += strcspn(words, " ");
    return words + strspn(words, " ");
}

bool describe_grace(const json_t *stats, char line[GRACE_LINE_SIZE])
{
    bool is_first = json_is_true(json_object_get(stats, "first_start"));

    (void)snprintf(line, GRACE_LINE_SIZE, "grace period: nothing is granted for another %s; %s",
                   spell_ms(field_number(stats, "grace_ms")).text,
                   is_first ? "if this is a first start, run picket init"
                            : "holders that have not reclaimed may be missing");
    return strcmp(field_text(stats, "state"), "grace") == 0;
}

enum picket_result session_leader_stats(struct picket *client, json_t **stats)
{
    char *text;
    enum picket_result result = picket_stats(client, 0, &text);
    const json_t *member;
    size_t i;

    if (result != PICKET_OK)
        return result;
    *stats = session_parse(text);
    if (strcmp(field_text(*stats, "role"), "standby") != 0)
        return PICKET_OK;
    json_decref(*stats);
    if ((result = picket_members(client, 0, &text)) != PICKET_OK)
        return result;
    json_t *report = session_parse(text);

    *stats = json_object();
    json_array_foreach (json_object_get(report, "members"), i, member) {
        if (strcmp(field_text(member, "role"), "leader") == 0)
            json_object_update(*stats, json_object_get(member, "stats"));
    }
    json_decref(report);
    return PICKET_OK;
}

void session_mention_grace(struct picket *client)
{
    char line[GRACE_LINE_SIZE];
    json_t *stats;

    if (session_leader_stats(client, &stats) != PICKET_OK)
        return;
    (void)fflush(stdout);
    if (describe_grace(stats, line))
        complain("%s", line);
    json_decref(stats);
}

/* Returns NULL if no daemon answers at once. */
static json_t *probe(const struct options *options)
{
    struct picket *client;
    char *text = NULL;

    if (picket_open(&options->server, &client) != PICKET_OK)
        return NULL;
    enum picket_result result = picket_stats(client, PROBE_TIMEOUT_MS, &text);

    picket_close(client);
    return result == PICKET_OK ? session_parse(text) : NULL;
}

/*
 * A daemon without Redis holds a request for longer than -n waits, so the failure may tell only of
 * silence. It still answers STATS, with the cause.
 */
static void explain_unavailable(const struct options *options, const char *first_message)
{
    char message[MESSAGE_SIZE];

    /* The probe replaces the thread's last failure. */
    (void)snprintf(message, sizeof message, "%s", first_message);
    json_t *stats = probe(options);
    const char *problem = field_text(stats, "problem");
    size_t size = strlen(message);

    if (strstr(message, problem) == NULL)
        (void)snprintf(message + size, sizeof message - size, "; the daemon cannot serve: %s",
                       problem);
    if (options->json)
        print_failure_as_json(&(struct picket_failure){
            .result = PICKET_UNAVAILABLE, .message = message, .reason = "", .owner = ""});
    complain("%s", message);
    if (stats == NULL && options->server.servers == NULL)
        complain("is picketd running? For one elsewhere, give --server or set PICKET_SERVER");
    json_decref(stats);
}

static void print_trouble(const struct options *options, const struct picket_failure *failure)
{
    if (strcmp(failure->reason, "grace") == 0) {
        complain("the server is in a grace period for another %s: %s",
                 spell_ms(failure->retry_ms).text, grace_advice(failure));
        return;
    }
    complain("%s", failure->message);
    if (failure->result == PICKET_DENIED && options->server.user == NULL &&
        strstr(failure->message, "AUTH") != NULL)
        complain("to sign in, give --user and --secret-file");
}

int session_explain(const struct options *options)
{
    const struct picket_failure *failure = picket_last_failure();
    enum exit_status status = outcomes[failure->result].status;

    if (failure->result == PICKET_UNAVAILABLE && failure->reason[0] == '\0') {
        explain_unavailable(options, failure->message);
        return (int)status;
    }
    if (options->json)
        print_failure_as_json(failure);

    /* A fault in the caller's locking, which -q and -E 0 must not pass off as a busy lock. */
    if (failure->result == PICKET_DEADLOCK) {
        complain("deadlock: %.1400s, held by %.600s", failure->cycle, failure->owners);
        complain("gave up waiting for %s; take these locks in one order, or together with --and",
                 options->names[0]);
        return EXIT_REFUSED;
    }
    if (status != EXIT_REFUSED) {
        print_trouble(options, failure);
        return (int)status;
    }

    /* With -E 0 a busy lock is expected, and cron would mail whatever is said about it. */
    if (!options->quiet && !options->json && options->refused_status != 0)
        complain("%s: %s", options->names[0], failure->message);
    return (int)options->refused_status;
}

struct picket *session_open(const struct options *options)
{
    struct picket *client;

    if (picket_open(&options->server, &client) != PICKET_OK)
        exit(session_explain(options));
    return client;
}

int session_close(const struct options *options, struct picket *client, enum picket_result result)
{
    int status = result == PICKET_OK ? EXIT_OK : session_explain(options);

    picket_close(client);
    return status;
}

static _Noreturn void refuse_report(const char *cause)
{
    complain("cannot read the server's report: %s", cause);
    exit(EXIT_UNAVAILABLE);
}

json_t *session_parse(char *report)
{
    json_error_t error = {.text = "it is not an object"};
    json_t *object = json_loads(report, 0, &error);

    free(report);
    if (!json_is_object(object))
        refuse_report(error.text);
    return object;
}

bool next_cursor(const char *page, char cursor[CURSOR_SIZE])
{
    const char *key = strstr(page, CURSOR_KEY);
    json_t *value = json_loads(key != NULL ? key + strlen(CURSOR_KEY) : "",
                               JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL);

    if (!json_is_string(value) ||
        !text_copy(cursor, CURSOR_SIZE, text_of(json_string_value(value))))
        refuse_report("it has no cursor");
    json_decref(value);
    return strcmp(cursor, "0") != 0;
}

void print_json_part(const json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(9));

    if (text == NULL)
        out_of_memory();
    print_json_text(text_of(text));
    free(text);
}

void print_json(json_t *value)
{
    print_json_part(value);
    putchar('\n');
    json_decref(value);
}

const char *field_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text != NULL ? text : "";
}

int64_t field_number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool field_flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}
