/* A host's disk, with the daemon's state file on it. A save takes time, and may fail. */
#ifndef SIM_DISK_H
#define SIM_DISK_H

#include "run.h"
#include "store/host.h"

/* The longest that a healthy disk takes over a save. */
#define DISK_TIME (10 * MILLISECOND)

struct state_file {
    char bytes[STATE_FILE_SIZE];
    size_t size;
};

enum save_state {
    SAVE_NONE,
    SAVE_RUNNING,
    SAVE_SUCCEEDED,
    SAVE_FAILED,
};

struct disk {
    struct file_identity identity;
    struct state_file cached; /* survives a kill */
    struct state_file synced; /* survives a crash of the host */

    true_time fails_until;
    true_time slow_until;
    duration slow_time; /* what a save takes until then */

    enum save_state save;
    struct state_file saving;
    bool durable;
    struct timer finish;
    struct timer *wake; /* fired when a save has ended */
};

void disk_init(struct disk *disk, struct timer *wake);
void disk_start_save(struct disk *disk, struct text content, bool durable);

/* Returns true, once, when a save has ended. */
bool disk_take_result(struct disk *disk, bool *saved);

/* The process has ended. A save that it had started may or may not have been made. */
void disk_close(struct disk *disk);
void disk_lose_power(struct disk *disk);

/* Writes over the file in place, or makes a new file. */
void disk_overwrite(struct disk *disk, const struct state_file *content);
void disk_replace(struct disk *disk, const struct state_file *content);

#endif
