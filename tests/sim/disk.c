#include "disk.h"

static void finish_save(void *context)
{
    struct disk *disk = context;

    disk->save = run.now < disk->fails_until ? SAVE_FAILED : SAVE_SUCCEEDED;
    if (disk->save == SAVE_SUCCEEDED || one_in(4))
        disk->cached = disk->saving;
    if (disk->save == SAVE_SUCCEEDED && (disk->durable || one_in(50)))
        disk->synced = disk->saving;
    timer_hasten(disk->wake, run.now);
}

void disk_init(struct disk *disk, struct timer *wake)
{
    *disk = (struct disk){.wake = wake};
    timer_init(&disk->finish, finish_save, disk);
    disk_replace(disk, &(struct state_file){0});
}

void disk_start_save(struct disk *disk, struct text content, bool durable)
{
    if (disk->save != SAVE_NONE || content.size != STATE_FILE_SIZE) {
        violation("state file", "a save is out of turn, or of the wrong size");
        return;
    }

    duration time = random_scale(10, durable ? DISK_TIME : DISK_TIME / 10);

    memcpy(disk->saving.bytes, content.data, content.size);
    disk->saving.size = content.size;
    disk->durable = durable;
    disk->save = SAVE_RUNNING;
    timer_set(&disk->finish, run.now + (run.now < disk->slow_until ? disk->slow_time : time));
}

bool disk_take_result(struct disk *disk, bool *saved)
{
    if (disk->save != SAVE_SUCCEEDED && disk->save != SAVE_FAILED)
        return false;
    *saved = disk->save == SAVE_SUCCEEDED;
    disk->save = SAVE_NONE;
    return true;
}

void disk_close(struct disk *disk)
{
    if (disk->save == SAVE_RUNNING && one_in(2))
        disk->cached = disk->saving;
    disk->save = SAVE_NONE;
    timer_cancel(&disk->finish);
}

void disk_lose_power(struct disk *disk)
{
    disk->cached = disk->synced;
}

void disk_overwrite(struct disk *disk, const struct state_file *content)
{
    disk->cached = disk->synced = *content;
}

void disk_replace(struct disk *disk, const struct state_file *content)
{
    /* A file system often gives a new file the inode of one that was just deleted. */
    if (disk->identity.inode == 0 || one_in(2))
        disk->identity.inode = random_bits() >> 32 | 1;
    disk->identity.birth = random_bits() >> 8 | 1;
    disk_overwrite(disk, content);
}
