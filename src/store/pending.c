#include "store/pending.h"

#include <assert.h>

#include "base/memory.h"

void pending_free(struct pending *pending)
{
    buffer_free(&pending->scratch);
}

static struct pending_request *add(struct pending *pending, enum pending_kind kind, mono_time now)
{
    assert(pending->count < PENDING_MAX);

    struct pending_request *request = &pending->requests[pending->count++];

    *request = (struct pending_request){.kind = kind, .sent_at = now};
    return request;
}

struct pending_request *pending_call(struct pending *pending, enum pending_kind kind,
                                     const struct store_call *call, mono_time now)
{
    struct pending_request *request = add(pending, kind, now);

    request->read_from = call->read_from;
    request->inspects = call->inspect;
    pending->driver->call(pending->driver->context, call);
    return request;
}

void pending_scan(struct pending *pending, uint64_t cursor, mono_time now)
{
    add(pending, PENDING_SCAN, now);
    pending->driver->scan(pending->driver->context, cursor);
}

void pending_replace_roster(struct pending *pending, struct text old, const struct roster *roster,
                            mono_time now)
{
    char digits[NUMBER_DIGITS_MAX];

    buffer_clear(&pending->scratch);
    roster_write(&pending->scratch, roster);
    if (pending->scratch.failed)
        out_of_memory();

    struct text writes[] = {TEXT(FIELD_FORMAT), text_from_number(digits, STORED_FORMAT),
                            TEXT(FIELD_ROSTER), buffer_text(&pending->scratch)};
    struct store_call call = {
        .roster = {true, old}, .writes = writes, .write_count = COUNT_OF(writes), .inspect = true};

    pending_call(pending, PENDING_IGNORED, &call, now);
}

struct pending_request pending_take(struct pending *pending)
{
    assert(pending->count > 0);

    struct pending_request request = pending->requests[0];

    memmove(pending->requests, pending->requests + 1, --pending->count * sizeof request);
    return request;
}

const struct pending_request *pending_find(const struct pending *pending, enum pending_kind kind)
{
    for (size_t i = 0; i < pending->count; i++) {
        if (pending->requests[i].kind == kind)
            return &pending->requests[i];
    }
    return NULL;
}

bool pending_carries_record(const struct pending *pending)
{
    for (size_t i = 0; i < pending->count; i++) {
        if (pending->requests[i].kind == PENDING_COMMIT && pending->requests[i].carries_record)
            return true;
    }
    return false;
}

void pending_ignore_all(struct pending *pending)
{
    for (size_t i = 0; i < pending->count; i++)
        pending->requests[i].kind = PENDING_IGNORED;
}

void pending_clear(struct pending *pending)
{
    pending->count = 0;
}
