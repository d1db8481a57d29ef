#include "daemon/state_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"
#include "os/files.h"
#include "os/log.h"
#include "os/worker.h"

/* A daemon that was just killed holds its lock until the kernel has taken it apart. */
#define LOCK_ATTEMPTS 100
#define LOCK_PAUSE_NANOSECONDS 10000000

#define OWNER_CURE "give the directory to the daemon's user, with chown -R"

/* The worker's, while a save runs. */
struct save {
    char content[STATE_FILE_SIZE];
    bool durable;
    bool written; /* the file has its full size, on disk */
    int error;
};

struct state_dir {
    int directory;
    int lock;
    int file;
    char *path;
    char
        content[STATE_FILE_SIZE + 1]; /* one more, so that the store sees a file that is too long */
    size_t size;
    struct file_identity identity;

    struct worker *worker;
    struct save save;
    int done_fd;
    struct event *done;
    void (*saved)(void *context, bool saved);
    void *context;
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

static bool read_file(struct state_dir *state_dir)
{
    struct statx file;

    state_dir->file = open_inside(state_dir, strrchr(state_dir->path, '/') + 1);
    if (state_dir->file < 0 || fsync(state_dir->directory) != 0 ||
        statx(state_dir->file, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &file) != 0)
        return false;
    state_dir->identity.inode = file.stx_ino;
    if (file.stx_mask & STATX_BTIME)
        state_dir->identity.birth =
            (uint64_t)file.stx_btime.tv_sec * 1000000000 + file.stx_btime.tv_nsec;

    ssize_t size = pread(state_dir->file, state_dir->content, sizeof state_dir->content, 0);

    state_dir->size = size > 0 ? (size_t)size : 0;
    state_dir->save.written = size > 0;
    return size >= 0;
}

/* Returns an error number, or 0. */
static int write_file(int file, const struct save *save)
{
    ssize_t size = TEMP_FAILURE_RETRY(pwrite(file, save->content, sizeof save->content, 0));

    if (size < 0)
        return errno;

    /* Part of a first file would read as a damaged one. */
    if (size != sizeof save->content)
        return save->written || ftruncate(file, 0) == 0 ? ENOSPC : errno;

    /* Once the first is on disk, no power cut can leave a file of the right size with no content.
     */
    return (save->durable || !save->written) && fdatasync(file) != 0 ? errno : 0;
}

static void run_save(void *context)
{
    struct state_dir *state_dir = context;

    state_dir->save.error = write_file(state_dir->file, &state_dir->save);
    state_dir->save.written |= state_dir->save.error == 0;
}

static void on_done(evutil_socket_t fd, short what, void *context)
{
    struct state_dir *state_dir = context;
    eventfd_t count;

    (void)what;
    if (eventfd_read(fd, &count) != 0 || !worker_await(state_dir->worker, 0))
        return;

    int error = state_dir->save.error;

    if (error != 0 && !state_dir->failing)
        log_error("cannot write %s: %s", state_dir->path, strerror(error));
    state_dir->failing = error != 0;
    state_dir->saved(state_dir->context, error == 0);
}

static bool start_worker(struct state_dir *state_dir, struct event_base *base)
{
    state_dir->done_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (state_dir->done_fd < 0)
        return false;
    state_dir->worker = worker_new(run_save, state_dir, state_dir->done_fd);
    state_dir->done = event_new(base, state_dir->done_fd, EV_READ | EV_PERSIST, on_done, state_dir);
    if (state_dir->done == NULL)
        out_of_memory();
    return event_add(state_dir->done, NULL) == 0;
}

struct state_dir *state_dir_open(struct event_base *base, const char *path, const char *namespace,
                                 void (*saved)(void *context, bool saved), void *context)
{
    struct state_dir *state_dir = must_allocate(sizeof *state_dir);

    state_dir->directory = state_dir->lock = state_dir->file = state_dir->done_fd = -1;
    state_dir->saved = saved;
    state_dir->context = context;
    if (asprintf(&state_dir->path, "%s/%s.witness", path, namespace) < 0)
        out_of_memory();
    if (!take_lock(state_dir, path))
        log_error("cannot use the state directory %s: %s; %s", path,
                  errno == EWOULDBLOCK ? "another picketd is using it" : strerror(errno),
                  errno == EACCES ? OWNER_CURE ", or name another with --state-dir"
                                  : "name another with --state-dir");
    else if (!read_file(state_dir) || !start_worker(state_dir, base))
        log_error("cannot open %s: %s%s", state_dir->path, strerror(errno),
                  errno == EACCES ? "; " OWNER_CURE : "");
    else
        return state_dir;
    state_dir_close(state_dir);
    return NULL;
}

void state_dir_close(struct state_dir *state_dir)
{
    if (state_dir == NULL)
        return;
    if (state_dir->done != NULL)
        event_free(state_dir->done);

    /* A thread that hangs on the disk keeps what it uses, and the lock, until the process ends. */
    if (state_dir->worker != NULL && !worker_await(state_dir->worker, SECOND))
        return;
    if (state_dir->worker != NULL)
        worker_free(state_dir->worker);

    const int fds[] = {state_dir->done_fd, state_dir->file, state_dir->lock, state_dir->directory};

    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        if (fds[i] >= 0)
            (void)close(fds[i]);
    }
    free(state_dir->path);
    free(state_dir);
}

struct text state_dir_content(const struct state_dir *state_dir)
{
    return (struct text){state_dir->content, state_dir->size};
}

struct file_identity state_dir_identity(const struct state_dir *state_dir)
{
    return state_dir->identity;
}

const char *state_dir_file_path(const struct state_dir *state_dir)
{
    return state_dir->path;
}

void state_dir_save(struct state_dir *state_dir, struct text content, bool durable)
{
    memcpy(state_dir->save.content, content.data, sizeof state_dir->save.content);
    state_dir->save.durable = durable;
    if (worker_start(state_dir->worker))
        return;
    state_dir->save.error = EAGAIN;
    (void)eventfd_write(state_dir->done_fd, 1);
}
