#include "store/log_entry.h"

#include <xxhash.h>

#include "base/memory.h"
#include "store/fields.h"
#include "store/lease_record.h"

/* The first line is written last, at the end of this much room. */
#define HEADER_ROOM 64

static const struct field header_fields[] = {
    FIELD("previous", AS_NUMBER, struct log_entry, previous),
    FIELD("sum", AS_NUMBER, struct log_entry, sum),
};

struct ending_words {
    struct text reason;
    lease_time at;
};

static const struct field ending_fields[] = {
    FIELD("reason", AS_TEXT, struct ending_words, reason),
    FIELD("at", AS_TIME, struct ending_words, at),
};

void log_entry_begin(struct buffer *entry)
{
    buffer_clear(entry);
    if (buffer_reserve(entry, HEADER_ROOM) == NULL)
        out_of_memory();
    entry->end += HEADER_ROOM;
}

static void begin_change(struct buffer *entry, struct text sign, token subject)
{
    buffer_add(entry, sign);
    buffer_add_number(entry, subject);
    buffer_add(entry, TEXT("\t"));
}

void log_entry_add_lease(struct buffer *entry, const struct lease *lease, bool unconfirmed)
{
    begin_change(entry, TEXT("\n+"), lease_token(lease));
    lease_record_write(entry, lease, unconfirmed);
}

void log_entry_add_ending(struct buffer *entry, const struct lease_ending *ending)
{
    struct ending_words words = {text_of(lease_end_name(ending->reason)), ending->at};

    begin_change(entry, TEXT("\n-"), ending->token);
    buffer_add(entry, ending->name);
    fields_write(entry, LAYOUT(ending_fields), &words, true);
}

size_t log_entry_size(const struct buffer *entry)
{
    return buffer_size(entry) - HEADER_ROOM;
}

static uint64_t sum_of(struct text changes, uint64_t number, uint64_t previous)
{
    return XXH3_64bits_withSeed(changes.data, changes.size, previous + number);
}

struct text log_entry_seal(struct buffer *entry, uint64_t number, uint64_t *sum)
{
    size_t size = log_entry_size(entry);
    struct text changes = {entry->data + HEADER_ROOM + 1, size - 1};
    struct log_entry header = {.previous = *sum, .sum = sum_of(changes, number, *sum)};

    fields_write(entry, LAYOUT(header_fields), &header, false);
    if (entry->failed)
        out_of_memory();

    size_t header_size = log_entry_size(entry) - size;
    char *start = entry->data + HEADER_ROOM - header_size;

    memcpy(start, entry->data + HEADER_ROOM + size, header_size);
    *sum = header.sum;
    return (struct text){start, header_size + size};
}

bool log_entry_open(struct log_entry *entry, uint64_t number, struct text text)
{
    *entry = (struct log_entry){0};
    if (!fields_read(text_cut(&text, ROW_SEPARATOR), LAYOUT(header_fields), entry))
        return false;
    entry->changes = text;
    return entry->sum == sum_of(text, number, entry->previous);
}

static bool read_ending(token ended, struct text line, struct lease_ending *ending)
{
    struct text name = text_cut(&line, WORD_SEPARATOR);
    struct ending_words words = {0};

    if (name.size == 0 || name.size > LOCK_NAME_MAX ||
        !fields_read(line, LAYOUT(ending_fields), &words))
        return false;
    for (enum lease_end reason = 0; reason <= LEASE_WITHDRAWN; reason++) {
        if (text_equal(words.reason, text_of(lease_end_name(reason)))) {
            *ending = (struct lease_ending){ended, name, reason, words.at};
            return true;
        }
    }
    return false;
}

enum logged log_entry_take(struct log_entry *entry, struct stored_lease *lease,
                           struct lease_ending *ending)
{
    struct text line = text_cut(&entry->changes, ROW_SEPARATOR);
    struct text word = text_cut(&line, WORD_SEPARATOR);
    token subject;

    if (word.size == 0 || !text_to_number((struct text){word.data + 1, word.size - 1}, &subject))
        return LOGGED_NONSENSE;
    if (word.data[0] == '+' && lease_record_read(subject, line, lease))
        return LOGGED_LEASE;
    if (word.data[0] == '-' && read_ending(subject, line, ending))
        return LOGGED_ENDING;
    return LOGGED_NONSENSE;
}
