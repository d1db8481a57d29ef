/* `picket watch`, labels, and scripts/examples/leader.sh. */
#include "cli.h"
#include "support/fleet.h"
#include "support/status.h"
#include "support/total_loss.h"

#define LEADER "scripts/examples/leader.sh"

static struct child *start_candidate(const char *name, const char *address)
{
    return child_start(&(struct child_options){
        .argv = ARGS(LEADER, "web", "sh", "-c",
                     LEADER " --announce $0; echo leading $PICKET_TOKEN; exec sleep 600", address),
        .env = ARGS(formatted("LEADER_NAME=%s", name)),
    });
}

START_TEST(one_candidate_leads_at_a_time_and_a_follower_learns_where)
{
    struct wire *admin = picketd_connect(serve(NULL));
    struct child *follower = CHILD_START(LEADER, "--follow", "web");

    child_await(follower, "nobody leads\n");
    struct child *first = start_candidate("one", "10.0.0.1:80");

    child_await(follower, "one leads at 10.0.0.1:80\n");
    child_await(first, "leading");
    struct child *second = start_candidate("two", "10.0.0.2:80");

    await_waiters(admin, "leader:web", 1);
    ck_assert_str_eq(child_output(second), "");

    /* A deposed leader queues again, and returns when its successor steps down. */
    expect(admin, "OK", "REVOKE leader:web");
    child_await(follower, "two leads at 10.0.0.2:80\n");
    await_waiters(admin, "leader:web", 1);
    child_signal(second, SIGTERM);
    AWAIT(child_count(first, "leading") == 2 && child_count(follower, "one leads at") == 2);
    child_wait(second);
}
END_TEST

START_TEST(watch_prints_each_change_once_through_a_takeover)
{
    struct fleet *fleet = fleet_start(NULL);
    struct wire *wire = picketd_connect(fleet->daemons[2]);

    use_server(fleet->addresses);
    struct child *watch = PICKET_START("watch", "k");

    child_await(watch, "free\n");
    token held = acquire(wire, "k ttl=60s owner=a\xe2\x80\xae");

    child_await(watch, "held");
    expect(wire, "OK", "RENEW k %" PRIu64, held);
    expect(wire, "BUSY", "ACQUIRE k wait=20ms");
    strike(fleet->daemons[0], DAEMON_STOPPED);
    PICKET_OUTPUT("renew", "--owner", "b c", "k", formatted("%" PRIu64, held));
    child_await(watch, "b c");
    expect(wire, "OK", "RELEASE k %" PRIu64, held);
    AWAIT(child_count(watch, "free\n") == 2);
    ck_assert_str_eq(child_output(watch),
                     formatted("k is free\nk is held by a\\u{202e} (token %" PRIu64 ")\n"
                               "k is held by b c (token %" PRIu64 ")\nk is free\n",
                               held, held));
}
END_TEST

START_TEST(a_watch_with_a_wait_ends_by_itself)
{
    struct wire *wire = picketd_connect(serve(NULL));

    acquire(wire, "k shared=yes owner=a");
    acquire(wire, "k shared=yes owner=b");
    ck_assert_str_eq(PICKET_OUTPUT("watch", "--owners", "-w", "50ms", "k"), "a\tb\n");
    ck_assert_str_ne(text_at(parsed(PICKET_OUTPUT("watch", "--json", "-w", "0", "k")), "version"),
                     "");
    assert_outcome(RUN("sh", "-c", "picket watch k >/dev/full"), 74, "cannot write");
}
END_TEST

START_TEST(a_watch_ends_with_its_reader)
{
    serve(NULL);
    ck_assert_str_eq(MUST_RUN("sh", "-c", "picket watch k | head -n 1"), "k is free\n");
}
END_TEST

START_TEST(a_label_that_the_command_set_survives_a_total_loss)
{
    struct picketd *daemon = picketd_start_exposed(NULL, NULL);

    use_server(daemon->address);
    child_await(PICKET_START("run", "k", "-c",
                             "picket renew -q --owner here:80 k $PICKET_TOKEN;"
                             "picket check -q -w 200ms k $PICKET_TOKEN; echo set; exec sleep 600"),
                "set");
    lose_everything(daemon, NULL, NULL);
    struct wire *wire = picketd_connect(daemon);

    AWAIT(holder_count(wire, "k") == 1);
    ck_assert_str_eq(text_at(status_entry(wire, "k", "holders", 0), "owner"), "here:80");
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("election", one_candidate_leads_at_a_time_and_a_follower_learns_where,
                    watch_prints_each_change_once_through_a_takeover,
                    a_watch_with_a_wait_ends_by_itself, a_watch_ends_with_its_reader,
                    a_label_that_the_command_set_survives_a_total_loss);
}
