#include "store/log_writer.h"

/* A log this small is not worth compacting. */
#ifndef LOG_SLACK
#define LOG_SLACK (256 * 1024)
#endif
#define LEAST_SLACK 1024

/* Changes, and a compaction's leases, each stop at this size, so that no entry stalls anybody. */
#define SHARE_BYTES (64 * 1024)
#define WALK_BUCKETS 2048

/* What Redis needs for a field besides its value. */
#define FIELD_OVERHEAD 96

/* The words of a stored lease, without its names and labels, take between these many bytes. */
#define LEAST_LEASE_OVERHEAD 64
#define MOST_LEASE_OVERHEAD 256

/* Entries stay between one and two times this long after a compaction. */
#define GARBAGE_DELAY (150 * MILLISECOND)

_Static_assert(DELETES_MAX < CALL_CHANGES_MAX, "a commit fits one call");

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t clamp(uint64_t value, uint64_t low, uint64_t high)
{
    return value < low ? low : least(value, high);
}

static uint64_t excess(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

void log_writer_init(struct log_writer *writer, struct locks *locks,
                     const struct token_list *old_fields)
{
    writer->locks = locks;
    writer->old_fields = old_fields;
    writer->lease_overhead = LEAST_LEASE_OVERHEAD;
    writer->memory = UINT64_MAX;
}

void log_writer_free(struct log_writer *writer)
{
    buffer_free(&writer->entry.text);
}

void log_writer_rewrite(struct log_writer *writer, bool repair)
{
    writer->compaction = (struct compaction){
        .running = true, .start = writer->log.next, .bytes_before = writer->log.bytes};
    writer->omitted = 0;
    writer->log.incomplete |= repair;
}

void log_writer_open(struct log_writer *writer, const struct log_extent *log)
{
    writer->log = *log;
    writer->compaction.running = false;
    writer->garbage = (struct garbage){.due_before = log->first};
    if (log->incomplete || log->old_fields == OLD_FIELDS_IN_USE)
        log_writer_rewrite(writer, false);
}

void log_writer_replace(struct log_writer *writer, uint64_t damaged_entry)
{
    if (!writer->compaction.running && damaged_entry >= writer->log.first &&
        damaged_entry < writer->log.next)
        log_writer_rewrite(writer, false);
}

static uint64_t live_bytes(const struct log_writer *writer)
{
    return locks_text_size(writer->locks) +
           locks_lease_count(writer->locks) * writer->lease_overhead +
           locks_revocations(writer->locks)->count * MOST_LEASE_OVERHEAD;
}

uint64_t log_writer_bytes(const struct log_writer *writer)
{
    return writer->log.bytes + writer->garbage.bytes;
}

static uint64_t memory_for_log(const struct redis_facts *facts, uint64_t log_bytes)
{
    uint64_t others = facts->evicts ? 0 : excess(facts->used_memory, log_bytes);

    /* A quarter is left for what the allocator rounds up, and for what others add meanwhile. */
    return facts->max_memory == 0 ? UINT64_MAX : excess(facts->max_memory, others) / 4 * 3;
}

void log_writer_measure(struct log_writer *writer, const struct redis_facts *facts)
{
    writer->memory = memory_for_log(facts, log_writer_bytes(writer));
}

/* A compaction needs room for the old log, for the live leases, and for what changes meanwhile. */
static uint64_t memory_needed(const struct log_writer *writer)
{
    return 4 * live_bytes(writer);
}

bool log_writer_has_room(const struct log_writer *writer)
{
    return memory_needed(writer) <= writer->memory;
}

uint64_t log_writer_percent_used(const struct log_writer *writer, const struct redis_facts *facts,
                                 uint64_t log_bytes)
{
    return memory_needed(writer) / (memory_for_log(facts, log_bytes) / 100 + 1);
}

static bool is_too_long(const struct log_writer *writer)
{
    uint64_t live = live_bytes(writer);
    uint64_t slack = least(LOG_SLACK, LEAST_SLACK + writer->memory / 16);
    uint64_t spare = writer->frugal ? 0 : excess(writer->memory, 2 * live);

    /* A line with a ditto mark takes as long to load as a full one. */
    return writer->log.bytes + writer->omitted > slack + clamp(spare, live + live / 2, 4 * live);
}

bool log_writer_has_chores(const struct log_writer *writer)
{
    return writer->compaction.running || writer->log.oldest < writer->garbage.due_before ||
           writer->log.old_fields == OLD_FIELDS_TO_DELETE;
}

static void add_lease(struct log_writer *writer, const struct lease *lease)
{
    log_entry_add_lease(&writer->entry, lease, locks_is_unconfirmed(writer->locks, lease));
}

/* Returns whether a grant is among them. */
static bool add_changes(struct log_writer *writer)
{
    struct changes *changes = locks_changes(writer->locks);
    bool grants = false;

    for (size_t i = 0; i < ENTRY_CHANGES && changes_unsent(changes) > 0 &&
                       log_entry_size(&writer->entry) < SHARE_BYTES;
         i++) {
        const struct change *change = changes_take(changes);

        if (change->ending != NULL)
            log_entry_add_ending(&writer->entry, change->ending);
        if (change->lease != NULL) {
            add_lease(writer, change->lease);
            grants |= changes_is_new_grant(changes, change->lease);
        }
    }
    return grants;
}

/* A lease with an unsent change must not get ahead of the ending that made room for it. */
static void rewrite_lease(void *context, struct lease *lease)
{
    struct log_writer *writer = context;

    if (changes_will_send(locks_changes(writer->locks), lease))
        return;
    add_lease(writer, lease);
    writer->compaction.lease_count++;
}

/* Returns whether they are all written. */
static bool rewrite_revocations(struct log_writer *writer)
{
    const struct revocations *revocations = locks_revocations(writer->locks);
    size_t *done = &writer->compaction.revocations;

    while (*done < revocations->count && log_entry_size(&writer->entry) < 2 * SHARE_BYTES)
        log_entry_add_ending(&writer->entry, revocations_at(revocations, (*done)++));
    return *done >= revocations->count;
}

static void walk_on(struct log_writer *writer)
{
    struct compaction *compaction = &writer->compaction;
    uint64_t enough = compaction->lease_count + ENTRY_CHANGES;
    size_t size = log_entry_size(&writer->entry);

    for (int i = 0; i < WALK_BUCKETS && !compaction->walked && compaction->lease_count < enough &&
                    log_entry_size(&writer->entry) - size < SHARE_BYTES;
         i++) {
        compaction->cursor = locks_walk(writer->locks, compaction->cursor, rewrite_lease, writer);
        compaction->walked = compaction->cursor == 0;
        compaction->through = locks_changes(writer->locks)->made;
    }
    compaction->lease_bytes += log_entry_size(&writer->entry) - size;
}

static void finish_compaction(struct log_writer *writer)
{
    struct compaction *compaction = &writer->compaction;
    struct log_extent *log = &writer->log;
    size_t count = locks_lease_count(writer->locks);

    compaction->running = false;
    writer->compactions++;
    writer->garbage.bytes += compaction->bytes_before;
    log->bytes -= compaction->bytes_before;
    log->first = compaction->start;
    log->incomplete = false;
    if (log->old_fields == OLD_FIELDS_IN_USE)
        log->old_fields = OLD_FIELDS_TO_DELETE;
    if (compaction->lease_count > 0 && count > 0)
        writer->lease_overhead = clamp(excess(compaction->lease_bytes / compaction->lease_count,
                                              locks_text_size(writer->locks) / count),
                                       LEAST_LEASE_OVERHEAD, MOST_LEASE_OVERHEAD);
}

static struct text name_field(char space[FIELD_NAME_SIZE], struct text prefix, uint64_t number)
{
    char digits[NUMBER_DIGITS_MAX];
    struct text spelled = text_from_number(digits, number);

    memcpy(space, prefix.data, prefix.size);
    memcpy(space + prefix.size, spelled.data, spelled.size);
    return (struct text){space, prefix.size + spelled.size};
}

static void age_garbage(struct log_writer *writer, bool has_followers, mono_time now)
{
    struct garbage *garbage = &writer->garbage;

    if (!has_followers || log_writer_bytes(writer) > writer->memory / 2) {
        garbage->due_before = writer->log.first;
    } else if (now >= garbage->soon_at) {
        if (garbage->due_before < garbage->soon_before)
            garbage->due_before = garbage->soon_before;
        garbage->soon_before = writer->log.first;
        garbage->soon_at = now + GARBAGE_DELAY;
    }
}

static size_t delete_garbage(struct log_writer *writer)
{
    struct garbage *garbage = &writer->garbage;
    struct log_extent *log = &writer->log;
    const struct token_list *old_fields = writer->old_fields;
    size_t count = 0;

    for (; count < DELETES_MAX && log->oldest < garbage->due_before; count++) {
        garbage->bytes -= garbage->bytes / (log->first - log->oldest);
        writer->deletes[count] =
            name_field(writer->delete_names[count], TEXT(FIELD_ENTRY), log->oldest++);
    }
    while (count < DELETES_MAX && log->old_fields == OLD_FIELDS_TO_DELETE) {
        if (garbage->old_fields_deleted >= old_fields->count) {
            log->old_fields = OLD_FIELDS_GONE;
            break;
        }
        writer->deletes[count] = name_field(writer->delete_names[count], TEXT(""),
                                            old_fields->tokens[garbage->old_fields_deleted++]);
        count++;
    }
    return count;
}

struct log_append log_writer_append(struct log_writer *writer, bool has_followers, mono_time now)
{
    struct compaction *compaction = &writer->compaction;
    struct log_extent *log = &writer->log;
    struct log_append append = {.deletes = writer->deletes};

    if (!compaction->running && is_too_long(writer))
        log_writer_rewrite(writer, false);
    log_entry_begin(&writer->entry);
    append.grants = add_changes(writer);
    if (compaction->running && rewrite_revocations(writer))
        walk_on(writer);
    if (log_entry_size(&writer->entry) > 0) {
        append.field = name_field(writer->entry_name, TEXT(FIELD_ENTRY), log->next);
        append.entry = log_entry_seal(&writer->entry, log->next++, &log->sum);
        log->bytes += append.entry.size + FIELD_OVERHEAD;
        writer->omitted += writer->entry.omitted;
    }
    if (compaction->running && compaction->walked &&
        locks_changes(writer->locks)->sent >= compaction->through)
        finish_compaction(writer);
    age_garbage(writer, has_followers, now);
    append.delete_count = delete_garbage(writer);
    return append;
}
