#include "store/log_reader.h"

#include <stdlib.h>

#include "base/memory.h"
#include "store/lease_record.h"
#include "store/log_entry.h"

#define ORIGIN_CACHE_SIZE 16384

void log_reader_init(struct log_reader *reader, struct locks *locks)
{
    *reader = (struct log_reader){.locks = locks};
}

static void drop_origins(struct log_reader *reader)
{
    for (size_t i = 0; reader->origins != NULL && i < ORIGIN_CACHE_SIZE; i++)
        origin_drop(reader->origins[i]);
    free((void *)reader->origins);
    reader->origins = NULL;
}

static void drop_old_fields(struct log_reader *reader)
{
    free(reader->old_fields.tokens);
    reader->old_fields = (struct token_list){0};
}

void log_reader_forget_old_fields(struct log_reader *reader, const struct log_extent *log)
{
    if (log->old_fields == OLD_FIELDS_GONE && reader->old_fields.count > 0)
        drop_old_fields(reader);
}

void log_reader_free(struct log_reader *reader)
{
    drop_origins(reader);
    drop_old_fields(reader);
}

/* A collision costs only a copy, so the hash needs no secret. A small table needs no cache. */
static struct origin **cache_slot(struct log_reader *reader, struct text peer)
{
    if (reader->origins == NULL && locks_lease_count(reader->locks) < ORIGIN_CACHE_SIZE / 64)
        return NULL;
    if (reader->origins == NULL)
        reader->origins = must_allocate(ORIGIN_CACHE_SIZE * sizeof(struct origin *));
    return &reader->origins[hash_text(&(struct hash_key){0}, peer) % ORIGIN_CACHE_SIZE];
}

static bool replay_lease(struct log_reader *reader, const struct stored_lease *stored)
{
    const struct lease_view *view = &stored->view;
    struct origin *uncached = NULL;
    struct origin **origin = cache_slot(reader, view->peer);

    if (origin == NULL)
        origin = &uncached;
    if (*origin == NULL || !text_equal((*origin)->peer, view->peer) ||
        !text_equal((*origin)->user, view->user)) {
        origin_drop(*origin);
        *origin = origin_new(view->peer, view->user);
    }

    bool fits = locks_replay(reader->locks, stored, *origin);

    origin_drop(uncached);
    return fits;
}

void log_reader_discard(struct log_reader *reader)
{
    reader->state = READER_DISCARDING;
    reader->was_current = false;
    drop_old_fields(reader);
}

bool log_reader_tick(struct log_reader *reader)
{
    if (reader->state != READER_DISCARDING)
        return false;
    if (locks_discard(reader->locks))
        reader->state = READER_IDLE;
    return true;
}

void log_reader_stop(struct log_reader *reader)
{
    if (reader->was_current)
        reader->state = READER_IDLE;
    else if (reader->state != READER_IDLE)
        log_reader_discard(reader);
    reader->damaged = 0;
    drop_origins(reader);
}

static void give_up(struct log_reader *reader, uint64_t entry)
{
    reader->damaged = entry;
    log_reader_discard(reader);
}

uint64_t log_reader_wants(const struct log_reader *reader)
{
    return reader->state >= READER_REPLAYING ? reader->next : 0;
}

static void begin(struct log_reader *reader, const struct position *position)
{
    const struct log_extent *log = &position->log;

    drop_old_fields(reader);
    reader->state = log->old_fields == OLD_FIELDS_GONE ? READER_REPLAYING : READER_SCANNING;
    reader->was_current = false;
    reader->damaged = 0;
    reader->log_id = log->id;
    reader->epoch = position->version.epoch;
    reader->next = log->first;
    reader->sum = log->sum;
    reader->knows_sum = log->first == log->next;
    reader->loads_old_fields = log->old_fields == OLD_FIELDS_IN_USE;
    reader->cursor = 0;
}

static void list_old_field(struct token_list *list, token field)
{
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 1024;
        list->tokens = must_resize(list->tokens, list->capacity, sizeof *list->tokens);
    }
    list->tokens[list->count++] = field;
}

/* A scan that misses a field because the leader deletes it finds that lease in the log instead. */
void log_reader_take_page(struct log_reader *reader, const struct scan_reply *page)
{
    for (size_t i = 0; i + 1 < page->item_count; i += 2) {
        struct stored_lease stored;
        token field;

        if (!text_to_number(page->items[i], &field))
            continue;
        list_old_field(&reader->old_fields, field);
        if (reader->loads_old_fields &&
            (!lease_record_read(field, page->items[i + 1], TEXT(""), &stored) ||
             !replay_lease(reader, &stored))) {
            give_up(reader, reader->next);
            return;
        }
    }
    reader->cursor = page->cursor;
    if (page->cursor == 0)
        reader->state = READER_REPLAYING;
}

static bool replay_changes(struct log_reader *reader, struct log_entry *entry, token last_token)
{
    struct stored_lease lease;
    struct lease_ending ending;

    while (entry->changes.size > 0) {
        enum logged kind = log_entry_take(entry, &lease, &ending);

        if (kind == LOGGED_ENDING)
            locks_replay_end(reader->locks, &ending);
        else if (kind != LOGGED_LEASE || lease.view.token > last_token ||
                 !replay_lease(reader, &lease))
            return false;
    }
    return true;
}

/* Only a new leader, or a leader of format 1, can have gone another way than the reader. */
static void diverge(struct log_reader *reader, const struct position *position)
{
    if (position->version.epoch == reader->epoch && position->log.next > 1)
        give_up(reader, reader->next > position->log.first ? reader->next - 1 : reader->next);
    else
        log_reader_discard(reader);
}

/* Returns false if the reader had to start again, or give up. */
static bool replay_entry(struct log_reader *reader, const struct position *position,
                         struct text text)
{
    struct log_entry entry;
    bool is_sound = log_entry_open(&entry, reader->next, text);

    if (is_sound && reader->knows_sum && entry.previous != reader->sum) {
        diverge(reader, position);
        return false;
    }
    if (!is_sound || !replay_changes(reader, &entry, position->last_token)) {
        give_up(reader, reader->next);
        return false;
    }
    reader->next++;
    reader->sum = entry.sum;
    reader->knows_sum = true;
    return true;
}

static void replay(struct log_reader *reader, const struct position *position, uint64_t from,
                   const struct call_reply *reply)
{
    const struct log_extent *log = &position->log;
    bool was_asked = from == reader->next;

    if (was_asked && reader->next < log->next && reply->entry_count == 0) {
        if (reader->next < log->first)
            log_reader_discard(reader);
        else
            give_up(reader, reader->next);
        return;
    }
    for (size_t i = 0; was_asked && i < reply->entry_count && reader->next < log->next; i++) {
        if (!replay_entry(reader, position, reply->entries[i]))
            return;
    }
    if (reader->next < log->next) {
        reader->state = READER_REPLAYING;
    } else if (reader->next == log->next && reader->sum == log->sum) {
        reader->state = READER_CURRENT;
        reader->was_current = true;
    } else {
        diverge(reader, position);
    }
}

void log_reader_follow(struct log_reader *reader, const struct position *position, uint64_t from,
                       const struct call_reply *reply)
{
    const struct log_extent *log = &position->log;
    bool is_same_log = reader->log_id == log->id;

    if (reader->state == READER_DISCARDING ||
        (is_same_log && reader->damaged >= log->first && reader->epoch == position->version.epoch))
        return;
    reader->damaged = 0;
    if (reader->state == READER_IDLE ? locks_lease_count(reader->locks) > 0 : !is_same_log) {
        log_reader_discard(reader);
        return;
    }
    if (reader->state == READER_IDLE || (reader->state == READER_SCANNING && reader->cursor == 0)) {
        (void)locks_discard(reader->locks);
        begin(reader, position);
        from = 0;
    }
    log_reader_forget_old_fields(reader, log);
    if (reader->state != READER_SCANNING)
        replay(reader, position, from, reply);
}
