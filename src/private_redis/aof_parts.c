#include "private_redis/aof_parts.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/files.h"

#define MANIFEST_NAME SINGLE_FILE ".manifest"
#define MANIFEST_SIZE_MAX (16 << 20)

struct entry {
    struct text name;
    bool is_base;
    bool is_replaced; /* Redis deletes it */
};

static bool has(struct text line, const char *part)
{
    return memmem(line.data, line.size, part, strlen(part)) != NULL;
}

/* A line reads "file NAME seq 2 type i". */
static bool next_entry(struct text *rest, struct entry *entry)
{
    while (rest->size > 0) {
        struct text line = text_cut(rest, '\n');

        if (!text_equal(text_cut(&line, ' '), TEXT("file")))
            continue;
        entry->name = text_cut(&line, ' ');
        entry->is_base = has(line, "type b");
        entry->is_replaced = has(line, "type h");
        return true;
    }
    return false;
}

/*
 * Redis lists a file of new writes before it writes there, and always last. But it lists a new base
 * only once that is in place, so a kill can leave a spare one.
 */
static bool is_accounted_for(struct text manifest, const char *name)
{
    bool is_base = fnmatch("*.base.*", name, 0) == 0;
    struct entry entry;

    while (next_entry(&manifest, &entry)) {
        if (is_base && entry.is_base)
            return true;
        if (text_equal(entry.name, text_of(name)))
            return !entry.is_replaced || manifest.size > 0;
    }
    return false;
}

static bool holds_data(DIR *directory, const char *name)
{
    struct stat status;

    return text_starts_with(text_of(name), TEXT(SINGLE_FILE)) && strcmp(name, MANIFEST_NAME) != 0 &&
           fstatat(dirfd(directory), name, &status, 0) == 0 && status.st_size > 0;
}

bool aof_is_obstacle(int error)
{
    return error == EACCES || error == EPERM || error == EMFILE || error == ENFILE ||
           error == ENOMEM;
}

bool aof_parts_list(struct aof_parts *parts)
{
    *parts = (struct aof_parts){0};
    if (!file_read(LOG_DIRECTORY "/" MANIFEST_NAME, MANIFEST_SIZE_MAX, &parts->manifest)) {
        if (aof_is_obstacle(errno))
            return false;
        parts->is_single = access(SINGLE_FILE, F_OK) == 0;
    }
    parts->rest = buffer_text(&parts->manifest);

    DIR *directory = opendir(LOG_DIRECTORY);
    const struct dirent *file;

    if (directory == NULL)
        return !aof_is_obstacle(errno);
    while ((file = readdir(directory)) != NULL)
        if (holds_data(directory, file->d_name) && !is_accounted_for(parts->rest, file->d_name))
            parts->is_incomplete = true;
    (void)closedir(directory);
    return true;
}

void aof_parts_free(struct aof_parts *parts)
{
    int error = errno;

    buffer_free(&parts->manifest);
    errno = error;
}

bool aof_parts_next(struct aof_parts *parts, char path[PATH_MAX])
{
    struct entry entry;

    if (parts->is_single) {
        parts->is_single = false;
        return text_copy(path, PATH_MAX, TEXT(SINGLE_FILE));
    }
    while (next_entry(&parts->rest, &entry)) {
        if (entry.is_replaced)
            continue;
        (void)snprintf(path, PATH_MAX, LOG_DIRECTORY "/%.*s", TEXT_ARGS(entry.name));

        /* Redis lists the single file first, and then moves it. */
        if (text_equal(entry.name, TEXT(SINGLE_FILE)) && access(path, F_OK) != 0)
            (void)text_copy(path, PATH_MAX, TEXT(SINGLE_FILE));
        return true;
    }
    return false;
}
