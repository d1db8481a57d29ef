#include "front/buffers.h"

#include "base/limits.h"

/* More requests in hand than this make nothing faster. */
#define MARK_MAX ((size_t)16 * 1024 * 1024)

#define HOLDER_SHARE ((size_t)64 * 1024)
#define LEAST_READ 512

void buffers_init(struct buffers *buffers)
{
    TAILQ_INIT(&buffers->users);
    buffers_set_limit(buffers, SIZE_MAX);
}

void buffers_set_limit(struct buffers *buffers, size_t limit)
{
    buffers->limit = limit;
    buffers->mark = limit / 4 < MARK_MAX ? limit / 4 : MARK_MAX;
}

void buffers_count(struct buffers *buffers, struct buffer_use *use, size_t size)
{
    if (use->size == 0 && size > 0) {
        TAILQ_INSERT_TAIL(&buffers->users, use, link);
        buffers->count++;
    } else if (use->size > 0 && size == 0) {
        TAILQ_REMOVE(&buffers->users, use, link);
        buffers->count--;
    }
    buffers->total += size - use->size;
    use->size = size;
}

void buffers_note_progress(struct buffers *buffers, struct buffer_use *use)
{
    if (use->size == 0)
        return;
    TAILQ_REMOVE(&buffers->users, use, link);
    TAILQ_INSERT_TAIL(&buffers->users, use, link);
}

bool buffers_have_room_for_holder(const struct buffers *buffers, size_t owed)
{
    return buffers_have_room(buffers, owed) ||
           (owed < HOLDER_SHARE && buffers->total < 2 * buffers->mark);
}

size_t buffers_read_size(const struct buffers *buffers)
{
    if (buffers->total < buffers->mark)
        return CLIENT_READ_MAX;

    size_t size = buffers_to_share(buffers) / 4 / (buffers->count + 1);

    return size < LEAST_READ ? LEAST_READ : size < CLIENT_READ_MAX ? size : CLIENT_READ_MAX;
}

struct buffer_use *buffers_next_victim(struct buffers *buffers)
{
    struct buffer_use *use = TAILQ_FIRST(&buffers->users);

    if (use->size * buffers->count >= buffers->total)
        return use;
    buffers_note_progress(buffers, use);
    return NULL;
}
