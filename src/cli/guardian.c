#include "cli/guardian.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/display.h"
#include "cli/events.h"
#include "cli/family.h"
#include "cli/terminal.h"

/* A straggler that detaches itself as a daemon causes no signal, so only a look finds that out. */
#define STRAGGLER_LOOK (100 * MILLISECOND)

struct watch {
    struct guardian link;
    const struct options *options;
    sigset_t command_mask;
    pid_t wrapper_group;
    struct events events;
    timer_t alarm;
    struct family family;
    struct schedule schedule;
    bool command_exited;
    bool was_sent_term; /* the command alone, so the rest of its family is owed one */
    bool frozen;
    bool ending;
};

static void tell(const struct watch *watch, enum notice_kind kind, int value)
{
    struct notice notice = {kind, value};

    send(watch->link.channel, &notice, sizeof notice, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void close_standard_streams(void)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

    if (nothing < 0)
        return;
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    close(nothing);
}

void become_command(const struct options *options, struct grant grant)
{
    holdings_export(options, grant);
    execvp(options->program[0], options->program);
    int cause = errno;

    complain("cannot run %s: %s", options->program[0],
             cause == ENOENT ? "command not found" : strerror(cause));
    _exit(cause == ENOENT ? 127 : 126);
}

/*
 * The wrapper and the guardian each hold both ends of the tripwire. If both are killed at once, the
 * first end to close makes the other readable, and the kernel itself kills the command's group.
 */
static void arm_tripwire(const int tripwire[2])
{
    for (int end = 0; end < 2; end++) {
        fcntl(tripwire[end], F_SETOWN, -getpid());
        fcntl(tripwire[end], F_SETSIG, SIGKILL);
        fcntl(tripwire[end], F_SETFL, O_ASYNC);
    }
}

static _Noreturn void start_command(const struct watch *watch, const struct order *order)
{
    setpgid(0, 0);
    arm_tripwire(watch->link.tripwire);
    tell(watch, NOTICE_STARTED, getpid());
    if (order->foreground)
        tcsetpgrp(STDIN_FILENO, getpid());
    sigprocmask(SIG_SETMASK, &watch->command_mask, NULL);
    become_command(watch->options, order->grant);
}

static void disarm_tripwire(const int tripwire[2])
{
    for (int end = 0; end < 2; end++)
        fcntl(tripwire[end], F_SETFL, 0);
}

static void begin_ending(struct watch *watch)
{
    if (!watch->ending)
        tell(watch, NOTICE_ENDING, 0);
    watch->ending = true;
}

/* Does what is due, and returns when there is more to do. */
static mono_time follow_schedule(struct watch *watch, mono_time now)
{
    const struct schedule *schedule = &watch->schedule;

    if (now >= schedule->kill_at) {
        family_signal(&watch->family, SIGKILL);
        begin_ending(watch);
        return now + STRAGGLER_LOOK;
    }
    if (now >= schedule->term_at && !watch->ending) {
        family_signal(&watch->family, SIGTERM);
        family_signal(&watch->family, SIGCONT);
        watch->frozen = false;
        begin_ending(watch);
    }
    if (watch->ending)
        return schedule->kill_at;
    if (watch->frozen != (now >= schedule->freeze_at)) {
        watch->frozen = !watch->frozen;
        if (!watch->frozen)
            family_signal(&watch->family, SIGCONT);
        tell(watch, NOTICE_FROZEN, watch->frozen);
    }
    /* Again and again, for a process that was being forked, or that something has continued. */
    if (watch->frozen)
        family_signal(&watch->family, SIGSTOP);
    return time_min(time_min(schedule->term_at, schedule->kill_at),
                    watch->frozen ? now + STRAGGLER_LOOK : schedule->freeze_at);
}

/* Its helpers would die of the first three. TERM it may pass on itself, and a second means haste.
 */
static bool is_for_command_alone(int number)
{
    return number == SIGUSR1 || number == SIGUSR2 || number == SIGALRM || number == SIGTERM;
}

static void pass_signal(struct watch *watch, int number)
{
    if (number == SIGCONT && watch->frozen)
        return;
    if (watch->command_exited)
        family_signal(&watch->family, number);
    else if (is_for_command_alone(number))
        kill(watch->family.group, number);
    else
        kill(-watch->family.group, number);
    watch->was_sent_term |= number == SIGTERM && !watch->command_exited;
}

static void wrapper_is_gone(struct watch *watch)
{
    struct terminal terminal = terminal_open();

    terminal_pass(&terminal, watch->family.group, watch->wrapper_group);
    watch->schedule.kill_at = 0;
    watch->link.channel = -1;
}

static void obey(struct watch *watch, const struct order *order)
{
    if (order->kind == ORDER_SIGNAL)
        pass_signal(watch, order->signal);
    else if (watch->ending)
        watch->schedule.kill_at = time_min(watch->schedule.kill_at, order->schedule.kill_at);
    else
        watch->schedule = order->schedule;
}

/* All of them, so that a guardian that was held up does not act on an old schedule. */
static void take_orders(struct watch *watch)
{
    struct order order;
    ssize_t size;

    while ((size = recv(watch->link.channel, &order, sizeof order, MSG_DONTWAIT)) == sizeof order)
        obey(watch, &order);
    if (size >= 0 || errno != EAGAIN)
        wrapper_is_gone(watch);
}

/* Returns whether any of the family lives. */
static bool reap(struct watch *watch)
{
    struct signalfd_siginfo signal;
    bool had_exited = watch->command_exited;
    pid_t child;
    int status;

    events_take_signal(&watch->events, &signal);
    while ((child = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0) {
        if (child != watch->family.group)
            continue;
        if (!WIFSTOPPED(status)) {
            watch->command_exited = true;
            tell(watch, NOTICE_EXITED, status);
        } else if (!watch->frozen && !watch->ending) {
            tell(watch, NOTICE_STOPPED, WSTOPSIG(status));
        }
    }
    if (!watch->command_exited)
        return true;
    if (child < 0 || !family_is_alive(&watch->family))
        return false;
    if (!had_exited && watch->was_sent_term)
        family_signal(&watch->family, SIGTERM);
    if (watch->options->command_only && !watch->ending && !watch->frozen) {
        disarm_tripwire(watch->link.tripwire);
        return false;
    }
    if (!had_exited)
        tell(watch, NOTICE_LINGERING, 0);
    return true;
}

/* The kernel then continues the guardian in time, even if somebody has stopped it. */
static void set_alarm(const struct watch *watch, mono_time at)
{
    struct itimerspec alarm = alarm_at(at);

    timer_settime(watch->alarm, TIMER_ABSTIME, &alarm, NULL);
}

static void watch_family(struct watch *watch)
{
    while (reap(watch)) {
        mono_time now = picket_now();
        mono_time next = follow_schedule(watch, now);

        if (watch->command_exited)
            next = time_min(next, now + STRAGGLER_LOOK);
        set_alarm(watch, next);
        if (events_wait(&watch->events, watch->link.channel, next))
            take_orders(watch);
    }
}

static bool open_events(struct watch *watch)
{
    struct sigevent revival = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGCONT);
    return events_open(&watch->events, &signals) &&
           timer_create(CLOCK_BOOTTIME, &revival, &watch->alarm) == 0;
}

static void run_command(struct watch *watch, const struct order *order)
{
    pid_t command;

    watch->schedule = order->schedule;
    if (picket_now() >= time_min(order->schedule.term_at, order->schedule.freeze_at)) {
        begin_ending(watch);
        return;
    }
    if (!open_events(watch) || (command = fork()) < 0) {
        complain("cannot start %s: %s", watch->options->program[0], strerror(errno));
        tell(watch, NOTICE_EXITED, W_EXITCODE(EXIT_SYSTEM, 0));
        return;
    }
    if (command == 0)
        start_command(watch, order);
    setpgid(command, command); /* whichever of the two runs first */
    close_standard_streams();
    family_init(&watch->family, command);
    watch_family(watch);
}

static _Noreturn void guard(struct watch *watch)
{
    struct order order;

    setpgid(0, 0);
    prctl(PR_SET_NAME, "picket-guardian");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (recv(watch->link.channel, &order, sizeof order, 0) == sizeof order) {
        run_command(watch, &order);
        tell(watch, NOTICE_DONE, 0);
    }
    _exit(0);
}

bool guardian_start(struct guardian *guardian, const struct options *options)
{
    struct watch watch = {.options = options, .wrapper_group = getpgrp()};
    sigset_t every_signal;
    int channel[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) != 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, guardian->tripwire) != 0)
        return false;
    (void)signal(SIGCHLD, SIG_DFL); /* if it came ignored, exit statuses would be thrown away */
    sigfillset(&every_signal);
    sigprocmask(SIG_SETMASK, &every_signal, &watch.command_mask);
    guardian->process = fork();
    if (guardian->process == 0) {
        close(channel[0]);
        watch.link = *guardian;
        watch.link.channel = channel[1];
        guard(&watch);
    }
    sigprocmask(SIG_SETMASK, &watch.command_mask, NULL);
    close(channel[1]);
    guardian->channel = channel[0];
    return guardian->process > 0;
}

void guardian_order(const struct guardian *guardian, const struct order *order)
{
    send(guardian->channel, order, sizeof *order, MSG_NOSIGNAL | MSG_DONTWAIT);
}

bool guardian_hear(const struct guardian *guardian, struct notice *notice)
{
    ssize_t size;

    /* A guardian that exits with an order unread causes one error, ahead of its last notices. */
    do
        size = recv(guardian->channel, notice, sizeof *notice, 0);
    while (size < 0 && errno == ECONNRESET);
    return size == sizeof *notice;
}

void guardian_dismiss(struct guardian *guardian)
{
    close(guardian->channel);
    waitpid(guardian->process, NULL, 0);
}
