#include "private_redis/aof.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "os/clock.h"
#include "redis/driver.h"

#define MANIFEST LOG_DIRECTORY "/appendonly.aof.manifest"
#define SINGLE_FILE "appendonly.aof"
#define NEW_FILE "temp-salvage.aof"

/* A kill, a power cut or a full disk ends a write at a multiple of this. */
#define SECTOR_SIZE 512

/* Empty if it cannot be read. It stays mapped until the exec. */
static struct text map_file(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    void *data = MAP_FAILED;

    if (file < 0)
        return TEXT("");
    if (fstat(file, &status) == 0)
        data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    (void)close(file);
    return data != MAP_FAILED ? (struct text){data, (size_t)status.st_size} : TEXT("");
}

/* The log's files, oldest first. */
struct parts {
    struct text manifest;
    bool is_single;
};

static struct parts list_parts(void)
{
    return (struct parts){map_file(MANIFEST), access(LOG_DIRECTORY, F_OK) != 0};
}

/* A line reads "file NAME seq 2 type i", where the type h is for a file that was replaced. */
static bool next_part(struct parts *parts, char path[PATH_MAX])
{
    if (parts->is_single) {
        parts->is_single = false;
        return text_copy(path, PATH_MAX, TEXT(SINGLE_FILE));
    }
    while (parts->manifest.size > 0) {
        struct text line = text_cut(&parts->manifest, '\n');
        bool is_file = text_equal(text_cut(&line, ' '), TEXT("file"));
        struct text name = text_cut(&line, ' ');

        if (is_file && memmem(line.data, line.size, "type h", strlen("type h")) == NULL)
            return snprintf(path, PATH_MAX, LOG_DIRECTORY "/%.*s", TEXT_ARGS(name)) < PATH_MAX;
    }
    return false;
}

enum reading {
    READ_WHOLE,
    READ_CUT_SHORT, /* sound as far as the file goes */
    READ_DAMAGED,
};

static void skip(struct text *rest, size_t size)
{
    *rest = (struct text){rest->data + size, rest->size - size};
}

static enum reading take_line_end(struct text *rest)
{
    if (!text_starts_with(*rest, TEXT("\r\n")))
        return text_starts_with(TEXT("\r\n"), *rest) ? READ_CUT_SHORT : READ_DAMAGED;
    skip(rest, 2);
    return READ_WHOLE;
}

/* Takes a line such as "*3" or "$12". */
static enum reading take_count(struct text *rest, char kind, uint64_t *count)
{
    size_t end = 1;

    if (rest->size == 0)
        return READ_CUT_SHORT;
    if (rest->data[0] != kind)
        return READ_DAMAGED;
    while (end < rest->size && rest->data[end] >= '0' && rest->data[end] <= '9')
        end++;
    if (end == rest->size)
        return READ_CUT_SHORT;
    if (!text_to_number((struct text){rest->data + 1, end - 1}, count))
        return READ_DAMAGED;
    skip(rest, end);
    return take_line_end(rest);
}

static enum reading take_word(struct text *rest, struct text *word)
{
    uint64_t size;
    enum reading reading = take_count(rest, '$', &size);

    if (reading != READ_WHOLE)
        return reading;

    /* No stored text has these bytes, so they show later commands, or blocks that were lost. */
    if (size > rest->size)
        return memchr(rest->data, '\r', rest->size) == NULL &&
                       memchr(rest->data, '\0', rest->size) == NULL
                   ? READ_CUT_SHORT
                   : READ_DAMAGED;
    *word = (struct text){rest->data, size};
    skip(rest, size);
    return take_line_end(rest);
}

static enum reading take_command(struct text *rest, struct text *name)
{
    uint64_t count = 0;
    struct text argument;
    enum reading reading = take_count(rest, '*', &count);

    if (reading == READ_WHOLE && count == 0)
        return READ_DAMAGED;
    for (uint64_t i = 0; reading == READ_WHOLE && i < count; i++)
        reading = take_word(rest, i == 0 ? name : &argument);
    return reading;
}

/* Finds where the last whole transaction ends, and returns what follows it. */
static enum reading measure(struct text file, size_t *sound)
{
    bool in_transaction = false;

    *sound = 0;
    for (struct text rest = file; *sound < file.size;) {
        struct text name;
        enum reading reading = take_command(&rest, &name);

        if (reading != READ_WHOLE)
            return reading;
        in_transaction =
            in_transaction ? !text_equal(name, TEXT("EXEC")) : text_equal(name, TEXT("MULTI"));
        if (!in_transaction)
            *sound = file.size - rest.size;
    }
    return READ_WHOLE;
}

/* So a file system shows a write whose size it had recorded, but not its bytes. */
static bool is_zeros_from(struct text file, size_t offset)
{
    while (offset < file.size && file.data[offset] == '\0')
        offset++;
    return offset == file.size;
}

bool aof_trim(void)
{
    struct parts parts = list_parts();
    char path[PATH_MAX] = "";
    size_t sound;

    while (next_part(&parts, path))
        continue;

    struct text last = map_file(path);
    bool was_interrupted = measure(last, &sound) == READ_CUT_SHORT && last.size % SECTOR_SIZE == 0;

    if (sound == last.size || (!was_interrupted && !is_zeros_from(last, sound)))
        return true;
    if (truncate(path, (off_t)sound) != 0)
        return false;
    (void)dprintf(STDERR_FILENO,
                  MENDING_NOTICE "its log ended in %zu bytes of an unfinished write, as after a "
                                 "crash or a power cut; they are cut off\n",
                  last.size - sound);
    return true;
}

bool aof_lacks_manifest(void)
{
    struct stat status;
    bool has_data = false;
    glob_t found;

    if (access(MANIFEST, F_OK) == 0 ||
        glob(LOG_DIRECTORY "/" SINGLE_FILE "*", 0, NULL, &found) != 0)
        return false;
    for (size_t i = 0; i < found.gl_pathc; i++)
        has_data |= stat(found.gl_pathv[i], &status) == 0 && status.st_size > 0;
    globfree(&found);
    return has_data;
}

static void copy_readable(FILE *out)
{
    struct parts parts = list_parts();
    enum reading reading = READ_WHOLE;
    char path[PATH_MAX];

    while (reading == READ_WHOLE && next_part(&parts, path) && access(path, R_OK) == 0) {
        struct text part = map_file(path);
        size_t sound;

        reading = measure(part, &sound);
        (void)fwrite(part.data, 1, sound, out);
    }
}

/* The mark comes last, since what is kept may set an earlier one. */
static bool write_new_log(bool keep_readable, wall_time mark)
{
    FILE *out = fopen(NEW_FILE, "we");
    char digits[NUMBER_DIGITS_MAX];
    struct text value = text_from_number(digits, (uint64_t)mark);

    if (out == NULL)
        return false;
    if (keep_readable)
        copy_readable(out);
    (void)fprintf(out, "*3\r\n$3\r\nSET\r\n$%zu\r\n" SALVAGE_KEY "\r\n$%zu\r\n%.*s\r\n",
                  strlen(SALVAGE_KEY), value.size, TEXT_ARGS(value));

    bool written = fflush(out) == 0 && !ferror(out) && fsync(fileno(out)) == 0;

    return fclose(out) == 0 && written;
}

static bool sync_directory(int directory)
{
    return directory >= 0 && fsync(directory) == 0;
}

/* Redis reads the single file only once the directory has gone, so one rename makes the switch. */
static bool switch_logs(const char *aside_name)
{
    int here = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int aside = open(aside_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return (linkat(here, SINGLE_FILE, aside, SINGLE_FILE, 0) == 0 || errno == ENOENT) &&
           sync_directory(aside) && rename(NEW_FILE, SINGLE_FILE) == 0 && sync_directory(here) &&
           (renameat(here, LOG_DIRECTORY, aside, LOG_DIRECTORY) == 0 || errno == ENOENT) &&
           sync_directory(aside) && sync_directory(here);
}

bool aof_salvage(bool keep_readable)
{
    wall_time now = clock_wall();
    char aside[sizeof "unreadable-20270102T184719Z-XXXXXX"];
    struct tm parts;

    (void)strftime(aside, sizeof aside, "unreadable-%Y%m%dT%H%M%SZ-XXXXXX",
                   gmtime_r(&(time_t){now / SECOND}, &parts));
    keep_readable = keep_readable && write_new_log(true, now);
    if ((!keep_readable && !write_new_log(false, now)) || mkdtemp(aside) == NULL)
        return false;
    if (!switch_logs(aside)) {
        int error = errno;

        (void)rmdir(aside);
        errno = error;
        return false;
    }
    (void)dprintf(STDERR_FILENO,
                  MENDING_NOTICE "its log cannot be read, so it is set aside in %s, which may be "
                                 "deleted; Redis starts %s\n",
                  aside, keep_readable ? "from what precedes the damage" : "empty");
    return true;
}
