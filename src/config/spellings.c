#include "config/spellings.h"

#include <ctype.h>
#include <stdlib.h>

#include "protocol/words.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Below this, a double holds every whole number exactly. */
#define EXACT_LIMIT 0x1p53

static bool is_among(char c, const char *set)
{
    return c != '\0' && strchr(set, c) != NULL;
}

static bool groups_digits(const char *at)
{
    return *at == '_' || (*at == ',' && strspn(at + 1, DIGITS) == 3);
}

/* Takes a decimal number from the start of `*text`. Alone, strtod() would take hex and "nan". */
static bool take_decimal(const char **text, double *value)
{
    const char *next = *text + (**text == '+');
    char digits[64];
    size_t size = 0;
    char *end;

    if (!is_among(*next, DIGITS))
        return false;
    for (; is_among(*next, DIGITS ".eE+-") || groups_digits(next); next++) {
        if (size == sizeof digits - 1)
            return false;
        if (!groups_digits(next))
            digits[size++] = *next;
    }
    digits[size] = '\0';
    *value = strtod(digits, &end);
    *text = next + strspn(next, " ");
    return *end == '\0';
}

/* In much of the world, 10.000 is ten thousand. */
static bool point_may_group_digits(const char *text)
{
    const char *point = strrchr(text, '.');

    return point != NULL && strlen(point + 1) == 3 && strspn(point + 1, DIGITS) == 3;
}

bool spelled_number(const char *text, uint64_t *number)
{
    double value;

    if (point_may_group_digits(text) || !take_decimal(&text, &value))
        return false;
    if (word_is(text_of(text), "k"))
        value *= 1e3;
    else if (strcmp(text, "M") == 0)
        value *= 1e6;
    else if (*text != '\0')
        return false;
    if (value >= EXACT_LIMIT)
        return false;
    *number = (uint64_t)(value + 0.5);

    /* 1.1k is whole, although a double makes it a hair more than 1100. */
    double rest = value - (double)*number;
    return rest > -1e-6 && rest < 1e-6;
}

/* Returns 0 for what is no unit. */
static double unit_size(const char *unit)
{
    static const char prefixes[] = "kmgt";
    const char *prefix = *unit != '\0' ? strchr(prefixes, tolower((unsigned char)*unit)) : NULL;
    double base = 1000;
    double size = 1;

    if (prefix != NULL) {
        unit++;
        if (tolower((unsigned char)*unit) == 'i') {
            unit++;
            base = 1024;
        }
        for (const char *step = prefixes; step <= prefix; step++)
            size *= base;
    }
    return *unit == '\0' || word_is(text_of(unit), "b") ? size : 0;
}

bool spelled_size(const char *text, uint64_t *bytes)
{
    double value;

    if (!take_decimal(&text, &value))
        return false;

    double unit = unit_size(text);
    if (unit == 0 || value * unit >= EXACT_LIMIT)
        return false;
    *bytes = (uint64_t)(value * unit);
    return true;
}

static struct text short_unit(struct text unit)
{
    static const char *const names[][5] = {
        {"ms", "msec", "msecs", "millisecond", "milliseconds"},
        {"s", "sec", "secs", "second", "seconds"},
        {"m", "min", "mins", "minute", "minutes"},
        {"h", "hr", "hrs", "hour", "hours"},
        {"d", "day", "days"},
    };

    for (size_t i = 0; i < COUNT_OF(names); i++)
        for (size_t j = 0; j < COUNT_OF(names[i]) && names[i][j] != NULL; j++)
            if (word_is(unit, names[i][j]))
                return text_of(names[i][0]);
    return unit;
}

bool spelled_duration(const char *text, duration *value, char fault[DURATION_FAULT_SIZE])
{
    struct buffer compact = {0};

    /* Only blanks beside a unit go: "1 30s" must not become 130s. */
    for (const char *next = text + strspn(text, " "); *next != '\0';) {
        const char *word = next + strspn(next, " ");
        struct text unit = {word, strspn(word, LETTERS)};

        if (unit.size > 0) {
            buffer_add(&compact, short_unit(unit));
            next = word + unit.size + strspn(word + unit.size, " ");
        } else {
            buffer_add(&compact, (struct text){next++, 1});
        }
    }

    bool good = duration_parse(buffer_text(&compact), value, fault);
    buffer_free(&compact);
    return good;
}

bool spelled_yes_no(const char *text, bool *value)
{
    struct text word = text_of(text);

    if (word_is(word, "on") || word_is(word, "y"))
        word = TEXT("yes");
    else if (word_is(word, "off") || word_is(word, "n"))
        word = TEXT("no");
    return yes_no_parse(word, value);
}

bool spelled_as_reference(const char *text)
{
    if (text[0] == '$' && is_among(text[1], LETTERS "_") &&
        text[1 + strspn(text + 1, LETTERS DIGITS "_")] == '\0')
        return true;
    for (const char *at = text; *at != '\0'; at++) {
        if (at[0] != '$' || !is_among(at[1], "{(") || !is_among(at[2], LETTERS "_"))
            continue;
        if (is_among(at[2 + strspn(at + 2, LETTERS DIGITS "_")], at[1] == '{' ? "}:-" : ")"))
            return true;
    }
    return strstr(text, "{{") != NULL && strstr(text, "}}") != NULL;
}

static bool starts_variable(const char *at)
{
    return at[0] == '$' && is_among(at[1], LETTERS "_{(");
}

static bool has_variable(const char *text)
{
    for (const char *at = text; *at != '\0'; at++)
        if (starts_variable(at) && (at == text || at[-1] != '$'))
            return true;
    return false;
}

/* As in <your prefix>, Helm's <nil> and <no value>, %TEAM% and {{ team }}. */
static bool is_placeholder(const char *text)
{
    size_t size = strlen(text);

    return (size > 2 && text[0] == '<' && text[size - 1] == '>') ||
           (text[0] == '%' && is_among(text[1], LETTERS) &&
            text[1 + strspn(text + 1, LETTERS DIGITS "_")] == '%') ||
           (strstr(text, "{{") != NULL && strstr(text, "}}") != NULL);
}

static bool holds_any(const char *text, const char *const parts[4])
{
    for (size_t i = 0; i < 4; i++)
        if (strstr(text, parts[i]) != NULL)
            return true;
    return false;
}

const char *spelling_fault(const char *text)
{
    static const char *const quotes[] = {"\u2018", "\u201c", "\u201d", "\u201e"};
    static const char *const unseen[] = {"\u00a0", "\u200b", "\u202f", "\ufeff"};

    if (has_variable(text))
        return "names a variable, but variables are not expanded: write the value itself, or $$ "
               "for a dollar sign";
    if (is_placeholder(text))
        return "is a placeholder that was never filled in";
    if (holds_any(text, quotes))
        return "holds curly quotes: type straight ones";
    if (holds_any(text, unseen))
        return "holds a no-break or zero-width space: type it afresh";
    return NULL;
}

void spelling_unescape(char *text)
{
    char *end = text;

    for (const char *at = text; *at != '\0'; at++)
        if (*at != '$' || !starts_variable(at + 1))
            *end++ = *at;
    *end = '\0';
}

struct text spelling_trim(struct text text)
{
    while (text.size > 0 && isspace((unsigned char)text.data[0]))
        text = (struct text){text.data + 1, text.size - 1};
    while (text.size > 0 && isspace((unsigned char)text.data[text.size - 1]))
        text.size--;
    return text;
}
