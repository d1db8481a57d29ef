#include "redis/script.h"

#include <stdio.h>
#include <stdlib.h>

#include <openssl/sha.h>
#include <sodium/utils.h>

#include "base/memory.h"

/*
 * Arguments: three guards (empty, or "=" and the value), the increment (or empty), the mode, the
 * number of texts to write, those texts, and the fields to delete.
 *
 * Redis cannot roll back, and checks for memory only at the first write. So all guards come first,
 * and INCRBY, which a full Redis refuses, comes before UNLINK, which it does not. Numbers stay
 * strings, because Lua would round them.
 */
static const char source[] =
    "local call, A, counter, state = redis.call, ARGV, KEYS[1], KEYS[2]\n"
    "local ok = (A[1] == '' or A[1] == '=' .. (call('HGET', state, '" FIELD_POSITION "') or ''))\n"
    "  and (A[2] == '' or A[2] == '=' .. (call('GET', counter) or ''))\n"
    "  and (A[3] == '' or A[3] == '=' .. (call('HGET', state, '" FIELD_ROSTER "') or ''))\n"
    "local mode = A[5]\n"
    "if ok then\n"
    "  local last = 6 + A[6]\n"
    "  if A[4] ~= '' then call('INCRBY', counter, A[4]) end\n"
    "  if mode == 'w' or mode == 'wi' then call('UNLINK', state) end\n"
    "  if last > 6 then call('HSET', state, unpack(A, 7, last)) end\n"
    "  if #A > last then call('HDEL', state, unpack(A, last + 1)) end\n"
    "end\n"
    "ok = ok and 1 or 0\n"
    "if mode == '' or mode == 'w' then return ok end\n"
    "return {ok, call('GET', counter), unpack(call('HMGET', state,\n"
    "  '" FIELD_FORMAT "', '" FIELD_POSITION "', '" FIELD_LEADER "', '" FIELD_ROSTER "'))}\n";

/* The command, the script, the number of keys, the two keys, and the six fixed arguments. */
#define FIXED_WORDS 11

static void add_header(struct buffer *output, struct text kind, size_t size)
{
    buffer_add(output, kind);
    buffer_add_number(output, size);
    buffer_add(output, TEXT("\r\n"));
}

/* Spelled by hand, since hiredis would allocate for each call and printf for each argument. */
static void add_word(struct buffer *output, struct text word)
{
    add_header(output, TEXT("$"), word.size);
    buffer_add(output, word);
    buffer_add(output, TEXT("\r\n"));
}

static void add_guard(struct buffer *output, const struct guard *guard)
{
    if (!guard->checked) {
        add_word(output, TEXT(""));
        return;
    }
    add_header(output, TEXT("$"), 1 + guard->value.size);
    buffer_add(output, TEXT("="));
    buffer_add(output, guard->value);
    buffer_add(output, TEXT("\r\n"));
}

void script_encode(const struct script *script, const struct store_call *call, bool with_text,
                   struct buffer *output)
{
    static const char *const modes[2][2] = {{"", "i"}, {"w", "wi"}};
    char digits[NUMBER_DIGITS_MAX];

    add_header(output, TEXT("*"), FIXED_WORDS + call->write_count + call->delete_count);
    buffer_add(output, buffer_text(with_text ? &script->by_text : &script->by_digest));
    add_guard(output, &call->position);
    add_guard(output, &call->counter);
    add_guard(output, &call->roster);
    add_word(output, call->increment > 0 || call->wipe ? text_from_number(digits, call->increment)
                                                       : TEXT(""));
    add_word(output, text_of(modes[call->wipe][call->inspect]));
    add_word(output, text_from_number(digits, call->write_count));
    for (size_t i = 0; i < call->write_count; i++)
        add_word(output, call->writes[i]);
    for (size_t i = 0; i < call->delete_count; i++)
        add_word(output, call->deletes[i]);
}

static char *key_name(const char *namespace, const char *suffix)
{
    char *name;

    if (asprintf(&name, "picket:{%s}:%s", namespace, suffix) < 0)
        out_of_memory();
    return name;
}

static struct buffer opening(const struct script *script, const char *command, const char *body)
{
    const char *const words[] = {command, body, "2", script->counter_key, script->state_key};
    struct buffer output = {0};

    for (size_t i = 0; i < COUNT_OF(words); i++)
        add_word(&output, text_of(words[i]));
    if (output.failed)
        out_of_memory();
    return output;
}

void script_init(struct script *script, const char *namespace)
{
    unsigned char digest[SHA_DIGEST_LENGTH];
    char hex[2 * SHA_DIGEST_LENGTH + 1];

    (void)SHA1((const unsigned char *)source, sizeof source - 1, digest);
    (void)sodium_bin2hex(hex, sizeof hex, digest, sizeof digest);
    script->counter_key = key_name(namespace, "token");
    script->state_key = key_name(namespace, "state");
    script->by_text = opening(script, "EVAL", source);
    script->by_digest = opening(script, "EVALSHA", hex);
}

void script_free(struct script *script)
{
    free(script->counter_key);
    free(script->state_key);
    buffer_free(&script->by_text);
    buffer_free(&script->by_digest);
}
