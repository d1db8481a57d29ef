/* `picket` at an interactive shell's prompt, on a real pseudo-terminal. */
#include <fcntl.h>
#include <sys/ioctl.h>

#include "cli.h"

#define CTRL_C "\003"
#define CTRL_Z "\032"
#define PROMPT "prompt> "

/* The terminal echoes what is typed, so these spell their output differently. */
#define ASK "echo question$((1+1)); read answer; echo got:$answer"
#define ASK_TWICE ASK "; " ASK
#define NAP "echo shell=$$ nap$((1+1)); exec sleep 600"

static int keyboard;
static char screen[1 << 16];
static size_t screen_size;
static size_t screen_seen;

static void attach_terminal(void *path)
{
    int terminal = open(path, O_RDWR);

    ioctl(terminal, TIOCSCTTY, 0);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        dup2(terminal, stream);
    close(terminal);
}

static const char *find_on_screen(const char *part)
{
    ssize_t size = read(keyboard, screen + screen_size, sizeof screen - 1 - screen_size);

    screen_size += size > 0 ? (size_t)size : 0;
    return strstr(screen + screen_seen, part);
}

/* Waits for `part` to appear after what was last seen, and returns what follows it. */
static const char *see(const char *part)
{
    mono_time start = fixture_now();
    const char *found;

    while ((found = find_on_screen(part)) == NULL)
        ck_assert_msg(fixture_keep_waiting(start, FIXTURE_PATIENCE), "no \"%s\" in: %.1500s", part,
                      screen + screen_seen);
    screen_seen = (size_t)(found - screen) + strlen(part);
    return screen + screen_seen;
}

static void type(const char *keys)
{
    ck_assert_int_eq(write(keyboard, keys, strlen(keys)), (ssize_t)strlen(keys));
}

static void see_status(int status)
{
    see(PROMPT);
    type("echo status=$?.\n");
    see(formatted("status=%d.", status));
}

static pid_t see_nap(void)
{
    const char *digits;

    do
        digits = see("shell=");
    while (digits[0] == '$');
    see("nap2");
    return (pid_t)strtol(digits, NULL, 10);
}

static struct wire *open_shell(void)
{
    struct picketd *daemon = serve(NULL);

    keyboard = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    ck_assert(keyboard >= 0 && grantpt(keyboard) == 0 && unlockpt(keyboard) == 0);
    ioctl(keyboard, TIOCSWINSZ, &(struct winsize){.ws_row = 24, .ws_col = 80});
    child_start(&(struct child_options){
        .argv = ARGS("bash", "--norc", "--noediting", "-i"),
        .env = ARGS("PS1=" PROMPT, "HISTFILE=", "TERM=xterm", "PROMPT_COMMAND"),
        .prepare = attach_terminal,
        .context = ptsname(keyboard),
    });
    see(PROMPT);
    return picketd_connect(daemon);
}

static const char *const askers[] = {
    "picket run k -c '" ASK_TWICE "'\n",
    "picket run k -c '" ASK_TWICE "' | cat\n",
    "echo | picket run k -c 'exec </dev/tty; " ASK_TWICE "'\n",
    "picket run k -- picket run inner -c '" ASK_TWICE "' | cat\n",
    "picket run k timeout 600 sh -c '" ASK_TWICE "'\n",
    "sh -c 'picket run k -c \"$0\"; exit' '" ASK_TWICE "'\n",
};

START_TEST(the_command_reads_the_terminal_before_and_after_ctrl_z)
{
    open_shell();
    for (size_t i = 0; i < COUNT_OF(askers); i++) {
        type(askers[i]);
        see("question2");
        type("yes\n");
        see("got:yes");
        type(CTRL_Z);
        see("Stopped");
        see(PROMPT);
        type("fg\nagain\n");
        see("got:again");
        see_status(0);
    }
}
END_TEST

START_TEST(a_pager_in_the_pipeline_gets_the_terminal_back)
{
    open_shell();
    type("picket run k -c '" ASK "; exec yes' | "
         "(head -n 1; head -n 1; read key </dev/tty; echo pager:$key)\n");
    see("question2");
    type("yes\n");
    see("got:yes");
    type("quit\n");
    see("pager:quit");
}
END_TEST

static const char *const loops[] = {
    "while :; do picket run k -c '" NAP "'; done\n",
    "while :; do picket run k -c '" NAP "' </dev/null; done\n",
    "while :; do picket run k setsid sh -c '" NAP "'; done\n",
    "while :; do picket run k sh -c 'sleep 1; exec setsid sh -c \"$0\"' '" NAP "'; done\n",
    "bash -c 'while :; do picket run k -c \"$0\"; done' '" NAP "'\n",
};

START_TEST(ctrl_c_ends_the_command_and_the_loop_around_it)
{
    struct wire *wire = open_shell();

    for (size_t i = 0; i < COUNT_OF(loops); i++) {
        type(loops[i]);
        pid_t command = see_nap();

        /* A shell that is about to exec may swallow the signal. */
        AWAIT(strcmp(read_whole_file(formatted("/proc/%d/comm", command)), "sleep\n") == 0);

        /* After setsid(1), the terminal is with an empty group until the wrapper has noticed. */
        AWAIT(kill(-tcgetpgrp(keyboard), 0) == 0);
        type(CTRL_C);
        see_status(130);
        ck_assert(!pid_is_alive(command));
        expect(wire, "OK", "RELEASE k %" PRIu64, acquire(wire, "k"));
    }
}
END_TEST

START_TEST(a_job_left_stopped_is_dead_before_its_lease_ends)
{
    struct wire *wire = open_shell();

    type("picket run --ttl 2s k -c 'trap \"\" TERM; " NAP "'\n");
    pid_t command = see_nap();

    type(CTRL_Z);
    see("continue it within");
    see(PROMPT);
    acquire(wire, "k wait=25s");
    ck_assert(!pid_is_alive(command));
    type("fg\n");
    see("; ending /bin/sh");
    see_status(75);
}
END_TEST

START_TEST(a_background_job_stops_for_the_terminal)
{
    open_shell();
    type("set -b; picket run k -c '" ASK "' &\n");
    see("Stopped");
    type("fg\nyes\n");
    see("got:yes");
    see_status(0);
}
END_TEST

START_TEST(an_interactive_shell_under_the_lock_gets_the_terminal_and_returns_it)
{
    open_shell();
    type(_i == 0 ? "PS1='inner''> ' picket run k sh -i\n"
                 : "PS1='inner''> ' picket run k bash --norc -i\n");
    see("inner> ");
    type("exit 3\n");
    see_status(3);
}
END_TEST

START_TEST(a_wait_says_whom_it_waits_for)
{
    struct wire *wire = open_shell();
    token holder = acquire(wire, "k owner=backup-7");

    type("picket run k -- true\n");
    see("waiting for k, held by backup-7");
    expect(wire, "OK", "RELEASE k %" PRIu64, holder);
    see_status(0);
}
END_TEST

START_TEST(top_follows_the_server_and_restores_the_terminal)
{
    struct wire *wire = open_shell();

    type("before=$(stty -g); picket top -d 50ms\n");
    see("\033[?1049h");
    acquire(wire, "fresh-lock");
    see("fresh-lock");
    type("q");
    see("\033[?1049l");
    see_status(0);
    type("test $before = $(stty -g)\n");
    see_status(0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("terminal", the_command_reads_the_terminal_before_and_after_ctrl_z,
                            a_pager_in_the_pipeline_gets_the_terminal_back,
                            ctrl_c_ends_the_command_and_the_loop_around_it,
                            a_job_left_stopped_is_dead_before_its_lease_ends,
                            a_background_job_stops_for_the_terminal, a_wait_says_whom_it_waits_for,
                            top_follows_the_server_and_restores_the_terminal);

    suite_add_loop(suite, an_interactive_shell_under_the_lock_gets_the_terminal_and_returns_it, 2);
    return suite;
}
