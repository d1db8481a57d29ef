#include "faults.h"

#include "truth.h"

struct cut {
    host_set these;
    host_set those;
};

/* The end of one fault. */
struct recovery {
    void (*act)(void *subject);
    void *subject;
};

static struct fault_setup setup;
static unsigned unrecovered;

void faults_begin(const struct fault_setup *wanted)
{
    setup = *wanted;
    unrecovered = 0;
}

bool faults_have_passed(void)
{
    return unrecovered == 0;
}

static void recover(void *context)
{
    const struct recovery *recovery = context;

    recovery->act(recovery->subject);
    unrecovered--;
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

struct daemon *random_daemon(void)
{
    return one_in(3) ? daemon_at(random_below(daemon_count())) : likely_leader();
}

static void restart_daemon(void *subject)
{
    struct daemon *daemon = subject;

    if (daemon->stopping) {
        recover_after(10 * MILLISECOND, restart_daemon, daemon);
    } else if (daemon->service == NULL) {
        if (setup.varies_max_ttl && one_in(2))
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

void fault_crash_host(struct daemon *daemon, duration length)
{
    TRACE("FAULT: the host of daemon%u crashes", daemon->index);
    daemon_crash_host(daemon);
    recover_after(length, restart_daemon, daemon);
    if (setup.private_redis)
        fault_kill_redis(named_primary(), random_scale(MILLISECOND, SECOND));
}

void fault_lose_state(struct daemon *daemon, duration length)
{
    TRACE("FAULT: daemon%u is killed and loses its state directory", daemon->index);
    daemon_lose_state(daemon);
    recover_after(length, restart_daemon, daemon);
    if (setup.private_redis)
        fault_restart_from(&empty_dataset);
}

static void free_disk(void *subject)
{
    struct daemon *daemon = subject;

    daemon->disk_full = false;
}

void fault_fill_disk(struct daemon *daemon, duration length)
{
    TRACE("FAULT: the disk of daemon%u fails", daemon->index);
    daemon->disk_full = true;
    recover_after(length, free_disk, daemon);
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

void fault_trouble_link(void)
{
    static const char *const names[] = {[TROUBLE_DELAY] = "be delayed",
                                        [TROUBLE_DUPLICATE] = "be duplicated",
                                        [TROUBLE_LOST_REPLY] = "lose its reply"};
    struct daemon *daemon = random_daemon();

    daemon->link.trouble = (enum link_trouble)(TROUBLE_DELAY + random_below(3));
    TRACE("FAULT: the next write of daemon%u will %s", daemon->index, names[daemon->link.trouble]);
}

/* Redis */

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

void fault_stop_redis(struct node *node, duration length)
{
    end_redis(node, true, length);
}

void fault_kill_redis(struct node *node, duration length)
{
    end_redis(node, false, length);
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

void fault_slow_redis(struct node *node, duration length)
{
    node->frozen = node->up && one_in(2);
    node->lag = random_scale(MILLISECOND, 2 * SECOND);
    TRACE("FAULT: redis%u %s", node->index, node->frozen ? "freezes" : "lags");
    nodes_changed();
    recover_after(length, thaw_redis, node);
}

void fault_drop_connections(struct node *node)
{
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

const struct dataset *random_backup(void)
{
    const struct dataset *backup = named_primary()->data;

    for (int64_t age = random_scale(1, 200); age > 0 && backup->parent != NULL; age--)
        backup = backup->parent;
    return backup;
}

void fault_restore_in_place(void)
{
    TRACE("FAULT: redis%u has its keys restored from a backup", named_primary()->index);
    overwrite(KEY_BOTH, truth_disguise(random_backup()));
}

void fault_restart_from(const struct dataset *disk)
{
    struct node *node = named_primary();

    fault_kill_redis(node, random_scale(MILLISECOND, 100 * MILLISECOND));
    TRACE("FAULT: redis%u will start %s", node->index,
          disk->offset > 0 ? "from a backup" : "empty");
    node->disk = setup.syncs_every_write ? truth_disguise(disk) : disk;
    if (disk == &empty_dataset || one_in(2))
        node->disk_replid = 0;
}
