#include "bench/exchange.h"

#include "support/fixture.h"

static void add_resp(struct buffer *out, struct text words)
{
    size_t count = 0;

    for (struct text rest = words; rest.size > 0; text_cut(&rest, ' '))
        count++;
    buffer_printf(out, "*%zu\r\n", count);
    while (words.size > 0) {
        struct text word = text_cut(&words, ' ');

        buffer_printf(out, "$%zu\r\n%.*s\r\n", word.size, TEXT_ARGS(word));
    }
}

struct form form_make(const char *words, bool resp)
{
    struct form form = {0};

    if (resp)
        add_resp(&form.bytes, text_of(words));
    else
        buffer_printf(&form.bytes, "%s\n", words);

    /* buffer_printf() leaves a NUL after the end. */
    const char *start = form.bytes.data;

    for (const char *mark = strpbrk(start, "#?"); mark != NULL; mark = strpbrk(mark, "#?")) {
        size_t size = strspn(mark, "#?");

        if (form.blank_count == BLANKS_MAX)
            fixture_fail("too many blanks in %s", words);
        form.blanks[form.blank_count++] =
            (struct blank){(size_t)(mark - start), size, *mark == '?'};
        mark += size;
    }
    return form;
}

void form_fill(const struct form *form, struct buffer *out, uint64_t number, token fence)
{
    buffer_add(out, buffer_text(&form->bytes));

    char *request = out->data + out->end - buffer_size(&form->bytes);

    for (const struct blank *blank = form->blanks; blank < form->blanks + form->blank_count;
         blank++) {
        uint64_t value = blank->is_token ? fence : number;

        for (size_t i = blank->size; i-- > 0; value /= 10)
            request[blank->offset + i] = (char)('0' + value % 10);
    }
}

static bool take_line(struct text *input, struct text *line)
{
    if (input->size == 0 || memchr(input->data, '\n', input->size) == NULL)
        return false;

    const char *end = input->data + input->size;

    *line = text_cut(input, '\n');
    *input =
        (struct text){line->data + line->size + 1, (size_t)(end - line->data) - line->size - 1};
    return true;
}

static uint64_t leading_number(struct text text, size_t from)
{
    uint64_t number = 0;

    for (size_t i = from; i < text.size && text.data[i] >= '0' && text.data[i] <= '9'; i++)
        number = 10 * number + (uint64_t)(text.data[i] - '0');
    return number;
}

/* No string in these replies holds a line end, so each is read as a line. */
static bool read_resp(struct text *input, struct answer *answer)
{
    struct text line;

    for (uint64_t values = 1; values > 0; values--) {
        if (!take_line(input, &line))
            return false;

        char type = line.data[0];
        uint64_t number = leading_number(line, 1);

        if (type == '$' && !take_line(input, &line))
            return false;
        if (type == '*' || type == '>' || type == '%')
            values += type == '%' ? 2 * number : number;
        else if (answer->number == 0)
            answer->number = type == '$' ? leading_number(line, 0) : number;
        if (type == '>' || type == '-')
            answer->kind = type == '>' ? ANSWER_PUSH : ANSWER_ERROR;
    }
    return true;
}

size_t answer_read(struct text input, bool resp, struct answer *answer)
{
    struct text rest = input;
    struct text line;

    *answer = (struct answer){0};
    if (resp)
        return read_resp(&rest, answer) ? input.size - rest.size : 0;
    if (!take_line(&rest, &line))
        return 0;
    answer->kind = text_starts_with(line, TEXT("OK")) ? ANSWER_OK : ANSWER_ERROR;
    answer->number = leading_number(line, strlen("OK "));
    return input.size - rest.size;
}
