#include "cli/skim.h"

#include <stdlib.h>

#define JSMN_STATIC
#define JSMN_STRICT
#define JSMN_PARENT_LINKS
#include <jsmn.h>

#include "base/memory.h"

#define FIRST_CAPACITY 4096

/* A page's tokens, in the order of the text. A key is followed by its value. */
struct reader {
    const char *json;
    const jsmntok_t *end;
};

static struct text text_at(const struct reader *reader, const jsmntok_t *value)
{
    return (struct text){reader->json + value->start, (size_t)(value->end - value->start)};
}

static inline bool is_key(const struct reader *reader, const jsmntok_t *key, const char *name)
{
    struct text text = text_at(reader, key);

    return text.size == strlen(name) && memcmp(text.data, name, strlen(name)) == 0;
}

static const jsmntok_t *after(const struct reader *reader, const jsmntok_t *value)
{
    const jsmntok_t *next = value + 1;

    while (next < reader->end && next->start < value->end)
        next++;
    return next;
}

static bool has_member(const struct reader *reader, const jsmntok_t *object, const jsmntok_t *key)
{
    return key + 1 < reader->end && key[1].start < object->end;
}

static bool read_number(struct text text, int64_t *number)
{
    uint64_t value;

    if (!text_to_number(text, &value) || value > INT64_MAX)
        return false;
    *number = (int64_t)value;
    return true;
}

/* A field that is not named here may call for a note. */
static bool is_ordinary(const struct reader *reader, const jsmntok_t *key)
{
    return is_key(reader, key, "peer") || is_key(reader, key, "user") ||
           is_key(reader, key, "kind") || is_key(reader, key, "renewed_ms_ago") ||
           is_key(reader, key, "waited_ms") || is_key(reader, key, "keep_ms") ||
           is_key(reader, key, "max_hold_ms") || is_key(reader, key, "limit") ||
           is_key(reader, key, "slot") || is_key(reader, key, "names");
}

static bool read_holder(const struct reader *reader, const jsmntok_t *holder,
                        struct plain_lock *plain)
{
    bool is_plain = holder->type == JSMN_OBJECT;

    for (const jsmntok_t *key = holder + 1; is_plain && has_member(reader, holder, key);
         key = after(reader, key + 1)) {
        struct text value = text_at(reader, key + 1);

        if (is_key(reader, key, "token"))
            plain->token = value;
        else if (is_key(reader, key, "owner"))
            plain->owner = key[1].type == JSMN_STRING ? value : TEXT("");
        else if (is_key(reader, key, "held_ms"))
            is_plain = read_number(value, &plain->held_ms);
        else if (is_key(reader, key, "ttl_ms"))
            is_plain = read_number(value, &plain->ttl_ms);
        else
            is_plain = is_ordinary(reader, key);
    }
    return is_plain;
}

static bool read_lock(const struct reader *reader, const jsmntok_t *lock, struct plain_lock *plain)
{
    struct text json = text_at(reader, lock);
    bool is_plain = lock->type == JSMN_OBJECT && memchr(json.data, '\\', json.size) == NULL;

    for (const jsmntok_t *key = lock + 1; is_plain && has_member(reader, lock, key);
         key = after(reader, key + 1)) {
        struct text value = text_at(reader, key + 1);

        if (is_key(reader, key, "name"))
            plain->name = key[1].type == JSMN_STRING ? value : TEXT("");
        else if (is_key(reader, key, "holders"))
            is_plain = key[1].size > 0 && read_holder(reader, key + 2, plain);
        else if (is_key(reader, key, "holder_count"))
            is_plain = read_number(value, &plain->holder_count);
        else if (is_key(reader, key, "waiter_count"))
            is_plain = read_number(value, &plain->waiter_count);
    }
    return is_plain && plain->token.size > 0;
}

/* Returns how many tokens it has, or less than zero. */
static int tokenize(struct skimmer *skimmer, struct text page)
{
    for (;;) {
        jsmn_parser parser;
        int count = JSMN_ERROR_NOMEM;

        jsmn_init(&parser);
        if (skimmer->tokens != NULL)
            count = jsmn_parse(&parser, page.data, page.size, skimmer->tokens, skimmer->capacity);
        if (count != JSMN_ERROR_NOMEM)
            return count;
        skimmer->capacity = skimmer->capacity > 0 ? 2 * skimmer->capacity : FIRST_CAPACITY;
        skimmer->tokens = must_resize(skimmer->tokens, skimmer->capacity, sizeof(jsmntok_t));
    }
}

bool skim_page(struct skimmer *skimmer, struct text page, lock_visitor *visit, void *context)
{
    int count = tokenize(skimmer, page);

    if (count < 3)
        return false;

    const jsmntok_t *tokens = skimmer->tokens;
    const jsmntok_t *locks = &tokens[2];
    struct reader reader = {page.data, tokens + count};

    if (!is_key(&reader, locks - 1, "locks") || locks->type != JSMN_ARRAY)
        return false;
    for (const jsmntok_t *lock = locks + 1; lock < reader.end && lock->start < locks->end;
         lock = after(&reader, lock)) {
        struct plain_lock plain = {0};

        visit(context, text_at(&reader, lock), read_lock(&reader, lock, &plain) ? &plain : NULL);
    }
    return true;
}

void skimmer_free(struct skimmer *skimmer)
{
    free(skimmer->tokens);
}
