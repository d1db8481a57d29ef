/*
 * Measures the private Redis's disk, and keeps a file there whose only use is its size. A log that
 * has filled the disk can shrink only by being rewritten, and emptying that file makes the room.
 */
#ifndef PRIVATE_REDIS_DISK_H
#define PRIVATE_REDIS_DISK_H

#include "base/types.h"

struct disk_usage {
    uint64_t free;
    uint64_t reserved;
    bool has_snapshot; /* the log starts with a binary file, which other servers may not read */
};

struct redis_disk;

/* `state_dir` is open, and is duplicated. */
struct redis_disk *redis_disk_new(int state_dir);
void redis_disk_free(struct redis_disk *disk);

/*
 * Starts a measurement on a thread, with a reserve that suits `data_size` bytes of data. Returns
 * whether the one before it has ended, and if so fills in `usage`.
 */
bool redis_disk_poll(struct redis_disk *disk, uint64_t data_size, struct disk_usage *usage);

/* Drops the measurement that is under way. */
void redis_disk_forget(struct redis_disk *disk);

/* Whether a Redis that starts now needs the reserve. It waits for the disk. */
bool redis_disk_is_full(const struct redis_disk *disk);

#endif
