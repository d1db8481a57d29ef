#include "private_redis/disk.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/memory.h"
#include "os/worker.h"
#include "private_redis/aof_parts.h"
#include "private_redis/process.h"

#define RESERVE_PATH PRIVATE_REDIS_DIRECTORY "/" PRIVATE_REDIS_RESERVE
#define RESERVE_MAX (UINT64_C(64) << 20)

struct redis_disk {
    int state_dir;
    struct worker *worker;
    bool measuring;

    /* The worker's, while it runs. */
    uint64_t data_size;
    struct disk_usage usage;
    bool measured;
};

static bool measure(int state_dir, struct disk_usage *usage)
{
    int directory = openat(state_dir, PRIVATE_REDIS_DIRECTORY, O_PATH | O_CLOEXEC);
    struct statvfs space;
    struct stat reserve;

    if (directory < 0)
        return false;

    bool measured = fstatvfs(directory, &space) == 0;

    if (measured)
        usage->free = (uint64_t)space.f_bavail * space.f_frsize;
    usage->reserved =
        fstatat(directory, PRIVATE_REDIS_RESERVE, &reserve, 0) == 0 ? (uint64_t)reserve.st_size : 0;
    (void)close(directory);
    return measured;
}

static bool has_snapshot(int state_dir)
{
    int file = openat(state_dir, PRIVATE_REDIS_DIRECTORY "/" LOG_DIRECTORY, O_RDONLY | O_CLOEXEC);
    DIR *directory = file >= 0 ? fdopendir(file) : NULL;
    const struct dirent *entry;
    bool found = false;

    if (directory == NULL) {
        if (file >= 0)
            (void)close(file);
        return false;
    }
    while ((entry = readdir(directory)) != NULL)
        found |= fnmatch("*.base.rdb", entry->d_name, 0) == 0;
    (void)closedir(directory);
    return found;
}

/* In steps of two, and with some slack, so that it seldom changes. */
static void resize_reserve(int state_dir, uint64_t data_size, const struct disk_usage *usage)
{
    uint64_t wanted = RESERVE_MIN;

    while (wanted < data_size + RESERVE_MIN / 2 && wanted < RESERVE_MAX)
        wanted *= 2;

    bool grows = usage->reserved < wanted && usage->free >= 2 * (wanted - usage->reserved);

    if (!grows && usage->reserved <= 2 * wanted)
        return;

    int file = openat(state_dir, RESERVE_PATH, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);

    if (file < 0)
        return;
    if (ftruncate(file, (off_t)(grows ? usage->reserved : wanted)) == 0)
        (void)posix_fallocate(file, 0, (off_t)wanted);
    (void)close(file);
}

static void run(void *context)
{
    struct redis_disk *disk = context;

    disk->measured = measure(disk->state_dir, &disk->usage);
    disk->usage.has_snapshot = has_snapshot(disk->state_dir);
    if (disk->measured)
        resize_reserve(disk->state_dir, disk->data_size, &disk->usage);
}

struct redis_disk *redis_disk_new(int state_dir)
{
    struct redis_disk *disk = must_allocate(sizeof *disk);

    disk->state_dir = fcntl(state_dir, F_DUPFD_CLOEXEC, 0);
    disk->worker = worker_new(run, disk, -1);
    return disk;
}

void redis_disk_free(struct redis_disk *disk)
{
    /* A thread that hangs on the disk keeps what it uses until the process ends. */
    if (!worker_await(disk->worker, SECOND))
        return;
    worker_free(disk->worker);
    if (disk->state_dir >= 0)
        (void)close(disk->state_dir);
    free(disk);
}

bool redis_disk_poll(struct redis_disk *disk, uint64_t data_size, struct disk_usage *usage)
{
    if (!worker_await(disk->worker, 0))
        return false;

    bool has_result = disk->measuring && disk->measured;

    *usage = disk->usage;
    disk->data_size = data_size;
    disk->measuring = worker_start(disk->worker);
    return has_result;
}

void redis_disk_forget(struct redis_disk *disk)
{
    disk->measuring = false;
}

bool redis_disk_is_full(const struct redis_disk *disk)
{
    struct disk_usage usage;

    return measure(disk->state_dir, &usage) && usage.free < usage.reserved + RESERVE_MIN;
}
