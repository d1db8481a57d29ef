/* PICKET_HELD has a line for each name, innermost first: "TOKEN exclusive|shared|SLOT NAME". */
#include "cli/holdings.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "cli/settings.h"

static struct text held_lines(void)
{
    const char *lines = getenv("PICKET_HELD");

    return text_of(lines != NULL ? lines : "");
}

bool holdings_find(const char *name, struct holding *holding)
{
    for (struct text lines = held_lines(); lines.size > 0;) {
        struct text line = text_cut(&lines, '\n');
        struct text digits = text_cut(&line, ' ');
        struct text kind = text_cut(&line, ' ');
        uint64_t slot;

        if (text_equal(line, text_of(name)) && text_to_number(digits, &holding->grant.token)) {
            holding->shared = text_equal(kind, TEXT("shared"));
            holding->grant.slot = text_to_number(kind, &slot) ? (int)slot : -1;
            return true;
        }
    }
    return false;
}

size_t holdings_tokens(picket_token *tokens, size_t capacity)
{
    size_t count = 0;

    for (struct text lines = held_lines(); lines.size > 0 && count < capacity;) {
        struct text line = text_cut(&lines, '\n');
        picket_token fence;

        /* The names of one lease are on adjacent lines. */
        if (text_to_number(text_cut(&line, ' '), &fence) &&
            (count == 0 || tokens[count - 1] != fence))
            tokens[count++] = fence;
    }
    return count;
}

static void export_and_free(const char *variable, struct buffer *value)
{
    buffer_add(value, (struct text){"", 1});
    if (value->failed || setenv(variable, buffer_text(value).data, 1) != 0)
        abort();
    buffer_free(value);
}

static void export_number(const char *variable, uint64_t number)
{
    struct buffer digits = {0};

    buffer_add_number(&digits, number);
    export_and_free(variable, &digits);
}

static void export_held(const struct options *options, struct grant grant)
{
    struct buffer lines = {0};
    struct holding known;

    for (size_t i = 0; i < options->name_count; i++) {
        if (holdings_find(options->names[i], &known) && known.grant.token == grant.token)
            continue;
        buffer_printf(&lines, "%" PRIu64 " ", grant.token);
        if (grant.slot >= 0)
            buffer_printf(&lines, "%d", grant.slot);
        else
            buffer_printf(&lines, "%s", options->shared ? "shared" : "exclusive");
        buffer_printf(&lines, " %s\n", options->names[i]);
    }
    buffer_add(&lines, held_lines());
    export_and_free("PICKET_HELD", &lines);
}

void holdings_export(const struct options *options, struct grant grant)
{
    settings_export(options);
    export_held(options, grant);
    setenv("PICKET_LOCK", options->names[0], 1);
    export_number("PICKET_TOKEN", grant.token);
    if (grant.slot >= 0)
        export_number("PICKET_SLOT", (uint64_t)grant.slot);
    else
        unsetenv("PICKET_SLOT");
}
