/*
 * The words of a line, in requests and in replies. Blanks separate them. Double quotes, with \" and
 * \\ inside, may enclose a whole word or all that follows its first `=`.
 */
#ifndef PROTOCOL_WORDS_H
#define PROTOCOL_WORDS_H

#include "base/buffer.h"

/* The longest request in either framing: room for 32 names in which every byte is escaped. */
#define REQUEST_SIZE_MAX 40960
#define REQUEST_WORDS_MAX 64

/* A tag, without its `@`. */
#define TAG_MAX 32

struct word_reader {
    struct text rest;  /* the line without its LF or CRLF; then what has not been read */
    char *scratch;     /* room for as many bytes as the line has; quoted words are decoded here */
    const char *fault; /* set when the quoting is broken: the cause and the cure */
};

/* Returns false at the end of the line, or with `fault` set. The line itself is never changed. */
bool word_read(struct word_reader *reader, struct text *word);

/* Splits `key=value` at its first `=`. Returns false if there is none. */
bool word_split(struct text word, struct text *key, struct text *value);

/* Appends a word or a value, in quotes if it needs them. It must hold no line break. */
void word_write(struct buffer *out, struct text word);

/* Compares with a keyword, in any ASCII letter case and whatever the locale. */
static inline bool word_is(struct text word, const char *keyword)
{
    for (size_t i = 0; i < word.size; i++) {
        int folded = keyword[i] | ' ';
        bool is_letter = folded >= 'a' && folded <= 'z';

        if (keyword[i] == '\0' ||
            (is_letter ? (word.data[i] | ' ') != folded : word.data[i] != keyword[i]))
            return false;
    }
    return keyword[word.size] == '\0';
}

/* The same, but always in quotes. */
void word_write_quoted(struct buffer *out, struct text word);

#endif
