#include "client/answer.h"

#include <stdio.h>
#include <stdlib.h>

#include "protocol/errors.h"
#include "protocol/words.h"

/* Only a deadlock among long names has more. */
#define USUAL_FIELDS_SIZE 1024

/* The server's clock may run one part in this many faster than ours. NTP slews by half of that. */
#define DRIFT_DIVISOR 1000

const char REASON_CANCELLED[] = "cancelled", REASON_DEADLINE[] = "deadline",
           REASON_FORKED[] = "forked", REASON_GRACE[] = "grace", REASON_MAX_HOLD[] = "max_hold",
           REASON_RELEASED[] = "released", REASON_UNKNOWN[] = "unknown";

static const enum picket_result error_results[ERROR_CODE_COUNT] = {
    [ERROR_SYNTAX] = PICKET_INVALID,          [ERROR_LIMIT] = PICKET_LIMIT,
    [ERROR_CONFLICT] = PICKET_CONFLICT,       [ERROR_AUTH] = PICKET_DENIED,
    [ERROR_DENIED] = PICKET_DENIED,           [ERROR_NOTLEADER] = PICKET_UNAVAILABLE,
    [ERROR_UNAVAILABLE] = PICKET_UNAVAILABLE,
};

static const char *find_reason(struct text word)
{
    static const char *const reasons[] = {"expired",       "revoked",       "displaced",
                                          REASON_RELEASED, REASON_MAX_HOLD, REASON_GRACE,
                                          REASON_CANCELLED};

    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (word_is(word, reasons[i]))
            return reasons[i];
    return REASON_UNKNOWN;
}

static int64_t *find_number(struct answer *answer, struct text key)
{
    static const struct {
        const char *key;
        size_t offset;
    } numbers[] = {
        {"ttl_ms", offsetof(struct answer, ttl_ms)},
        {"pin_ms", offsetof(struct answer, pin_ms)},
        {"waited_ms", offsetof(struct answer, waited_ms)},
        {"slot", offsetof(struct answer, slot)},
        {"waiters", offsetof(struct answer, waiters)},
        {"retry_ms", offsetof(struct answer, retry_ms)},
        {"free_in_ms", offsetof(struct answer, free_in_ms)},
    };

    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (word_is(key, numbers[i].key))
            return (int64_t *)(void *)((char *)answer + numbers[i].offset);
    return NULL;
}

static void read_field(struct answer *answer, struct text key, struct text value)
{
    int64_t *field = find_number(answer, key);
    uint64_t number;

    if (field != NULL && text_to_number(value, &number) && number < FOREVER / MILLISECOND)
        *field = (int64_t)number;
    else if (word_is(key, "reason") && word_is(value, "deadlock") && answer->result == PICKET_BUSY)
        answer->result = PICKET_DEADLOCK;
    else if (word_is(key, "reason"))
        answer->reason = find_reason(value);
    else if (word_is(key, "owner"))
        (void)text_copy(answer->owner, sizeof answer->owner, value);
}

static bool read_fields(struct answer *answer, struct text fields)
{
    char space[USUAL_FIELDS_SIZE];
    char *scratch = fields.size <= sizeof space ? space : malloc(fields.size);
    struct word_reader reader = {.rest = fields, .scratch = scratch};
    struct text word, key, value;
    token number;

    if (scratch == NULL)
        return false;
    while (word_read(&reader, &word)) {
        if (word_split(word, &key, &value))
            read_field(answer, key, value);
        else if (answer->token == 0 && text_to_number(word, &number))
            answer->token = number;
    }
    if (scratch != space)
        free(scratch);
    if (answer->result == PICKET_DEADLOCK)
        answer->body = fields;
    return reader.fault == NULL;
}

void answer_copy_field(struct text fields, const char *key, char *value, size_t capacity)
{
    char *scratch = malloc(fields.size + 1);
    struct word_reader reader = {.rest = fields, .scratch = scratch};
    struct text word, name, found;

    value[0] = '\0';
    while (scratch != NULL && word_read(&reader, &word)) {
        if (word_split(word, &name, &found) && word_is(name, key) &&
            !text_copy(value, capacity, found))
            (void)snprintf(value, capacity, "%.*s...", (int)(capacity - sizeof "..."), found.data);
    }
    free(scratch);
}

/* An error's message is prose, in which quotes need not pair up. */
static void read_error(struct answer *answer, struct text rest)
{
    enum error_code code = ERROR_SYNTAX;
    struct text key, value;

    (void)error_code_parse(text_cut(&rest, ' '), &code);
    answer->result = error_results[code];
    answer->not_leader = code == ERROR_NOTLEADER;
    answer->signed_out = code == ERROR_AUTH;
    (void)snprintf(answer->message, sizeof answer->message, "%.*s", TEXT_ARGS(rest));
    while (code == ERROR_UNAVAILABLE && rest.size > 0)
        if (word_split(text_cut(&rest, ' '), &key, &value))
            read_field(answer, key, value);
}

void answer_make(struct answer *answer, enum picket_result result, const char *message)
{
    *answer = (struct answer){.result = result, .slot = -1, .reason = REASON_UNKNOWN};
    (void)text_copy(answer->message, sizeof answer->message, text_of(message));
}

bool answer_read(struct answer *answer, struct text line)
{
    struct text word = text_cut(&line, ' ');

    answer_make(answer, PICKET_OK, "");
    if (text_starts_with(word, TEXT("@"))) {
        if (!text_to_number((struct text){word.data + 1, word.size - 1}, &answer->tag))
            return false;
        word = text_cut(&line, ' ');
    }
    if (word_is(word, "OK") && text_starts_with(line, TEXT("{"))) {
        answer->body = line;
        return true;
    }
    if (word_is(word, "ERR")) {
        read_error(answer, line);
        return true;
    }
    if (word_is(word, "BUSY"))
        answer->result = PICKET_BUSY;
    else if (word_is(word, "LOST"))
        answer->result = PICKET_LOST;
    else if (!word_is(word, "OK") && !word_is(word, "PONG"))
        return false;
    return read_fields(answer, line);
}

/* Inside a JSON string the quotes would be escaped, so a match is always a key. */
struct text report_field(struct text report, const char *key)
{
    char label[32];
    size_t size = (size_t)snprintf(label, sizeof label, "\"%s\":", key);
    const char *found = report.size > 0 ? memmem(report.data, report.size, label, size) : NULL;

    if (found == NULL)
        return TEXT("");

    struct text rest = {found + size, report.size - (size_t)(found - report.data) - size};

    if (text_starts_with(rest, TEXT("\""))) {
        size_t end = 1;

        while (end < rest.size && rest.data[end] != '"')
            end += rest.data[end] == '\\' ? 2 : 1;
        return end < rest.size ? (struct text){rest.data + 1, end - 1} : TEXT("");
    }
    rest = text_cut(&rest, ',');
    return text_cut(&rest, '}');
}

mono_time answer_safe_until(const struct answer *answer, mono_time sent_at)
{
    duration promised = (answer->waited_ms + answer->ttl_ms) * MILLISECOND;

    return sent_at + promised - promised / DRIFT_DIVISOR;
}
