#include "daemon/state_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"
#include "os/files.h"
#include "os/log.h"
#include "store/store.h"

/* A daemon that was just killed holds its lock until the kernel has taken it apart. */
#define LOCK_ATTEMPTS 100
#define LOCK_PAUSE_NANOSECONDS 10000000

struct state_dir {
    int directory;
    int lock;
    int witness_file;
    char *witness_path;
    char witness[WITNESS_SIZE + 1]; /* one more, so that the store sees a file that is too long */
    size_t witness_size;
    bool written; /* the file has its full size, on disk */
    bool failing;
};

static int open_inside(const struct state_dir *state_dir, const char *name)
{
    return openat(state_dir->directory, name, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW,
                  S_IRUSR | S_IWUSR);
}

static bool take_lock(struct state_dir *state_dir, const char *path)
{
    if (!directory_make(path))
        return false;
    state_dir->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (state_dir->directory < 0)
        return false;
    state_dir->lock = open_inside(state_dir, "lock");
    if (state_dir->lock < 0)
        return false;
    for (int attempt = 1; flock(state_dir->lock, LOCK_EX | LOCK_NB) != 0; attempt++) {
        if (errno != EWOULDBLOCK || attempt == LOCK_ATTEMPTS)
            return false;
        (void)nanosleep(&(struct timespec){.tv_nsec = LOCK_PAUSE_NANOSECONDS}, NULL);
    }
    return true;
}

static bool read_witness(struct state_dir *state_dir)
{
    ssize_t size;

    state_dir->witness_file = open_inside(state_dir, strrchr(state_dir->witness_path, '/') + 1);
    if (state_dir->witness_file < 0 || fsync(state_dir->directory) != 0)
        return false;
    size = pread(state_dir->witness_file, state_dir->witness, sizeof state_dir->witness, 0);
    state_dir->witness_size = size > 0 ? (size_t)size : 0;
    state_dir->written = size > 0;
    return size >= 0;
}

struct state_dir *state_dir_open(const char *path, const char *namespace)
{
    struct state_dir *state_dir = must_allocate(sizeof *state_dir);

    state_dir->directory = state_dir->lock = state_dir->witness_file = -1;
    if (asprintf(&state_dir->witness_path, "%s/%s.witness", path, namespace) < 0)
        out_of_memory();
    if (!take_lock(state_dir, path))
        log_error("cannot use the state directory %s: %s; name another with --state-dir", path,
                  errno == EWOULDBLOCK ? "another picketd is using it" : strerror(errno));
    else if (!read_witness(state_dir))
        log_error("cannot open %s: %s", state_dir->witness_path, strerror(errno));
    else
        return state_dir;
    state_dir_close(state_dir);
    return NULL;
}

void state_dir_close(struct state_dir *state_dir)
{
    if (state_dir == NULL)
        return;
    if (state_dir->witness_file >= 0)
        (void)close(state_dir->witness_file);
    if (state_dir->lock >= 0)
        (void)close(state_dir->lock);
    if (state_dir->directory >= 0)
        (void)close(state_dir->directory);
    free(state_dir->witness_path);
    free(state_dir);
}

struct text state_dir_witness(const struct state_dir *state_dir)
{
    return (struct text){state_dir->witness, state_dir->witness_size};
}

const char *state_dir_witness_path(const struct state_dir *state_dir)
{
    return state_dir->witness_path;
}

static bool write_witness(struct state_dir *state_dir, struct text witness, bool durable)
{
    int file = state_dir->witness_file;
    ssize_t size = TEMP_FAILURE_RETRY(pwrite(file, witness.data, witness.size, 0));

    if (size != (ssize_t)witness.size) {
        /* Part of a first witness would read as a damaged one. */
        if (size >= 0 && (state_dir->written || ftruncate(file, 0) == 0))
            errno = ENOSPC;
        return false;
    }
    /* Once the first is on disk, no power cut can leave a file of the right size with no content.
     */
    if ((durable || !state_dir->written) && fdatasync(file) != 0)
        return false;
    state_dir->written = true;
    return true;
}

bool state_dir_save(struct state_dir *state_dir, struct text witness, bool durable)
{
    bool saved = write_witness(state_dir, witness, durable);

    if (!saved && !state_dir->failing)
        log_error("cannot write %s: %s", state_dir->witness_path, strerror(errno));
    state_dir->failing = !saved;
    return saved;
}
