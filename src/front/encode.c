#include "front/encode.h"

struct encoder {
    struct buffer *out;
    bool resp;
};

static void add_in_resp(struct encoder encoder, struct text text)
{
    if (encoder.resp)
        buffer_add(encoder.out, text);
}

void encode_word(struct buffer *out, enum framing framing, struct text word)
{
    struct encoder encoder = {out, framing == FRAMING_RESP};

    add_in_resp(encoder, TEXT("+"));
    buffer_add(out, word);
    add_in_resp(encoder, TEXT("\r\n"));
}

/* Starts an OK that `field_count` fields will follow: in RESP, an array. */
static void add_ok(struct encoder encoder, unsigned field_count)
{
    char array[] = "*1\r\n$2\r\nOK\r\n";

    array[1] = (char)('1' + field_count);
    buffer_add(encoder.out, encoder.resp ? TEXT(array) : TEXT("OK"));
}

/* `key` ends with its `=`, or is empty. */
static void add_field(struct encoder encoder, struct text key, struct text value)
{
    if (encoder.resp) {
        buffer_add(encoder.out, TEXT("$"));
        buffer_add_number(encoder.out, key.size + value.size);
        buffer_add(encoder.out, TEXT("\r\n"));
    } else {
        buffer_add(encoder.out, TEXT(" "));
    }
    buffer_add(encoder.out, key);
    buffer_add(encoder.out, value);
    add_in_resp(encoder, TEXT("\r\n"));
}

void encode_string(struct buffer *out, struct text string)
{
    add_field((struct encoder){out, true}, TEXT(""), string);
}

static void add_number(struct encoder encoder, struct text key, uint64_t number)
{
    char space[NUMBER_DIGITS_MAX];

    add_field(encoder, key, text_from_number(space, number));
}

static void add_lease(struct encoder encoder, const struct result *result)
{
    bool is_grant = result->kind == RESULT_GRANT;

    add_ok(encoder, 2U + is_grant + result->has_slot + (result->pin > 0));
    add_number(encoder, TEXT(""), result->token);
    add_number(encoder, TEXT("ttl_ms="), whole_milliseconds(result->ttl));
    if (is_grant)
        add_number(encoder, TEXT("waited_ms="), whole_milliseconds(result->waited));
    if (result->has_slot)
        add_number(encoder, TEXT("slot="), result->slot);
    if (result->pin > 0)
        add_number(encoder, TEXT("pin_ms="), whole_milliseconds(result->pin));
}

static void add_label(struct buffer *out, struct text key, struct text label)
{
    if (label.size == 0)
        return;
    buffer_add(out, key);
    word_write(out, label);
}

static void add_busy(struct buffer *out, const struct result *result)
{
    struct busy_parts parts = result_busy_parts(result);

    buffer_add(out, TEXT("BUSY ttl_ms="));
    buffer_add_number(out, whole_milliseconds(result->ttl));
    buffer_add(out, TEXT(" waiters="));
    buffer_add_number(out, result->waiters);
    add_label(out, TEXT(" owner="), parts.owner);
    if (result->cancelled)
        buffer_add(out, TEXT(" reason=cancelled"));
    if (result->deadlocked)
        buffer_add(out, TEXT(" reason=deadlock"));
    add_label(out, TEXT(" cycle="), parts.cycle);
    add_label(out, TEXT(" owners="), parts.owners);
}

/* In RESP all of these are errors. */
static void add_refusal(struct encoder encoder, const struct result *result)
{
    add_in_resp(encoder, TEXT("-"));
    if (result->kind == RESULT_BUSY)
        add_busy(encoder.out, result);
    else if (result->kind == RESULT_LOST)
        buffer_printf(encoder.out, "LOST%s%s", result->has_reason ? " reason=" : "",
                      result->has_reason ? lease_end_name(result->reason) : "");
    else
        buffer_printf(encoder.out, "ERR %s %.*s", error_code_name(result->code),
                      TEXT_ARGS(buffer_text(&result->text)));
    add_in_resp(encoder, TEXT("\r\n"));
}

void encode_result(struct buffer *out, enum framing framing, const struct result *result)
{
    struct encoder encoder = {out, framing == FRAMING_RESP};

    switch (result->kind) {
    case RESULT_DONE:
        encode_word(out, framing, TEXT("OK"));
        break;
    case RESULT_RELEASED:
        add_ok(encoder, 0);
        break;
    case RESULT_GRANT:
    case RESULT_LEASE:
        add_lease(encoder, result);
        break;
    case RESULT_REVOKED:
        add_ok(encoder, 1);
        add_number(encoder, TEXT("free_in_ms="), whole_milliseconds(result->ttl));
        break;
    case RESULT_REPORT:
        add_ok(encoder, 1);
        add_field(encoder, TEXT(""), buffer_text(&result->text));
        break;
    default:
        add_refusal(encoder, result);
    }
}
