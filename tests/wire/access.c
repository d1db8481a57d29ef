/* Users, prefixes and admins, on both framings and across reloads. */
#include "wire/talk.h"

static const char *user_entry(const char *name, const char *secret, const char *rights)
{
    return formatted("  - {name: %s, secret_file: \"%s\", %s}\n", name,
                     scratch_file(formatted("%s.secret", name), secret), rights);
}

/* Each user's secret is "secret-of-" and the name. `shop` is that user's entry. */
static const char *users_with(const char *shop)
{
    return formatted("users:\n%s%s%s%s%s", shop,
                     user_entry("root", "secret-of-root", "admin: true"),
                     user_entry("mail", "secret-of-mail", "prefixes: [\"mail:\"]"),
                     user_entry("clerk", "secret-of-clerk", "prefixes: [\"stock:\"]"),
                     user_entry("chief", "secret-of-chief", "prefixes: [\"stock:\"], admin: true"));
}

static const char *usual_shop(void)
{
    return user_entry("shop", "secret-of-shop", "prefixes: [\"stock:\", \"order:\"]");
}

static struct picketd *start_with_users(const char *more)
{
    struct picketd *daemon = picketd_new(NULL, formatted("%s%s", users_with(usual_shop()), more));

    daemon->user = "root";
    daemon->secret = "secret-of-root";
    picketd_launch(daemon);
    picketd_await(daemon, "serving");
    return daemon;
}

/* `user` is NULL for nobody. */
static struct wire *connect_as(struct picketd *daemon, const char *user, bool resp)
{
    struct wire *wire = wire_connect(daemon->address);

    if (resp)
        wire_use_resp(wire);
    if (user != NULL)
        expect(wire, "OK", "AUTH %s secret-of-%s", user, user);
    return wire;
}

#define AUTH "ERR AUTH"
#define DENIED "ERR DENIED"
#define SEES "OK*stock:1"

static const char *const callers[] = {NULL, "mail", "clerk", "shop", "root"};

/* Before each request, "shop" holds stock:1. A request that ends in a blank gets its token. */
static const struct {
    const char *request;
    const char *replies[COUNT_OF(callers)];
} rights[] = {
    {"ACQUIRE stock:1", {AUTH, DENIED, "BUSY", "BUSY", "BUSY"}},
    {"ACQUIRE stock:2 shared=yes", {AUTH, DENIED, "OK", "OK", "OK"}},
    {"ACQUIRE stock:2 shared=yes and=order:2", {AUTH, DENIED, DENIED, "OK", "OK"}},
    {"ACQUIRE stock", {AUTH, DENIED, DENIED, DENIED, "OK"}},
    {"RENEW stock:1 ", {AUTH, DENIED, DENIED, "OK", "OK"}},
    {"RELEASE stock:1 ", {AUTH, DENIED, DENIED, "OK", "OK"}},
    {"CHECK stock:1 ", {AUTH, DENIED, "OK", "OK", "OK"}},
    {"CANCEL tag", {AUTH, "OK", "OK", "OK", "OK"}},
    {"STATUS stock:1", {AUTH, DENIED, SEES, SEES, SEES}},
    {"LIST", {AUTH, "OK {\"locks\":[]", SEES, SEES, SEES}},
    {"LIST prefix=stock:", {AUTH, "OK {\"locks\":[]", SEES, SEES, SEES}},
    {"TOP", {AUTH, "OK {\"longest\":[],\"contended\":[]", SEES, SEES, SEES}},
    {"HISTORY stock:1", {AUTH, DENIED, SEES, SEES, SEES}},
    {"REVOKE stock:1", {AUTH, DENIED, DENIED, DENIED, "OK"}},
    {"RESUME", {AUTH, DENIED, DENIED, DENIED, "OK"}},
    {"STATS", {AUTH, "OK", "OK", "OK", "OK"}},
    {"PING", {"PONG", "PONG", "PONG", "PONG", "PONG"}},
    {"HELP", {"OK", "OK", "OK", "OK", "OK"}},
    {"QUIT", {"OK", "OK", "OK", "OK", "OK"}},
};

START_TEST(every_verb_obeys_the_callers_rights)
{
    struct picketd *daemon = start_with_users("");
    struct wire *shop = connect_as(daemon, "shop", false);

    for (size_t caller = 0; caller < COUNT_OF(callers); caller++) {
        struct wire *wire = connect_as(daemon, callers[caller], _i == 1);

        for (size_t i = 0; i < COUNT_OF(rights); i++) {
            const char *request = rights[i].request;
            const char *reply = rights[i].replies[caller];
            token held = acquire(shop, "stock:1");

            if (request[strlen(request) - 1] == ' ')
                request = formatted("%s" TOKEN, request, held);
            expect(wire, reply, "%s", request);
            expect(shop, reply_matches(reply, "ERR") ? "OK" : "*", "RELEASE stock:1 " TOKEN, held);
        }
    }
}
END_TEST

START_TEST(the_other_names_of_a_lease_stay_hidden_and_untouched)
{
    static const char *const reports[] = {"STATUS stock:1", "LIST", "TOP", "HISTORY stock:1"};
    struct picketd *daemon = start_with_users("");
    struct wire *shop = connect_as(daemon, "shop", false);
    struct wire *chief = connect_as(daemon, "chief", false);

    expect(shop, "OK", "RELEASE order:1 " TOKEN, acquire(shop, "order:1 and=stock:1"));

    token held = acquire(shop, "order:1 and=stock:1 " SOME_ID);

    say(shop, "@w ACQUIRE order:1 and=stock:1 wait=forever");
    for (size_t i = 0; i < COUNT_OF(reports); i++) {
        assert_contains(ask(shop, "%s", reports[i]), "order:1");
        ck_assert_ptr_null(strstr(expect(chief, SEES, "%s", reports[i]), "order:"));
    }
    expect(chief, DENIED, "REVOKE stock:1");
    expect(chief, DENIED, "REVOKE stock:1 token=" TOKEN, held);
    expect(chief, DENIED, "RELEASE stock:1 " TOKEN, held);
    expect(connect_as(daemon, "root", false), "ERR CONFLICT",
           "ACQUIRE order:1 and=stock:1 " SOME_ID);
    expect(shop, "OK", "CHECK stock:1 " TOKEN, held);
}
END_TEST

START_TEST(failed_logins_are_slow_and_never_logged_in_full)
{
    struct picketd *daemon = start_with_users("");
    struct wire *wire = connect_as(daemon, NULL, false);
    mono_time start = fixture_now();

    say(wire, "AUTH shop secret-of-sho\nAUTH secret-of-shop shop\nAUTH secret-of-shop\nSTATS");
    expect_replies(wire, 3, "ERR AUTH wrong user or secret");
    expect_reply(wire, AUTH);
    ck_assert_int_ge(fixture_now() - start, 750 * MILLISECOND);
    wire_use_resp(wire);
    expect(wire, AUTH, "HELLO 2 AUTH shop secret-of-root");
    expect(wire, "server", "HELLO 2 AUTH shop secret-of-shop");
    acquire(wire, "stock:1");
    child_await(daemon->child, "wrong user or secret from 127.0.0.1");
    ck_assert_uint_eq(child_count(daemon->child, "secret-of"), 0);
}
END_TEST

START_TEST(new_connections_make_guessing_no_faster)
{
    struct picketd *daemon = start_with_users("");
    struct wire *guessers[6];
    mono_time began = fixture_now();

    for (size_t i = 0; i < COUNT_OF(guessers); i++) {
        guessers[i] = connect_as(daemon, NULL, i % 2 == 1);
        say(guessers[i], i % 2 == 1 ? "HELLO 2 AUTH shop guess-%zu" : "AUTH shop guess-%zu", i);
    }

    struct wire *honest = connect_as(daemon, NULL, false);

    say(honest, "AUTH shop secret-of-shop\nACQUIRE stock:1");
    for (size_t i = 0; i < COUNT_OF(guessers); i++)
        expect_reply(guessers[i], AUTH);
    ck_assert_int_ge(fixture_now() - began, 250 * MILLISECOND * (duration)COUNT_OF(guessers));
    expect_reply(honest, "OK");
    expect_reply(honest, "OK*ttl_ms");
}
END_TEST

START_TEST(guessers_that_pipeline_do_not_keep_a_user_out)
{
    struct picketd *daemon = start_with_users("");
    struct wire *guessers[3];

    /* As users, they outlast the time that a stranger has to log in. */
    for (size_t i = 0; i < COUNT_OF(guessers); i++)
        guessers[i] = connect_as(daemon, "mail", false);
    for (size_t i = 0; i < COUNT_OF(guessers); i++) {
        for (int guess = 0; guess < 100; guess++)
            say(guessers[i], "AUTH shop guess-%zu-%d", i, guess);
    }
    expect_reply(guessers[0], AUTH);
    for (int i = 0; i < 2; i++)
        expect(connect_as(daemon, NULL, false), "OK", "AUTH shop secret-of-shop");
}
END_TEST

START_TEST(anonymous_clients_are_no_admins_beside_users)
{
    struct picketd *daemon = start_with_users("allow_anonymous: true\n");
    struct wire *nobody = connect_as(daemon, NULL, false);
    token held = acquire(connect_as(daemon, "shop", false), "stock:1");

    expect(nobody, "OK", "RELEASE any " TOKEN, acquire(nobody, "any"));
    expect(nobody, DENIED, "RELEASE stock:1 " TOKEN, held);
    expect(nobody, DENIED, "REVOKE stock:1");
}
END_TEST

START_TEST(a_stranger_gets_little_memory_and_little_time)
{
    struct picketd *daemon = start_with_users("");
    struct wire *silent = connect_as(daemon, NULL, false);
    struct wire *known = connect_as(daemon, "shop", false);
    struct wire *wordy = connect_as(daemon, NULL, false);

    expect(wordy, "ERR LIMIT*before AUTH", "PING %9000s", "");
    expect_closed(wordy);
    expect(silent, "PONG", "PING");
    expect_closed(silent);
    expect(known, "PONG", "PING %9000s", "");
}
END_TEST

static void reload(struct picketd *daemon, const char *shop)
{
    picketd_configure(daemon, users_with(shop));
    child_signal(daemon->child, SIGHUP);
}

START_TEST(a_removed_user_or_a_new_secret_signs_connections_out)
{
    struct picketd *daemon = start_with_users("");
    struct wire *shop = connect_as(daemon, "shop", false);
    struct wire *clerk = connect_as(daemon, "clerk", false);
    token kept = acquire(shop, "stock:kept ttl=50ms keep=1h");
    token held = acquire(shop, "stock:held");

    say(shop, "ACQUIRE stock:held wait=forever");
    await_waiters(clerk, "stock:held", 1);
    reload(daemon, _i == 0 ? "" : user_entry("shop", "another-secret", "admin: false"));
    expect_reply(shop, AUTH);
    expect(shop, AUTH, "RELEASE stock:held " TOKEN, held);
    expect(clerk, "LOST reason=expired", "CHECK stock:kept " TOKEN " wait=forever", kept);
    expect(shop, "PONG", "PING");
    expect(clerk, "OK", "CHECK stock:held " TOKEN, held);
}
END_TEST

START_TEST(a_lost_prefix_ends_only_the_waits_that_need_it)
{
    struct picketd *daemon = start_with_users("");
    struct wire *shop = connect_as(daemon, "shop", false);
    struct wire *root = connect_as(daemon, "root", false);
    token held = acquire(root, "stock:1 and=order:1");
    token kept = acquire(shop, "order:kept ttl=50ms keep=1h");

    say(shop, "@both ACQUIRE stock:1 and=order:1 wait=forever\n@one ACQUIRE stock:1 wait=forever");
    await_waiters(root, "stock:1", 2);
    reload(daemon, user_entry("shop", "secret-of-shop", "prefixes: [\"stock:\"]"));
    expect_reply(shop, "@both " DENIED);
    expect(root, "LOST reason=expired", "CHECK order:kept " TOKEN " wait=forever", kept);
    expect(root, "OK", "RELEASE stock:1 " TOKEN, held);
    expect_reply(shop, "@one OK");
}
END_TEST

START_TEST(a_wider_prefix_disturbs_nothing)
{
    struct picketd *daemon = start_with_users("");
    struct wire *shop = connect_as(daemon, "shop", false);
    token kept = acquire(shop, "stock:kept ttl=50ms keep=1h");

    reload(daemon, user_entry("shop", "secret-of-shop", "prefixes: [s, o]"));
    AWAIT(reply_matches(ask(shop, "ACQUIRE other"), "OK"));
    expect(shop, "OK", "CHECK stock:kept " TOKEN " wait=150ms", kept);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF(
        "access", the_other_names_of_a_lease_stay_hidden_and_untouched,
        failed_logins_are_slow_and_never_logged_in_full, new_connections_make_guessing_no_faster,
        guessers_that_pipeline_do_not_keep_a_user_out, anonymous_clients_are_no_admins_beside_users,
        a_stranger_gets_little_memory_and_little_time,
        a_lost_prefix_ends_only_the_waits_that_need_it, a_wider_prefix_disturbs_nothing);

    suite_add_loop(suite, every_verb_obeys_the_callers_rights, 2);
    suite_add_loop(suite, a_removed_user_or_a_new_secret_signs_connections_out, 2);
    return suite;
}
