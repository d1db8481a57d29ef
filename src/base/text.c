#include "base/text.h"

struct text text_cut(struct text *rest, char separator)
{
    const char *found = rest->size > 0 ? memchr(rest->data, separator, rest->size) : NULL;
    struct text first = *rest;

    if (found == NULL) {
        rest->size = 0;
        return first;
    }
    first.size = (size_t)(found - first.data);
    *rest = (struct text){found + 1, rest->size - first.size - 1};
    return first;
}

bool text_copy(char *string, size_t capacity, struct text text)
{
    size_t size = text.size < capacity ? text.size : 0;

    if (size > 0)
        memcpy(string, text.data, size);
    string[size] = '\0';
    return size == text.size;
}

bool text_to_number(struct text text, uint64_t *number)
{
    uint64_t value = 0;

    for (size_t i = 0; i < text.size; i++) {
        unsigned digit = (unsigned)(text.data[i] - '0');

        if (digit > 9 || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    *number = value;
    return text.size > 0;
}

/* Spells a number below 10^8 in eight digits. */
static void spell_eight(char *digits, uint32_t number)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    size_t high = number / 10000;
    size_t low = number % 10000;

    memcpy(digits, &pairs[high / 100 * 2], 2);
    memcpy(digits + 2, &pairs[high % 100 * 2], 2);
    memcpy(digits + 4, &pairs[low / 100 * 2], 2);
    memcpy(digits + 6, &pairs[low % 100 * 2], 2);
}

/* A cycle spells about a hundred digits. So this takes eight at a time. */
struct text text_from_number(char space[NUMBER_DIGITS_MAX], uint64_t number)
{
    const uint32_t eight_digits = 100000000;
    size_t start = NUMBER_DIGITS_MAX;

    for (; number >= eight_digits; number /= eight_digits) {
        start -= 8;
        spell_eight(&space[start], (uint32_t)(number % eight_digits));
    }
    if (number >= 10000) {
        start -= 8;
        spell_eight(&space[start], (uint32_t)number);
        while (space[start] == '0')
            start++;
    } else {
        for (uint32_t rest = (uint32_t)number; rest > 0 || start == NUMBER_DIGITS_MAX; rest /= 10)
            space[--start] = (char)('0' + rest % 10);
    }
    return (struct text){&space[start], NUMBER_DIGITS_MAX - start};
}
