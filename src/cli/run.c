/* The wrapper: it holds the lock, and tells the supervisor how long the command may live. */
#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/display.h"
#include "cli/events.h"
#include "cli/holders.h"
#include "cli/label.h"
#include "cli/nesting.h"
#include "cli/process_tree.h"
#include "cli/session.h"
#include "cli/shell_job.h"
#include "cli/taking.h"

/* The library's loss callback wakes the wrapper with this, which is one of shell_job_signals(). */
#define SIGNAL_OF_LOSS SIGURG

#define REAP_PAUSE_MS 10

/* While the command is paused: how often to ask the server, and how long it has to answer. */
#define PAUSED_LOOK (100 * MILLISECOND)
#define PAUSED_TIMEOUT_MS 3000

/* The same, while a command tidies up after a revocation. */
#define REVOKED_LOOK (100 * MILLISECOND)
#define REVOKED_TIMEOUT_MS 500

struct run {
    const struct options *options;
    struct picket *client;
    struct picket_lock *lock;
    struct supervisor supervisor;
    struct shell_job job;
    struct events events;
    duration ttl; /* the most that the lease has been seen to have left */
    duration first_ttl;
    int slot;
    mono_time granted_at;
    mono_time looked_at;
    mono_time act_at; /* when the supervisor will stop or end the command, without a renewal */
    bool beyond_revival;
    bool given_up; /* the wrapper has ordered the end */
    bool tidying;  /* ... but allows time, since a revoked lease still blocks the lock */
    bool ending;   /* the supervisor has begun it */
    bool done;
};

static void wake_wrapper(struct picket_lock *lock, void *context)
{
    (void)lock;
    (void)context;
    kill(getpid(), SIGNAL_OF_LOSS);
}

/* How long before the lease's end the command gets TERM, and KILL. */
static duration term_lead(const struct run *run)
{
    return time_min(run->ttl / 4, 10 * SECOND);
}

static duration kill_lead(const struct run *run)
{
    return time_min(run->ttl / 10, SECOND);
}

/* The library does not announce renewals, so the wrapper looks twice between two of them. */
static duration look_interval(const struct run *run)
{
    return time_max(run->ttl / 12, MILLISECOND);
}

/* The looks close in on the supervisor's time, so that a renewal at the last moment still counts.
 */
static mono_time next_look(const struct run *run)
{
    duration left = run->act_at - run->looked_at;
    duration pause = left > 0 ? time_max(left / 2, MILLISECOND) : PAUSED_LOOK;

    if (run->tidying)
        return run->looked_at + REVOKED_LOOK;
    return run->given_up ? FOREVER : run->looked_at + time_min(pause, look_interval(run));
}

static bool server_ended_lease(const struct run *run)
{
    const char *reason = picket_loss_reason(run->lock);

    return reason != NULL && strcmp(reason, "deadline") != 0;
}

static bool lease_was(const char *reason, const struct run *run)
{
    return server_ended_lease(run) && strcmp(picket_loss_reason(run->lock), reason) == 0;
}

static bool nears_max_hold(const struct run *run)
{
    duration max_hold = run->options->max_hold_ms * MILLISECOND;

    return max_hold > 0 && picket_safe_until(run->lock) + kill_lead(run) + max_hold / 1000 >=
                               run->granted_at + max_hold;
}

/* Whether the lease may outlive its deadline, so that pausing the command is worth it. */
static bool may_be_kept(const struct run *run)
{
    return run->options->keep_ms > 0 && !run->beyond_revival && !server_ended_lease(run) &&
           !nears_max_hold(run);
}

static struct schedule plan(struct run *run, mono_time now)
{
    mono_time safe_until = picket_safe_until(run->lock);

    /* Somebody else may extend the lease for a while, and its usual TTL must still do afterwards.
     */
    run->ttl = time_max(run->ttl, time_min(safe_until - now, 2 * run->first_ttl));
    mono_time term_at = safe_until - term_lead(run);
    mono_time kill_at = safe_until - kill_lead(run);

    if (may_be_kept(run)) {
        run->act_at = kill_at;
        return (struct schedule){FOREVER, kill_at, kill_at + run->options->keep_ms * MILLISECOND};
    }
    if (server_ended_lease(run) || now >= term_at) {
        /* A revoked lock is not granted again until it is released, so there is time to tidy up. */
        if (server_ended_lease(run))
            kill_at = time_min(
                kill_at, lease_was("revoked", run) ? now + term_lead(run) - kill_lead(run) : now);
        run->given_up = true;
        run->tidying = lease_was("revoked", run);
        return (struct schedule){now, FOREVER, kill_at};
    }
    run->act_at = term_at;
    return (struct schedule){term_at, FOREVER, kill_at};
}

/* An OK that was slower than the TTL reads as a loss too, so only a second one is believed. */
static void ask_whether_kept(struct run *run)
{
    enum picket_result result = picket_renew(run->lock, 0, PAUSED_TIMEOUT_MS);

    if (result == PICKET_LOST)
        result = picket_renew(run->lock, 0, PAUSED_TIMEOUT_MS);
    run->beyond_revival = result == PICKET_LOST;
}

/* `revoke --now` frees the lock, at once or later, and the server tells a holder only of the loss.
 */
static void look_at_revoked_lease(struct run *run)
{
    if (picket_now() < run->looked_at + REVOKED_LOOK)
        return;
    if (holder_is_gone(run->client, run->options->names[0], picket_lock_token(run->lock),
                       REVOKED_TIMEOUT_MS)) {
        run->tidying = false;
        supervisor_order(&run->supervisor,
                         &(struct order){.kind = ORDER_SCHEDULE, .schedule = {0, FOREVER, 0}});
    }
    run->looked_at = picket_now();
}

static void look_at_lease(struct run *run)
{
    mono_time now = picket_now();
    bool was_paused = now - run->looked_at > 2 * look_interval(run);

    if (run->tidying)
        look_at_revoked_lease(run);
    if (run->given_up)
        return;

    /* The watchdog stops at the deadline, and has had no chance during a pause of this process. */
    if (!run->ending && may_be_kept(run) && !picket_held(run->lock))
        ask_whether_kept(run);
    else if (!run->ending && was_paused && picket_safe_until(run->lock) - now < run->ttl / 2)
        picket_renew(run->lock, 0, 0);
    run->looked_at = now = picket_now();
    supervisor_order(&run->supervisor,
                     &(struct order){.kind = ORDER_SCHEDULE, .schedule = plan(run, now)});
    if (run->tidying)
        run->looked_at = 0; /* so that the first look comes at once */
}

static void suspend(struct run *run, int number)
{
    if (number == 0)
        return;
    duration left = run->act_at - picket_now();

    if (!run->options->quiet && isatty(STDERR_FILENO))
        complain("a stopped job renews nothing: continue it within %s, or it loses %s",
                 spell_ms(left / MILLISECOND + run->options->keep_ms).text, run->options->names[0]);
    shell_job_suspend(&run->job, number);
    look_at_lease(run);
    shell_job_resume(&run->job);
}

static void explain_ending(const struct run *run)
{
    const char *name = run->options->names[0];
    const char *reason = picket_loss_reason(run->lock);
    const char *program = run->options->program[0];

    if (lease_was("revoked", run))
        complain("%s was revoked; ending %s", name, program);
    else if (server_ended_lease(run))
        complain("lost %s (%s); ending %s", name, reason, program);
    else if (nears_max_hold(run))
        complain("%s is about to reach --max-hold; ending %s", name, program);
    else
        complain("%s was not renewed in time; ending %s", name, program);
}

static void explain_pause(const struct run *run, bool begins)
{
    const struct options *options = run->options;

    if (options->quiet)
        return;
    if (begins)
        complain("%s was not renewed in time; pausing %s for up to %s", options->names[0],
                 options->program[0], spell_ms(options->keep_ms).text);
    else
        complain("%s was kept; continuing %s", options->names[0], options->program[0]);
}

/* As a subreaper, the wrapper has inherited the command. Nobody holds its deadline now. */
static void kill_unsupervised(struct run *run)
{
    if (run->job.command > 0) {
        struct process_tree tree;

        waitpid(run->supervisor.process, NULL, 0); /* its children are the wrapper's only then */
        tree_init(&tree, run->job.command, run->supervisor.process);
        do {
            tree_signal(&tree, SIGKILL);
            poll(NULL, 0, REAP_PAUSE_MS);
            while (waitpid(-1, NULL, WNOHANG) > 0)
                continue;
        } while (tree_is_alive(&tree));
    }
    shell_job_exited(&run->job, SIGKILL);
    complain("the supervisor process died, so %s was killed", run->options->program[0]);
    run->done = true;
}

static void hear_supervisor(struct run *run)
{
    struct notice notice;

    if (!supervisor_hear(&run->supervisor, &notice)) {
        kill_unsupervised(run);
        return;
    }
    switch (notice.kind) {
    case NOTICE_STARTED:
        run->job.command = notice.value;
        break;
    case NOTICE_STOPPED:
        suspend(run, shell_job_stopped(&run->job, notice.value));
        break;
    case NOTICE_EXITED:
        shell_job_exited(&run->job, notice.value);
        break;
    case NOTICE_LINGERING:
        if (!run->ending && !run->options->quiet && isatty(STDERR_FILENO))
            complain("holding %s for the processes that %s left running", run->options->names[0],
                     run->options->program[0]);
        break;
    case NOTICE_FROZEN:
        explain_pause(run, notice.value);
        break;
    case NOTICE_ENDING:
        run->ending = true;
        explain_ending(run);
        break;
    case NOTICE_DONE:
        run->done = true;
        break;
    }
}

static void take_signals(struct run *run)
{
    struct signalfd_siginfo signal;

    while (events_take_signal(&run->events, &signal)) {
        if (signal.ssi_signo != SIGNAL_OF_LOSS || signal.ssi_pid != (uint32_t)getpid())
            suspend(run, shell_job_signalled(&run->job, &signal));
    }
}

static void supervise(struct run *run)
{
    run->looked_at = picket_now();
    supervisor_order(&run->supervisor, &(struct order){
                                           .kind = ORDER_START,
                                           .schedule = plan(run, run->looked_at),
                                           .grant = {picket_lock_token(run->lock), run->slot},
                                           .foreground = run->job.interactive,
                                       });
    close_standard_streams();
    while (!run->done) {
        mono_time until = time_min(next_look(run), shell_job_follow(&run->job));

        /* Notices come first: a signal may be about a command whose start is still unread. */
        if (events_wait(&run->events, run->supervisor.channel, until)) {
            hear_supervisor(run);
        } else {
            look_at_lease(run);
            take_signals(run);
        }
    }
}

/* With --token. The last renewal tells of a loss, and leaves the next step a whole TTL. */
static enum picket_result leave_held(struct picket_lock *lock, int64_t timeout_ms)
{
    enum picket_result result = picket_renew(lock, 0, timeout_ms);

    picket_detach(lock);
    return result == PICKET_LOST ? result : PICKET_OK;
}

/* Returns false if the lease turns out to have been taken away while the command ran. */
static bool let_go(struct run *run)
{
    duration left = picket_safe_until(run->lock) - picket_now();
    int64_t timeout_ms = run->options->server.timeout_ms;

    /* Once the lease has run out by itself there is nothing to wait for. */
    timeout_ms = time_min(timeout_ms > 0 ? timeout_ms : PICKET_DEFAULT_TIMEOUT_MS,
                          time_max(left / MILLISECOND, 1));
    enum picket_result result =
        (run->options->token != 0 ? leave_held : picket_release)(run->lock, timeout_ms);

    if (result == PICKET_OK || run->ending)
        return true;
    if (result != PICKET_LOST) {
        complain("%s frees within %s, since its release failed: %s", run->options->names[0],
                 spell_ms(time_max(left / MILLISECOND, run->options->min_hold_ms)).text,
                 picket_last_failure()->message);
        return true;
    }

    /* The supervisor saw the command end in time, so a lease that merely ran out outlasted it. */
    if (left <= 0)
        return true;
    complain("%s: %s", run->options->names[0], picket_last_failure()->message);
    return false;
}

static int run_under_lock(struct run *run, struct picket *client)
{
    const struct options *options = run->options;
    struct taking taking = {.watchdog = true, .on_loss = wake_wrapper};
    struct label_watch label = {0};

    shell_job_signals(&taking.block);
    if (!events_open(&run->events, &taking.block)) {
        complain("cannot watch for signals: %s", strerror(errno));
        picket_close(client);
        return EXIT_SYSTEM;
    }
    sigaddset(&taking.block, SIGPIPE);
    enum picket_result result = take_lock(options, client, &taking, &run->lock);

    if (result != PICKET_OK)
        return session_close(options, client, result);
    run->client = client;
    run->granted_at = picket_now();
    run->first_ttl = picket_safe_until(run->lock) - run->granted_at;
    if (options->token == 0)
        run->slot = picket_lock_slot(run->lock);

    /* Among readers or slots, each would hear of every other's coming and going. */
    if (options->token == 0 && !options->shared && options->limit == 0)
        label_watch_start(&label, client, run->lock, options->names[0]);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    shell_job_init(&run->job, &run->supervisor);
    supervise(run);
    label_watch_stop(&label);
    bool held_throughout = let_go(run) && !run->ending;

    picket_close(client);
    return held_throughout ? shell_job_finish(&run->job, options->no_fork)
                           : EXIT_LOST_WHILE_RUNNING;
}

static int run_or_reenter(struct run *run)
{
    const struct options *options = run->options;
    struct picket *client = session_open(options);
    struct grant enclosing = {0};
    int status = options->token == 0 ? nesting_find(options, client, &enclosing) : EXIT_OK;

    if (status == EXIT_OK && enclosing.token == 0)
        return run_under_lock(run, client);
    picket_close(client);
    if (status != EXIT_OK)
        return status;

    /* The enclosing run's supervisor watches this process already. */
    supervisor_dismiss(&run->supervisor);
    become_command(options, enclosing);
}

static int start(struct run *run)
{
    if (!supervisor_start(&run->supervisor, run->options)) {
        complain("cannot start the supervisor process: %s", strerror(errno));
        return EXIT_SYSTEM;
    }
    int status = run_or_reenter(run);

    supervisor_dismiss(&run->supervisor);
    return status;
}

/* The command gets the variables that it would have got from the run that took the lease. */
static int start_with_token(const struct options *given)
{
    struct picket *client = session_open(given);
    json_t *report = holders_ask(client, given->names[0], 0);
    int status = session_close(given, client, report != NULL ? PICKET_OK : PICKET_UNAVAILABLE);
    const json_t *holder = holder_in(report, given->token);
    struct options options = *given;
    struct run run = {.options = &options, .slot = -1};
    const json_t *name;
    size_t i;

    if (json_object_get(holder, "slot") != NULL)
        run.slot = (int)field_number(holder, "slot");
    options.shared = strcmp(field_text(holder, "kind"), "shared") == 0;
    options.max_hold_ms = field_number(holder, "max_hold_ms");
    json_array_foreach (json_object_get(holder, "names"), i, name) {
        if (json_is_string(name) && strcmp(json_string_value(name), options.names[0]) != 0 &&
            options.name_count < LEASE_NAMES_MAX)
            options.names[options.name_count++] = json_string_value(name);
    }
    if (status == EXIT_OK)
        status = start(&run);
    json_decref(report);
    return status;
}

int cli_run(const struct options *options)
{
    return options->token != 0 ? start_with_token(options)
                               : start(&(struct run){.options = options});
}
