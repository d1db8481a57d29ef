#include "client/side.h"

/* Far above any reply to the requests that are sent this way. */
#define LINE_SIZE_MAX 65536

void side_flush(struct side *side, struct text login)
{
    struct channel *channel = &side->channel;

    if (side->requests.failed)
        channel_break(channel, "out of memory");
    if (channel->state != CHANNEL_OPEN)
        return;
    if (!side->greeted) {
        side->greeted = true;
        side->signed_in = login.size == 0;
        buffer_add(&channel->output, login);
    }
    if (side->signed_in) {
        buffer_add(&channel->output, buffer_text(&side->requests));
        buffer_clear(&side->requests);
    }
    channel_flush(channel);
}

static bool next_line(struct side *side, struct text *line)
{
    struct buffer *input = &side->channel.input;
    const char *end;

    buffer_consume(input, side->taken);
    side->taken = 0;
    *line = buffer_text(input);
    if (line->size == 0 || (end = memchr(line->data, '\n', line->size)) == NULL) {
        if (line->size > LINE_SIZE_MAX)
            channel_break(&side->channel, "a reply is too long");
        return false;
    }
    line->size = (size_t)(end - line->data);
    side->taken = line->size + 1;
    return true;
}

bool side_read(struct side *side, struct answer *answer)
{
    struct text line;

    while (next_line(side, &line)) {
        if (!answer_read(answer, line) || (answer->tag == 0 && answer->result != PICKET_OK)) {
            channel_break(&side->channel, "refused");
            return false;
        }
        if (answer->tag != 0)
            return true;
        side->signed_in = true;
    }
    return false;
}

void side_close(struct side *side)
{
    channel_close(&side->channel);
    buffer_free(&side->requests);
    *side = (struct side){0};
}
