#include "store/head.h"

#include "base/memory.h"

void head_free(struct head *head)
{
    buffer_free(&head->counter_text);
    buffer_free(&head->position_text);
    buffer_free(&head->roster_text);
}

static void replace(struct buffer *buffer, struct text text)
{
    buffer_clear(buffer);
    buffer_add(buffer, text);
    if (buffer->failed)
        out_of_memory();
}

bool head_read(struct head *head, const struct store_head *texts, mono_time asked_at, mono_time now)
{
    struct position position;
    struct leader_record record;

    head->format = 0;
    if (texts->format.size > 0 &&
        (!text_to_number(texts->format, &head->format) || head->format > STORED_FORMAT))
        return false;
    head->has_moved =
        head->known && !text_equal(texts->position, buffer_text(&head->position_text));
    if (head->has_moved && texts->position.size > 0)
        head->moved_after = head->asked_at;
    if (head->has_moved || !head->known)
        head->unchanged_since = now;
    head->known = true;
    head->asked_at = asked_at;
    replace(&head->counter_text, texts->counter);
    replace(&head->position_text, texts->position);
    replace(&head->roster_text, texts->roster);

    /* Its members report again within a second, so a damaged roster loses nothing. */
    if (!roster_read(texts->roster, &head->roster))
        head->roster.count = 0;
    if (head->format == 1)
        head->intact = format_1_read(texts->position, texts->leader, &position, &record);
    else
        head->intact =
            position_read(texts->position, &position) && leader_record_read(texts->leader, &record);
    if (head->intact) {
        head->position = position;
        head->record = record;
    }
    return true;
}
