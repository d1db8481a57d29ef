/* How much memory the system allows the daemon and its children. */
#ifndef DAEMON_MEMORY_LIMIT_H
#define DAEMON_MEMORY_LIMIT_H

#include <stddef.h>

/* limits.memory if that is not zero, else the least of the host's, the cgroups' and the rlimits. */
size_t memory_limit_choose(size_t setting);

/*
 * The least limit of this process's cgroup and those above it, in either version, or SIZE_MAX.
 * `membership` is /proc/self/cgroup and `mount` is /sys/fs/cgroup.
 */
size_t memory_limit_of_cgroups(const char *membership, const char *mount);

#endif
