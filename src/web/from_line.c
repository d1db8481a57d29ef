#include "web/from_line.h"

#include <stdlib.h>

#include "base/memory.h"
#include "core/json_out.h"
#include "protocol/words.h"

#define KEY_SIZE 32

static bool contains(struct text text, const char *part)
{
    return memmem(text.data, text.size, part, strlen(part)) != NULL;
}

/* It goes by the key, since a label may look like a number. */
static bool is_numeric(struct text key)
{
    return (key.size > 3 && word_is((struct text){key.data + key.size - 3, 3}, "_ms")) ||
           word_is(key, "waiters") || word_is(key, "slot");
}

static void add_field(struct buffer *out, struct text key, struct text value)
{
    char name[KEY_SIZE];
    uint64_t number;

    if (!text_copy(name, sizeof name, key))
        return;
    if (is_numeric(key) && text_to_number(value, &number))
        out_number(out, name, number);
    else
        out_text(out, name, value);
}

/* Adds each `key=value`. A bare number is the token. */
static void add_fields(struct buffer *out, struct text words)
{
    struct word_reader reader = {words, must_allocate(words.size + 1), NULL};
    char *scratch = reader.scratch;
    struct text word;
    struct text key;
    struct text value;
    token bare;

    while (word_read(&reader, &word)) {
        if (word_split(word, &key, &value))
            add_field(out, key, value);
        else if (text_to_number(word, &bare))
            out_number(out, "token", bare);
    }
    free(scratch);
}

/* One code covers both a request that can never pass, and a daemon that is full for now. */
static enum http_status status_of_limit(struct text message)
{
    static const char *const about_the_request[] = {" is longer than ",     " is above lease.",
                                                    "a lease has at most",  "a semaphore has",
                                                    "a request is at most", "holding"};

    for (size_t i = 0; i < COUNT_OF(about_the_request); i++) {
        if (contains(message, about_the_request[i]))
            return HTTP_STATUS_BAD_REQUEST;
    }
    return HTTP_STATUS_TOO_MANY_REQUESTS;
}

static enum http_status status_of(enum error_code code, struct text message)
{
    switch (code) {
    case ERROR_SYNTAX:
        return HTTP_STATUS_BAD_REQUEST;
    case ERROR_LIMIT:
        return status_of_limit(message);
    case ERROR_CONFLICT:
        return HTTP_STATUS_CONFLICT;
    case ERROR_AUTH:
        return HTTP_STATUS_UNAUTHORIZED;
    case ERROR_DENIED:
        return HTTP_STATUS_FORBIDDEN;
    case ERROR_NOTLEADER:
    case ERROR_UNAVAILABLE:
        break;
    }
    return HTTP_STATUS_SERVICE_UNAVAILABLE;
}

/* Takes the `key=value` words off the front of a message. */
static struct text cut_fields(struct text *message)
{
    struct text fields = {message->data, 0};

    for (struct text rest = *message; contains(text_cut(&rest, ' '), "="); *message = rest)
        fields.size = (size_t)(rest.data - fields.data);
    return fields;
}

static void start_error(struct web_response *response, struct text message)
{
    struct text name = text_cut(&message, ' ');
    enum error_code code = ERROR_UNAVAILABLE;

    (void)error_code_parse(name, &code);

    struct text leader = code == ERROR_NOTLEADER ? text_cut(&message, ' ') : TEXT("");
    struct text fields =
        text_starts_with(message, TEXT("reason=")) ? cut_fields(&message) : TEXT("");

    response_start_error(response, status_of(code, message), name, message);
    if (leader.size > 0)
        out_text(&response->body, "leader", leader);
    add_fields(&response->body, fields);
}

void response_from_line(struct web_response *response, struct text reply)
{
    struct text outcome = text_cut(&reply, ' ');

    response_start(response, HTTP_STATUS_OK);
    if (text_starts_with(reply, TEXT("{"))) {
        buffer_add(&response->body, reply);
        return;
    }
    if (word_is(outcome, "ERR")) {
        start_error(response, reply);
    } else if (word_is(outcome, "BUSY")) {
        response_start_error(response, HTTP_STATUS_CONFLICT, outcome,
                             TEXT("the lock is taken, and was not granted"));
        add_fields(&response->body, reply);
    } else if (word_is(outcome, "LOST")) {
        response_start_error(response, HTTP_STATUS_GONE, outcome,
                             TEXT("this token does not hold this lock"));
        add_fields(&response->body, reply);
    } else {
        out_begin(&response->body);
        add_fields(&response->body, reply);
    }
    out_end_object(&response->body);
}
