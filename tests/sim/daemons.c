#include "daemons.h"

#include "connections.h"
#include "truth.h"

#define YEAR_2027 (INT64_C(1798761600) * SECOND)

/* Less than any pass takes, so that a daemon that spins still lets time go by. */
#define PASS_TIME 5

static struct daemon_setup setup;
static struct daemon daemons[DAEMONS_MAX];

unsigned daemon_count(void)
{
    return setup.count;
}

struct daemon *daemon_at(unsigned index)
{
    return &daemons[index];
}

wall_time daemon_wall_clock(const struct daemon *daemon)
{
    return YEAR_2027 + run.now + daemon->wall_offset;
}

static wall_time read_wall_clock(void *context)
{
    return daemon_wall_clock(context);
}

static bool save_witness(void *context, struct text witness, bool durable)
{
    struct daemon *daemon = context;

    if (witness.size != WITNESS_SIZE)
        violation("witness", "daemon%u saved %zu bytes", daemon->index, witness.size);
    if (daemon->disk_full || witness.size != WITNESS_SIZE)
        return false;
    TRACE_AT(TRACE_TRAFFIC, "daemon%u %s its witness", daemon->index, durable ? "syncs" : "saves");
    memcpy(daemon->cached.bytes, witness.data, witness.size);
    daemon->cached.size = witness.size;
    daemon->cached.knowledge = daemon->experience.knowledge;
    if (durable || one_in(20))
        daemon->synced = daemon->cached;
    return true;
}

static void write_log(void *context, enum log_level level, const char *message)
{
    const struct daemon *daemon = context;

    TRACE_AT(level == LEVEL_DEBUG ? TRACE_TRAFFIC : TRACE_STORY, "daemon%u logs: %s", daemon->index,
             message);
}

static void wake_connection(void *context, void *handle)
{
    (void)context;
    connection_wake(handle);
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
    for (host i = 0; i < DAEMONS_MAX; i++) {
        struct daemon *daemon = &daemons[i];

        *daemon = (struct daemon){.index = i};
        snprintf(daemon->address, sizeof daemon->address, "daemon%u:7440", i);
        timer_init(&daemon->pass, pass_when_due, daemon);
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
            link_nudge(&daemons[i].link);
}

void daemon_start(struct daemon *daemon)
{
    struct service_options options = {
        .store = {.address = daemon->address,
                  .max_ttl = daemon->max_ttl,
                  .replica_acks = setup.replica_acks,
                  .private_redis = setup.private_redis,
                  .witness = {daemon->cached.bytes, daemon->cached.size},
                  .random = random_bits()},
        .policy = {.allow_anonymous = true, .limits = {.leases = 100000, .waiters = 1000}},
        .default_ttl = daemon->max_ttl,
    };
    struct service_host surroundings = {
        .store = {link_open(&daemon->link, daemon), daemon, read_wall_clock, save_witness,
                  write_log},
        .context = daemon,
        .wake = wake_connection,
    };
    const char *error = NULL;

    TRACE("daemon%u starts, with max_ttl %.3f s", daemon->index, SECONDS(daemon->max_ttl));
    options.hash_key.bytes[0] = (unsigned char)random_bits();
    daemon->experience = (struct experience){
        .knowledge = daemon->cached.knowledge,
        .token_lead = (int64_t)daemon->cached.knowledge.token - run.now,
        .own_change = daemon->experience.own_change,
        .remembered = daemon->experience.remembered,
    };
    daemon->counted = (struct store_status){0};
    daemon->service = service_new(&options, &surroundings, &error);
    if (daemon->service == NULL)
        violation("liveness", "daemon%u does not start: %s", daemon->index, error);
    timer_set(&daemon->pass, run.now);
}

void daemon_stop(struct daemon *daemon)
{
    daemon->stopping = true;
    service_stop(daemon->service, daemon_now(daemon));
    daemon_pass(daemon);
}

static void end_process(struct daemon *daemon)
{
    if (daemon->service == NULL)
        return;

    /* Tidying up its memory must leave no mark on the world. */
    struct witness_file cached = daemon->cached;
    struct witness_file synced = daemon->synced;

    connections_close_all(daemon);
    service_free(daemon->service);
    link_close(&daemon->link);
    timer_cancel(&daemon->pass);
    daemon->service = NULL;
    daemon->frozen = daemon->stopping = false;
    daemon->cached = cached;
    daemon->synced = synced;
    truth_observe(daemon);
}

void daemon_kill(struct daemon *daemon)
{
    if (daemon->service != NULL)
        daemon->experience.remembered = NULL;
    end_process(daemon);
}

void daemon_crash_host(struct daemon *daemon)
{
    daemon_kill(daemon);
    daemon->cached = daemon->synced;
    boot(daemon);
}

void daemon_lose_state(struct daemon *daemon)
{
    daemon_kill(daemon);
    daemon->experience.remembered = NULL;
    daemon->cached = daemon->synced = (struct witness_file){0};
}

void daemon_thaw(struct daemon *daemon)
{
    if (!daemon->frozen)
        return;
    TRACE("daemon%u thaws", daemon->index);
    daemon->frozen = false;
    daemon->recovered_at = run.now;
    timer_set(&daemon->pass, run.now + random_below(2));
    link_nudge(&daemon->link);
}

static void tally_proof(const char *proof)
{
    static const struct {
        const char *words;
        enum tally tally;
    } proofs[] = {{"neither", TALLY_SAME_HISTORY},
                  {"syncs", TALLY_SYNCED_DISK},
                  {"clean stop", TALLY_CLEAN_STOP},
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
    run.tallies[TALLY_REPAIRS] += status->repairs - counted->repairs;
    run.tallies[TALLY_GRACE_PERIODS] += status->grace_periods - counted->grace_periods;
    if (status->state == STORE_SERVING && counted->state != STORE_SERVING) {
        daemon->recovered_at = run.now;
        tally_proof(status->proof != NULL ? status->proof : "");
    }
    daemon->counted = *status;
}

void daemon_pass(struct daemon *daemon)
{
    if (daemon->service == NULL || daemon->frozen)
        return;

    mono_time now = daemon_now(daemon);
    struct store_status status;

    connections_read(daemon);

    mono_time next = service_tick(daemon->service, now);

    store_status(daemon_store(daemon), &status, now);
    tally_progress(daemon, &status);
    truth_observe(daemon);
    if (connections_write(daemon))
        next = now;
    if (status.state == STORE_STOPPED && !daemon->stopping)
        violation("liveness", "daemon%u gave up: %s", daemon->index, status.problem);
    if (status.state == STORE_STOPPED) {
        TRACE("daemon%u exits", daemon->index);
        end_process(daemon);
    } else if (next < FOREVER / 2) {
        timer_set(&daemon->pass, run.now + time_max(next - now, PASS_TIME));
    } else {
        timer_cancel(&daemon->pass);
    }
}
