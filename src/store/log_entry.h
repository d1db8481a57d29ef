/*
 * One entry of the log: what one commit changed, as lines of words between tabs.
 *
 *     previous=5820...  sum=1177...
 *     +1798880000000033  stock:88231  ttl=10000  end=71250  since=61250  peer=10.0.0.7:51004
 *     +~1  stock:90417  "
 *     -1798880000000012  order:7  reason=released  at=61250
 *     -~3  order:9  "
 *
 * Each block that a sync adds to Redis's file makes it slower, so a line repeats little. `~N` is
 * the token of the line above plus N. A ditto mark stands for the tail, from `ttl=` or `reason=`
 * on, of the last line with the same sign.
 *
 * The sum covers the entry's number, its changes and the sum before it. So a reader notices both a
 * damaged entry and one that continues another log than the one it has replayed.
 */
#ifndef STORE_LOG_ENTRY_H
#define STORE_LOG_ENTRY_H

#include "base/buffer.h"
#include "locks/recovery.h"

enum logged {
    LOGGED_LEASE,
    LOGGED_ENDING,
    LOGGED_NONSENSE,
};

/* An entry that is being written. */
struct log_draft {
    struct buffer text;
    token last_token;
    size_t omitted; /* the bytes that its ditto marks stand for */
    struct {
        size_t start;
        size_t size;
    } tails[LOGGED_NONSENSE];
};

/* Empties `draft`, for changes to be added. */
void log_entry_begin(struct log_draft *draft);
void log_entry_add_lease(struct log_draft *draft, const struct lease *lease, bool unconfirmed);
void log_entry_add_ending(struct log_draft *draft, const struct lease_ending *ending);

/* Of the changes so far. */
size_t log_entry_size(const struct log_draft *draft);

/* Completes it, and replaces `sum`, which is that of the entry before, by its own. */
struct text log_entry_seal(struct log_draft *draft, uint64_t number, uint64_t *sum);

struct log_entry {
    uint64_t previous;
    uint64_t sum;
    struct text changes; /* those that are yet to be taken */
    token last_token;
    struct text tails[LOGGED_NONSENSE];
};

/* Returns false if the text is damaged. */
bool log_entry_open(struct log_entry *entry, uint64_t number, struct text text);

/* Takes the next change, and fills in one of the two. Their texts point into the entry. */
enum logged log_entry_take(struct log_entry *entry, struct stored_lease *lease,
                           struct lease_ending *ending);

#endif
