/* Help, mistakes on the command line, and completion. */
#include "cli.h"

static const char *const commands[] = {"run",  "acquire", "renew",  "release", "check", "status",
                                       "list", "history", "revoke", "resume",  "stats", "top",
                                       "init", "members", "watch",  "doctor"};

static void use_absent_server(void)
{
    use_server(formatted("127.0.0.1:%d", free_port()));
}

static const struct {
    const char *arguments;
    const char *error;
} mistakes[] = {
    {"aquire k", "did you mean acquire?"},
    {"relaese k 1", "did you mean release?"},
    {"staus k", "did you mean status?"},
    {"unlock k", "did you mean release?"},
    {"hist k", "did you mean history?"},
    {"st k", "did you mean status?"},
    {"tpo", "did you mean top?"},
    {"frobnicate", "there is no command \"frobnicate\"\n"},
    {"\"$(printf 'x\\033[2J\\377')\"", "\"x\\x1b[2J\\xff\""},
    {"run --tll 5s k true", "did you mean --ttl?"},
    {"run -z k true", "there is no option -z"},
    {"list --json=yes", "--json takes no value"},
    {"acquire k ttl=5s", "did you mean --ttl=5s?"},
    {"acquire k --ttl", "--ttl needs a value"},
    {"acquire k --ttl 30", "30s"},
    {"acquire k --ttl 0", "at least 1ms"},
    {"acquire k -w -1", "-w \"-1\""},
    {"acquire k --keep 1m", "acquire does not take --keep"},
    {"acquire k --limit 0", "from 1 to 10000"},
    {"acquire k --limit 2 -s", "--limit cannot go with"},
    {"acquire k $(seq -f --and=%g 32)", "at most 32 names"},
    {"acquire ''", "name is empty"},
    {"acquire", "name is missing"},
    {"status a b", "unexpected \"b\""},
    {"release k", "token is missing"},
    {"release k 12x", "not a token"},
    {"run k", "command is missing"},
    {"run k -c echo hello", "as one string"},
    {"run -E 256 k true", "from 0 to 255"},
    {"run -u k true", "picket release NAME TOKEN"},
    {"run -n 9", "a lease has no descriptor"},
    {"run -w nan k true", "-w \"nan\""},
    {"run --token 7 --min-hold 2m k true", "takes a lease as it is"},
    {"run --pin 1h k true", "run does not take --pin; it renews"},
    {"top -n 1", "top does not take --nonblock"},
    {"stats --user a", "--secret-file or set PICKET_SECRET"},
    {"stats --secret-file /etc/passwd", "--user or set PICKET_USER"},
    {"stats --server 127.0.0.1:99999", "99999"},
};

START_TEST(a_mistake_is_named)
{
    use_absent_server();
    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        assert_outcome(RUN("sh", "-c", formatted("picket %s", mistakes[i].arguments)), 64,
                       mistakes[i].error);
}
END_TEST

START_TEST(every_command_has_help_with_an_example)
{
    use_absent_server();
    const char *overview = PICKET_OUTPUT("--help");

    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const char *help = PICKET_OUTPUT(commands[i], "--help");

        assert_contains(overview, formatted("\n  %s ", commands[i]));
        assert_contains(help, "Examples:");
        assert_contains(strstr(help, "Examples:"), formatted("picket %s", commands[i]));
    }
    ck_assert_str_eq(PICKET_OUTPUT("help", "top"), PICKET_OUTPUT("top", "-h"));
    ck_assert_str_eq(PICKET_OUTPUT("--version"), "picket " PICKET_VERSION "\n");
    ck_assert_int_eq(RUN("picket").status, 64);
}
END_TEST

START_TEST(an_absent_server_is_not_a_busy_lock)
{
    use_absent_server();
    setenv("PICKET_SERVER_TIMEOUT", "100ms", 1);
    assert_outcome(PICKET("status", "k"), 69, getenv("PICKET_SERVER"));
    assert_outcome(PICKET("run", "-n", "-E", "0", "k", "--", "true"), 69, "127.0.0.1");
    assert_outcome(PICKET("run", "k", "--", "true"), 69, "127.0.0.1");
}
END_TEST

START_TEST(a_short_wait_shortens_the_search_for_a_server)
{
    use_absent_server();
    unsetenv("PICKET_SERVER_TIMEOUT");
    struct child *patient = PICKET_START("run", "k", "--", "true");
    struct child *hasty[] = {PICKET_START("run", "-n", "k", "--", "true"),
                             PICKET_START("run", "-w", "0", "k", "--", "true"),
                             PICKET_START("acquire", "-w", "1", "k")};

    for (size_t i = 0; i < COUNT_OF(hasty); i++)
        ck_assert_int_eq(child_wait(hasty[i]), 69);
    ck_assert(child_running(patient));
}
END_TEST

/* `word` is what bash would take for the last word of `line`. */
static const char *completions(const char *line, const char *word)
{
    return MUST_RUN("bash", "-c",
                    ". scripts/completion/picket; COMP_LINE=$0 COMP_POINT=${#0};"
                    "_picket picket \"$1\"; printf '%s ' \"${COMPREPLY[@]}\"",
                    line, word);
}

START_TEST(bash_completes_commands_options_and_held_locks)
{
    struct picketd *daemon = serve(NULL);
    struct wire *wire = picketd_connect(daemon);

    acquire(wire, "stock:7");
    acquire(wire, "\"odd $(name)\"");
    ck_assert_str_eq(completions("picket re", "re"), "renew release revoke resume ");
    ck_assert_str_eq(completions("picket run --m", "--m"), "--max-hold --min-hold ");
    ck_assert_str_eq(completions("picket acquire --p", "--p"), "--pin ");
    ck_assert_str_eq(completions("picket run --token 7 s", "s"), "stock:7 ");
    ck_assert_str_eq(completions("picket watch s", "s"), "stock:7 ");
    assert_contains(completions("picket members --", "--"), "--server ");
    ck_assert_str_eq(completions("picket status stock:", ""), "7 ");
    ck_assert_str_eq(completions("picket run -w 5 o", "o"), "odd\\ \\$\\(name\\) ");
    assert_contains(completions("picket run k -- slee", "slee"), "sleep ");
    use_absent_server();
    ck_assert_str_eq(completions(formatted("picket --server %s revoke s", daemon->address), "s"),
                     "stock:7 ");
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("usage", a_mistake_is_named, every_command_has_help_with_an_example,
                    a_short_wait_shortens_the_search_for_a_server,
                    an_absent_server_is_not_a_busy_lock,
                    bash_completes_commands_options_and_held_locks);
}
