#include "faults.h"

#include "excuses.h"
#include <inttypes.h>

#include "truth.h"

/* The longest that a daemon may leave a failed save before it tries again. */
#define SAVE_RETRY_TIME SECOND

#define MEMORY_LIMIT (20 * 1024 * 1024)

struct cut {
    host_set these;
    host_set those;
};

/* The end of one fault. */
struct recovery {
    void (*act)(void *subject);
    void *subject;
    bool is_made;
};

static struct fault_setup setup;
static unsigned unrecovered;

static struct {
    const struct dataset *data; /* NULL until one is taken */
    struct directory_copy directories[DAEMONS_MAX];
    struct file_identity identities[DAEMONS_MAX];
} backup;

/* The Redis that the daemons last left. It runs on, unused. */
static struct former_redis {
    uint64_t key; /* zero until they first move */
    const struct dataset *data;
    redis_id run_id;
    redis_id replid;
    struct file_identity identity; /* of the first daemon's state file */
} former;
static uint64_t redis_key;
static uint64_t last_redis_key;

void faults_begin(const struct fault_setup *wanted)
{
    setup = *wanted;
    unrecovered = 0;
    backup.data = NULL;
    former.key = 0;
    redis_key = last_redis_key = 1;
}

bool faults_have_passed(void)
{
    return unrecovered == 0;
}

void fault_end(struct recovery *recovery)
{
    if (recovery == NULL || recovery->is_made)
        return;
    recovery->is_made = true;
    recovery->act(recovery->subject);
    unrecovered--;
}

static void recover(void *context)
{
    fault_end(context);
}

static struct recovery *recover_after(duration length, void (*act)(void *subject), void *subject)
{
    if (length == FOREVER)
        return NULL;

    struct recovery *recovery = run_allocate(sizeof *recovery);

    *recovery = (struct recovery){act, subject, false};
    unrecovered++;
    after(length, recover, recovery);
    return recovery;
}

/* Daemons */

duration random_max_ttl(void)
{
    return time_max(random_between(one_in(2) ? 1 : 8, 12) * 500 * MILLISECOND, setup.least_max_ttl);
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
    if (daemon->service == NULL || daemon->frozen)
        return;
    TRACE("FAULT: daemon%u is told to stop", daemon->index);
    daemon_stop(daemon);
    recover_after(length, restart_daemon, daemon);
}

static void thaw_daemon(void *subject)
{
    daemon_thaw(subject);
}

struct recovery *fault_freeze(struct daemon *daemon, duration length)
{
    if (daemon->service == NULL)
        return NULL;
    TRACE("FAULT: daemon%u freezes", daemon->index);
    daemon_freeze(daemon);
    return recover_after(length, thaw_daemon, daemon);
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
    daemon_replace_directory(daemon, &(struct directory_copy){0});
    recover_after(length, restart_daemon, daemon);
    if (setup.private_redis)
        fault_restart_from(&empty_dataset);
}

static void do_nothing(void *subject)
{
    (void)subject;
}

void fault_fail_disk(struct daemon *daemon, duration length)
{
    TRACE("FAULT: the disk of daemon%u fails for %.3f s", daemon->index, SECONDS(length));
    daemon->disk.fails_until = time_max(daemon->disk.fails_until, run.now + length);
    evidence_stall(&daemon->evidence, length + SAVE_RETRY_TIME);
    recover_after(length, do_nothing, NULL);
}

void fault_slow_disk(struct daemon *daemon, duration length)
{
    struct disk *disk = &daemon->disk;

    disk->slow_time = random_scale(20 * MILLISECOND, 2 * SECOND);
    disk->slow_until = run.now + length;
    TRACE("FAULT: a save takes daemon%u %.3f s, for %.3f s", daemon->index,
          SECONDS(disk->slow_time), SECONDS(length));
    evidence_stall(&daemon->evidence, length + disk->slow_time);
    recover_after(length + disk->slow_time, do_nothing, NULL);
}

void fault_step_wall_clock(void)
{
    struct daemon *daemon = random_daemon();
    duration step = random_scale(MILLISECOND, HOUR);

    step = one_in(2) ? step : -step;
    TRACE("FAULT: the wall clock of daemon%u steps by %.3f s", daemon->index, SECONDS(step));
    daemon_step_wall_clock(daemon, step);
}

/* The network */

static void mend(void *subject)
{
    const struct cut *cut = subject;

    TRACE("the cut between %#x and %#x is mended", cut->these, cut->those);
    network_mend(cut->these, cut->those);
    nodes_changed();
    wires_nudge();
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

struct recovery *fault_cut(host_set these, host_set those, duration length)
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
    return recover_after(length, mend, cut);
}

void fault_trouble_driver(void)
{
    static const char *const names[] = {[TROUBLE_DELAY] = "be delayed",
                                        [TROUBLE_DUPLICATE] = "be duplicated",
                                        [TROUBLE_LOST_REPLY] = "lose its reply"};
    struct daemon *daemon = random_daemon();

    daemon->driver.trouble = (enum driver_trouble)(TROUBLE_DELAY + random_below(3));
    TRACE("FAULT: the next write of daemon%u will %s", daemon->index,
          names[daemon->driver.trouble]);
}

struct troubled_wires {
    struct daemon *daemon;
    enum wire_trouble trouble;
};

static void mend_wires(void *subject)
{
    const struct troubled_wires *wires = subject;

    TRACE("a trouble with the links of daemon%u ends", wires->daemon->index);
    wires_trouble(wires->daemon, wires->trouble, -1);
}

void fault_trouble_wires(struct daemon *daemon, enum wire_trouble trouble, duration length)
{
    static const char *const names[] = {
        [WIRE_SLOW] = "slow", [WIRE_DROPPING] = "dropped", [WIRE_REFUSING] = "refused"};
    struct troubled_wires *wires = run_allocate(sizeof *wires);

    TRACE("FAULT: the links of daemon%u are %s", daemon->index, names[trouble]);
    *wires = (struct troubled_wires){daemon, trouble};
    wires_trouble(daemon, trouble, 1);
    recover_after(length, mend_wires, wires);
}

void fault_reset_wires(struct daemon *daemon)
{
    TRACE("FAULT: the links of daemon%u are reset", daemon->index);
    wires_reset(daemon);
}

/* Redis */

static void restart_redis(void *subject)
{
    struct node *node = subject;

    if (node->up)
        return;
    TRACE("redis%u starts", node->index);
    node_start(node);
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
    node->max_memory = node->other_memory = 0;
    nodes_changed();
}

void fault_refuse_writes(struct node *node, duration length)
{
    TRACE("FAULT: redis%u refuses writes", node->index);
    node->refusing = true;
    recover_after(length, thaw_redis, node);
}

static void limit_memory(struct node *node, int64_t room, duration length)
{
    TRACE("FAULT: redis%u has room for %" PRId64 " bytes", node->index, room);
    node->max_memory = MEMORY_LIMIT;
    node->other_memory = (uint64_t)(MEMORY_LIMIT - room);
    nodes_changed();
    recover_after(length, thaw_redis, node);
}

void fault_fill_redis(struct node *node, duration length)
{
    limit_memory(node, -1, length);
}

void fault_squeeze_redis(struct node *node, duration length)
{
    limit_memory(node, random_scale(1000, 100000), length);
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
}

static void overwrite(enum redis_key keys, const struct dataset *source)
{
    struct node *node = named_primary();

    if (node->up)
        node_write(node, dataset_replace(node->data, keys, source));
}

void fault_evict(enum redis_key keys)
{
    TRACE("FAULT: redis%u loses %s", named_primary()->index,
          keys == KEY_BOTH    ? "both keys"
          : keys == KEY_STATE ? "the state"
                              : "the counter");
    overwrite(keys, &empty_dataset);
}

void fault_damage_log(void)
{
    struct node *node = named_primary();
    const struct dataset *data = node->data;
    size_t first = random_below(data->field_count);

    for (size_t i = 0; node->up && i < data->field_count; i++) {
        const struct entry *field = data->fields[(first + i) % data->field_count];

        if (!text_starts_with(field->name, TEXT(FIELD_ENTRY)) || field->value.size < 2)
            continue;

        struct text writes[] = {field->name, run_copy(field->value)};
        struct store_call call = {.writes = writes, .write_count = 2, .deletes = writes};
        size_t place = 1 + random_below(field->value.size - 1);

        if (one_in(3))
            call.delete_count = 1;
        else if (one_in(2))
            writes[1].size = place;
        else
            ((char *)writes[1].data)[place] ^= (char)(1 << random_below(7));
        TRACE("FAULT: %.*s is %s", TEXT_ARGS(field->name),
              call.delete_count > 0 ? "deleted" : "damaged");
        truth_damaged();
        node_write(node, dataset_write(data, &call));
        return;
    }
}

const struct dataset *random_backup(void)
{
    const struct dataset *data = named_primary()->data;

    for (int64_t age = random_scale(1, 200); age > 0 && data->parent != NULL; age--)
        data = data->parent;
    return data;
}

void fault_restore_in_place(const struct dataset *data)
{
    TRACE("FAULT: redis%u has its keys restored from a backup", named_primary()->index);
    overwrite(KEY_BOTH, truth_disguise(data));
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

/* Copies and moves */

void fault_take_backup(void)
{
    TRACE("a backup is taken");
    backup.data = named_primary()->data;
    for (host i = 0; i < daemon_count(); i++) {
        backup.directories[i] = daemon_copy_directory(daemon_at(i));
        backup.identities[i] = daemon_at(i)->disk.identity;
    }
}

void fault_start_from_copy(struct daemon *daemon, duration length)
{
    host source = random_below(daemon_count());

    if (backup.data == NULL)
        fault_take_backup();
    TRACE("FAULT: daemon%u is killed, and gets a copy of the state directory of daemon%u",
          daemon->index, source);
    daemon_replace_directory(daemon, &backup.directories[source]);
    recover_after(length, restart_daemon, daemon);
    if (!setup.private_redis)
        return;

    /* The file's new inode gives the backup away, unless nothing was in the file yet. */
    fault_restart_from(backup.data);
    if (backup.directories[source].saved != NULL)
        named_primary()->disk = backup.data;
}

static bool has_file(const struct daemon *daemon, const struct file_identity *identity)
{
    return daemon->disk.identity.birth == identity->birth;
}

void fault_revert_everything(void)
{
    for (host i = 0; i < daemon_count(); i++)
        if (backup.data == NULL || !has_file(daemon_at(i), &backup.identities[i]))
            return;
    TRACE("FAULT: every daemon is killed, and everything goes back to the backup");
    for (host i = 0; i < daemon_count(); i++) {
        daemon_revert_directory(daemon_at(i), &backup.directories[i]);
        recover_after(random_scale(MILLISECOND, SECOND), restart_daemon, daemon_at(i));
    }
    if (setup.private_redis)
        fault_restart_from(backup.data);
    else
        fault_restore_in_place(backup.data);
}

/* Only its state file can tell a daemon that the Redis it returns to has missed something. */
static bool can_move_back(void)
{
    return former.key != 0 && daemon_count() == 1 && has_file(daemon_at(0), &former.identity);
}

void fault_move(void)
{
    struct node *node = named_primary();
    struct former_redis left = {redis_key, node->data, node->run_id, node->replid,
                                daemon_at(0)->disk.identity};
    bool back = can_move_back() && !one_in(4);

    if (node_count() > 1 || !node->up)
        return;
    TRACE("FAULT: the daemons move %s", back ? "back to their former Redis" : "to a new Redis");
    for (host i = 0; i < daemon_count(); i++) {
        fault_kill(daemon_at(i), random_scale(MILLISECOND, 2 * SECOND));
        daemon_at(i)->evidence.trusted_from = run.now;
    }
    node_stop(node, false);
    node->disk = back ? former.data : &empty_dataset;
    node->disk_replid = 0;
    node_start(node);
    if (back) {
        node->run_id = former.run_id;
        node->replid = former.replid;
        excuses_move_back(daemon_at(0));
        nodes_changed();
    }
    redis_key = back ? former.key : ++last_redis_key;
    daemons_configure(redis_key);
    former = left;
    backup.data = NULL;
}
