/* DOCTOR's checks of the daemons, each by itself and against each other. */
#include <inttypes.h>
#include <stdio.h>

#include "service/checkup.h"

/* Further apart than this, a successor may refuse the newest tokens when they are reclaimed. */
#define SKEW_LIMIT (2 * SECOND)

#define VALUE_SIZE 32

static void check_grace(struct checkup *checkup)
{
    if (checkup->status.first_start)
        checkup_find(checkup, RISK, "grace", "If the namespace is new, run `picket init`.",
                     "No lock is granted yet: a first start looks like the loss of all data.");
    else if (checkup->setup.in_grace)
        checkup_find(checkup, RISK, "grace", "Wait for its end. The leader's log has the cause.",
                     "A grace period is under way, so no lock is granted.");
}

static void check_standbys(struct checkup *checkup)
{
    size_t heirs = 0;

    for (size_t i = 0; i < checkup->daemon_count; i++)
        heirs += checkup->daemons[i].is_heir;
    if (checkup->setup.options->private_redis)
        checkup_find(checkup, NOTE, "standby",
                     "To outlast that, run two daemons or more on an external Redis.",
                     "This daemon runs alone on its private Redis. A crash or a restart costs no "
                     "lease, but nothing is served while its host is down.");
    else if (checkup->daemon_count == 1)
        checkup_find(checkup, RISK, "standby",
                     "Start a second daemon on another host, with the same Redis and a state "
                     "directory of its own.",
                     "There is no standby. If this daemon's host dies, holders lose their locks, "
                     "and a replacement starts with a grace period.");
    else if (heirs == 0)
        checkup_find(checkup, RISK, "standby",
                     "If this lasts, see the standbys' logs, and check their disks.",
                     "No standby is ready to take over without a grace period.");
}

static void check_disk(struct checkup *checkup, const struct daemon_facts *daemon)
{
    const struct store_options *options = checkup->setup.options;
    const char *cost =
        options->private_redis
            ? "The leases go with it"
            : "Without it the daemon starts as a new one, which can cost a grace period";

    if (daemon->profile->disk == DISK_FAILING)
        checkup_find(checkup, RISK, "state_dir", "Check that disk, and its free space.",
                     "%s cannot write to its state directory, so it cannot take over.",
                     daemon->address);
    else if (daemon->profile->disk == DISK_IN_MEMORY)
        checkup_find(checkup, RISK, "state_dir", "Point state_dir at a disk.",
                     "The state directory of %s is in memory, and a reboot empties it. %s.",
                     daemon->address, cost);
    else if (daemon->profile->disk == DISK_OF_CONTAINER)
        /* A daemon on loopback has its clients in the same container. */
        checkup_find(checkup, options->local ? NOTE : RISK, "state_dir", "Mount a volume there.",
                     "The state directory of %s is part of its container, and is lost when that is "
                     "replaced. %s.",
                     daemon->address, cost);
}

static void check_certificates(struct checkup *checkup, const struct daemon_facts *daemon)
{
    char whose[ADDRESS_TEXT_MAX + 64];

    (void)snprintf(whose, sizeof whose, "The certificate of %s", daemon->address);
    checkup_certificate(checkup, daemon->profile->certificate_ends, whose,
                        "Renew tls.cert_file, and send that daemon SIGHUP.");
    (void)snprintf(whose, sizeof whose, "The certificate that %s shows to Redis", daemon->address);
    checkup_certificate(checkup, daemon->profile->redis_certificate_ends, whose,
                        "Renew redis.cert_file, and send that daemon SIGHUP.");
}

enum setting {
    SETTING_DEFAULT_TTL,
    SETTING_MAX_TTL,
    SETTING_SWITCHOVER,
    SETTING_REPLICA_ACKS,
    SETTING_USERS,
    SETTING_LIMITS,
    SETTING_COUNT,
};

static const struct {
    const char *name;
    const char *cost;
    bool is_digest;
} settings[SETTING_COUNT] = {
    {"lease.default_ttl", "A takeover changes how long an outage a holder rides out", false},
    {"lease.max_ttl", "After a takeover, a holder's TTL may be refused", false},
    {"redis.switchover_time", "A grace period may be too short once the longer is forgotten",
     false},
    {"redis.replica_acks", "A takeover changes how many replicas have each commit", false},
    {"their users", "A holder that reconnects to the other may be unable to renew", true},
    {"limits.leases, limits.waiters or lease.max_pin", "A takeover changes what is refused", true},
};

static void spell_time(char text[VALUE_SIZE], duration time)
{
    (void)snprintf(text, VALUE_SIZE, "%.10gs", (double)time / (double)SECOND);
}

static void spell_settings(const struct profile *profile, char values[SETTING_COUNT][VALUE_SIZE])
{
    spell_time(values[SETTING_DEFAULT_TTL], profile->default_ttl);
    spell_time(values[SETTING_MAX_TTL], profile->max_ttl);
    spell_time(values[SETTING_SWITCHOVER], profile->switchover);
    (void)snprintf(values[SETTING_REPLICA_ACKS], VALUE_SIZE, "auto");
    if (profile->replica_acks > 0)
        (void)snprintf(values[SETTING_REPLICA_ACKS], VALUE_SIZE, "%u", profile->replica_acks - 1);
    (void)snprintf(values[SETTING_USERS], VALUE_SIZE, "%" PRIx64, profile->users);
    (void)snprintf(values[SETTING_LIMITS], VALUE_SIZE, "%" PRIx64, profile->limits);
}

static void compare_settings(struct checkup *checkup, const struct daemon_facts *other)
{
    static const char cure[] = "Give every daemon the same settings.";
    const struct daemon_facts *own = &checkup->daemons[0];
    char ours[SETTING_COUNT][VALUE_SIZE];
    char theirs[SETTING_COUNT][VALUE_SIZE];

    spell_settings(own->profile, ours);
    spell_settings(other->profile, theirs);
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        if (strcmp(ours[i], theirs[i]) == 0)
            continue;
        if (settings[i].is_digest)
            checkup_find(checkup, RISK, "settings", cure, "%s and %s differ in %s. %s.",
                         own->address, other->address, settings[i].name, settings[i].cost);
        else
            checkup_find(checkup, RISK, "settings", cure, "%s is %s on %s, but %s on %s. %s.",
                         settings[i].name, ours[i], own->address, theirs[i], other->address,
                         settings[i].cost);
    }
}

static void check_clocks(struct checkup *checkup)
{
    static const char cure[] = "Keep every host's clock right with NTP.";
    const struct daemon_facts *fastest = &checkup->daemons[0];
    const struct daemon_facts *slowest = fastest;

    for (size_t i = 1; i < checkup->daemon_count; i++) {
        const struct daemon_facts *daemon = &checkup->daemons[i];

        if (profile_clock_lead(daemon->profile) > profile_clock_lead(fastest->profile))
            fastest = daemon;
        if (profile_clock_lead(daemon->profile) < profile_clock_lead(slowest->profile))
            slowest = daemon;
    }

    duration lead = profile_clock_lead(fastest->profile);
    duration spread = lead - profile_clock_lead(slowest->profile);
    duration token_lead = (wall_time)checkup->status.last_token - checkup->setup.wall_clock;

    if (spread > SKEW_LIMIT)
        checkup_find(checkup, RISK, "clock", cure,
                     "The wall clock of %s is %.0f s behind that of %s. After a loss of all data, "
                     "tokens could go back, or the newest leases could not be reclaimed.",
                     slowest->address, (double)spread / (double)SECOND, fastest->address);
    else if (token_lead > SKEW_LIMIT)
        checkup_find(checkup, RISK, "clock",
                     "Check the clocks. If one was once ahead, this passes when they catch up.",
                     "Tokens are %.0f s ahead of the wall clock. After a loss of all data they "
                     "could go back, or the newest leases could not be reclaimed.",
                     (double)token_lead / (double)SECOND);
    else if (lead > SKEW_LIMIT || lead < -SKEW_LIMIT)
        checkup_find(checkup, NOTE, "clock", cure,
                     "The daemons' wall clock is %.0f s %s Redis's, so one of them is wrong. Only "
                     "the daemons' matters.",
                     (double)time_max(lead, -lead) / (double)SECOND,
                     lead > 0 ? "ahead of" : "behind");
}

void checkup_daemons(struct checkup *checkup)
{
    if (checkup->redis != NULL) {
        check_grace(checkup);
        check_standbys(checkup);
        check_clocks(checkup);
    }
    for (size_t i = 0; i < checkup->daemon_count; i++) {
        const struct daemon_facts *daemon = &checkup->daemons[i];

        check_disk(checkup, daemon);
        check_certificates(checkup, daemon);

        /* A daemon of 0.1.0 has no profile. */
        if (i > 0 && daemon->profile->max_ttl != 0)
            compare_settings(checkup, daemon);
    }
}
