#include "daemon/memory_limit.h"

#include <limits.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "os/files.h"
#include "os/log.h"

#define FILE_SIZE_MAX 65536
#define MEBIBYTE ((size_t)1 << 20)

/* The rlimits count addresses, of which libraries and threads' stacks take far more than pages. */
#define UNTOUCHED_ADDRESSES (48 * MEBIBYTE)

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Version 2 spells no limit as "max". */
static size_t read_limit(const char *directory, struct text group, const char *name)
{
    char path[PATH_MAX];
    struct buffer content = {0};
    uint64_t limit = SIZE_MAX;

    (void)snprintf(path, sizeof path, "%s%.*s/%s", directory, TEXT_ARGS(group), name);
    if (file_read(path, FILE_SIZE_MAX, &content)) {
        struct text lines = buffer_text(&content);

        if (!text_to_number(text_cut(&lines, '\n'), &limit))
            limit = SIZE_MAX;
    }
    buffer_free(&content);
    return limit;
}

/* A container may have its own group mounted as the root, under a path that it cannot see. */
static size_t least_upwards(const char *directory, struct text group, const char *name)
{
    size_t limit = read_limit(directory, group, name);

    while (group.size > 0) {
        if (group.data[--group.size] == '/')
            limit = least(limit, read_limit(directory, group, name));
    }
    return limit;
}

static bool has_memory_controller(struct text controllers)
{
    while (controllers.size > 0) {
        if (text_equal(text_cut(&controllers, ','), TEXT("memory")))
            return true;
    }
    return false;
}

size_t memory_limit_of_cgroups(const char *membership, const char *mount)
{
    char version_1[PATH_MAX];
    struct buffer content = {0};
    size_t limit = SIZE_MAX;

    (void)snprintf(version_1, sizeof version_1, "%s/memory", mount);
    (void)file_read(membership, FILE_SIZE_MAX, &content);
    for (struct text lines = buffer_text(&content); lines.size > 0;) {
        struct text group = text_cut(&lines, '\n');

        (void)text_cut(&group, ':');

        struct text controllers = text_cut(&group, ':');

        if (controllers.size == 0)
            limit = least(limit, least(least_upwards(mount, group, "memory.max"),
                                       least_upwards(mount, group, "memory.high")));
        else if (has_memory_controller(controllers))
            limit = least(limit, least_upwards(version_1, group, "memory.limit_in_bytes"));
    }
    buffer_free(&content);
    return limit;
}

static size_t limit_of_resource(int resource)
{
    struct rlimit limit;

    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return SIZE_MAX;
    return limit.rlim_cur - least(UNTOUCHED_ADDRESSES, limit.rlim_cur / 2);
}

size_t memory_limit_choose(size_t setting)
{
    size_t host = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    size_t allowed =
        least(least(host, memory_limit_of_cgroups("/proc/self/cgroup", "/sys/fs/cgroup")),
              least(limit_of_resource(RLIMIT_AS), limit_of_resource(RLIMIT_DATA)));

    if (setting > allowed)
        log_warning("limits.memory is %zu MiB, but the system allows only %zu MiB: clients can "
                    "make the daemon run out",
                    setting / MEBIBYTE, allowed / MEBIBYTE);
    return setting != 0 ? setting : allowed;
}
