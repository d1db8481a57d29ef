#include "web/to_line.h"

#include <event2/http.h>
#include <jansson.h>
#include <math.h>
#include <sodium/utils.h>
#include <stdlib.h>

#include "base/memory.h"
#include "protocol/words.h"

#define BYTE_ORDER_MARK TEXT("\xef\xbb\xbf")

/* The fields of one request, sorted into the places that they have in a line. */
struct draft {
    struct line *line;
    enum positionals positionals;
    struct web_response *refusal;
    struct buffer name;
    struct buffer token;
    struct buffer options;
    struct buffer value; /* of the JSON field in hand */
};

static bool refuse_field(const struct draft *draft, struct text key, const char *fault)
{
    return response_refuse(draft->refusal, HTTP_STATUS_BAD_REQUEST, ERROR_SYNTAX, "\"%.*s\" %s",
                           EXCERPT(key), fault);
}

static bool has_line_break(struct text text)
{
    return memchr(text.data, '\n', text.size) != NULL || memchr(text.data, '\r', text.size) != NULL;
}

static bool is_plain_key(struct text key)
{
    for (size_t i = 0; i < key.size; i++) {
        if ((unsigned char)key.data[i] <= '"' || key.data[i] == '=')
            return false;
    }
    return key.size > 0;
}

static struct buffer *positional_for(struct draft *draft, struct text key)
{
    bool takes_token = draft->positionals == TAKES_NAME_AND_TOKEN;

    if ((takes_token || draft->positionals == TAKES_NAME) && word_is(key, "name"))
        return &draft->name;
    return takes_token && word_is(key, "token") ? &draft->token : NULL;
}

static bool add_field(struct draft *draft, struct text key, struct text value)
{
    struct buffer *out = positional_for(draft, key);

    if (!is_plain_key(key))
        return refuse_field(draft, key, "is not the name of a field");
    if (has_line_break(value))
        return refuse_field(draft, key, "holds a control character");
    if (out != NULL && buffer_size(out) > 0)
        return refuse_field(draft, key, "is given twice");
    if (value.size == 0 && word_is(key, "token"))
        return refuse_field(draft, key, "is empty: pass the number that acquire returned");
    if (draft->positionals == TAKES_WORDS)
        return refuse_field(draft, key, "is an unknown option: this verb takes none");
    if (out == NULL) {
        out = &draft->options;
        buffer_add(out, TEXT(" "));
        buffer_add(out, key);
        buffer_add(out, TEXT("="));
    }
    word_write(out, value);
    draft->line->has_wait |= word_is(key, "wait");
    return true;
}

/* The caller frees its data. */
static struct text decode(struct text encoded)
{
    char *copy = memcpy(must_allocate(encoded.size + 1), encoded.data, encoded.size);
    struct text decoded;

    decoded.data = evhttp_uridecode(copy, 1, &decoded.size);
    free(copy);
    if (decoded.data == NULL)
        out_of_memory();
    return decoded;
}

static bool add_form(struct draft *draft, struct text form)
{
    bool is_good = true;

    while (is_good && form.size > 0) {
        struct text pair = text_cut(&form, '&');
        struct text key;
        struct text value;

        if (pair.size == 0)
            continue;
        if (!word_split(pair, &key, &value))
            return refuse_field(draft, pair, "needs = and a value; in a value, write & as %26");
        key = decode(key);
        value = decode(value);
        is_good = add_field(draft, key, value);
        free((char *)key.data);
        free((char *)value.data);
    }
    return is_good;
}

/* Some encoders write every number as a fraction, or a token with an exponent. */
static bool spell_number(const json_t *value, struct buffer *out)
{
    double real = json_real_value(value);

    if (json_is_integer(value) && json_integer_value(value) >= 0)
        buffer_add_number(out, (uint64_t)json_integer_value(value));
    else if (json_is_real(value) && real >= 0 && real < (double)TOKEN_LIMIT && real == floor(real))
        buffer_add_number(out, (uint64_t)real);
    else if (json_is_number(value))
        buffer_printf(out, "%g", json_number_value(value));
    return json_is_number(value);
}

static struct text string_of(const json_t *value)
{
    return (struct text){json_string_value(value), json_string_length(value)};
}

static bool add_scalar(struct draft *draft, struct text key, const json_t *value)
{
    if (json_is_string(value))
        return add_field(draft, key, string_of(value));

    /* 1.10 and 1.1 are one number, but two names. */
    if ((word_is(key, "name") || word_is(key, "and")) && !json_is_integer(value))
        return refuse_field(draft, key, "must be a string; for several locks, use \"and\": [...]");
    if (json_is_boolean(value))
        return add_field(draft, key, json_is_true(value) ? TEXT("true") : TEXT("false"));
    buffer_clear(&draft->value);
    if (!spell_number(value, &draft->value))
        return refuse_field(draft, key, "must be a string, a number, true or false");
    return add_field(draft, key, buffer_text(&draft->value));
}

/* A line repeats `and`, and its only other lists are of tokens, with commas between them. */
static bool add_array(struct draft *draft, struct text key, const json_t *array)
{
    const json_t *item;
    size_t index;
    uint64_t number;

    buffer_clear(&draft->value);
    json_array_foreach (array, index, item) {
        if (word_is(key, "and")) {
            if (!add_scalar(draft, key, item))
                return false;
            continue;
        }
        buffer_add(&draft->value, index > 0 ? TEXT(",") : TEXT(""));
        if (json_is_string(item) && text_to_number(string_of(item), &number))
            buffer_add_number(&draft->value, number);
        else if (!spell_number(item, &draft->value))
            return refuse_field(draft, key, "cannot be a list, unless it is one of tokens");
    }
    return word_is(key, "and") || index == 0 || add_field(draft, key, buffer_text(&draft->value));
}

static bool add_object(struct draft *draft, json_t *object)
{
    for (void *at = json_object_iter(object); at != NULL; at = json_object_iter_next(object, at)) {
        struct text key = text_of(json_object_iter_key(at));
        const json_t *value = json_object_iter_value(at);
        bool is_list = json_is_array(value) && positional_for(draft, key) == NULL;

        if (!json_is_null(value) &&
            !(is_list ? add_array(draft, key, value) : add_scalar(draft, key, value)))
            return false;
    }
    return true;
}

static bool add_json(struct draft *draft, struct text body)
{
    json_error_t error;
    json_t *object =
        json_loadb(body.data, body.size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
    bool is_good = false;

    if (object == NULL)
        response_refuse(
            draft->refusal, HTTP_STATUS_BAD_REQUEST, ERROR_SYNTAX,
            "the body is not JSON such as {\"name\": \"stock:1\"}: line %d, column %d: %s",
            error.line, error.column, error.text);
    else if (!json_is_object(object))
        response_refuse(draft->refusal, HTTP_STATUS_BAD_REQUEST, ERROR_SYNTAX,
                        "the body must be one JSON object, such as {\"name\": \"stock:1\"}");
    else
        is_good = add_object(draft, object);
    json_decref(object);
    return is_good;
}

/* Content-Type cannot tell: curl -d calls everything a form. */
static bool is_form(struct text body)
{
    size_t size = 0;

    while (size < body.size &&
           (body.data[size] == '_' || (body.data[size] >= 'a' && body.data[size] <= 'z')))
        size++;
    return size > 0 && size < body.size && body.data[size] == '=';
}

static bool add_body(struct draft *draft, struct text body)
{
    if (text_starts_with(body, BYTE_ORDER_MARK))
        body = (struct text){body.data + BYTE_ORDER_MARK.size, body.size - BYTE_ORDER_MARK.size};
    while (body.size > 0 && (body.data[body.size - 1] == '\n' || body.data[body.size - 1] == '\r'))
        body.size--;
    return body.size == 0 || (is_form(body) ? add_form(draft, body) : add_json(draft, body));
}

/* The line ends at a missing positional, so that no option is taken for it. */
static void join(const struct draft *draft, struct buffer *out)
{
    const struct buffer *positionals[] = {&draft->name, &draft->token};
    size_t count =
        draft->positionals == TAKES_NAME_AND_TOKEN ? 2 : draft->positionals == TAKES_NAME;

    for (size_t i = 0; i < count; i++) {
        if (buffer_size(positionals[i]) == 0)
            return;
        buffer_add(out, TEXT(" "));
        buffer_add(out, buffer_text(positionals[i]));
    }
    buffer_add(out, buffer_text(&draft->options));
}

static void start_line(struct line *line, const char *verb)
{
    *line = (struct line){.text = line->text};
    buffer_clear(&line->text);
    buffer_add(&line->text, text_of(verb));
}

static bool end_line(struct line *line, struct web_response *refusal)
{
    buffer_add(&line->text, TEXT("\n"));
    if (line->text.failed)
        out_of_memory();
    return buffer_size(&line->text) <= REQUEST_SIZE_MAX ||
           response_refuse(refusal, HTTP_STATUS_PAYLOAD_TOO_LARGE, ERROR_LIMIT,
                           "a request's fields are at most %d bytes in all", REQUEST_SIZE_MAX);
}

bool line_from_request(struct line *line, const struct command_type *command,
                       const struct web_request *request, struct web_response *refusal)
{
    struct draft draft = {
        .line = line, .positionals = command->syntax.positionals, .refusal = refusal};
    struct buffer *buffers[] = {&draft.name, &draft.token, &draft.options, &draft.value};

    start_line(line, command->name);

    bool is_good = add_form(&draft, web_request_query(request)) &&
                   add_body(&draft, web_request_part(request, PART_BODY));

    join(&draft, &line->text);
    for (size_t i = 0; i < COUNT_OF(buffers); i++) {
        if (buffers[i]->failed)
            out_of_memory();
        buffer_free(buffers[i]);
    }
    return is_good && end_line(line, refusal);
}

bool line_from_credentials(struct line *line, struct text header, struct web_response *refusal)
{
    char decoded[WEB_HEAD_MAX];
    struct text secret = {decoded, 0};

    if (!word_is(text_cut(&header, ' '), "Basic") ||
        sodium_base642bin((unsigned char *)decoded, sizeof decoded, header.data, header.size, " ",
                          &secret.size, NULL, sodium_base64_VARIANT_ORIGINAL) != 0 ||
        memchr(secret.data, ':', secret.size) == NULL || has_line_break(secret))
        return response_refuse(refusal, HTTP_STATUS_UNAUTHORIZED, ERROR_AUTH,
                               "Authorization must be Basic and the base64 of user:secret, with no "
                               "line break in it, as curl -u sends it");

    struct text user = text_cut(&secret, ':');

    start_line(line, "AUTH ");
    word_write(&line->text, user.size > 0 ? user : TEXT("default"));
    buffer_add(&line->text, TEXT(" "));
    word_write(&line->text, secret);
    return end_line(line, refusal);
}
