/* The calls that keep no state: leases by name and token, reports and administration. */
#include <stdlib.h>

#include "client/driver.h"
#include "client/failure.h"
#include "client/request.h"
#include "protocol/names.h"

struct query {
    struct caller caller;
    struct buffer request;
};

static bool start(struct query *query, struct picket *client, int64_t wait_ms, int64_t timeout_ms)
{
    query->request = (struct buffer){0};
    return caller_init(&query->caller, client, wait_ms, timeout_ms);
}

static enum picket_result finish(struct query *query)
{
    struct caller *caller = &query->caller;

    if (query->request.failed) {
        answer_make(&caller->answer, PICKET_SYSTEM, "out of memory");
    } else {
        int entry = client_enter(caller->client);

        driver_call(caller, buffer_text(&query->request));
        client_leave(caller->client, entry);
    }
    buffer_free(&query->request);
    return failure_from_answer(&caller->answer);
}

static enum picket_result finish_with_number(struct query *query, const int64_t *field,
                                             int64_t *number)
{
    enum picket_result result = finish(query);

    if (number != NULL)
        *number = result == PICKET_OK ? *field : 0;
    return result;
}

static enum picket_result finish_with_json(struct query *query, char **json)
{
    enum picket_result result;

    query->caller.wants_json = true;
    result = finish(query);
    *json = query->caller.body;
    return result == PICKET_OK && *json == NULL ? failure_no_memory() : result;
}

static bool argument_label(const char *what, const char *label)
{
    if (label == NULL)
        return true;
    return argument_accept(what, strlen(label) > (size_t)2 * LOCK_NAME_MAX
                                     ? "is too long"
                                     : label_fault(text_of(label)));
}

enum picket_result picket_renew_token_with_sized(struct picket *client, const char *name,
                                                 picket_token fence,
                                                 const struct picket_renew_options *given,
                                                 size_t size, int64_t *remaining_ms,
                                                 int64_t *pin_ms)
{
    struct picket_renew_options options;
    enum picket_result result;
    struct query query;

    if (!argument_options(&options, sizeof options, given, size) || !argument_lease(name, fence) ||
        !argument_renewal(&options) || !start(&query, client, 0, options.timeout_ms))
        return PICKET_INVALID;
    request_renewal(&query.request, name, fence, &options, 0);
    query.caller.call.may_be_put_off = true;
    result = finish_with_number(&query, &query.caller.answer.ttl_ms, remaining_ms);
    if (pin_ms != NULL)
        *pin_ms = query.caller.answer.pin_ms;
    return result;
}

enum picket_result picket_renew_token(struct picket *client, const char *name, picket_token fence,
                                      int64_t ttl_ms, int64_t timeout_ms, int64_t *remaining_ms)
{
    const struct picket_renew_options options = {.ttl_ms = ttl_ms, .timeout_ms = timeout_ms};

    return picket_renew_token_with(client, name, fence, &options, remaining_ms, NULL);
}

enum picket_result picket_release_token(struct picket *client, const char *name, picket_token fence,
                                        int64_t timeout_ms)
{
    enum picket_result result;
    struct query query;

    if (!argument_lease(name, fence) || !start(&query, client, 0, timeout_ms))
        return PICKET_INVALID;
    request_start(&query.request, "RELEASE", name, fence);
    result = finish(&query);
    if (result == PICKET_LOST && query.caller.call.in_doubt &&
        query.caller.answer.reason == REASON_RELEASED)
        return PICKET_OK; /* by an earlier copy of this request */
    return result;
}

enum picket_result picket_check_token(struct picket *client, const char *name, picket_token fence,
                                      int64_t wait_ms, int64_t timeout_ms, int64_t *remaining_ms)
{
    struct query query;

    if (!argument_lease(name, fence) || !start(&query, client, wait_ms, timeout_ms))
        return PICKET_INVALID;
    request_start(&query.request, "CHECK", name, fence);
    query.caller.call.may_be_put_off = true;
    return finish_with_number(&query, &query.caller.answer.ttl_ms, remaining_ms);
}

static enum picket_result report_on_name(struct picket *client, const char *verb, const char *name,
                                         int64_t timeout_ms, char **json)
{
    struct query query;

    *json = NULL;
    if (!argument_name(name) || !start(&query, client, 0, timeout_ms))
        return PICKET_INVALID;
    request_start(&query.request, verb, name, 0);
    return finish_with_json(&query, json);
}

enum picket_result picket_status(struct picket *client, const char *name, int64_t timeout_ms,
                                 char **json)
{
    return report_on_name(client, "STATUS", name, timeout_ms, json);
}

enum picket_result picket_history(struct picket *client, const char *name, int64_t timeout_ms,
                                  char **json)
{
    return report_on_name(client, "HISTORY", name, timeout_ms, json);
}

static const char *watch_state_fault(const struct picket_watch_state *state)
{
    if (state == NULL || memchr(state->version, '\0', sizeof state->version) == NULL)
        return "must start zeroed";
    return label_fault(text_of(state->version));
}

enum picket_result picket_watch_sized(struct picket *client, const char *name,
                                      struct picket_watch_state *state,
                                      const struct picket_watch_options *given, size_t size,
                                      char **json)
{
    struct picket_watch_options options;
    enum picket_result result;
    struct query query;

    *json = NULL;
    if (!argument_options(&options, sizeof options, given, size) || !argument_name(name) ||
        !argument_accept("the watch's state", watch_state_fault(state)) ||
        !start(&query, client, options.wait_ms, options.timeout_ms) ||
        !caller_set_canceller(&query.caller, options.canceller))
        return PICKET_INVALID;
    request_start(&query.request, "WATCH", name, 0);
    request_add_text(&query.request, "version", state->version);
    result = finish_with_json(&query, json);
    if (*json != NULL)
        (void)text_copy(state->version, sizeof state->version,
                        report_field(text_of(*json), "version"));
    return result;
}

static enum picket_result report(struct picket *client, const char *verb, const char *prefix,
                                 const char *cursor, uint32_t count, int64_t timeout_ms,
                                 char **json)
{
    struct query query;

    *json = NULL;
    if (!argument_label("the prefix", prefix) || !argument_label("the cursor", cursor) ||
        !start(&query, client, 0, timeout_ms))
        return PICKET_INVALID;
    request_start(&query.request, verb, NULL, 0);
    request_add_text(&query.request, "prefix", prefix);
    request_add_text(&query.request, "cursor", cursor);
    request_add_number(&query.request, "count", count);
    return finish_with_json(&query, json);
}

enum picket_result picket_list(struct picket *client, const char *prefix, const char *cursor,
                               uint32_t count, int64_t timeout_ms, char **json)
{
    return report(client, "LIST", prefix, cursor, count, timeout_ms, json);
}

enum picket_result picket_stats(struct picket *client, int64_t timeout_ms, char **json)
{
    return report(client, "STATS", NULL, NULL, 0, timeout_ms, json);
}

enum picket_result picket_members(struct picket *client, int64_t timeout_ms, char **json)
{
    return report(client, "MEMBERS", NULL, NULL, 0, timeout_ms, json);
}

enum picket_result picket_doctor(struct picket *client, int64_t timeout_ms, char **json)
{
    return report(client, "DOCTOR", NULL, NULL, 0, timeout_ms, json);
}

enum picket_result picket_top(struct picket *client, const char *cursor, int64_t timeout_ms,
                              char **json)
{
    return report(client, "TOP", NULL, cursor, 0, timeout_ms, json);
}

enum picket_result picket_revoke(struct picket *client, const char *name, picket_token fence,
                                 bool now, int64_t timeout_ms, int64_t *free_in_ms)
{
    struct query query;

    if (!argument_name(name) || !start(&query, client, 0, timeout_ms))
        return PICKET_INVALID;
    query.caller.call.once = fence == 0; /* a second copy could hit the next holder */
    request_start(&query.request, "REVOKE", name, 0);
    request_add_number(&query.request, "token", fence);
    request_add_text(&query.request, "now", now ? "yes" : NULL);
    return finish_with_number(&query, &query.caller.answer.free_in_ms, free_in_ms);
}

static enum picket_result end_grace(struct picket *client, const char *verb, int64_t timeout_ms)
{
    struct query query;

    if (!start(&query, client, 0, timeout_ms))
        return PICKET_INVALID;
    request_start(&query.request, verb, NULL, 0);
    return finish(&query);
}

enum picket_result picket_resume(struct picket *client, int64_t timeout_ms)
{
    return end_grace(client, "RESUME", timeout_ms);
}

enum picket_result picket_init(struct picket *client, int64_t timeout_ms)
{
    return end_grace(client, "INIT", timeout_ms);
}
