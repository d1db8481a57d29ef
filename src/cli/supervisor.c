#include "cli/supervisor.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/display.h"
#include "cli/events.h"
#include "cli/process_tree.h"
#include "cli/terminal.h"

/* A straggler that detaches itself as a daemon causes no signal, so only a look finds that out. */
#define STRAGGLER_LOOK (100 * MILLISECOND)

struct supervision {
    struct supervisor ends; /* its own, of the channel and the tripwire */
    const struct options *options;
    sigset_t command_mask;
    pid_t wrapper_group;
    struct events events;
    timer_t alarm;
    struct process_tree tree;
    struct schedule schedule;
    bool was_sent_term; /* the command alone, so the rest of its process tree is owed one */
    bool frozen;
    bool ending;
};

static void tell(const struct supervision *self, enum notice_kind kind, int value)
{
    struct notice notice = {kind, value};

    send(self->ends.channel, &notice, sizeof notice, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static _Noreturn void start_command(const struct supervision *self, const struct order *order)
{
    tell(self, NOTICE_STARTED, getpid());
    if (order->foreground)
        tcsetpgrp(STDIN_FILENO, getpgrp());
    sigprocmask(SIG_SETMASK, &self->command_mask, NULL);
    become_command(self->options, order->grant);
}

static void begin_ending(struct supervision *self)
{
    if (!self->ending)
        tell(self, NOTICE_ENDING, 0);
    self->ending = true;
}

/* Does what is due, and returns when there is more to do. */
static mono_time follow_schedule(struct supervision *self, mono_time now)
{
    const struct schedule *schedule = &self->schedule;

    if (now >= schedule->kill_at) {
        tree_signal(&self->tree, SIGKILL);
        begin_ending(self);
        return now + STRAGGLER_LOOK;
    }
    if (now >= schedule->term_at && !self->ending) {
        tree_signal(&self->tree, SIGTERM);
        tree_signal(&self->tree, SIGCONT);
        self->frozen = false;
        begin_ending(self);
    }
    if (self->ending)
        return schedule->kill_at;
    if (self->frozen != (now >= schedule->freeze_at)) {
        self->frozen = !self->frozen;
        if (!self->frozen)
            tree_signal(&self->tree, SIGCONT);
        tell(self, NOTICE_FROZEN, self->frozen);
    }
    /* Again and again, for a process that was being forked, or that something has continued. */
    if (self->frozen)
        tree_signal(&self->tree, SIGSTOP);
    return time_min(time_min(schedule->term_at, schedule->kill_at),
                    self->frozen ? now + STRAGGLER_LOOK : schedule->freeze_at);
}

/*
 * What a terminal or a shell sends to a whole job. The command's helpers would die of most others,
 * and TERM it may pass on itself, where a second one means haste.
 */
static bool is_for_whole_group(int number)
{
    return number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTSTP ||
           number == SIGCONT || number == SIGWINCH;
}

static void pass_signal(struct supervision *self, int number)
{
    if (number == SIGCONT && self->frozen)
        return;

    /* A child in another session that this orphans must not pass for a daemon. */
    if (number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM)
        tree_signal(&self->tree, 0);
    if (self->tree.command_exited)
        tree_signal(&self->tree, number);
    else if (is_for_whole_group(number))
        tree_signal_groups(&self->tree, number);
    else
        kill(self->tree.command, number);
    self->was_sent_term |= number == SIGTERM && !self->tree.command_exited;
}

static void wrapper_is_gone(struct supervision *self)
{
    struct terminal terminal = terminal_open();

    terminal_pass(&terminal, self->tree.group, self->wrapper_group);
    terminal_pass(&terminal, self->tree.command, self->wrapper_group);
    self->schedule.kill_at = 0;
    self->ends.channel = -1;
}

static void obey(struct supervision *self, const struct order *order)
{
    if (order->kind == ORDER_SIGNAL)
        pass_signal(self, order->signal);
    else if (self->ending)
        self->schedule.kill_at = time_min(self->schedule.kill_at, order->schedule.kill_at);
    else
        self->schedule = order->schedule;
}

/* All of them, so that a supervisor that was held up does not act on an old schedule. */
static void take_orders(struct supervision *self)
{
    struct order order;
    ssize_t size;

    while ((size = recv(self->ends.channel, &order, sizeof order, MSG_DONTWAIT)) == sizeof order)
        obey(self, &order);
    if (size >= 0 || errno != EAGAIN)
        wrapper_is_gone(self);
}

/* Returns whether any of the tree lives. */
static bool reap(struct supervision *self)
{
    struct signalfd_siginfo signal;
    bool had_exited = self->tree.command_exited;
    pid_t child;
    int status;

    events_take_signal(&self->events, &signal);
    while ((child = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0) {
        if (child != self->tree.command)
            continue;
        if (!WIFSTOPPED(status)) {
            self->tree.command_exited = true;
            tell(self, NOTICE_EXITED, status);
        } else if (!self->frozen && !self->ending) {
            tell(self, NOTICE_STOPPED, WSTOPSIG(status));
        }
    }
    if (!self->tree.command_exited)
        return true;
    if (child < 0 || !tree_is_alive(&self->tree))
        return false;
    if (!had_exited && self->was_sent_term)
        tree_signal(&self->tree, SIGTERM);
    if (self->options->command_only && !self->ending && !self->frozen) {
        tripwire_disarm(&self->ends.tripwire);
        return false;
    }
    if (!had_exited)
        tell(self, NOTICE_LINGERING, 0);
    return true;
}

/* The kernel then continues the supervisor in time, even if somebody has stopped it. */
static void set_alarm(const struct supervision *self, mono_time at)
{
    struct itimerspec alarm = alarm_at(at);

    timer_settime(self->alarm, TIMER_ABSTIME, &alarm, NULL);
}

static void watch_tree(struct supervision *self)
{
    while (reap(self)) {
        mono_time now = picket_now();
        mono_time next = follow_schedule(self, now);

        if (self->tree.command_exited)
            next = time_min(next, now + STRAGGLER_LOOK);
        set_alarm(self, next);
        if (events_wait(&self->events, self->ends.channel, next))
            take_orders(self);
    }
}

static bool open_events(struct supervision *self)
{
    struct sigevent revival = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGCONT);
    return events_open(&self->events, &signals) &&
           timer_create(CLOCK_BOOTTIME, &revival, &self->alarm) == 0;
}

static void run_command(struct supervision *self, const struct order *order)
{
    pid_t command;

    self->schedule = order->schedule;
    if (picket_now() >= time_min(order->schedule.term_at, order->schedule.freeze_at)) {
        begin_ending(self);
        return;
    }
    if (!open_events(self) || (command = launch_fork(&self->ends.tripwire)) < 0) {
        complain("cannot start %s: %s", self->options->program[0], strerror(errno));
        tell(self, NOTICE_EXITED, W_EXITCODE(EXIT_SYSTEM, 0));
        return;
    }
    if (command == 0)
        start_command(self, order);
    close_standard_streams();
    tree_init(&self->tree, command, getpid());
    watch_tree(self);
}

static _Noreturn void supervise(struct supervision *self)
{
    struct order order;

    setpgid(0, 0);
    prctl(PR_SET_NAME, "picket-superv");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (recv(self->ends.channel, &order, sizeof order, 0) == sizeof order) {
        run_command(self, &order);
        tell(self, NOTICE_DONE, 0);
    }
    _exit(0);
}

bool supervisor_start(struct supervisor *supervisor, const struct options *options)
{
    struct supervision self = {.options = options, .wrapper_group = getpgrp()};
    sigset_t every_signal;
    int channel[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) != 0 ||
        !tripwire_open(&supervisor->tripwire))
        return false;
    (void)signal(SIGCHLD, SIG_DFL); /* if it came ignored, exit statuses would be thrown away */
    sigfillset(&every_signal);
    sigprocmask(SIG_SETMASK, &every_signal, &self.command_mask);
    supervisor->process = fork();
    if (supervisor->process == 0) {
        close(channel[0]);
        self.ends = *supervisor;
        self.ends.channel = channel[1];
        supervise(&self);
    }
    sigprocmask(SIG_SETMASK, &self.command_mask, NULL);
    close(channel[1]);
    supervisor->channel = channel[0];
    return supervisor->process > 0;
}

void supervisor_order(const struct supervisor *supervisor, const struct order *order)
{
    send(supervisor->channel, order, sizeof *order, MSG_NOSIGNAL | MSG_DONTWAIT);
}

bool supervisor_hear(const struct supervisor *supervisor, struct notice *notice)
{
    ssize_t size;

    /* A supervisor that exits with an order unread causes one error, ahead of its last notices. */
    do
        size = recv(supervisor->channel, notice, sizeof *notice, 0);
    while (size < 0 && errno == ECONNRESET);
    return size == sizeof *notice;
}

void supervisor_dismiss(struct supervisor *supervisor)
{
    close(supervisor->channel);
    waitpid(supervisor->process, NULL, 0);
}
