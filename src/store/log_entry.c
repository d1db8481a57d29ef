#include "store/log_entry.h"

#include <xxhash.h>

#include "base/memory.h"
#include "store/fields.h"
#include "store/lease_record.h"

/* The first line is written last, at the end of this much room. */
#define HEADER_ROOM 64

#define DITTO "\t\""

/* A token that is further on than this is easier to read in full. */
#define TOKEN_STEP_MAX 999999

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

void log_entry_begin(struct log_draft *draft)
{
    *draft = (struct log_draft){.text = draft->text};
    buffer_clear(&draft->text);
    if (buffer_reserve(&draft->text, HEADER_ROOM) == NULL)
        out_of_memory();
    draft->text.end += HEADER_ROOM;
}

static void begin_change(struct log_draft *draft, struct text sign, token subject)
{
    bool is_near = draft->last_token != 0 && subject > draft->last_token &&
                   subject - draft->last_token <= TOKEN_STEP_MAX;

    buffer_add(&draft->text, sign);
    if (is_near)
        buffer_add(&draft->text, TEXT("~"));
    buffer_add_number(&draft->text, is_near ? subject - draft->last_token : subject);
    buffer_add(&draft->text, TEXT("\t"));
    draft->last_token = subject;
}

/* The line's tail begins at `start`. */
static void end_change(struct log_draft *draft, enum logged kind, size_t start)
{
    struct buffer *text = &draft->text;
    size_t size = buffer_size(text) - start;

    if (size == draft->tails[kind].size &&
        memcmp(text->data + start, text->data + draft->tails[kind].start, size) == 0) {
        text->end = start;
        draft->omitted += size;
        buffer_add(text, TEXT(DITTO));
    } else {
        draft->tails[kind].start = start;
        draft->tails[kind].size = size;
    }
}

void log_entry_add_lease(struct log_draft *draft, const struct lease *lease, bool unconfirmed)
{
    begin_change(draft, TEXT("\n+"), lease_token(lease));
    end_change(draft, LOGGED_LEASE, lease_record_write(&draft->text, lease, unconfirmed));
}

void log_entry_add_ending(struct log_draft *draft, const struct lease_ending *ending)
{
    struct ending_words words = {text_of(lease_end_name(ending->reason)), ending->at};

    begin_change(draft, TEXT("\n-"), ending->token);
    buffer_add(&draft->text, ending->name);

    size_t tail = buffer_size(&draft->text);

    fields_write(&draft->text, LAYOUT(ending_fields), &words, true);
    end_change(draft, LOGGED_ENDING, tail);
}

size_t log_entry_size(const struct log_draft *draft)
{
    return buffer_size(&draft->text) - HEADER_ROOM;
}

static uint64_t sum_of(struct text changes, uint64_t number, uint64_t previous)
{
    return XXH3_64bits_withSeed(changes.data, changes.size, previous + number);
}

struct text log_entry_seal(struct log_draft *draft, uint64_t number, uint64_t *sum)
{
    struct buffer *entry = &draft->text;
    size_t size = log_entry_size(draft);
    struct text changes = {entry->data + HEADER_ROOM + 1, size - 1};
    struct log_entry header = {.previous = *sum, .sum = sum_of(changes, number, *sum)};

    fields_write(entry, LAYOUT(header_fields), &header, false);
    if (entry->failed)
        out_of_memory();

    size_t header_size = log_entry_size(draft) - size;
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

static bool read_ending(token ended, struct text line, struct text tail,
                        struct lease_ending *ending)
{
    struct text name = text_cut(&line, WORD_SEPARATOR);
    struct ending_words words = {0};

    if (name.size == 0 || name.size > LOCK_NAME_MAX ||
        !fields_read(line, LAYOUT(ending_fields), &words) ||
        !fields_read(tail, LAYOUT(ending_fields), &words))
        return false;
    for (enum lease_end reason = 0; reason <= LEASE_WITHDRAWN; reason++) {
        if (text_equal(words.reason, text_of(lease_end_name(reason)))) {
            *ending = (struct lease_ending){ended, name, reason, words.at};
            return true;
        }
    }
    return false;
}

/* `word` is what follows the sign. */
static bool take_token(struct log_entry *entry, struct text word)
{
    bool is_step = text_starts_with(word, TEXT("~"));
    uint64_t number;

    if (!text_to_number((struct text){word.data + is_step, word.size - is_step}, &number) ||
        (is_step && (entry->last_token == 0 || number > TOKEN_STEP_MAX)))
        return false;
    entry->last_token = is_step ? entry->last_token + number : number;
    return true;
}

/* Cuts the tail or the ditto mark off `line`, which starts with a name. Returns the tail. */
static struct text take_tail(struct log_entry *entry, enum logged kind, struct text *line)
{
    struct text ditto = TEXT(DITTO);
    struct text start = kind == LOGGED_LEASE ? TEXT("\tttl=") : TEXT("\treason=");

    if (line->size >= ditto.size &&
        text_equal((struct text){line->data + line->size - ditto.size, ditto.size}, ditto)) {
        line->size -= ditto.size;
        return entry->tails[kind];
    }

    const char *found =
        line->size > 0 ? memmem(line->data, line->size, start.data, start.size) : NULL;
    size_t head = found != NULL ? (size_t)(found - line->data) : line->size;

    entry->tails[kind] = found != NULL ? (struct text){found + 1, line->size - head - 1} : TEXT("");
    line->size = head;
    return entry->tails[kind];
}

enum logged log_entry_take(struct log_entry *entry, struct stored_lease *lease,
                           struct lease_ending *ending)
{
    struct text line = text_cut(&entry->changes, ROW_SEPARATOR);
    struct text word = text_cut(&line, WORD_SEPARATOR);

    if (word.size == 0 || (word.data[0] != '+' && word.data[0] != '-') ||
        !take_token(entry, (struct text){word.data + 1, word.size - 1}))
        return LOGGED_NONSENSE;

    enum logged kind = word.data[0] == '+' ? LOGGED_LEASE : LOGGED_ENDING;
    struct text tail = take_tail(entry, kind, &line);
    bool is_valid = kind == LOGGED_LEASE ? lease_record_read(entry->last_token, line, tail, lease)
                                         : read_ending(entry->last_token, line, tail, ending);

    return is_valid ? kind : LOGGED_NONSENSE;
}
