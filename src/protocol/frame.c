#include "protocol/frame.h"

#include "protocol/names.h"

/* A partial array is read again when more of it arrives, so its length bounds that work. */
#define RESP_ITEMS_MAX 1024

static void add_word(struct frame *frame, struct text word)
{
    if (frame->word_count < REQUEST_WORDS_MAX)
        frame->words[frame->word_count++] = word;
    else
        frame->fault = "too many words: a request has at most 64, and a lease at most 32 names";
}

static void read_tag(struct frame *frame, struct text tag)
{
    if (tag.size > 1 && tag.size <= 1 + TAG_MAX && label_fault(tag) == NULL &&
        memchr(tag.data, ' ', tag.size) == NULL)
        frame->tag = tag;
    else
        frame->fault = "a tag is @ and then 1 to 32 bytes without blanks or control characters";
}

static enum frame_state read_line(struct frame *frame, struct text input)
{
    const char *end = memchr(input.data, '\n', input.size);

    if (end == NULL)
        return FRAME_PARTIAL;
    frame->size = (size_t)(end - input.data) + 1;
    if (end > input.data && end[-1] == '\r')
        end--;

    struct word_reader reader = {{input.data, (size_t)(end - input.data)}, frame->scratch, NULL};
    struct text word;

    for (bool first = true; word_read(&reader, &word); first = false) {
        if (first && word.size > 0 && word.data[0] == '@')
            read_tag(frame, word);
        else
            add_word(frame, word);
    }
    if (reader.fault != NULL)
        frame->fault = reader.fault;
    return FRAME_COMPLETE;
}

static enum frame_state take_crlf(const char **at, const char *end)
{
    size_t left = (size_t)(end - *at);

    if ((left > 0 && (*at)[0] != '\r') || (left > 1 && (*at)[1] != '\n'))
        return FRAME_BROKEN;
    if (left < 2)
        return FRAME_PARTIAL;
    *at += 2;
    return FRAME_COMPLETE;
}

/* Takes `marker`, a length of at most `most`, and CRLF. */
static enum frame_state take_length(const char **at, const char *end, char marker, size_t most,
                                    size_t *length)
{
    if (*at == end)
        return FRAME_PARTIAL;
    if (**at != marker)
        return FRAME_BROKEN;

    const char *digits = ++*at;

    for (*length = 0; *at < end && **at >= '0' && **at <= '9'; ++*at) {
        *length = *length * 10 + (size_t)(**at - '0');
        if (*length > most || *at - digits >= NUMBER_DIGITS_MAX)
            return FRAME_TOO_LONG;
    }
    return *at == digits && *at < end ? FRAME_BROKEN : take_crlf(at, end);
}

static enum frame_state read_array(struct frame *frame, struct text input, size_t size_max)
{
    const char *at = input.data;
    const char *end = at + input.size;
    size_t count = 0;
    enum frame_state state = take_length(&at, end, '*', RESP_ITEMS_MAX, &count);

    for (; state == FRAME_COMPLETE && count > 0; count--) {
        size_t length;

        state = take_length(&at, end, '$', size_max, &length);
        if (state != FRAME_COMPLETE)
            break;
        if ((size_t)(end - at) < length)
            return FRAME_PARTIAL;
        add_word(frame, (struct text){at, length});
        at += length;
        state = take_crlf(&at, end);
    }
    if (state == FRAME_BROKEN)
        frame->fault = "broken RESP: a request that starts with * must be an array of bulk strings";
    frame->size = (size_t)(at - input.data);
    return state;
}

enum frame_state frame_read(struct frame *frame, struct text input, size_t size_max)
{
    if (input.size > size_max)
        input.size = size_max;
    frame->framing = input.data[0] == '*' ? FRAMING_RESP : FRAMING_LINE;
    frame->tag = TEXT("");
    frame->fault = NULL;
    frame->word_count = 0;

    enum frame_state state = frame->framing == FRAMING_RESP ? read_array(frame, input, size_max)
                                                            : read_line(frame, input);

    return state == FRAME_PARTIAL && input.size == size_max ? FRAME_TOO_LONG : state;
}
