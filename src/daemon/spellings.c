#include "daemon/spellings.h"

#include <ctype.h>
#include <stdlib.h>

#include "protocol/words.h"

/* Below this, a double holds every whole number exactly. */
#define EXACT_LIMIT 0x1p53

/* Takes a decimal number from the start of `*text`. Alone, strtod() would take hex and "nan". */
static bool take_decimal(const char **text, double *value)
{
    const char *next = *text + (**text == '+');
    char digits[64];
    size_t size = 0;
    char *end;

    if (!isdigit((unsigned char)*next))
        return false;
    for (; *next != '\0' && strchr("0123456789_.eE+-", *next) != NULL; next++) {
        if (size == sizeof digits - 1)
            return false;
        if (*next != '_')
            digits[size++] = *next;
    }
    digits[size] = '\0';
    *value = strtod(digits, &end);
    *text = next;
    return *end == '\0' && *value < EXACT_LIMIT;
}

bool spelled_number(const char *text, uint64_t *number)
{
    double value;

    if (!take_decimal(&text, &value) || *text != '\0')
        return false;
    *number = (uint64_t)value;
    return (double)*number == value;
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

    double unit = unit_size(text + strspn(text, " "));
    if (unit == 0 || value * unit >= EXACT_LIMIT)
        return false;
    *bytes = (uint64_t)(value * unit);
    return true;
}
