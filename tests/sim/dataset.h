/*
 * A model of a namespace's two keys, of the script and of HSCAN. The contract suite holds it to the
 * real thing. A dataset never changes: a write makes a new one, so a replica, a disk or a backup
 * is only a pointer to an older one.
 */
#ifndef SIM_DATASET_H
#define SIM_DATASET_H

#include "store/messages.h"

/* Where the state hash came from, for the checks. No daemon can see it. */
struct provenance {
    const struct commit *commit;
    bool disguised; /* it is a backup, and nothing in Redis shows that */
};

struct entry {
    uint32_t hash;
    struct text name;
    struct text value;
};

struct dataset {
    const struct dataset *parent;
    uint64_t offset; /* in the replication stream */
    struct text counter;
    const struct entry **fields; /* in the order of their hashes */
    size_t field_count;
    uint64_t bytes; /* of the names and values */
    struct provenance provenance;
};

extern const struct dataset empty_dataset;

enum redis_key {
    KEY_COUNTER = 1,
    KEY_STATE = 2,
    KEY_BOTH = KEY_COUNTER | KEY_STATE,
};

bool call_writes(const struct store_call *call);
bool dataset_admits(const struct dataset *dataset, const struct store_call *call);

/* Makes the writes of an admitted call, whose texts must last as long as the run. */
struct dataset *dataset_write(const struct dataset *dataset, const struct store_call *call);

/* Replaces keys by those of `source`, as RESTORE does, or DEL if that is the empty dataset. */
const struct dataset *dataset_replace(const struct dataset *dataset, enum redis_key keys,
                                      const struct dataset *source);

/*
 * The whole script, on a Redis that is over its memory limit if `full`. It points `*dataset` at the
 * result. The reply has neither facts nor acks.
 */
struct call_reply dataset_call(const struct dataset **dataset, const struct store_call *call,
                               bool full);

struct text dataset_get(const struct dataset *dataset, struct text name);
struct store_head dataset_head(const struct dataset *dataset);

/* Those that start with a digit, of about `page_size` fields. Like HSCAN, it may repeat some. */
struct scan_reply dataset_scan(const struct dataset *dataset, uint64_t cursor, size_t page_size);

#endif
