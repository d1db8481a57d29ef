#include "daemon/appender.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

#define FILE_MODE 0640

struct appender {
    int fd; /* the thread's, or -1 */
    bool has_thread;
    pthread_t thread;
    pthread_mutex_t mutex; /* guards what follows */
    pthread_cond_t changed;
    struct append_job *job;
    bool closing;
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

static void run_job(struct appender *appender, struct append_job *job)
{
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

static void *run(void *context)
{
    struct appender *appender = context;

    (void)pthread_mutex_lock(&appender->mutex);
    while (!appender->closing) {
        struct append_job *job = appender->job;

        if (job == NULL) {
            (void)pthread_cond_wait(&appender->changed, &appender->mutex);
            continue;
        }
        (void)pthread_mutex_unlock(&appender->mutex);
        run_job(appender, job);
        (void)pthread_mutex_lock(&appender->mutex);
        appender->job = NULL;
        (void)pthread_cond_broadcast(&appender->changed);
    }
    (void)pthread_mutex_unlock(&appender->mutex);
    return NULL;
}

/* Not before the first job: once a process has a second thread, malloc() takes locks. */
static void start_thread(struct appender *appender)
{
    sigset_t all;
    sigset_t before;

    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &before);
    appender->has_thread = pthread_create(&appender->thread, NULL, run, appender) == 0;
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
}

struct appender *appender_new(const char *path)
{
    int fd = path != NULL ? open_file(path) : -1;

    if (path != NULL && fd < 0)
        return NULL;

    struct appender *appender = must_allocate(sizeof *appender);
    appender->fd = fd;
    (void)pthread_mutex_init(&appender->mutex, NULL);
    (void)pthread_cond_init(&appender->changed, NULL);
    return appender;
}

void appender_start(struct appender *appender, struct append_job *job)
{
    if (!appender->has_thread)
        start_thread(appender);
    if (!appender->has_thread) {
        job->write_error = EAGAIN;
        return;
    }
    (void)pthread_mutex_lock(&appender->mutex);
    appender->job = job;
    (void)pthread_mutex_unlock(&appender->mutex);
    (void)pthread_cond_broadcast(&appender->changed);
}

bool appender_await(struct appender *appender, duration patience)
{
    struct timespec limit;
    int error = patience > 0 ? 0 : ETIMEDOUT;

    (void)clock_gettime(CLOCK_MONOTONIC, &limit);
    limit.tv_sec += (patience + SECOND - 1) / SECOND;
    (void)pthread_mutex_lock(&appender->mutex);
    while (appender->job != NULL && error == 0)
        error =
            pthread_cond_clockwait(&appender->changed, &appender->mutex, CLOCK_MONOTONIC, &limit);

    bool idle = appender->job == NULL;
    (void)pthread_mutex_unlock(&appender->mutex);
    return idle;
}

void appender_free(struct appender *appender)
{
    (void)pthread_mutex_lock(&appender->mutex);
    appender->closing = true;
    (void)pthread_cond_broadcast(&appender->changed);
    (void)pthread_mutex_unlock(&appender->mutex);
    if (appender->has_thread)
        (void)pthread_join(appender->thread, NULL);
    replace_file(appender, -1);
    (void)pthread_cond_destroy(&appender->changed);
    (void)pthread_mutex_destroy(&appender->mutex);
    free(appender);
}
