#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/internal.h"

#define READ_SIZE 4096
#define OPEN_DIRECTORIES_MAX 16

static char *make_directory(char *pattern, mode_t mode)
{
    if (mkdtemp(pattern) == NULL || chmod(pattern, mode) != 0)
        fixture_fail("cannot make %s: %s", pattern, strerror(errno));
    return pattern;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

void remove_tree(const char *path)
{
    nftw(path, remove_entry, OPEN_DIRECTORIES_MAX, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* Not $TMPDIR, which may be too long for a unix socket. Unprivileged children may pass through. */
const char *scratch_root(void)
{
    static const char *root;

    if (root == NULL)
        root = make_directory(formatted("/tmp/picket-test.XXXXXX"), 0711);
    return root;
}

static void remove_own_directory(void *path)
{
    remove_tree(path);
}

static const char *own_directory(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pid_t owner;
    static char *path;

    pthread_mutex_lock(&lock);
    if (owner != getpid()) {
        owner = getpid();
        path = make_directory(formatted("%s/XXXXXX", scratch_root()), 0711);
        fixture_defer(remove_own_directory, path);
    }
    pthread_mutex_unlock(&lock);
    return path;
}

const char *scratch_path(const char *name)
{
    return formatted("%s/%s", own_directory(), name);
}

const char *scratch_directory(const char *prefix)
{
    return make_directory(formatted("%s/%s.XXXXXX", own_directory(), prefix), 0700);
}

const char *scratch_file(const char *name, const char *content)
{
    const char *path = scratch_path(name);

    write_whole_file(path, content);
    return path;
}

void write_whole_file(const char *path, const char *content)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    size_t size = strlen(content);

    if (fd < 0 || write(fd, content, size) != (ssize_t)size || close(fd) != 0)
        fixture_fail("cannot write %s: %s", path, strerror(errno));
}

const char *load_file(struct buffer *buffer, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    buffer_clear(buffer);
    if (fd >= 0) {
        char chunk[READ_SIZE];
        ssize_t size;

        while ((size = read(fd, chunk, sizeof chunk)) > 0)
            buffer_add(buffer, (struct text){chunk, (size_t)size});
        close(fd);
    }
    return string_in(buffer);
}

const char *read_whole_file(const char *path)
{
    struct buffer buffer = {0};
    const char *content = formatted("%s", load_file(&buffer, path));

    buffer_free(&buffer);
    return content;
}
