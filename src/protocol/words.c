#include "protocol/words.h"

#include <endian.h>

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static const char *fail(struct word_reader *reader, const char *fault)
{
    reader->fault = fault;
    return NULL;
}

/* `word` is what precedes the opening quote. Returns the end of the word, or NULL. */
static const char *decode_quoted(struct word_reader *reader, struct text *word, const char *end)
{
    const char *at = word->data + word->size;
    char *out = reader->scratch + word->size;

    if (word->size > 0 && memchr(word->data, '=', word->size) != at - 1)
        return fail(reader, "a quote inside a word: quote the whole word and write it as \\\"");
    memcpy(reader->scratch, word->data, word->size);
    for (at++; at < end && *at != '"'; at++) {
        if (*at == '\\' && (++at == end || (*at != '"' && *at != '\\')))
            return fail(reader, "unknown escape: inside quotes, write \\\\ for a backslash");
        *out++ = *at;
    }
    if (at == end)
        return fail(reader, "a quote is never closed");
    if (++at < end && !is_blank(*at))
        return fail(reader,
                    "text follows a closing quote: add a space, or write the quote as \\\"");
    *word = (struct text){reader->scratch, (size_t)(out - reader->scratch)};
    reader->scratch = out;
    return at;
}

/* The first blank or quote. No byte above the quote is one, so it tests eight at a time for that.
 */
static const char *find_end(const char *at, const char *end)
{
    const uint64_t ones = UINT64_MAX / UINT8_MAX;

    for (uint64_t bytes; end - at >= (ptrdiff_t)sizeof bytes; at += sizeof bytes) {
        memcpy(&bytes, at, sizeof bytes);

        uint64_t low = (le64toh(bytes) - ones * ('"' + 1)) & ~le64toh(bytes) & ones * 0x80;

        if (low != 0) {
            at += __builtin_ctzll(low) / 8;
            break;
        }
    }
    while (at < end && ((unsigned char)*at > '"' || (*at != '"' && !is_blank(*at))))
        at++;
    return at;
}

bool word_read(struct word_reader *reader, struct text *word)
{
    if (reader->rest.size == 0)
        return false;

    const char *start = reader->rest.data;
    const char *end = start + reader->rest.size;

    while (start < end && is_blank(*start))
        start++;

    const char *at = find_end(start, end);

    *word = (struct text){start, (size_t)(at - start)};
    if (at < end && *at == '"' && (at = decode_quoted(reader, word, end)) == NULL)
        return false;
    reader->rest = (struct text){at, (size_t)(end - at)};
    return start < end;
}

bool word_split(struct text word, struct text *key, struct text *value)
{
    *value = word;
    *key = text_cut(value, '=');
    return key->size < word.size;
}

static bool needs_quotes(struct text word)
{
    for (size_t i = 0; i < word.size; i++) {
        if (is_blank(word.data[i]) || word.data[i] == '"')
            return true;
    }
    return word.size == 0;
}

void word_write(struct buffer *out, struct text word)
{
    if (needs_quotes(word))
        word_write_quoted(out, word);
    else
        buffer_add(out, word);
}

void word_write_quoted(struct buffer *out, struct text word)
{
    buffer_add(out, TEXT("\""));
    for (size_t i = 0; i < word.size; i++) {
        if (word.data[i] == '"' || word.data[i] == '\\')
            buffer_add(out, TEXT("\\"));
        buffer_add(out, (struct text){word.data + i, 1});
    }
    buffer_add(out, TEXT("\""));
}
