#include "cli/display.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <utf8proc.h>

#include "base/unicode.h"

struct character {
    utf8proc_int32_t code; /* negative for a byte that is not UTF-8 */
    size_t size;
};

static struct character character_at(struct text text, size_t offset)
{
    struct character character = {-1, 1};
    utf8proc_ssize_t size =
        utf8proc_iterate((const utf8proc_uint8_t *)text.data + offset,
                         (utf8proc_ssize_t)(text.size - offset), &character.code);

    if (size > 0)
        character.size = (size_t)size;
    return character;
}

static size_t plain_ascii_size(struct text text, size_t offset)
{
    size_t end = offset;

    while (end < text.size && text.data[end] >= ' ' && text.data[end] <= '~')
        end++;
    return end - offset;
}

static size_t add_character(struct buffer *out, const char *bytes, struct character character)
{
    size_t before = buffer_size(out);

    if (character.code >= 0 && !character_deceives(character.code)) {
        buffer_add(out, (struct text){bytes, character.size});
        return (size_t)utf8proc_charwidth(character.code);
    }
    if (character.size == 1)
        buffer_printf(out, "\\x%02x", (unsigned char)bytes[0]);
    else
        buffer_printf(out, "\\u{%x}", (unsigned)character.code);
    return buffer_size(out) - before;
}

size_t display_add(struct buffer *out, struct text text)
{
    size_t columns = 0;

    for (size_t offset = 0; offset < text.size;) {
        size_t size = plain_ascii_size(text, offset);

        if (size > 0) {
            buffer_add(out, (struct text){text.data + offset, size});
            columns += size;
        } else {
            struct character character = character_at(text, offset);

            columns += add_character(out, text.data + offset, character);
            size = character.size;
        }
        offset += size;
    }
    return columns;
}

static void write_json_escape(utf8proc_int32_t code)
{
    unsigned beyond = (unsigned)code - 0x10000;

    if (code < 0x10000)
        printf("\\u%04x", code < 0 ? 0xfffdU : (unsigned)code);
    else
        printf("\\u%04x\\u%04x", 0xd800 + (beyond >> 10), 0xdc00 + (beyond & 0x3ff));
}

/* In compact JSON, all but plain ASCII is inside a string. */
void print_json_text(struct text json)
{
    size_t written = 0;

    for (size_t offset = plain_ascii_size(json, 0); offset < json.size;) {
        struct character character = character_at(json, offset);

        if (character.code < 0 || character_deceives(character.code)) {
            (void)fwrite(json.data + written, 1, offset - written, stdout);
            write_json_escape(character.code);
            written = offset + character.size;
        }
        offset += character.size;
        offset += plain_ascii_size(json, offset);
    }
    (void)fwrite(json.data + written, 1, json.size - written, stdout);
}

struct text display_fit(struct text text, size_t columns)
{
    size_t offset = 0;

    while (offset < text.size) {
        struct character character = character_at(text, offset);
        size_t width = (size_t)utf8proc_charwidth(character.code);

        if (width > columns)
            break;
        columns -= width;
        offset += character.size;
    }
    return (struct text){text.data, offset};
}

/* Not with printf, which would take most of the time of a long list. */
static char *put_amount(char *next, int64_t amount, size_t least_digits, const char *unit)
{
    char space[NUMBER_DIGITS_MAX];
    struct text digits = text_from_number(space, (uint64_t)amount);

    if (digits.size < least_digits)
        *next++ = '0';
    return stpcpy(mempcpy(next, digits.data, digits.size), unit);
}

struct spelling spell_ms(int64_t milliseconds)
{
    struct spelling spelling = {{0}};
    int64_t seconds = milliseconds / 1000;
    int64_t minutes = seconds / 60;
    int64_t hours = minutes / 60;
    char *text = spelling.text;

    if (seconds < 1)
        put_amount(text, time_max(milliseconds, 0), 1, "ms");
    else if (seconds < 10)
        put_amount(put_amount(text, seconds, 1, "."), milliseconds % 1000 / 100, 1, "s");
    else if (minutes < 1)
        put_amount(text, seconds, 1, "s");
    else if (hours < 1)
        put_amount(put_amount(text, minutes, 1, "m"), seconds % 60, 2, "s");
    else if (hours < 24)
        put_amount(put_amount(text, hours, 1, "h"), minutes % 60, 2, "m");
    else
        put_amount(put_amount(text, hours / 24, 1, "d"), hours % 24, 2, "h");
    return spelling;
}

struct spelling spell_digits(int64_t number)
{
    struct spelling spelling = {{0}};

    (void)snprintf(spelling.text, sizeof spelling.text, "%" PRId64, number);
    return spelling;
}

struct spelling spell_count(int64_t count)
{
    struct spelling spelling = {{0}};
    char space[NUMBER_DIGITS_MAX];
    struct text digits = text_from_number(space, (uint64_t)time_max(count, 0));
    char *next = spelling.text;

    for (size_t i = 0; i < digits.size; i++) {
        if (i > 0 && (digits.size - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits.data[i];
    }
    return spelling;
}

__attribute__((format(printf, 3, 0))) static void write_line(FILE *stream, const char *prefix,
                                                             const char *format, va_list arguments)
{
    char message[MESSAGE_SIZE];
    struct buffer line = {0};

    (void)vsnprintf(message, sizeof message, format, arguments);
    display_add(&line, text_of(message));
    (void)fprintf(stream, "%s%.*s\n", prefix, TEXT_ARGS(buffer_text(&line)));
    buffer_free(&line);
}

void complain(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_line(stderr, "picket: ", format, arguments);
    va_end(arguments);
}

void print_line(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_line(stdout, "", format, arguments);
    va_end(arguments);
}
