#include "faults.h"

#include "actors.h"
#include "truth.h"

#define LONGEST_FAULT (8 * SECOND)

struct cut {
    host_set these;
    host_set those;
};

/* The end of one fault. */
struct recovery {
    void (*act)(void *subject);
    void *subject;
};

static struct storm storm;
static unsigned unrecovered;
static uint64_t chosen_kinds;
static struct timer next_fault;
static bool lies_in_wait;

static void end_if_over(void)
{
    if (storm.faults == 0 && unrecovered == 0 && storm.over != NULL) {
        after(0, storm.over, NULL);
        storm.over = NULL;
    }
}

static void recover(void *context)
{
    const struct recovery *recovery = context;

    recovery->act(recovery->subject);
    unrecovered--;
    end_if_over();
}

static void recover_after(duration length, void (*act)(void *subject), void *subject)
{
    if (length == FOREVER)
        return;

    struct recovery *recovery = run_allocate(sizeof *recovery);

    *recovery = (struct recovery){act, subject};
    unrecovered++;
    after(length, recover, recovery);
}

static duration random_length(void)
{
    return one_in(2) ? random_scale(MILLISECOND, LONGEST_FAULT)
                     : random_between(SECOND, LONGEST_FAULT);
}

/* Daemons */

duration random_max_ttl(void)
{
    return random_between(1, 12) * 500 * MILLISECOND;
}

struct daemon *likely_leader(void)
{
    unsigned first = random_below(daemon_count());

    for (unsigned i = 0; i < daemon_count(); i++) {
        struct daemon *daemon = daemon_at((first + i) % daemon_count());

        if (daemon->service != NULL && daemon->counted.leading && !daemon->frozen)
            return daemon;
    }
    return daemon_at(first);
}

static struct daemon *random_daemon(void)
{
    return one_in(3) ? daemon_at(random_below(daemon_count())) : likely_leader();
}

static void restart_daemon(void *subject)
{
    struct daemon *daemon = subject;

    if (daemon->stopping) {
        recover_after(10 * MILLISECOND, restart_daemon, daemon);
    } else if (daemon->service == NULL) {
        if (storm.varies_max_ttl && one_in(2))
            daemon->max_ttl = random_max_ttl();
        daemon_start(daemon);
    }
}

void fault_kill(struct daemon *daemon, duration length)
{
    TRACE("FAULT: daemon%u is killed", daemon->index);
    daemon_kill(daemon);
    recover_after(length, restart_daemon, daemon);
}

void fault_stop(struct daemon *daemon, duration length)
{
    if (daemon->service == NULL || daemon->frozen || daemon->stopping)
        return;
    TRACE("FAULT: daemon%u is stopped", daemon->index);
    daemon_stop(daemon);
    recover_after(length, restart_daemon, daemon);
}

static void thaw_daemon(void *subject)
{
    daemon_thaw(subject);
}

void fault_freeze(struct daemon *daemon, duration length)
{
    if (daemon->service == NULL)
        return;
    TRACE("FAULT: daemon%u freezes", daemon->index);
    daemon->frozen = true;
    truth_observe(daemon);
    recover_after(length, thaw_daemon, daemon);
}

static duration random_downtime(void)
{
    return one_in(6) ? FOREVER : random_length();
}

static void kill_daemon(void)
{
    fault_kill(random_daemon(), random_downtime());
}

static void stop_daemon(void)
{
    fault_stop(random_daemon(), random_downtime());
}

/* With their memory goes the easiest proof. */
static void kill_every_daemon(void)
{
    for (unsigned i = 0; i < daemon_count(); i++)
        fault_kill(daemon_at(i), random_length());
}

static void freeze_daemon(void)
{
    fault_freeze(random_daemon(), random_length());
}

static void crash_host(void)
{
    struct daemon *daemon = random_daemon();

    TRACE("FAULT: the host of daemon%u crashes", daemon->index);
    daemon_crash_host(daemon);
    recover_after(random_length(), restart_daemon, daemon);
    if (storm.private_redis)
        fault_kill_redis(named_primary(), random_scale(MILLISECOND, SECOND));
}

static void lose_state_directory(void)
{
    struct daemon *daemon = random_daemon();

    TRACE("FAULT: daemon%u is killed and loses its state directory", daemon->index);
    daemon_lose_state(daemon);
    recover_after(random_length(), restart_daemon, daemon);
    if (storm.private_redis)
        fault_restart_from(&empty_dataset);
}

static void free_disk(void *subject)
{
    struct daemon *daemon = subject;

    daemon->disk_full = false;
}

static void fill_disk(void)
{
    struct daemon *daemon = random_daemon();

    TRACE("FAULT: the disk of daemon%u fails", daemon->index);
    daemon->disk_full = true;
    recover_after(random_length(), free_disk, daemon);
}

void fault_step_wall_clock(void)
{
    struct daemon *daemon = random_daemon();
    duration step = random_scale(MILLISECOND, HOUR);

    step = one_in(2) ? step : -step;
    TRACE("FAULT: the wall clock of daemon%u steps by %.3f s", daemon->index, SECONDS(step));
    daemon->wall_offset += step;
}

/* The network */

static void mend(void *subject)
{
    const struct cut *cut = subject;

    TRACE("the cut between %#x and %#x is mended", cut->these, cut->those);
    network_mend(cut->these, cut->those);
    nodes_changed();
}

static const char *host_names(host_set hosts, char names[HOST_COUNT * 12])
{
    char *end = names;

    *end = '\0';
    for (host each = 0; each < daemon_count(); each++)
        if (hosts >> each & 1)
            end += sprintf(end, " daemon%u", each);
    for (unsigned i = 0; i < node_count(); i++)
        if (hosts >> (HOST_FIRST_NODE + i) & 1)
            end += sprintf(end, " redis%u", i);
    if (hosts >> HOST_AUTHORITY & 1)
        stpcpy(end, " authority");
    return names;
}

void fault_cut(host_set these, host_set those, duration length)
{
    struct cut *cut = run_allocate(sizeof *cut);
    char names[2][HOST_COUNT * 12];

    /* A lone Redis vouches for itself. */
    if (node_count() == 1) {
        these &= ~(1U << HOST_AUTHORITY);
        those &= ~(1U << HOST_AUTHORITY);
    }
    TRACE("FAULT: a cut between %#x (%s ) and %#x (%s )", these, host_names(these, names[0]), those,
          host_names(those, names[1]));
    *cut = (struct cut){these, those};
    network_cut(these, those);
    nodes_changed();
    recover_after(length, mend, cut);
}

static host_set random_hosts(void)
{
    return (host_set)random_bits() & ALL_HOSTS;
}

static void isolate_daemon(void)
{
    fault_cut(1U << random_daemon()->index, one_in(2) ? ALL_HOSTS : random_hosts(),
              random_length());
}

static void split_network(void)
{
    host_set side = random_hosts();

    fault_cut(side, one_in(2) ? ~side : random_hosts(), random_length());
}

static void trouble_link(void)
{
    static const char *const names[] = {[TROUBLE_DELAY] = "be delayed",
                                        [TROUBLE_DUPLICATE] = "be duplicated",
                                        [TROUBLE_LOST_REPLY] = "lose its reply"};
    struct daemon *daemon = random_daemon();

    daemon->link.trouble = (enum link_trouble)(TROUBLE_DELAY + random_below(3));
    TRACE("FAULT: the next write of daemon%u will %s", daemon->index, names[daemon->link.trouble]);
}

/* Redis */

static struct node *random_node(void)
{
    return one_in(2) ? named_primary() : node_at(random_below(node_count()));
}

static void restart_redis(void *subject)
{
    struct node *node = subject;

    if (node->up)
        return;
    TRACE("redis%u starts", node->index);
    node_start(node);
    truth_data_lost();
}

static void end_redis(struct node *node, bool cleanly, duration length)
{
    if (!node->up)
        return;
    TRACE("FAULT: redis%u is %s", node->index, cleanly ? "stopped" : "killed");
    node_stop(node, cleanly);
    recover_after(length, restart_redis, node);
}

void fault_kill_redis(struct node *node, duration length)
{
    end_redis(node, false, length);
}

static void kill_or_stop_redis(void)
{
    struct node *node = random_node();

    end_redis(node, one_in(3), random_length());
}

static void stop_redis_soon(void *subject)
{
    end_redis(subject, true, random_scale(MILLISECOND, SECOND));
}

/* As for maintenance. Redis then loses nothing, unless it never saves. */
static void stop_everything(void)
{
    for (unsigned i = 0; i < daemon_count(); i++)
        fault_stop(daemon_at(i), random_between(SECOND, 4 * SECOND));
    recover_after(random_scale(MILLISECOND, SECOND), stop_redis_soon, named_primary());
}

static void thaw_redis(void *subject)
{
    struct node *node = subject;

    TRACE("redis%u is itself again", node->index);
    node->frozen = node->refusing = false;
    node->lag = 0;
    nodes_changed();
}

void fault_refuse_writes(struct node *node, duration length)
{
    TRACE("FAULT: redis%u refuses writes", node->index);
    node->refusing = true;
    recover_after(length, thaw_redis, node);
}

static void refuse_writes(void)
{
    fault_refuse_writes(named_primary(), random_length());
}

static void slow_redis(void)
{
    struct node *node = random_node();

    node->frozen = node->up && one_in(2);
    node->lag = random_scale(MILLISECOND, 2 * SECOND);
    TRACE("FAULT: redis%u %s", node->index, node->frozen ? "freezes" : "lags");
    nodes_changed();
    recover_after(random_length(), thaw_redis, node);
}

static void drop_connections(void)
{
    struct node *node = random_node();

    TRACE("FAULT: redis%u drops connections", node->index);
    if (one_in(2))
        node_drop_clients(node);
    else
        node_drop_replicas(node, one_in(2));
}

struct node *best_replica(void)
{
    struct node *best = NULL;

    for (unsigned i = 0; i < node_count(); i++)
        if (node_can_be_promoted(node_at(i)) &&
            (best == NULL || node_at(i)->data->offset > best->data->offset))
            best = node_at(i);
    return best;
}

struct node *random_replica(void)
{
    struct node *node = node_at(random_below(node_count()));

    return node_can_be_promoted(node) ? node : best_replica();
}

void fault_promote(struct node *node)
{
    if (node == NULL || !node_can_be_promoted(node))
        return;
    TRACE("FAULT: redis%u is promoted", node->index);
    node_promote(node);
    truth_data_lost();
}

static void promote_any(void)
{
    fault_promote(one_in(2) ? best_replica() : random_replica());
}

static void promote_later(void *subject)
{
    (void)subject;
    promote_any();
}

static void lose_primary(void)
{
    if (one_in(2))
        kill_daemon();
    fault_kill_redis(named_primary(), random_length());
    recover_after(random_scale(MILLISECOND, 2 * SECOND), promote_later, NULL);
}

/* The leader and the primary are left on one side, and the authority on the other. */
static void promote_behind_a_cut(void)
{
    host_set side = random_hosts();

    side &= random_hosts() & ~(1U << HOST_AUTHORITY);
    side |= 1U << likely_leader()->index | 1U << node_host(named_primary());
    fault_cut(side, ~side, random_between(2 * SECOND, 2 * LONGEST_FAULT));
    recover_after(random_scale(MILLISECOND, 2 * SECOND), promote_later, NULL);
}

static void overwrite(enum redis_key keys, const struct dataset *source)
{
    struct node *node = named_primary();

    if (node->up)
        node_write(node, dataset_replace(node->data, keys, source));
    truth_data_lost();
}

void fault_evict(enum redis_key keys)
{
    TRACE("FAULT: redis%u loses %s", named_primary()->index,
          keys == KEY_BOTH    ? "both keys"
          : keys == KEY_STATE ? "the state"
                              : "the counter");
    overwrite(keys, &empty_dataset);
}

static void flush(void)
{
    fault_evict(KEY_BOTH);
}

static void evict(void)
{
    fault_evict(one_in(2) ? KEY_COUNTER : KEY_STATE);
}

const struct dataset *random_backup(void)
{
    const struct dataset *backup = named_primary()->data;

    if (storm.synced_alone)
        truth_disk_swapped();
    for (int64_t age = random_scale(1, 200); age > 0 && backup->parent != NULL; age--)
        backup = backup->parent;
    return backup;
}

void fault_restore_in_place(void)
{
    TRACE("FAULT: redis%u has its keys restored from a backup", named_primary()->index);
    overwrite(KEY_BOTH, random_backup());
}

void fault_restart_from(const struct dataset *disk)
{
    struct node *node = named_primary();

    fault_kill_redis(node, random_scale(MILLISECOND, 100 * MILLISECOND));
    TRACE("FAULT: redis%u will start %s", node->index,
          disk->offset > 0 ? "from a backup" : "empty");
    node->disk = disk;
    if (disk == &empty_dataset || one_in(2))
        node->disk_replid = 0;
}

static void restart_with_less(void)
{
    fault_restart_from(one_in(3) ? &empty_dataset : random_backup());
}

static void resume(void)
{
    if (!one_in(3))
        return;
    TRACE("FAULT: an operator sends RESUME");
    operator_resume();
}

/* Choosing among them */

enum need {
    NEEDS_NOTHING,
    NEEDS_NETWORK,
    NEEDS_REPLICAS,
};

static const struct {
    void (*inject)(void);
    enum need need;
} kinds[] = {
    {kill_daemon, NEEDS_NOTHING},
    {kill_every_daemon, NEEDS_NOTHING},
    {stop_daemon, NEEDS_NOTHING},
    {freeze_daemon, NEEDS_NOTHING},
    {crash_host, NEEDS_NOTHING},
    {lose_state_directory, NEEDS_NOTHING},
    {fill_disk, NEEDS_NOTHING},
    {fault_step_wall_clock, NEEDS_NOTHING},
    {isolate_daemon, NEEDS_NETWORK},
    {split_network, NEEDS_NETWORK},
    {trouble_link, NEEDS_NOTHING},
    {kill_or_stop_redis, NEEDS_NOTHING},
    {stop_everything, NEEDS_NOTHING},
    {refuse_writes, NEEDS_NOTHING},
    {slow_redis, NEEDS_NOTHING},
    {drop_connections, NEEDS_NOTHING},
    {promote_any, NEEDS_REPLICAS},
    {lose_primary, NEEDS_REPLICAS},
    {promote_behind_a_cut, NEEDS_REPLICAS},
    {flush, NEEDS_NOTHING},
    {evict, NEEDS_NOTHING},
    {fault_restore_in_place, NEEDS_NOTHING},
    {restart_with_less, NEEDS_NOTHING},
    {resume, NEEDS_NOTHING},
};

static unsigned random_kind(void)
{
    for (;;) {
        unsigned kind = random_below(COUNT_OF(kinds));
        enum need need = kinds[kind].need;

        if ((need != NEEDS_NETWORK || !storm.private_redis) &&
            (need != NEEDS_REPLICAS || node_count() > 1))
            return kind;
    }
}

static void inject(void *context)
{
    unsigned kind;

    (void)context;
    while ((chosen_kinds >> (kind = random_kind()) & 1) == 0)
        continue;
    count(TALLY_FAULTS);
    kinds[kind].inject();
    storm.faults--;
    lies_in_wait = storm.faults > 0 && one_in(3);
    if (storm.faults > 0 && !lies_in_wait && one_in(3))
        timer_set(&next_fault, run.now + random_scale(1, 300 * MILLISECOND));
    else if (storm.faults > 0)
        timer_set(&next_fault, run.now + random_between(0, 3 * SECOND));
    end_if_over();
}

void faults_notice_write(const struct daemon *daemon)
{
    if (!lies_in_wait || daemon_is(daemon, STORE_SERVING) || !one_in(3))
        return;
    lies_in_wait = false;
    timer_set(&next_fault, run.now + random_between(0, 6 * network_delay()));
}

void faults_begin(const struct storm *wanted)
{
    storm = *wanted;
    unrecovered = 0;
    lies_in_wait = false;

    /* A few kinds at a time meet each other, and themselves, more often than all at once do. */
    chosen_kinds = 0;
    for (unsigned i = 2 + random_below(7); i > 0; i--)
        chosen_kinds |= UINT64_C(1) << random_kind();
    timer_init(&next_fault, inject, NULL);
    if (storm.faults > 0)
        timer_set(&next_fault, storm.begins);
}
