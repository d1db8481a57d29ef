/*
 * Turns the table's changes into entries of the log, and keeps the log short.
 *
 * A compaction notes the next entry's number, and then adds a few live leases to each commit until
 * it has written them all. Everything before that number can then go. A repair is the same walk
 * into an empty log, and so is the conversion from format 1. Entries that can go stay for a moment,
 * so that a standby which keeps up never misses one.
 *
 * The log is compacted at four times the size of the live leases, and sooner when Redis is short
 * of memory. Grants stop while there is still room for that, so the log never fills Redis.
 */
#ifndef STORE_LOG_WRITER_H
#define STORE_LOG_WRITER_H

#include "store/log_entry.h"
#include "store/log_reader.h"

/* The most changes in one entry, and the most leases that a compaction adds to them. */
#define ENTRY_CHANGES 512

#define DELETES_MAX 500
#define FIELD_NAME_SIZE (sizeof FIELD_ENTRY + NUMBER_DIGITS_MAX)

struct compaction {
    bool running;
    bool walked;
    size_t revocations; /* how many of them it has written again */
    lease_cursor cursor;
    uint64_t start;        /* its first entry */
    uint64_t bytes_before; /* of the log before that */
    uint64_t through;      /* the changes that cover the leases which the walk left out */
    uint64_t lease_count;  /* how many it wrote */
    uint64_t lease_bytes;
};

/* The entries before the log's first. */
struct garbage {
    uint64_t bytes;
    uint64_t due_before; /* these may be deleted now */
    uint64_t soon_before;
    mono_time soon_at;
    size_t old_fields_deleted;
};

struct log_writer {
    struct locks *locks;
    const struct token_list *old_fields;
    struct log_extent log; /* as of the last commit that was sent */
    struct compaction compaction;
    struct garbage garbage;
    uint64_t compactions;
    uint64_t omitted; /* by ditto marks, since the last compaction began; it is not stored */

    uint64_t lease_overhead; /* the bytes that a stored lease takes besides its texts */
    uint64_t memory;         /* what the log may take of Redis */
    bool frugal;             /* it is compacted as early as is worth while */

    /* What the call that is being put together points at. */
    struct log_draft entry;
    char entry_name[FIELD_NAME_SIZE];
    char delete_names[DELETES_MAX][FIELD_NAME_SIZE];
    struct text deletes[DELETES_MAX];
};

/* One commit's share of the log. The texts last until the next. */
struct log_append {
    struct text field; /* empty if there is no entry */
    struct text entry;
    const struct text *deletes;
    size_t delete_count;
    bool grants;
};

void log_writer_init(struct log_writer *writer, struct locks *locks,
                     const struct token_list *old_fields);
void log_writer_free(struct log_writer *writer);

static inline struct log_extent log_extent_new(token epoch)
{
    return (struct log_extent){.id = epoch, .oldest = 1, .first = 1, .next = 1};
}

/* Goes on from the log that Redis has, in a new epoch. */
void log_writer_open(struct log_writer *writer, const struct log_extent *log);

/* Starts a compaction, or starts it again. A `repair` marks the log incomplete until it ends. */
void log_writer_rewrite(struct log_writer *writer, bool repair);

/* Starts one unless one is running, if that would drop this entry. */
void log_writer_replace(struct log_writer *writer, uint64_t damaged_entry);

/* Takes what a topology check says of Redis's memory. */
void log_writer_measure(struct log_writer *writer, const struct redis_facts *facts);
bool log_writer_has_room(const struct log_writer *writer);
uint64_t log_writer_bytes(const struct log_writer *writer);

/* How near the table is to having no room, with a log of this size. A standby may ask too. */
uint64_t log_writer_percent_used(const struct log_writer *writer, const struct redis_facts *facts,
                                 uint64_t log_bytes);

/* Whether a compaction, or deleting, needs a commit even if no lease has changed. */
bool log_writer_has_chores(const struct log_writer *writer);

struct log_append log_writer_append(struct log_writer *writer, bool has_followers, mono_time now);

#endif
