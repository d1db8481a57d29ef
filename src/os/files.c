#include "os/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_SIZE 8192

/* Returns 0 or an errno. */
static int read_all(int file, size_t limit, struct buffer *content)
{
    size_t total = 0;

    while (total <= limit) {
        char *space = buffer_reserve(content, READ_SIZE);
        ssize_t count;

        if (space == NULL)
            return ENOMEM;
        count = TEMP_FAILURE_RETRY(read(file, space, READ_SIZE));
        if (count <= 0)
            return count == 0 ? 0 : errno;
        content->end += (size_t)count;
        total += (size_t)count;
    }
    return EFBIG;
}

bool file_read(const char *path, size_t limit, struct buffer *content)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    int error;

    if (file < 0)
        return false;
    error = read_all(file, limit, content);
    (void)close(file);
    errno = error;
    return error == 0;
}

static char *copy_line(struct text line, const char **error)
{
    struct text byte_order_mark = TEXT("\xef\xbb\xbf");

    if (text_starts_with(line, byte_order_mark))
        line = (struct text){line.data + byte_order_mark.size, line.size - byte_order_mark.size};
    while (line.size > 0 && (line.data[line.size - 1] == '\n' || line.data[line.size - 1] == '\r'))
        line.size--;
    *error = "the file is empty";
    if (line.size == 0)
        return NULL;
    *error = "a secret must be a single line of text";
    if (memchr(line.data, '\0', line.size) != NULL || memchr(line.data, '\n', line.size) != NULL)
        return NULL;
    *error = "out of memory";
    return strndup(line.data, line.size);
}

char *secret_read(const char *path, const char **error)
{
    struct buffer content = {0};
    char *secret = NULL;

    /* With room for all of it, growing leaves no copy behind in freed memory. */
    (void)buffer_reserve(&content, SECRET_MAX + READ_SIZE);
    if (file_read(path, SECRET_MAX, &content))
        secret = copy_line(buffer_text(&content), error);
    else
        *error = errno == EFBIG ? "a secret can be at most 4096 bytes long" : strerror(errno);
    if (content.data != NULL)
        explicit_bzero(content.data, content.capacity);
    buffer_free(&content);
    return secret;
}

void secret_free(char *secret)
{
    if (secret != NULL)
        explicit_bzero(secret, strlen(secret));
    free(secret);
}

/* Makes a new entry outlive a power cut, unless its parent is closed to readers. */
static bool sync_parent(const char *path)
{
    char copy[PATH_MAX];
    int parent;
    bool synced;

    (void)text_copy(copy, sizeof copy, text_of(path));
    parent = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0)
        return errno == EACCES;
    synced = fsync(parent) == 0;
    (void)close(parent);
    return synced;
}

static bool make_one(const char *path)
{
    struct stat status;

    if (mkdir(path, S_IRWXU) == 0)
        return sync_parent(path);
    if (errno != EEXIST || stat(path, &status) != 0)
        return false;
    errno = ENOTDIR;
    return S_ISDIR(status.st_mode);
}

bool directory_make(const char *path)
{
    char part[PATH_MAX];

    errno = ENAMETOOLONG;
    if (!text_copy(part, sizeof part, text_of(path)))
        return false;
    for (size_t i = 0; path[i] != '\0'; i++) {
        if (i == 0 || path[i] != '/')
            continue;
        part[i] = '\0';
        if (!make_one(part))
            return false;
        part[i] = '/';
    }
    return make_one(path);
}
