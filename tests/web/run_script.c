/* scripts/run finds a place for the page, but leaves the user's choice alone. */
#include "web/calls.h"

/* A checkout in which there is nothing to install or build. */
static const char *ready_script(void)
{
    const char *root = scratch_directory("checkout");

    MUST_RUN("sh", "-ec",
             "mkdir \"$0/scripts\" \"$0/build\"; cp scripts/run \"$0/scripts\"; "
             "ln -s /bin/true \"$0/scripts/setup\"; ln -s \"$1\" \"$0/build\"; "
             "echo all: >\"$0/Makefile\"",
             root, built_path("picketd"));
    return formatted("%s/scripts/run", root);
}

/* Returns the address that it prints, at which the page must be. */
static const char *run(const char *flag, const char *value)
{
    struct picketd daemon = {.child = CHILD_START(ready_script(), "--listen", "127.0.0.1:0",
                                                  "--state-dir", scratch_directory("state"), flag,
                                                  value)};
    const char *address = web_address(&daemon);

    assert_contains(http_exchange(address, "GET / HTTP/1.0\r\n\r\n"), "<title>Picket</title>");
    return address;
}

START_TEST(a_second_daemon_gets_another_port)
{
    const char *first = run(NULL, NULL);

    ck_assert_str_ne(run("-c", scratch_file("a.yaml", "#web: 127.0.0.1:1\nweb_hosts: [a]\n")),
                     first);
}
END_TEST

START_TEST(a_flag_a_file_or_a_variable_decides)
{
    const char *addresses[4];

    for (size_t i = 0; i < COUNT_OF(addresses); i++)
        addresses[i] = formatted("127.0.0.1:%d", free_port());

    const char *yaml = scratch_file("a.yaml", formatted("web: %s\n", addresses[1]));
    const char *json = scratch_file("b.yaml", formatted("{\"web\": \"%s\"}", addresses[2]));

    assert_contains(run("--web", addresses[0]), addresses[0]);
    assert_contains(run("-c", yaml), addresses[1]);
    assert_contains(run(formatted("--config=%s", json), NULL), addresses[2]);
    setenv("PICKETD_WEB", addresses[3], 1);
    assert_contains(run(NULL, NULL), addresses[3]);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("run_script", a_second_daemon_gets_another_port,
                    a_flag_a_file_or_a_variable_decides);
}
