#include "front/logins.h"

#include "support/support.h"

static struct logins logins;

static bool waits(const char *peer, const char *user, mono_time now)
{
    return logins_allowed_at(&logins, peer, text_of(user)) > now;
}

START_TEST(a_peer_is_its_host_whatever_the_connection)
{
    static const char *const peers[][3] = {
        /* The guesser; the same host; another. */
        {"10.0.0.1:50000", "10.0.0.1:50001", "10.0.0.2:50000"},
        {"[::1]:50000", "[::1]:50001", "[::2]:50000"},
        {"[2001:db8:1:2:a:b:c:d]:1", "[2001:db8:1:2::7]:2", "[2001:db8:1:3:a:b:c:d]:1"},
        {"[fd00::1]:1", "[fd00::1:2:3:4]:2", "[fd01::1]:1"},
        {"unix:pid=1,uid=1000", "unix:pid=2,uid=1000", "unix:pid=1,uid=1001"},
    };

    for (size_t i = 0; i < COUNT_OF(peers); i++) {
        ck_assert(!waits(peers[i][1], "alice", SECOND));
        logins_note_failure(&logins, peers[i][0], TEXT("alice"), TEXT("wrong"), SECOND);
        ck_assert_msg(waits(peers[i][1], "alice", SECOND), "%s", peers[i][1]);
        ck_assert_msg(!waits(peers[i][2], "alice", SECOND), "%s", peers[i][2]);
        ck_assert(!waits(peers[i][1], "alice", SECOND + LOGIN_PENALTY));
    }
    logins_free(&logins);
}
END_TEST

START_TEST(other_users_and_repeated_guesses_delay_nobody)
{
    const char *peer = "10.0.0.1:1";

    logins_note_failure(&logins, peer, TEXT("alice"), TEXT("old"), SECOND);
    ck_assert(!waits(peer, "bob", SECOND));
    logins_note_failure(&logins, peer, TEXT("alice"), TEXT("older"), 2 * SECOND);
    logins_note_failure(&logins, peer, TEXT("alice"), TEXT("old"), 3 * SECOND);
    logins_note_failure(&logins, peer, TEXT("alice"), TEXT("older"), 3 * SECOND);
    ck_assert(!waits(peer, "alice", 3 * SECOND));
    logins_note_failure(&logins, peer, TEXT("alice"), TEXT("new"), 3 * SECOND);
    ck_assert(waits(peer, "alice", 3 * SECOND));
    logins_free(&logins);
}
END_TEST

START_TEST(one_host_cannot_fill_the_table_with_names)
{
    size_t delayed = 0;

    for (int i = 0; i < 20000; i++)
        logins_note_failure(&logins, "10.0.0.1:1", text_of(formatted("%d", i)), TEXT("x"), SECOND);
    for (int i = 0; i < 250; i++)
        delayed += waits(formatted("10.0.1.%d:1", i), "alice", SECOND);
    ck_assert_uint_le(delayed, 3);
    logins_free(&logins);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("logins", a_peer_is_its_host_whatever_the_connection,
                    other_users_and_repeated_guesses_delay_nobody,
                    one_host_cannot_fill_the_table_with_names);
}
