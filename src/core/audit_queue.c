#include "core/audit_queue.h"

#include "base/memory.h"
#include "core/describe.h"

/* Enough for a busy commit, so that the queue does not grow anew for each. */
#define IDLE_CAPACITY ((size_t)1 << 20)

/* Comes before each record's text. */
struct header {
    ticket ticket;
    token token;
    bool ended;
    size_t size;
};

static struct header first_header(const struct buffer *records)
{
    struct header header;

    memcpy(&header, buffer_text(records).data, sizeof header);
    return header;
}

void audit_queue_add(struct audit_queue *queue, const struct past_lease *lease, bool ended,
                     wall_time time, ticket commit)
{
    struct buffer *records = &queue->records;
    struct header header = {.ticket = commit, .token = lease->view.token, .ended = ended};
    size_t before = buffer_size(records);

    if (buffer_reserve(records, sizeof header) == NULL)
        out_of_memory();
    records->end += sizeof header;
    describe_event(records, lease, ended, time);
    header.size = buffer_size(records) - before - sizeof header;
    memcpy(records->data + records->start + before, &header, sizeof header);
}

void audit_queue_confirm(struct audit_queue *queue, ticket through, audit_writer *write,
                         void *context)
{
    struct buffer *records = &queue->records;

    while (buffer_size(records) > 0) {
        struct header header = first_header(records);

        if (header.ticket > through)
            return;
        write(context, (struct text){buffer_text(records).data + sizeof header, header.size});
        buffer_consume(records, sizeof header + header.size);
    }
    if (records->capacity > IDLE_CAPACITY)
        buffer_free(records);
}

/* Tokens rise, so every lease from the first uncommitted grant on is uncommitted. */
void audit_queue_withdraw(struct audit_queue *queue)
{
    struct buffer *records = &queue->records;
    struct buffer kept = {0};
    token first_withdrawn = TOKEN_LIMIT;

    while (buffer_size(records) > 0) {
        struct header header = first_header(records);
        struct text record = {buffer_text(records).data, sizeof header + header.size};

        if (!header.ended && header.token < first_withdrawn)
            first_withdrawn = header.token;
        if (header.token < first_withdrawn)
            buffer_add(&kept, record);
        buffer_consume(records, record.size);
    }
    if (kept.failed)
        out_of_memory();
    buffer_free(records);
    *records = kept;
}

void audit_queue_clear(struct audit_queue *queue)
{
    buffer_free(&queue->records);
}
