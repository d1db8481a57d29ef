#include "store/state_file.h"

#include <assert.h>

#include "store/fields.h"

#define STAMP "picket-state "

/* At their longest, these just fit the file. */
static const struct field state_fields[] = {
    FIELD("daemon", AS_NUMBER, struct node_state, daemon),
    FIELD("led", AS_TOKEN, struct node_state, led),
    FIELD("table", AS_TOKEN, struct node_state, term),
    FIELD("epoch", AS_TOKEN, struct node_state, seen.epoch),
    FIELD("rev", AS_NUMBER, struct node_state, seen.revision),
    FIELD("log", AS_TOKEN, struct node_state, newest_log),
    FIELD("token", AS_TOKEN, struct node_state, last_token),
    FIELD("max_ttl", AS_DEADLINE, struct node_state, limits.max_ttl),
    FIELD("switch", AS_DEADLINE, struct node_state, limits.switchover),
    FIELD("acks", AS_SMALL, struct node_state, majority_acks),
    FIELD("owes", AS_TOKEN, struct node_state, owes),
    FIELD("store", AS_TOKEN, struct node_state, store_id),
    FIELD("redis", AS_TOKEN, struct node_state, redis_key),
    FIELD("via", AS_TOKEN, struct node_state, sentinel_key),
    FIELD("run", AS_TOKEN, struct node_state, redis_process),
    FIELD("ino", AS_NUMBER, struct node_state, file.inode),
    FIELD("born", AS_NUMBER, struct node_state, file.birth),
};

void state_file_write(struct buffer *out, const struct node_state *state)
{
    size_t start = buffer_size(out);
    struct node_state bounded = *state;

    /* The next process asks only whether there was such a term. */
    bounded.led = state->led != 0 ? SOME_TERM : 0;

    /* Only a record that was tampered with can bring more. */
    bounded.seen.revision %= TOKEN_LIMIT;
    bounded.limits.max_ttl = time_min(state->limits.max_ttl, TTL_MAX);
    bounded.limits.switchover = time_min(state->limits.switchover, 24 * HOUR);
    bounded.majority_acks = state->majority_acks < VOTERS_MAX ? state->majority_acks : VOTERS_MAX;
    buffer_add(out, TEXT(STAMP));
    buffer_add_number(out, STORED_FORMAT);
    buffer_add(out, TEXT("\n"));
    fields_write(out, LAYOUT(state_fields), &bounded, false);
    buffer_add(out, TEXT("\n"));
    assert(buffer_size(out) - start < STATE_FILE_SIZE);

    size_t padding = STATE_FILE_SIZE - (buffer_size(out) - start);
    char *room = buffer_reserve(out, padding);

    if (room == NULL)
        return;
    memset(room, ' ', padding);
    room[padding - 1] = '\n';
    out->end += padding;
}

const char *state_file_read(struct text text, struct node_state *state, uint64_t *format)
{
    static const char damaged[] = "the saved state is damaged; stop every lock holder, or wait for "
                                  "lease.max_ttl, and then delete the file";
    bool is_whole = text.size == STATE_FILE_SIZE;
    struct text stamp = text_cut(&text, ROW_SEPARATOR);
    struct text row = text_cut(&text, ROW_SEPARATOR);

    *state = (struct node_state){0};
    if (!text_starts_with(stamp, TEXT(STAMP)))
        return damaged;
    text_cut(&stamp, ' ');
    if (!text_to_number(stamp, format))
        return damaged;
    if (*format > STORED_FORMAT)
        return "the saved state has a newer format than this picketd reads; upgrade picketd";
    if (!is_whole || !fields_read(row, LAYOUT(state_fields), state) || state->daemon == 0)
        return damaged;

    /* Format 1 counted revisions within a term. */
    if (*format == 1)
        state->seen.epoch = state->term;
    return NULL;
}
