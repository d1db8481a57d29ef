/* `picket run` beside the real flock(1): the same line must have the same effect under both. */
#include <sys/wait.h>

#include "cli.h"

/* Each is run by bash, with `$LOCK` for the wrapper. The lock is a file of that name, for flock. */
static const char *const lines[] = {
    "$LOCK k setsid sh -c 'sleep 0.1; echo late; exit 3'",
    "$LOCK k env A=1 nice setsid sh -c 'sleep 0.1; exit 3'",
    "$LOCK k -c 'exec setsid sh -c \"sleep 0.1; exit 3\"'",
    "$LOCK k $LOCK inner setsid sh -c 'sleep 0.1; exit 3'",
    "$LOCK k setsid sh -c 'sleep 0.1; PICKET_HELD= $LOCK -n -E 9 k true'",
    "$LOCK k perl -MPOSIX -e 'exit(POSIX::setsid() == $$ ? 4 : 5)'",
    "$LOCK k perl -e 'exit(getpgrp == $$ ? 4 : 5)'",
    "$LOCK k timeout 0.05 sleep 600",
    "$LOCK k -c 'kill -SEGV $$'",
    "printf 'a\\nb\\n' | { $LOCK k -c 'read x; echo $x'; cat; }",
    "$LOCK -o k -c 'test -e /proc/$$/fd/0' <&-",
    "$LOCK k -c 'echo passed >&7' 7>&1",
    "$LOCK k yes | head -n 1; echo ${PIPESTATUS[0]}",
    "trap '' HUP INT PIPE TTOU; $LOCK k grep ^SigIgn /proc/self/status",
    "env --block-signal=TERM,USR1,URG $LOCK k grep ^SigBlk /proc/self/status",
    "umask 027; ulimit -n 99; $LOCK k -c 'umask; ulimit -n; echo ${PWD%.*}'",
    "echo 'echo bare $1' >bare; chmod +x bare; $LOCK k ./bare -n",
    "SHELL=/bin/bash $LOCK k --command 'echo ${BASH_VERSION:+bash}'",
    "$LOCK -xn -w 5 -E 9 k $LOCK -eo --timeout=1e1 other true",
    "$LOCK --excl --nonb --conflict=9 k true",
    "$LOCK --shared --nb --close k true",
    "$LOCK -w 99999999 k true",
    "$LOCK -F k sh -c 'exit 6'",
    "$LOCK --no-fork -w .5 k true",
    "$LOCK k env -u PICKET_HELD $LOCK -n -w 600 k echo ran",
    "$LOCK k env -u PICKET_HELD $LOCK -w 0.05 -E 9 k echo ran",
    "$LOCK -s k env -u PICKET_HELD $LOCK -s -w 0 k echo ran",
};

static struct outcome run_under(const char *wrapper, const char *line)
{
    return child_run(&(struct child_options){
        .argv = ARGS("bash", "-c", formatted("ulimit -c 0; unset PICKET_HELD; %s", line)),
        .env = ARGS(formatted("LOCK=%s", wrapper)),
        .directory = scratch_directory("flock"),
    });
}

START_TEST(a_line_has_the_same_status_and_output)
{
    serve(NULL);
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct outcome theirs = run_under("flock", lines[i]);
        struct outcome ours = run_under("picket run", lines[i]);

        ck_assert_msg(theirs.errors[0] == '\0', "%s: %s", lines[i], theirs.errors);
        ck_assert_msg(ours.status == theirs.status && strcmp(ours.output, theirs.output) == 0,
                      "%s: %d and \"%s\" (%s), but with flock %d and \"%s\"", lines[i], ours.status,
                      ours.output, ours.errors, theirs.status, theirs.output);
    }
}
END_TEST

/* A shell cannot tell a death by signal from an exit with 128 more, but systemd can. */
static int wait_status_of(const char *line)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        if (chdir(scratch_path("")) == 0)
            execlp("sh", "sh", "-c", formatted("ulimit -c 0; export TOP=$$; exec %s", line), NULL);
        _exit(127);
    }
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    return status;
}

START_TEST(a_death_by_signal_looks_the_same)
{
    static const char *const deaths[] = {
        "k -c 'kill -TERM $$'",
        "-F k -c 'kill -TERM $$'",
        "-F k -c 'kill -KILL $$'",
        "-o k -c 'kill -TERM $TOP; exec sleep 600'",
        "-o k -c 'kill -USR2 $TOP; exec sleep 600'",
    };

    serve(NULL);
    for (size_t i = 0; i < COUNT_OF(deaths); i++) {
        int ours = wait_status_of(formatted("picket run %s", deaths[i]));

        ck_assert_int_eq(ours, wait_status_of(formatted("flock %s", deaths[i])));
        ck_assert_int_eq(WIFSIGNALED(ours), i > 0);
        PICKET_OUTPUT("run", "-n", "k", "true");
        unlink(scratch_path("k"));
    }
}
END_TEST

START_TEST(a_command_in_its_own_session_is_locked_signalled_and_waited_for)
{
    struct wire *wire = picketd_connect(serve(NULL));
    struct child *run =
        PICKET_START("run", "k", "--", "setsid", "sh", "-c",
                     "trap 'exit 3' HUP; nohup sleep 600 & echo \"child=$! \"; wait");
    pid_t straggler = (pid_t)reported(run, "child");

    AWAIT(strcmp(read_whole_file(formatted("/proc/%d/comm", straggler)), "sleep\n") == 0);
    child_signal(run, SIGHUP);
    expect(wire, "BUSY", "ACQUIRE k wait=300ms");
    kill(straggler, SIGTERM);
    ck_assert_int_eq(child_wait(run), 3);
    acquire(wire, "k");
}
END_TEST

START_TEST(a_child_in_its_own_session_does_not_become_a_daemon_when_picket_is_stopped)
{
    serve(NULL);
    struct job job = meet(
        PICKET_START("run", "k", "-c",
                     "echo \"shell=$$ \"; setsid sh -c 'echo \"child=$$ \"; exec sleep 600'; :"));

    child_signal(job.wrapper, SIGTERM);
    ck_assert_int_eq(child_wait(job.wrapper), 143);
    ck_assert(!pid_is_alive(job.grandchild));
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("like_flock", a_line_has_the_same_status_and_output,
                    a_death_by_signal_looks_the_same,
                    a_child_in_its_own_session_does_not_become_a_daemon_when_picket_is_stopped,
                    a_command_in_its_own_session_is_locked_signalled_and_waited_for);
}
