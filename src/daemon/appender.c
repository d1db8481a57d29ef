#include "daemon/appender.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "os/worker.h"

#define FILE_MODE 0640

struct appender {
    struct worker *worker;

    /* The worker's, while a job runs. */
    int fd; /* or -1 */
    struct append_job *job;
};

/* Opening fails at once on a pipe that nobody reads; writing blocks. */
static int open_file(const char *path)
{
    int fd =
        open(path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, FILE_MODE);

    if (fd >= 0)
        (void)fcntl(fd, F_SETFL, O_APPEND);
    return fd;
}

static void replace_file(struct appender *appender, int fd)
{
    if (appender->fd >= 0)
        (void)close(appender->fd);
    appender->fd = fd;
}

/* Cuts a line that was only partly written off the file. Returns how many bytes stay. */
static size_t keep_whole_lines(int fd, struct text written)
{
    const char *last = memrchr(written.data, '\n', written.size);
    size_t whole = last != NULL ? (size_t)(last - written.data) + 1 : 0;
    struct stat file;

    if (whole < written.size && fstat(fd, &file) == 0 &&
        ftruncate(fd, file.st_size - (off_t)(written.size - whole)) != 0 && S_ISREG(file.st_mode))
        return written.size; /* append-only: the next attempt finishes the line */
    return whole;
}

static int write_lines(int fd, struct buffer *lines)
{
    struct text text = buffer_text(lines);
    size_t written = 0;

    while (written < text.size) {
        ssize_t size = write(fd, text.data + written, text.size - written);

        if (size < 0) {
            int error = errno;

            buffer_consume(lines, keep_whole_lines(fd, (struct text){text.data, written}));
            return error;
        }
        written += (size_t)size;
    }
    buffer_clear(lines);
    return 0;
}

static void run_job(void *context)
{
    struct appender *appender = context;
    struct append_job *job = appender->job;

    job->open_error = 0;
    if (job->reopen && job->path != NULL) {
        int fd = open_file(job->path);

        if (fd >= 0)
            replace_file(appender, fd);
        else
            job->open_error = errno;
    }
    job->write_error = write_lines(appender->fd, &job->lines);
    if (job->sync)
        (void)fdatasync(appender->fd);
    if (job->path == NULL)
        replace_file(appender, -1);
    job->reopen = job->open_error != 0;
}

struct appender *appender_new(const char *path)
{
    int fd = path != NULL ? open_file(path) : -1;

    if (path != NULL && fd < 0)
        return NULL;

    struct appender *appender = must_allocate(sizeof *appender);
    appender->fd = fd;
    appender->worker = worker_new(run_job, appender, -1);
    return appender;
}

void appender_start(struct appender *appender, struct append_job *job)
{
    appender->job = job;
    if (!worker_start(appender->worker))
        job->write_error = EAGAIN;
}

bool appender_await(struct appender *appender, duration timeout)
{
    return worker_await(appender->worker, timeout);
}

void appender_free(struct appender *appender)
{
    worker_free(appender->worker);
    replace_file(appender, -1);
    free(appender);
}
