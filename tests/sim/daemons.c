#include "daemons.h"

#include "connections.h"
#include "excuses.h"
#include "reservations.h"
#include "tenant.h"
#include "truth.h"
#include "wires.h"

#define YEAR_2027 (INT64_C(1798761600) * SECOND)

/* Less than any pass takes, so that a daemon that spins still lets time go by. */
#define PASS_TIME 5

static struct daemon_setup setup;
static struct daemon daemons[DAEMONS_MAX];
static unsigned last_process;
static uint64_t redis_key;
static duration greatest_wall_offset;

unsigned daemon_count(void)
{
    return setup.count;
}

struct daemon *daemon_at(unsigned index)
{
    return &daemons[index];
}

duration daemons_switchover_time(void)
{
    return setup.switchover_time;
}

bool daemons_have_users(void)
{
    return setup.has_users;
}

duration daemons_drift(duration time)
{
    return setup.drift > 0 ? time * setup.drift / (MILLION - setup.drift) + 2 : 0;
}

wall_time daemon_slowest_wall_clock(const struct daemon *daemon, true_time at)
{
    return YEAR_2027 + at + daemon->least_wall_offset;
}

wall_time daemons_slowest_wall_clock(true_time at)
{
    wall_time slowest = FOREVER;

    for (host i = 0; i < setup.count; i++)
        slowest = time_min(slowest, daemon_slowest_wall_clock(&daemons[i], at));
    return slowest;
}

wall_time daemons_fastest_wall_clock(true_time at)
{
    return YEAR_2027 + at + greatest_wall_offset;
}

void daemon_step_wall_clock(struct daemon *daemon, duration step)
{
    daemon->wall_offset += step;
    daemon->least_wall_offset = time_min(daemon->least_wall_offset, daemon->wall_offset);
    greatest_wall_offset = time_max(greatest_wall_offset, daemon->wall_offset);
}

static wall_time read_wall_clock(void *context)
{
    const struct daemon *daemon = context;

    return YEAR_2027 + run.now + daemon->wall_offset;
}

static void save(void *context, struct text content, bool durable)
{
    struct daemon *daemon = context;

    TRACE_AT(TRACE_TRAFFIC, "daemon%u %s its state file", daemon->index,
             durable ? "syncs" : "saves");
    disk_start_save(&daemon->disk, content, durable);
}

static void write_log(void *context, enum log_level level, const char *message)
{
    const struct daemon *daemon = context;

    TRACE_AT(level == LEVEL_DEBUG ? TRACE_TRAFFIC : TRACE_STORY, "daemon%u logs: %s", daemon->index,
             message);
}

/* The handle of a connection or a wire is its `woken` flag. */
static void wake(void *context, void *handle)
{
    (void)context;
    *(bool *)handle = true;
}

static void dial(void *context, const char *address)
{
    wires_dial(context, address);
}

static void pass_when_due(void *context)
{
    daemon_pass(context);
}

static void boot(struct daemon *daemon)
{
    daemon->monotonic_offset = random_scale(10 * SECOND, 4000 * SECOND) - run.now;
}

void daemons_begin(const struct daemon_setup *wanted)
{
    setup = *wanted;
    last_process = 0;
    redis_key = 1;
    greatest_wall_offset = 0;
    for (host i = 0; i < DAEMONS_MAX; i++) {
        struct daemon *daemon = &daemons[i];

        *daemon = (struct daemon){.index = i, .local = setup.local, .grace_seen = -FOREVER};
        daemon->drift = random_between(-setup.drift, setup.drift);
        snprintf(daemon->address, sizeof daemon->address, "daemon%u:7440", i);
        timer_init(&daemon->pass, pass_when_due, daemon);
        disk_init(&daemon->disk, &daemon->pass);
        boot(daemon);
    }
}

void daemons_end(void)
{
    for (host i = 0; i < setup.count; i++)
        daemon_kill(&daemons[i]);
}

void daemons_nudge(void)
{
    for (host i = 0; i < setup.count; i++)
        if (daemons[i].service != NULL)
            driver_nudge(&daemons[i].driver);
}

void daemons_configure(uint64_t wanted)
{
    redis_key = wanted;
}

void daemon_start(struct daemon *daemon)
{
    static const struct user users[] = {
        {.name = "admin", .secret = {"s", 1}, .admin = true},
        {.name = "tenant", .secret = {"s", 1}, .max_leases = TENANT_QUOTA},
    };
    struct service_options options = {
        .store = {.address = daemon->address,
                  .max_ttl = daemon->max_ttl,
                  .switchover_time = setup.switchover_time,
                  .replica_acks = setup.replica_acks,
                  .private_redis = setup.private_redis,
                  .local = daemon->local,
                  .redis_key = redis_key,
                  .state_file = {daemon->disk.cached.bytes, daemon->disk.cached.size},
                  .state_file_identity = daemon->disk.identity,
                  .random = random_bits()},
        .policy = {.users = users,
                   .user_count = setup.has_users ? COUNT_OF(users) : 0,
                   .limits = {.leases = 100000, .waiters = 1000, .max_pin = LONGEST_PIN}},
        .default_ttl = daemon->max_ttl,
    };
    struct service_host surroundings = {
        .store = {driver_open(&daemon->driver, daemon), daemon, read_wall_clock, save, write_log},
        .context = daemon,
        .wake = wake,
        .dial = dial,
    };
    const char *error = NULL;

    TRACE("daemon%u starts, with max_ttl %.3f s", daemon->index, SECONDS(daemon->max_ttl));
    options.default_ttl /= 1 + random_below(2) * 3;
    options.hash_key.bytes[0] = (unsigned char)random_bits();
    for (size_t i = 0; i < LINK_SECRET_SIZE; i++)
        options.store.link_secret[i] = (unsigned char)random_bits();
    daemon->powerless = false;
    wires_nudge();
    daemon->process = ++last_process;
    daemon->counted = (struct store_status){0};
    daemon->service = service_new(&options, &surroundings, &error);
    if (daemon->service == NULL)
        violation("liveness", "daemon%u does not start: %s", daemon->index, error);
    daemon_observe(daemon);
    timer_set(&daemon->pass, run.now);
}

void daemon_stop(struct daemon *daemon)
{
    daemon->stopping = true;
    service_stop(daemon->service, daemon_now(daemon));
    daemon_pass(daemon);
}

void daemon_kill(struct daemon *daemon)
{
    if (daemon->service == NULL)
        return;
    disk_close(&daemon->disk);
    evidence_end_process(&daemon->evidence);
    connections_close_all(daemon);
    wires_close_all(daemon);
    service_free(daemon->service);
    driver_close(&daemon->driver);
    timer_cancel(&daemon->pass);
    daemon->service = NULL;
    daemon->frozen = daemon->stopping = false;
    daemon_observe(daemon);
}

void daemon_crash_host(struct daemon *daemon)
{
    daemon->powerless = true;
    daemon_kill(daemon);
    disk_lose_power(&daemon->disk);
    evidence_lose_power(&daemon->evidence);
    boot(daemon);
}

struct directory_copy daemon_copy_directory(struct daemon *daemon)
{
    return (struct directory_copy){daemon->disk.cached, evidence_saved(&daemon->evidence)};
}

void daemon_replace_directory(struct daemon *daemon, const struct directory_copy *copy)
{
    daemon_kill(daemon);
    disk_replace(&daemon->disk, &copy->file);
    evidence_replace(&daemon->evidence, copy->saved);
    daemon->evidence.trusted_from = run.now;
}

void daemon_revert_directory(struct daemon *daemon, const struct directory_copy *copy)
{
    daemon_kill(daemon);
    disk_overwrite(&daemon->disk, &copy->file);
    evidence_replace(&daemon->evidence, copy->saved);
}

void daemon_freeze(struct daemon *daemon)
{
    daemon->frozen = true;
    evidence_freeze(&daemon->evidence, true);
    daemon_observe(daemon);
}

void daemon_thaw(struct daemon *daemon)
{
    if (!daemon->frozen)
        return;
    TRACE("daemon%u thaws", daemon->index);
    daemon->frozen = false;
    evidence_freeze(&daemon->evidence, false);
    daemon->recovered_at = run.now;
    timer_set(&daemon->pass, run.now + random_below(2));
    driver_nudge(&daemon->driver);
}

static void tally_proof(const char *proof)
{
    static const struct {
        const char *words;
        enum tally tally;
    } proofs[] = {{"neither", TALLY_SAME_HISTORY},
                  {"syncs", TALLY_SYNCED_DISK},
                  {"majority", TALLY_CONTINUITY}};

    for (size_t i = 0; i < COUNT_OF(proofs); i++)
        if (strstr(proof, proofs[i].words) != NULL)
            count(proofs[i].tally);
}

static void tally_progress(struct daemon *daemon, const struct store_status *status)
{
    const struct store_status *counted = &daemon->counted;

    run.tallies[TALLY_COMMITS] += status->commits - counted->commits;
    run.tallies[TALLY_TAKEOVERS] += status->takeovers - counted->takeovers;
    run.tallies[TALLY_COMPACTIONS] += status->compactions - counted->compactions;
    run.tallies[TALLY_REPAIRS] += status->repairs - counted->repairs;
    run.tallies[TALLY_GRACE_PERIODS] += status->grace_periods - counted->grace_periods;
    if (status->state == STORE_SERVING && counted->state != STORE_SERVING)
        tally_proof(status->proof != NULL ? status->proof : "");
    daemon->counted = *status;
}

struct postmark daemon_postmark(const struct daemon *daemon)
{
    return (struct postmark){.daemon = daemon,
                             .process = daemon->process,
                             .at = run.now,
                             .state = daemon_state(daemon),
                             .max_ttl = daemon->max_ttl,
                             .grace_began = daemon->grace_began,
                             .grace_seen = daemon->grace_seen,
                             .excuse = excuses_for_replies_of(daemon)};
}

true_time daemons_grace_seen(const struct request *request)
{
    const struct daemon *front = request->connection->daemon;
    true_time seen = front->grace_seen;

    if (front->uplink != 0 || front->rerouted_at >= request->arrived)
        for (host i = 0; i < setup.count; i++)
            seen = time_max(seen, daemons[i].grace_seen);
    return seen;
}

static void observe_route(struct daemon *daemon)
{
    bool runs = daemon->service != NULL;
    bool leading = runs && store_is_leading(daemon_store(daemon));
    unsigned uplink =
        runs && service_is_linked(daemon->service) ? wires_uplink(daemon, &daemon->server) : 0;

    if (uplink != daemon->uplink || leading != daemon->leading)
        daemon->rerouted_at = run.now;
    run.tallies[TALLY_LINKS] += uplink != daemon->uplink && uplink != 0;
    daemon->uplink = uplink;
    daemon->leading = leading;
}

void daemon_observe(struct daemon *daemon)
{
    enum store_state state = daemon_state(daemon);

    observe_route(daemon);
    if (state != daemon->observed && (state == STORE_SERVING || state == STORE_GRACE))
        daemon->recovered_at = run.now;
    if (state != daemon->observed && state == STORE_GRACE)
        daemon->grace_began = run.now;
    if (state == STORE_GRACE || daemon->observed == STORE_GRACE)
        daemon->grace_seen = run.now;
    daemon->observed = state;
    truth_observe(daemon);
}

void daemon_pass(struct daemon *daemon)
{
    if (daemon->service == NULL || daemon->frozen)
        return;

    mono_time now = daemon_now(daemon);
    struct store_status status;
    bool saved;

    if (disk_take_result(&daemon->disk, &saved))
        store_saved(daemon_store(daemon), saved, now);
    daemon_observe(daemon);

    /* Replies are taken packet by packet, so that each is known to come from that one's sender. */
    for (const struct postmark *sender; (sender = wires_read(daemon)) != NULL;) {
        daemon_observe(daemon);
        if (daemon->uplink != 0)
            connections_write(daemon, sender);
    }
    connections_read(daemon);

    mono_time next = service_tick(daemon->service, now);

    store_status(daemon_store(daemon), &status, now);
    tally_progress(daemon, &status);
    daemon_observe(daemon);

    struct postmark own = daemon_postmark(daemon);

    if (wires_write(daemon))
        next = now;
    daemon_observe(daemon);
    if (connections_write(daemon, &own))
        next = now;
    if (status.state == STORE_STOPPED && !daemon->stopping)
        violation("liveness", "daemon%u gave up: %s", daemon->index, status.problem);
    if (service_has_stopped(daemon->service) && LIST_EMPTY(&daemon->connections)) {
        TRACE("daemon%u exits", daemon->index);
        daemon_kill(daemon);
    } else if (next < FOREVER / 2) {
        timer_set(&daemon->pass,
                  run.now +
                      time_max((next - now) * MILLION / (MILLION + daemon->drift), PASS_TIME));
    } else {
        timer_cancel(&daemon->pass);
    }
}
