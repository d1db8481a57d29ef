#include "daemon/profile.h"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <xxhash.h>

static enum disk_kind kind_of_disk(const char *path)
{
    struct statfs disk;

    if (statfs(path, &disk) != 0)
        return DISK_FAILING;
    if (disk.f_type == TMPFS_MAGIC || (uint32_t)disk.f_type == RAMFS_MAGIC)
        return DISK_IN_MEMORY;
    return disk.f_type == OVERLAYFS_SUPER_MAGIC ? DISK_OF_CONTAINER : DISK_DURABLE;
}

static uint64_t digest_name(const char *name, uint64_t seed)
{
    return XXH3_64bits_withSeed(name, strlen(name), seed);
}

/* Sums, so that order does not matter. It goes to Redis, so it must tell nothing of a secret. */
static uint64_t digest_users(const struct service_policy *policy)
{
    uint64_t sum = policy->allow_anonymous || policy->user_count == 0;

    for (size_t i = 0; i < policy->user_count; i++) {
        const struct user *user = &policy->users[i];
        const uint64_t rights[] = {user->admin, user->max_leases, user->max_waiters};
        uint64_t digest = digest_name(user->name, XXH3_64bits(rights, sizeof rights));

        sum += digest;
        for (size_t j = 0; j < user->prefix_count; j++)
            sum += digest_name(user->prefixes[j], digest);
    }
    return sum;
}

static uint64_t digest_limits(const struct locks_limits *limits)
{
    const uint64_t values[] = {limits->leases, limits->waiters, (uint64_t)limits->max_pin};

    return XXH3_64bits(values, sizeof values);
}

void profile_publish(struct store *store, const struct config *running, const struct config *latest)
{
    const struct config *for_redis = config_same_redis(running, latest) ? latest : running;

    store_set_profile(store,
                      &(struct profile){
                          .default_ttl = running->default_ttl,
                          .max_ttl = running->max_ttl,
                          .switchover = running->switchover_time,
                          .replica_acks = (unsigned)(running->replica_acks - REPLICA_ACKS_AUTO),
                          .users = digest_users(&latest->policy),
                          .limits = digest_limits(&latest->policy.limits),
                          .disk = kind_of_disk(running->state_dir),
                          .certificate_ends = tls_own_expiry(latest->tls),
                          .redis_certificate_ends = tls_own_expiry(for_redis->redis.secrets.tls),
                      });
}
