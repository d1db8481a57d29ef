#include "service/answer.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "protocol/names.h"
#include "service/state.h"

#define MESSAGE_SIZE 768

static void add_in_resp(struct reply *reply, struct text text)
{
    if (reply->framing == FRAMING_RESP)
        buffer_add(&reply->bytes, text);
}

void answer_simply(struct reply *reply, struct text word)
{
    add_in_resp(reply, TEXT("+"));
    buffer_add(&reply->bytes, word);
    add_in_resp(reply, TEXT("\r\n"));
}

void answer_ok(struct reply *reply, unsigned field_count)
{
    char array[] = "*1\r\n$2\r\nOK\r\n";

    array[1] = (char)('1' + field_count);
    buffer_add(&reply->bytes, reply->framing == FRAMING_RESP ? TEXT(array) : TEXT("OK"));
}

static void add_field(struct reply *reply, struct text key, struct text value)
{
    struct buffer *out = &reply->bytes;

    if (reply->framing == FRAMING_RESP) {
        buffer_add(out, TEXT("$"));
        buffer_add_number(out, key.size + value.size);
        buffer_add(out, TEXT("\r\n"));
    } else {
        buffer_add(out, TEXT(" "));
    }
    buffer_add(out, key);
    buffer_add(out, value);
    add_in_resp(reply, TEXT("\r\n"));
}

void answer_field(struct reply *reply, struct text field)
{
    add_field(reply, TEXT(""), field);
}

void answer_number(struct reply *reply, struct text key, uint64_t number)
{
    char space[NUMBER_DIGITS_MAX];

    add_field(reply, key, text_from_number(space, number));
}

void answer_busy(struct reply *reply, const struct lease *holder, size_t waiters, bool cancelled,
                 lease_time now)
{
    struct buffer *out = &reply->bytes;
    struct lease_view view = {0};

    if (holder != NULL)
        lease_describe(holder, &view);
    add_in_resp(reply, TEXT("-"));
    buffer_add(out, TEXT("BUSY ttl_ms="));
    buffer_add_number(out, holder != NULL ? whole_milliseconds(lease_remaining(holder, now)) : 0);
    buffer_add(out, TEXT(" waiters="));
    buffer_add_number(out, waiters);
    if (view.owner.size > 0) {
        buffer_add(out, TEXT(" owner="));
        word_write(out, view.owner);
    }
    if (cancelled)
        buffer_add(out, TEXT(" reason=cancelled"));
    add_in_resp(reply, TEXT("\r\n"));
}

void answer_lost(struct reply *reply, const char *reason)
{
    add_in_resp(reply, TEXT("-"));
    buffer_add(&reply->bytes, TEXT("LOST"));
    if (reason != NULL) {
        buffer_add(&reply->bytes, TEXT(" reason="));
        buffer_add(&reply->bytes, text_of(reason));
    }
    add_in_resp(reply, TEXT("\r\n"));
}

bool answer_error(struct reply *reply, enum error_code code, const char *format, ...)
{
    char message[MESSAGE_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    make_printable(message);

    add_in_resp(reply, TEXT("-"));
    buffer_printf(&reply->bytes, "ERR %s %s", error_code_name(code), message);
    add_in_resp(reply, TEXT("\r\n"));
    reply->client->service->metrics.errors[code]++;
    return false;
}

static void answer_grace(struct reply *reply, duration left, const char *explanation)
{
    answer_error(reply, ERROR_UNAVAILABLE, "reason=grace retry_ms=%" PRIu64 " %s",
                 whole_milliseconds(time_round_up(left)), explanation);
}

void answer_unconfirmed(struct reply *reply)
{
    const struct service *service = reply->client->service;
    struct store_status status;

    store_status(service->store, &status, service->now);
    answer_grace(reply, status.grace_left,
                 "this lease is unconfirmed, since Redis may have lost it; a holder that is still "
                 "within its deadline keeps it with RECLAIM");
}

void answer_unavailable(struct reply *reply)
{
    const struct service *service = reply->client->service;
    struct store_status status;

    store_status(service->store, &status, service->now);
    if (service->stopping)
        answer_error(reply, ERROR_UNAVAILABLE, "this daemon is stopping; reconnect and try again");
    else if (status.state == STORE_GRACE)
        answer_grace(
            reply, status.grace_left,
            status.first_start
                ? "this is a first start, unless everything was lost, so nothing is "
                  "granted yet; if the namespace is new, run `picket init`"
                : "earlier leases may still be held, so nothing is granted until they "
                  "must have ended; an admin who knows better can run `picket resume --force`");
    else if (status.state == STORE_STANDBY)
        answer_error(reply, ERROR_UNAVAILABLE, "another daemon took over; reconnect and try again");
    else
        answer_error(reply, ERROR_UNAVAILABLE, "%s; try again",
                     status.problem != NULL && status.problem[0] != '\0'
                         ? status.problem
                         : "Redis did not confirm in time");
}
