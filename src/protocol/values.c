#include "protocol/values.h"

#include <inttypes.h>
#include <stdio.h>

#include "protocol/words.h"

/* Largest first. */
static const struct unit {
    const char *name;
    duration size;
} units[] = {{"d", 24 * HOUR}, {"h", HOUR}, {"m", MINUTE}, {"s", SECOND}, {"ms", MILLISECOND}};

/* Enough for an hour's fraction to the microsecond, and too few to overflow a tenth of a day. */
#define FRACTION_SCALE_MAX 1000000000

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Takes the leading run of digits and points if `numeric`, else the run of anything else. */
static struct text take_run(struct text *rest, bool numeric)
{
    struct text run = {rest->data, 0};

    while (run.size < rest->size &&
           (is_digit(run.data[run.size]) || run.data[run.size] == '.') == numeric)
        run.size++;
    *rest = (struct text){rest->data + run.size, rest->size - run.size};
    return run;
}

/* Gives more than DURATION_MAX for too large a number, and -1 for a malformed one. */
static duration multiply(struct text number, duration unit)
{
    duration whole = 0;
    duration fraction = 0;
    duration scale = 1;
    size_t points = 0;

    for (size_t i = 0; i < number.size; i++) {
        if (number.data[i] == '.') {
            points++;
        } else if (points == 0) {
            whole = time_min(whole * 10 + (number.data[i] - '0') * unit, DURATION_MAX + 1);
        } else if (scale < FRACTION_SCALE_MAX) {
            fraction = fraction * 10 + (number.data[i] - '0');
            scale *= 10;
        }
    }
    if (points > 1 || points == number.size)
        return -1;
    return fraction > 0 ? whole + fraction * (unit / 10) / (scale / 10) : whole;
}

static duration take_term(struct text *rest)
{
    struct text number = take_run(rest, true);
    struct text name = take_run(rest, false);

    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (word_is(name, units[i].name))
            return multiply(number, units[i].size);
    }
    return -1;
}

static void explain(struct text text, char fault[DURATION_FAULT_SIZE])
{
    struct text rest = text;
    struct text number = take_run(&rest, true);

    if (text_starts_with(text, TEXT("-")))
        snprintf(fault, DURATION_FAULT_SIZE, "is negative: a duration counts forward");
    else if (rest.size == 0 && number.size <= NUMBER_DIGITS_MAX && multiply(number, SECOND) >= 0)
        snprintf(fault, DURATION_FAULT_SIZE,
                 "has no unit: write %.*ss for seconds or %.*sms for milliseconds",
                 TEXT_ARGS(number), TEXT_ARGS(number));
    else
        snprintf(fault, DURATION_FAULT_SIZE,
                 "is not a duration: write a number and a unit, like 250ms, 1.5s, 5m or 1h");
}

bool duration_parse(struct text text, duration *value, char fault[DURATION_FAULT_SIZE])
{
    struct text rest = text_equal(text, TEXT("0")) ? TEXT("0s") : text;
    duration total = 0;

    do {
        duration term = rest.size > 0 ? take_term(&rest) : -1;

        if (term < 0) {
            explain(text, fault);
            return false;
        }
        total += term;
        if (total > DURATION_MAX) {
            snprintf(fault, DURATION_FAULT_SIZE, "is too long: a duration is at most %" PRId64 "d",
                     DURATION_MAX / (24 * HOUR));
            return false;
        }
    } while (rest.size > 0);
    *value = total;
    return true;
}

const char *duration_format(char space[DURATION_TEXT_SIZE], duration value)
{
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (value % units[i].size == 0) {
            snprintf(space, DURATION_TEXT_SIZE, "%" PRId64 "%s", value / units[i].size,
                     value == 0 ? "" : units[i].name);
            return space;
        }
    }
    snprintf(space, DURATION_TEXT_SIZE, "%" PRId64 ".%03dms", value / MILLISECOND,
             (int)(value % MILLISECOND));
    return space;
}

bool tokens_parse(struct text text, token *tokens, size_t capacity, size_t *count)
{
    for (*count = 0; text.size > 0; ++*count) {
        if (*count == capacity || !text_to_number(text_cut(&text, ','), &tokens[*count]))
            return false;
    }
    return true;
}

bool yes_no_parse(struct text text, bool *value)
{
    bool yes = word_is(text, "yes") || word_is(text, "true") || word_is(text, "1");
    bool no = word_is(text, "no") || word_is(text, "false") || word_is(text, "0");

    if (yes || no)
        *value = yes;
    return yes || no;
}
