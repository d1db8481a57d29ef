/*
 * Replays the log into the lock table. A daemon that starts and a standby that follows its leader
 * do the same thing, so a takeover has nothing left to load.
 *
 * The table is current only when every entry up to the position has been replayed, with sums that
 * form one chain. If the reader falls behind a compaction, or finds that a new leader has continued
 * from elsewhere, it empties the table and starts again. Damage empties it too.
 */
#ifndef STORE_LOG_READER_H
#define STORE_LOG_READER_H

#include "locks/recovery.h"
#include "store/records.h"

enum reader_state {
    READER_IDLE,       /* it follows no log; the table is empty, or as something left it */
    READER_DISCARDING, /* then idle */
    READER_SCANNING,   /* the lease fields of format 1 */
    READER_REPLAYING,
    READER_CURRENT,
};

/* The tokens that name the lease fields of format 1, for the leader to delete. */
struct token_list {
    token *tokens;
    size_t count;
    size_t capacity;
};

struct log_reader {
    struct locks *locks;
    enum reader_state state;
    bool was_current; /* since the table was last emptied */

    token log_id;
    token epoch; /* of the leader, when the replay began */
    uint64_t next;
    uint64_t sum;
    bool knows_sum;

    bool loads_old_fields; /* else the scan only lists them */
    uint64_t cursor;
    struct token_list old_fields;

    uint64_t damaged;        /* the entry that could not be read, or zero */
    struct origin **origins; /* so that the leases of one client share theirs again */
};

void log_reader_init(struct log_reader *reader, struct locks *locks);
void log_reader_free(struct log_reader *reader);

/* The `read_from` for the next read. */
uint64_t log_reader_wants(const struct log_reader *reader);

/* Takes a position and the entries that came with it, which start at `from`. */
void log_reader_follow(struct log_reader *reader, const struct position *position, uint64_t from,
                       const struct call_reply *reply);

/* In READER_SCANNING: takes the page at `cursor`. */
void log_reader_take_page(struct log_reader *reader, const struct scan_reply *page);

/* Frees the list of format 1's fields, if `log` has none any longer. */
void log_reader_forget_old_fields(struct log_reader *reader, const struct log_extent *log);

/* Stops following. The table stays if it was ever current. */
void log_reader_stop(struct log_reader *reader);

/* Starts to empty the table, whoever filled it. */
void log_reader_discard(struct log_reader *reader);

/* Does a share of that. Returns whether there was any to do. */
bool log_reader_tick(struct log_reader *reader);

#endif
