#include "plots.h"

#include "actors.h"
#include "faults.h"
#include "operator.h"
#include "truth.h"
#include "unheard.h"

#define LOOK_INTERVAL (50 * MILLISECOND)
#define PATIENCE (16 * SECOND)
#define BRIEFLY (10 * MILLISECOND)
#define ALL_DAEMONS ((1U << DAEMONS_MAX) - 1)

static struct {
    const struct plot_step *step; /* NULL when it is over */
    bool waiting;
    true_time acted_at;
    struct timer timer;

    struct daemon *first; /* the leader when the story began */
    struct recovery *stall;
    const struct dataset *backup;
    struct node *replica;
} story;

/* What a step can wait for */

static struct daemon *rival_in(enum store_state state)
{
    for (host i = 0; i < daemon_count(); i++)
        if (daemon_at(i) != story.first && daemon_state(daemon_at(i)) == state)
            return daemon_at(i);
    return NULL;
}

static bool rival_serves(void)
{
    return rival_in(STORE_SERVING) != NULL;
}

static bool rival_leads(void)
{
    return rival_serves() || rival_in(STORE_GRACE) != NULL;
}

static bool service(void)
{
    return truth_last_service() > story.acted_at && truth_last_start() > story.acted_at;
}

static bool grace(void)
{
    return truth_last_grace() > story.acted_at;
}

static bool first_leads(void)
{
    return service() || grace();
}

static bool rivals_are_gone(void)
{
    for (host i = 0; i < daemon_count(); i++)
        if (daemon_at(i) != story.first && daemon_at(i)->service != NULL)
            return false;
    return true;
}

static bool all_are_gone(void)
{
    return rivals_are_gone() && story.first->service == NULL;
}

static bool redis_shows(const char *field, const char *word)
{
    struct text value = dataset_get(named_primary()->data, text_of(field));

    return memmem(value.data, value.size, word, strlen(word)) != NULL;
}

static bool resignation(void)
{
    return redis_shows(FIELD_LEADER, "resigned=1");
}

static bool end_of_grace(void)
{
    return !redis_shows(FIELD_LEADER, "\tgrace=1");
}

static bool rewrite(void)
{
    return redis_shows(FIELD_POSITION, "incomplete=1") || service();
}

/* What a step can do */

static void for_rivals(void (*fault)(struct daemon *, duration), duration length)
{
    for (host i = 0; i < daemon_count(); i++)
        if (daemon_at(i) != story.first)
            fault(daemon_at(i), length);
}

static void for_all(void (*fault)(struct daemon *, duration), duration length)
{
    for_rivals(fault, length);
    fault(story.first, length);
}

static void recast(void)
{
    story.first = likely_leader();
}

static void flush(void)
{
    fault_evict(KEY_BOTH);
}

static void cut_off_first(void)
{
    story.stall = fault_cut(1U << story.first->index, ALL_HOSTS, 2 * PATIENCE);
}

static void stall_first(void)
{
    if (one_in(2))
        cut_off_first();
    else
        story.stall = fault_freeze(story.first, 2 * PATIENCE);
}

static void end_stall(void)
{
    fault_end(story.stall);
}

static void stop_first(void)
{
    fault_stop(story.first, FOREVER);
}

static void kill_first(void)
{
    fault_kill(story.first, 6 * SECOND);
}

static void perhaps_start_first(void)
{
    if (one_in(2))
        fault_kill(story.first, 0);
}

static void restart_leader(void)
{
    fault_kill(likely_leader(), BRIEFLY);
}

static void perhaps_restart_leader(void)
{
    if (one_in(2))
        restart_leader();
}

/* They sign out, and so come back as daemons that the leader knows nothing of. */
static void stop_rivals(void)
{
    for_rivals(fault_stop, FOREVER);
}

static void start_rivals(void)
{
    for_rivals(fault_kill, 0);
}

static void perhaps_slow_rivals_disks(void)
{
    if (one_in(2))
        for_rivals(fault_slow_disk, 4 * SECOND);
}

/* Redis loses all sign of them. */
static void erase_rivals(void)
{
    static void (*const ways[])(struct daemon *, duration) = {fault_kill, fault_crash_host,
                                                              fault_crash_host, fault_lose_state};
    duration length = one_in(2) ? BRIEFLY : random_between(SECOND, 8 * SECOND);

    for_rivals(ways[random_below(COUNT_OF(ways))], length);
    flush();
    end_stall();
}

static void stop_all(void)
{
    for_all(fault_stop, FOREVER);
}

static void start_all(void)
{
    for_all(fault_kill, 0);
}

static void lose_daemons_and_data(void)
{
    for_all(fault_kill, BRIEFLY);
    flush();
}

static void lose_everything(void)
{
    for_all(fault_lose_state, BRIEFLY);
    flush();
}

static void turn_clocks_back(void)
{
    TRACE("FAULT: every wall clock steps back an hour");
    for (host i = 0; i < daemon_count(); i++)
        daemon_step_wall_clock(daemon_at(i), -HOUR);
}

static void give_order(void)
{
    (one_in(2) ? operator_resume : operator_init)();
}

static void drop_clients(void)
{
    node_drop_clients(named_primary());
}

static void promote(void)
{
    fault_promote(best_replica());
}

static host_set first_and_primary(void)
{
    return 1U << story.first->index | 1U << node_host(named_primary());
}

static void strand_first_with_primary(void)
{
    story.stall = fault_cut(first_and_primary(), ~first_and_primary(), PATIENCE);
}

static void hide_primary_from_the_rest(void)
{
    story.stall = fault_cut(~(first_and_primary() | 1U << HOST_AUTHORITY),
                            1U << node_host(named_primary()), 2 * PATIENCE);
}

static void make_first_forget_the_nodes(void)
{
    (one_in(2) ? fault_lose_state : fault_kill)(story.first, BRIEFLY);
    fault_restart_from(&empty_dataset);
}

static void blind_rivals(void)
{
    host_set blind = ALL_DAEMONS & ~(1U << story.first->index);

    if (daemon_count() > 2 && one_in(2))
        blind = 1U << (story.first->index + 1) % daemon_count();
    story.backup = named_primary()->data;
    story.stall = fault_cut(blind, ALL_HOSTS, PATIENCE);
}

static void go_back_without_first(void)
{
    kill_first();
    if (one_in(2))
        fault_restart_from(story.backup);
    else
        fault_restore_in_place(story.backup);
    end_stall();
}

static void strand_a_replica(void)
{
    host_set stranded = ALL_DAEMONS & ~(1U << story.first->index);

    story.replica = random_replica();
    if (story.replica != NULL)
        stranded |= 1U << node_host(story.replica);
    story.stall = fault_cut(stranded, 1U << node_host(named_primary()), PATIENCE);
}

static void promote_it_without_first(void)
{
    kill_first();
    fault_kill_redis(named_primary(), 4 * SECOND);
    fault_promote(story.replica);
    end_stall();
}

static void shorten_rivals_max_ttl(void)
{
    for (host i = 0; i < daemon_count(); i++) {
        if (daemon_at(i) == story.first)
            continue;
        (one_in(2) ? fault_kill : fault_lose_state)(daemon_at(i), random_between(0, SECOND));
        daemon_at(i)->max_ttl = 500 * MILLISECOND;
    }
}

static void start_from_copy(void)
{
    fault_start_from_copy(story.first, BRIEFLY);
}

static void copy_and_start_from_it(void)
{
    fault_take_backup();
    start_from_copy();
}

static struct daemon *standby(void)
{
    return daemon_at((story.first->index + 1) % daemon_count());
}

static void ask_standby_for_pins(void)
{
    unheard_begin(standby());
}

static void cut_off_standby(void)
{
    fault_cut(1U << standby()->index, ALL_HOSTS, random_between(4 * SECOND, 6 * SECOND));
}

static void damage_log(void)
{
    for (unsigned times = 1 + random_below(3); times > 0; times--)
        fault_damage_log();
}

static void crowd(void)
{
    actors_burst(story.first, 700, story.first->max_ttl);
}

static void burst(void)
{
    actors_burst(story.first, 400, 400 * MILLISECOND);
}

#define THEN(act)                                                                                  \
    {                                                                                              \
        act, NULL, 0, 0                                                                            \
    }
#define PAUSE(act, least, most)                                                                    \
    {                                                                                              \
        act, NULL, (least)*MILLISECOND, (most)*MILLISECOND                                         \
    }
#define AWAIT(act, until, least, most)                                                             \
    {                                                                                              \
        act, until, (least)*MILLISECOND, (most)*MILLISECOND                                        \
    }

/* clang-format off */
static const struct plot plots[] = {
    /* The leader goes on with a primary that has been replaced. */
    {"old-primary", 2, 3, 2, 5, 1, {
        PAUSE(strand_first_with_primary, 0, 300),
        AWAIT(promote, rival_serves, 300, 1000),
        THEN(end_stall)}},

    /* Redis loses the set of nodes, while the nodes that are cut off keep it. */
    {"forgotten-nodes", 2, 3, 3, 5, 2, {
        THEN(hide_primary_from_the_rest),
        AWAIT(make_first_forget_the_nodes, service, 200, 600),
        THEN(kill_first),
        AWAIT(promote, rival_leads, 200, 600),
        THEN(end_stall)}},

    /* An heir serves and vanishes, and the leader comes back with its memory. */
    {"vanished-heir", 2, 3, 1, 3, 1, {
        THEN(perhaps_slow_rivals_disks),
        AWAIT(stall_first, rival_serves, 150, 500),
        THEN(erase_rivals)}},

    /* A daemon that the leader never met takes reclaims and vanishes. */
    {"vanished-newcomer", 2, 2, 1, 2, 1, {
        AWAIT(stop_rivals, rivals_are_gone, 0, 300),
        THEN(stall_first),
        AWAIT(start_rivals, rival_leads, 200, 3000),
        AWAIT(erase_rivals, first_leads, 0, 500),
        PAUSE(perhaps_restart_leader, 0, 5000)}},

    /* The same, but it sits out its grace period first. */
    {"patient-newcomer", 2, 2, 1, 2, 2, {
        AWAIT(stop_rivals, rivals_are_gone, 0, 300),
        THEN(stall_first),
        AWAIT(start_rivals, rival_serves, 200, 600),
        THEN(erase_rivals)}},

    /* The leader never learns that its resignation arrived. */
    {"unanswered-resignation", 2, 3, 1, 2, 1, {
        AWAIT(stop_rivals, rivals_are_gone, 0, 300),
        AWAIT(stop_first, resignation, 0, 0),
        THEN(cut_off_first),
        AWAIT(start_rivals, rival_serves, 150, 400),
        THEN(erase_rivals)}},

    /* Redis goes back to the last state that an heir saw. */
    {"blind-heir", 2, 3, 1, 2, 1, {
        PAUSE(blind_rivals, 200, 1500),
        THEN(go_back_without_first)}},

    {"stale-replica", 2, 3, 3, 5, 1, {
        PAUSE(strand_a_replica, 200, 1500),
        THEN(promote_it_without_first)}},

    {"shorter-max-ttl", 2, 3, 1, 2, 1, {
        PAUSE(shorten_rivals_max_ttl, 300, 1500),
        THEN(kill_first),
        AWAIT(flush, rival_leads, 0, 500),
        THEN(perhaps_start_first)}},

    /* An operator ends one grace period, and another follows. */
    {"second-grace", 2, 3, 1, 2, 2, {
        AWAIT(lose_everything, grace, 0, 1500),
        AWAIT(give_order, service, 800, 2500),
        THEN(recast),
        AWAIT(stall_first, rival_serves, 150, 500),
        AWAIT(erase_rivals, grace, 0, 500),
        THEN(drop_clients)}},

    {"total-loss", 1, 3, 0, 3, 1, {
        AWAIT(lose_everything, grace, 0, 3000),
        PAUSE(give_order, 0, 3000),
        THEN(lose_daemons_and_data)}},

    {"clocks-behind", 1, 2, 0, 2, 2, {
        THEN(turn_clocks_back),
        THEN(lose_daemons_and_data)}},

    /* A state directory is copied while its daemon is stopped. */
    {"cold-copy", 1, 2, 0, 1, 2, {
        AWAIT(stop_all, all_are_gone, 0, 100),
        THEN(fault_take_backup),
        AWAIT(start_all, service, 300, 1500),
        THEN(start_from_copy)}},

    /* Redis has everything, and nothing proves it. */
    {"warm-copy", 1, 1, 0, 0, 2, {
        THEN(copy_and_start_from_it)}},

    /* The leader dies between ending a grace period and freeing what nobody reclaimed. */
    {"interrupted-resume", 1, 1, 0, 0, 2, {
        PAUSE(fault_take_backup, 500, 1000),
        AWAIT(start_from_copy, grace, 100, 300),
        AWAIT(operator_resume, end_of_grace, 0, 0),
        THEN(restart_leader)}},

    /* A grant is made, and its client gets an error. */
    {"unheard-grants", 2, 3, 1, 2, 2, {
        PAUSE(ask_standby_for_pins, 1, 30),
        THEN(cut_off_standby)}},

    {"there-and-back", 1, 1, 1, 1, 2, {
        AWAIT(stop_all, all_are_gone, 0, 100),
        AWAIT(fault_move, service, 300, 1500),
        THEN(fault_move)}},

    {"damaged-log", 1, 2, 0, 2, 2, {
        PAUSE(damage_log, 0, 50),
        THEN(restart_leader)}},

    /* The leader dies in a rewrite that takes several commits. */
    {"long-rewrite", 1, 2, 0, 2, 10, {
        PAUSE(crowd, 100, 300),
        AWAIT(flush, rewrite, 0, 0),
        THEN(restart_leader)}},

    {"burst", 1, 2, 0, 3, 10, {
        PAUSE(burst, 0, 5),
        THEN(perhaps_restart_leader)}},
};
/* clang-format on */

const struct plot *plot_random(void)
{
    for (;;) {
        const struct plot *plot = &plots[random_below(COUNT_OF(plots))];

        if (one_in(plot->odds))
            return plot;
    }
}

const struct plot *plot_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(plots); i++)
        if (strcmp(plots[i].name, name) == 0)
            return &plots[i];
    return NULL;
}

static void end_step(void)
{
    const struct plot_step *step = story.step++;

    story.waiting = false;
    timer_set(&story.timer, run.now + random_between(step->least_pause, step->longest_pause));
}

static void go_on(void *context)
{
    const struct plot_step *step = story.step;

    (void)context;
    if (story.first == NULL)
        recast();
    if (step->act == NULL) {
        story.step = NULL;
        return;
    }
    if (!story.waiting) {
        count(TALLY_FAULTS);
        story.acted_at = run.now;
        step->act();
        story.waiting = true;
    }
    if (step->until == NULL || step->until() || run.now - story.acted_at > PATIENCE)
        end_step();
    else
        timer_set(&story.timer, run.now + LOOK_INTERVAL);
}

void plot_begin(const struct plot *plot)
{
    memset(&story, 0, sizeof story);
    if (plot == NULL)
        return;
    story.step = plot->steps;
    timer_init(&story.timer, go_on, NULL);
    timer_set(&story.timer, random_between(2500 * MILLISECOND, 4 * SECOND));
}

bool plot_is_over(void)
{
    return story.step == NULL;
}

void plot_notice_write(void)
{
    if (story.waiting && story.step->until())
        end_step();
}
