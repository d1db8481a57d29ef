#include "redis/script.h"

#include <stdio.h>
#include <stdlib.h>

#include <openssl/sha.h>
#include <sodium/utils.h>

#include "base/memory.h"

#define QUOTED(number) #number
#define SPELLED(number) QUOTED(number)

/*
 * Arguments: three guards (empty, or "=" and the value), the increment (or empty), the mode's
 * letters, the first entry to read (or empty), the number of texts to write, those texts, and the
 * fields to delete.
 *
 * Redis cannot roll back, so all guards come first. It checks for memory only at a script's first
 * write, so an HDEL of nothing, which it always allows, lets the rest through. Numbers stay
 * strings, because Lua would round them. Some proxies read the script, so every call is spelled
 * out, with a literal command and KEYS[n].
 */
/* clang-format off */
static const char source[] =
    "local A = ARGV\n"
    "local ok = (A[1] == ''\n"
    "    or A[1] == '=' .. (redis.call('HGET', KEYS[2], '" FIELD_POSITION "') or ''))\n"
    "  and (A[2] == '' or A[2] == '=' .. (redis.call('GET', KEYS[1]) or ''))\n"
    "  and (A[3] == '' or A[3] == '=' .. (redis.call('HGET', KEYS[2], '" FIELD_ROSTER "') or ''))\n"
    "local mode, last, full = A[5], 7 + A[7], 0\n"
    "if ok then\n"
    "  local first\n"
    "  if A[4] ~= '' then first = redis.pcall('INCRBY', KEYS[1], A[4])\n"
    "  elseif last > 7 then first = redis.pcall('HSET', KEYS[2], unpack(A, 8, last)) end\n"
    "  if type(first) == 'table' then\n"
    "    if not first.err:find('OOM ', 1, true) then return first end\n"
    "    full, ok = 2, not mode:find('r', 1, true)\n"
    "    if ok then redis.call('HDEL', KEYS[2], '') end\n"
    "    if ok and A[4] ~= '' then redis.call('INCRBY', KEYS[1], A[4]) end\n"
    "  end\n"
    "end\n"
    "if ok then\n"
    "  if mode:find('w', 1, true) then redis.call('UNLINK', KEYS[2]) end\n"
    "  if last > 7 and (A[4] ~= '' or full > 0) then\n"
    "    redis.call('HSET', KEYS[2], unpack(A, 8, last))\n"
    "  end\n"
    "  if #A > last then redis.call('HDEL', KEYS[2], unpack(A, last + 1)) end\n"
    "end\n"
    "local outcome = (ok and 1 or 0) + full\n"
    "if not mode:find('i', 1, true) then return outcome end\n"
    "local reply = {outcome, redis.call('GET', KEYS[1]), unpack(redis.call('HMGET', KEYS[2],\n"
    "  '" FIELD_FORMAT "', '" FIELD_POSITION "', '" FIELD_LEADER "', '" FIELD_ROSTER "'))}\n"
    "local size = 0\n"
    "for i = 0, A[6] == '' and -1 or " SPELLED(READ_ENTRIES_MAX) " - 1 do\n"
    "  local entry = redis.call('HGET', KEYS[2], string.format('" FIELD_ENTRY "%.0f', A[6] + i))\n"
    "  if not entry then break end\n"
    "  reply[7 + i], size = entry, size + #entry\n"
    "  if size >= " SPELLED(READ_BYTES) " then break end\n"
    "end\n"
    "return reply\n";
/* clang-format on */

/* The command, the script, the number of keys, the two keys, and the seven fixed arguments. */
#define FIXED_WORDS 12

static void add_header(struct buffer *output, struct text kind, size_t size)
{
    buffer_add(output, kind);
    buffer_add_number(output, size);
    buffer_add(output, TEXT("\r\n"));
}

/* Spelled by hand: a commit of one entry takes 0.12 us so, and 0.48 us through hiredis. */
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
    const char mode[] = {call->wipe ? 'w' : '-', call->needs_room ? 'r' : '-',
                         call->inspect ? 'i' : '-'};
    char digits[NUMBER_DIGITS_MAX];

    add_header(output, TEXT("*"), FIXED_WORDS + call->write_count + call->delete_count);
    buffer_add(output, buffer_text(with_text ? &script->by_text : &script->by_digest));
    add_guard(output, &call->position);
    add_guard(output, &call->counter);
    add_guard(output, &call->roster);
    add_word(output, call->increment > 0 || call->wipe ? text_from_number(digits, call->increment)
                                                       : TEXT(""));
    add_word(output, (struct text){mode, sizeof mode});
    add_word(output, call->read_from > 0 ? text_from_number(digits, call->read_from) : TEXT(""));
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
