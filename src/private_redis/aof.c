#include "private_redis/aof.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "os/clock.h"
#include "private_redis/aof_file.h"
#include "private_redis/aof_parts.h"
#include "redis/driver.h"

#define NEW_FILE "temp-salvage.aof"

/* What reading a file of the log has shown. */
struct finding {
    char path[PATH_MAX];
    enum aof_state state;
    uint64_t sound;
};

static bool copy_start(FILE *file, uint64_t size, FILE *out)
{
    char piece[BUFSIZ];

    if (fseeko(file, 0, SEEK_SET) != 0)
        return false;
    while (size > 0) {
        size_t count = fread(piece, 1, size < sizeof piece ? size : sizeof piece, file);

        if (count == 0 || fwrite(piece, 1, count, out) != count)
            return false;
        size -= count;
    }
    return true;
}

/* Copies what is sound to `out`, unless that is NULL. */
static bool read_part(struct finding *finding, FILE *out)
{
    FILE *file = fopen(finding->path, "re");

    finding->state = AOF_DAMAGED;
    if (file == NULL)
        return !aof_is_obstacle(errno);
    finding->state = aof_file_measure(file, &finding->sound);

    bool copied = out == NULL || copy_start(file, finding->sound, out);

    return fclose(file) == 0 && copied;
}

/* It reads on past damage, so that nothing is moved while a part may not be read. */
static bool examine(struct finding *last)
{
    struct aof_parts parts;
    bool was_read = aof_parts_list(&parts);
    bool is_damaged = parts.is_incomplete;

    last->state = AOF_WHOLE;
    while (was_read && aof_parts_next(&parts, last->path)) {
        is_damaged |= last->state == AOF_DAMAGED || last->state == AOF_UNFINISHED;
        was_read = read_part(last, NULL);
    }
    if (is_damaged)
        last->state = AOF_DAMAGED;
    aof_parts_free(&parts);
    return was_read;
}

static bool trim(const struct finding *last)
{
    struct stat status;

    if (stat(last->path, &status) != 0 || truncate(last->path, (off_t)last->sound) != 0)
        return false;
    (void)dprintf(STDERR_FILENO,
                  MENDING_NOTICE "its log ended in %zu bytes of an unfinished write, as after a "
                                 "crash or a power cut; they are cut off\n",
                  (size_t)((uint64_t)status.st_size - last->sound));
    return true;
}

bool aof_check(void)
{
    struct finding last = {0};

    if (!examine(&last))
        return false;
    if (last.state == AOF_DAMAGED)
        return aof_salvage(true);
    return last.state != AOF_UNFINISHED || trim(&last);
}

static bool copy_readable(FILE *out)
{
    struct aof_parts parts;
    struct finding finding = {.state = AOF_WHOLE};
    bool copied = aof_parts_list(&parts);

    while (copied && finding.state == AOF_WHOLE && aof_parts_next(&parts, finding.path))
        copied = read_part(&finding, out);
    aof_parts_free(&parts);
    return copied;
}

/* The mark comes last, since what is kept may set an earlier one. */
static bool write_new_log(bool keep_readable, wall_time mark)
{
    FILE *out = fopen(NEW_FILE, "we");
    char digits[NUMBER_DIGITS_MAX];
    struct text value = text_from_number(digits, (uint64_t)mark);

    if (out == NULL)
        return false;

    bool copied = !keep_readable || copy_readable(out);

    (void)fprintf(out, "*3\r\n$3\r\nSET\r\n$%zu\r\n" SALVAGE_KEY "\r\n$%zu\r\n%.*s\r\n",
                  strlen(SALVAGE_KEY), value.size, TEXT_ARGS(value));

    bool written = copied && fflush(out) == 0 && !ferror(out) && fsync(fileno(out)) == 0;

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

    /* Moving a directory writes to it. */
    if (access(LOG_DIRECTORY, W_OK) != 0 && aof_is_obstacle(errno))
        return false;
    if (keep_readable && !write_new_log(true, now)) {
        if (aof_is_obstacle(errno))
            return false;
        keep_readable = false;
    }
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
