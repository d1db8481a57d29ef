/*
 * A library for LD_PRELOAD that makes a disk slow. While the file $SLOW_DISK_SYNCS exists, each
 * sync takes 1.1 seconds. While $SLOW_DISK_WRITES exists, pwrite() does not return. It says so on
 * standard error, so that a test can tell that it took effect.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define SYNC_MICROSECONDS 1100000
#define POLL_MICROSECONDS 5000

static bool is_on(const char *variable)
{
    const char *path = getenv(variable);

    return path != NULL && access(path, F_OK) == 0;
}

static int sync_slowly(long call, int fd)
{
    if (is_on("SLOW_DISK_SYNCS")) {
        dprintf(STDERR_FILENO, "slow disk: a sync is delayed\n");
        usleep(SYNC_MICROSECONDS);
    }
    return (int)syscall(call, fd);
}

int fsync(int fd)
{
    return sync_slowly(SYS_fsync, fd);
}

int fdatasync(int fd)
{
    return sync_slowly(SYS_fdatasync, fd);
}

/* What pwrite() stands for in a program with 64-bit file offsets. */
ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset)
{
    if (is_on("SLOW_DISK_WRITES"))
        dprintf(STDERR_FILENO, "slow disk: a write hangs\n");
    while (is_on("SLOW_DISK_WRITES"))
        usleep(POLL_MICROSECONDS);
    return pwritev64(fd, &(struct iovec){(void *)bytes, size}, 1, offset);
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
    return pwrite64(fd, bytes, size, offset);
}
