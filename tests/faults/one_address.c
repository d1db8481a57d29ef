/* Any daemon serves: a client cannot tell a standby from the leader, and a balancer need not. */
#include <arpa/inet.h>
#include <ctype.h>

#include "support/fleet.h"
#include "support/status.h"
#include "support/support.h"

#define SOME_ID "id=0123456789abcdef"
#define SECRET "a-secret-of-some-length"

/* In a request, '#' becomes a digit that keeps two clients apart, and '?' the latest token. */
static const struct step {
    const char *request;
    const char *pattern;
} script[] = {
    {"PING", "PONG"},
    {"ECHO hello", "*hello"},
    {"HELP ACQUIRE", "OK*wait="},
    {"ACQUIRE #a ttl=50s \"owner=ops team\" " SOME_ID "#", "OK*ttl_ms=*waited_ms="},
    {"ACQUIRE #a ttl=50s \"owner=ops team\" " SOME_ID "#", "OK ?"},
    {"ACQUIRE #b " SOME_ID "#", "ERR CONFLICT"},
    {"ACQUIRE #a", "BUSY*waiters=0*ops team"},
    {"ACQUIRE #a wait=20ms", "BUSY*ops team"},
    {"RENEW #a ? ttl=55s keep=1m", "OK ?"},
    {"RECLAIM #a ? ttl=50s", "OK ?"},
    {"RECLAIM #never 7 ttl=50s", "LOST"},
    {"CHECK #a ?", "OK ?"},
    {"CHECK #a ? wait=20ms", "OK ?"},
    {"STATUS #a", "OK*?*ops team*keep_ms"},
    {"LIST prefix=#", "OK*?"},
    {"RELEASE #a ?", "OK"},
    {"RELEASE #a ?", "LOST reason=released"},
    {"RENEW #a ?", "LOST reason=released"},
    {"HISTORY #a", "OK*?*released"},
    {"ACQUIRE #pool limit=2", "OK*slot=0"},
    {"ACQUIRE #pool limit=2", "OK*slot=1"},
    {"ACQUIRE #pool limit=2", "BUSY"},
    {"ACQUIRE #pool limit=3", "ERR CONFLICT"},
    {"ACQUIRE #read shared=yes max_hold=50s", "OK"},
    {"ACQUIRE #read shared=yes", "OK"},
    {"ACQUIRE #c and=#read", "BUSY"},
    {"ACQUIRE #c and=#d", "OK"},
    {"STATUS #d", "OK*?*names"},
    {"REVOKE #d token=7", "LOST"},
    {"REVOKE #d token=?", "OK*free_in_ms="},
    {"CHECK #c ?", "LOST reason=revoked"},
    {"REVOKE #c now=yes", "OK free_in_ms=0"},
    {"CANCEL nothing", "OK"},
    {"RESUME", "OK"},
    {"INIT", "OK"},
    {"MEMBERS", "OK*leader"},
    {"ACQUIRE #e ttl=2h", "ERR LIMIT"},
    {"ACQUIRE #e ttl=soon", "ERR SYNTAX"},
    {"FETCH #e", "ERR SYNTAX"},
    {"QUIT", "OK"},
};

struct reciter {
    struct wire *wire;
    char digit;
    token latest;
};

static const char *filled_in(const struct reciter *reciter, const char *form)
{
    const char *text = "";

    for (; *form != '\0'; form++)
        text = *form == '?' ? formatted("%s%" PRIu64, text, reciter->latest)
                            : formatted("%s%c", text, *form == '#' ? reciter->digit : *form);
    return text;
}

/* Tokens, times and ports differ, so each number becomes a zero. */
static const char *shape_of(const char *reply)
{
    char *shape = formatted("%s", reply), *end = shape;

    for (const char *next = reply; *next != '\0'; next++) {
        if (!isdigit((unsigned char)*next))
            *end++ = *next;
        else if (!isdigit((unsigned char)next[1]))
            *end++ = '0';
    }
    *end = '\0';
    return shape;
}

static const char *recite(struct reciter *reciter, const struct step *step)
{
    const char *reply = expect(reciter->wire, filled_in(reciter, step->pattern), "%s",
                               filled_in(reciter, step->request));

    if (reply_matches(step->request, "ACQUIRE") && reply_matches(reply, "OK"))
        reciter->latest = reply_token(reply);
    return shape_of(reply);
}

START_TEST(a_standby_answers_every_verb_as_the_leader_does)
{
    struct fleet *fleet = fleet_start(NULL);
    struct reciter direct = {picketd_connect(fleet->daemons[0]), '1', 0};
    struct reciter relayed = {picketd_connect(fleet->daemons[1]), '2', 0};

    if (_i == 1) {
        wire_use_resp(direct.wire);
        wire_use_resp(relayed.wire);
    }
    for (size_t i = 0; i < COUNT_OF(script); i++) {
        const char *from_leader = recite(&direct, &script[i]);
        const char *from_standby = recite(&relayed, &script[i]);

        ck_assert_str_eq(from_standby, from_leader);
        ck_assert_int_eq(wire_resp_type(relayed.wire), wire_resp_type(direct.wire));
    }
    expect_closed(relayed.wire);

    const char *top = shape_of(expect(picketd_connect(fleet->daemons[0]), "OK*2pool", "TOP"));
    ck_assert_str_eq(shape_of(ask(picketd_connect(fleet->daemons[1]), "TOP")), top);
    ck_assert(picketd_is(fleet->daemons[1], "standby"));
}
END_TEST

START_TEST(tags_cancellation_and_the_end_of_input_work_through_a_standby)
{
    struct fleet *fleet = fleet_start(NULL);
    struct wire *holder = picketd_connect(fleet->daemons[0]);
    struct wire *bob = picketd_connect(fleet->daemons[1]);
    token held = acquire(holder, "stock");

    say(bob, "@wait ACQUIRE stock wait=forever");
    expect(bob, "@other OK", "@other ACQUIRE other");
    await_waiters(holder, "stock", 1);
    say(bob, "CANCEL wait");

    const char *first = formatted("%s", hear(bob));
    expect_reply(bob, reply_matches(first, "OK") ? "@wait BUSY*reason=cancelled" : "OK");
    await_waiters(holder, "stock", 0);

    say(bob, "ACQUIRE stock wait=forever");
    say(bob, "CHECK stock %" PRIu64, held);
    await_waiters(holder, "stock", 1);
    wire_end_input(bob);
    expect_reply(bob, "BUSY");
    expect_reply(bob, "OK");
    expect_closed(bob);
    expect(holder, "OK", "RELEASE stock %" PRIu64, held);
    ck_assert_int_eq(holder_count(holder, "stock"), 0);
}
END_TEST

static struct fleet *start_guarded_fleet(void)
{
    const struct certificates *files = certificates_make();
    const char *secret = scratch_file("secret", SECRET);

    return fleet_start(&(struct fleet_options){
        .yaml = formatted("tls: {cert_file: %s, key_file: %s}\n"
                          "allow_anonymous: false\n"
                          "users:\n"
                          "  - {name: ops, secret_file: %s, admin: true}\n"
                          "  - {name: shop, secret_file: %s, prefixes: [\"order:\"]}\n"
                          "  - {name: audit, secret_file: %s, prefixes: [\"order:\"]}\n",
                          files->server.cert_file, files->server.key_file, secret, secret, secret),
        .user = "ops",
        .secret = SECRET,
        .tls = {.ca_file = files->ca_file},
    });
}

static struct wire *sign_in(struct picketd *daemon, const char *user)
{
    struct wire *wire = picketd_connect(daemon);

    expect(wire, "OK", "AUTH %s " SECRET, user);
    return wire;
}

START_TEST(a_standby_enforces_tls_users_and_prefixes)
{
    struct fleet *fleet = start_guarded_fleet();
    struct picketd *standby = fleet->daemons[1];
    struct wire *plain = wire_connect(standby->address);
    struct wire *stranger = wire_try_connect(standby->address, &standby->tls);
    struct wire *admin = picketd_connect(fleet->daemons[2]);
    struct wire *shop = sign_in(standby, "shop"), *audit = sign_in(standby, "audit");

    say(plain, "ACQUIRE order:0");
    ck_assert_ptr_null(strstr(wire_receive_all(plain), "OK"));
    expect(stranger, "ERR AUTH", "ACQUIRE order:0");
    expect(stranger, "ERR AUTH", "MEMBERS");
    expect(stranger, "ERR AUTH", "AUTH shop wrong");
    ck_assert_int_eq(holder_count(admin, "order:0"), 0);

    token order = acquire(shop, "order:1");
    token both = acquire(admin, "order:2 and=payroll");

    expect(shop, "ERR DENIED", "ACQUIRE payroll");
    expect(shop, "ERR DENIED", "ACQUIRE order:3 and=payroll");
    expect(shop, "ERR DENIED", "STATUS payroll");
    expect(shop, "ERR DENIED", "REVOKE order:1");
    expect(shop, "ERR DENIED", "RESUME");
    expect(shop, "ERR DENIED", "RELEASE order:2 %" PRIu64, both);
    expect(audit, "ERR DENIED", "RENEW order:1 %" PRIu64, order);
    expect(audit, "ERR DENIED", "RELEASE order:1 %" PRIu64, order);
    ck_assert_ptr_null(strstr(expect(shop, "OK*order:2", "LIST"), "payroll"));
    ck_assert_ptr_null(strstr(expect(shop, "OK*order:1", "TOP"), "payroll"));
    ck_assert_ptr_null(strstr(expect(shop, "OK*order:2", "STATUS order:2"), "payroll"));

    expect(sign_in(fleet->daemons[2], "shop"), "OK", "RENEW order:1 %" PRIu64, order);
    expect(admin, "OK", "RELEASE order:1 %" PRIu64, order);
}
END_TEST

static void assert_from(const json_t *lease, struct wire *wire, const char *user)
{
    struct sockaddr_in own = {0};

    ck_assert_int_eq(
        getsockname(wire_socket(wire), (struct sockaddr *)&own, &(socklen_t){sizeof own}), 0);
    ck_assert_str_eq(text_at(lease, "peer"), formatted("127.0.0.1:%d", ntohs(own.sin_port)));
    ck_assert_str_eq(text_at(lease, "user"), user);
}

START_TEST(the_leader_reports_the_clients_own_address_and_user)
{
    struct fleet *fleet = start_guarded_fleet();
    struct wire *admin = picketd_connect(fleet->daemons[0]);
    struct wire *shop = sign_in(fleet->daemons[1], "shop");
    struct wire *audit = sign_in(fleet->daemons[2], "audit");

    expect(shop, "OK", "CLIENT SETNAME till-7");

    token held = acquire(shop, "order:1");

    say(audit, "ACQUIRE order:1 wait=forever");
    await_waiters(admin, "order:1", 1);
    assert_from(status_entry(admin, "order:1", "holders", 0), shop, "shop");
    assert_from(status_entry(admin, "order:1", "waiters", 0), audit, "audit");
    expect(admin, "BUSY*owner=till-7", "ACQUIRE order:1");
    expect(shop, "OK", "RELEASE order:1 %" PRIu64, held);
    assert_from(json_array_get(json_object_get(ask_json(admin, "HISTORY order:1"), "leases"), 0),
                shop, "shop");
}
END_TEST

static const json_t *member_at(struct wire *wire, const struct picketd *daemon)
{
    const json_t *members = json_object_get(ask_json(wire, "MEMBERS"), "members");

    for (size_t i = 0; i < json_array_size(members); i++)
        if (strcmp(text_at(json_array_get(members, i), "address"), daemon->address) == 0)
            return json_array_get(members, i);
    return NULL;
}

static bool is_linked_heir(const json_t *member)
{
    return strcmp(text_at(member, "role"), "standby") == 0 &&
           json_is_true(json_object_get(member, "heir")) &&
           json_is_true(json_object_get(member, "linked"));
}

START_TEST(members_follows_the_daemons_as_they_come_and_go)
{
    struct fleet *fleet = fleet_start(NULL);
    struct picketd **daemons = fleet->daemons;
    struct wire *wire = picketd_connect(daemons[1]);

    ck_assert_uint_eq(json_array_size(json_object_get(ask_json(wire, "MEMBERS"), "members")), 3);
    ck_assert_str_eq(text_at(member_at(wire, daemons[0]), "role"), "leader");
    AWAIT(is_linked_heir(member_at(wire, daemons[1])));
    AWAIT(is_linked_heir(member_at(wire, daemons[2])));
    for (size_t i = 0; i < FLEET_SIZE; i++) {
        const json_t *member = member_at(wire, daemons[i]);

        ck_assert_str_eq(text_at(member, "version"), PICKET_VERSION);
        ck_assert(json_is_integer(json_object_get(member, "uptime_ms")));
    }

    picketd_stop(daemons[0]);
    AWAIT(member_at(wire, daemons[0]) == NULL);
    ck_assert_str_eq(text_at(member_at(wire, fleet_leader(fleet, NULL)), "role"), "leader");
    picketd_launch(daemons[0]);
    AWAIT(is_linked_heir(member_at(wire, daemons[0])));
    picketd_kill(daemons[0]);
    AWAIT(!is_linked_heir(member_at(wire, daemons[0])));
}
END_TEST

START_TEST(fresh_connections_through_a_balancer_see_no_error)
{
    struct fleet *fleet = fleet_start(NULL);
    const char *balancer = fleet_balancer(fleet);
    int on_standbys = 0;

    for (int round = 0; round < 30; round++) {
        struct wire *taker = wire_connect(balancer), *giver = wire_connect(balancer);

        if (round % 2 == 1)
            wire_use_resp(taker);
        expect(giver, "OK", "RELEASE stock %" PRIu64, acquire(taker, "stock"));
        on_standbys += strcmp(text_at(ask_json(taker, "STATS"), "role"), "standby") == 0;
        wire_close(taker);
        wire_close(giver);
    }
    ck_assert_int_gt(on_standbys, 0);
    ck_assert_int_eq(picketd_stat(fleet->daemons[0], "leases"), 0);
}
END_TEST

/* The tests below run on the leader and on a standby, each over lines and RESP. */
#define WAYS_IN 4

static struct wire *way_in(struct fleet *fleet, int way)
{
    struct wire *wire = picketd_connect(fleet->daemons[way / 2]);

    return way % 2 == 1 ? wire_use_resp(wire) : wire;
}

START_TEST(no_ok_leaves_for_a_lease_that_ended_behind_a_wait)
{
    struct fleet *fleet = fleet_start(NULL);
    struct wire *alice = way_in(fleet, _i), *rival = picketd_connect(fleet->daemons[2]);
    token hot = acquire(rival, "hot");

    say(alice, "ACQUIRE hot wait=30s");
    say(alice, "ACQUIRE free ttl=100ms");
    say(alice, "ACQUIRE lasting ttl=50s");
    AWAIT(holder_count(rival, "lasting") == 1);
    acquire(rival, "free wait=30s");
    expect(rival, "OK", "RELEASE hot %" PRIu64, hot);
    expect_reply(alice, "OK");
    expect_reply(alice, "LOST");
    expect(rival, "OK", "CHECK lasting %" PRIu64, reply_token(expect_reply(alice, "OK")));
}
END_TEST

START_TEST(a_wait_that_is_sent_again_keeps_its_place)
{
    struct fleet *fleet = fleet_start(NULL);
    struct wire *holder = picketd_connect(fleet->daemons[0]), *alice = way_in(fleet, _i);
    struct wire *bob = picketd_connect(fleet->daemons[2]);
    token held = acquire(holder, "stock");

    say(alice, "ACQUIRE stock wait=30s owner=alice " SOME_ID);
    await_waiters(holder, "stock", 1);
    say(bob, "ACQUIRE stock wait=30s owner=bob");
    await_waiters(holder, "stock", 2);

    /* The daemon has seen the end of the old connection before the new one begins. */
    wire_end_input(alice);
    wire_receive_all(alice);
    alice = way_in(fleet, WAYS_IN - 1 - _i);
    say(alice, "ACQUIRE stock wait=30s owner=alice " SOME_ID);
    say(alice, "ACQUIRE marker");
    AWAIT(holder_count(holder, "marker") == 1);
    expect(holder, "OK", "RELEASE stock %" PRIu64, held);
    expect_reply(alice, "OK");
    ck_assert_str_eq(queue_of(holder, "stock"), "bob ");
}
END_TEST

START_TEST(a_wait_that_is_sent_again_keeps_its_deadline)
{
    struct fleet *fleet = fleet_start(NULL);
    const char *reply = NULL;
    mono_time began = fixture_now();

    acquire(picketd_connect(fleet->daemons[0]), "stock");
    for (int attempt = 0; attempt < 10 && reply == NULL; attempt++) {
        struct wire *alice = way_in(fleet, attempt % WAYS_IN);

        say(alice, "ACQUIRE stock wait=1200ms " SOME_ID);
        reply = wire_receive(alice, 500 * MILLISECOND);
        if (reply == NULL)
            wire_close(alice);
    }
    ck_assert_msg(reply != NULL && reply_matches(reply, "BUSY"), "each try began a new wait");
    ck_assert_int_ge(fixture_now() - began, 1200 * MILLISECOND);
}
END_TEST

START_TEST(a_wait_that_lost_its_connection_delays_nobody)
{
    struct fleet *fleet = fleet_start(NULL);
    struct wire *holder = picketd_connect(fleet->daemons[0]), *alice = way_in(fleet, 2 * _i);
    token held = acquire(holder, "stock");

    say(alice, "ACQUIRE stock wait=forever " SOME_ID);
    await_waiters(holder, "stock", 1);
    wire_end_input(alice);
    wire_receive_all(alice);
    expect(holder, "OK", "RELEASE stock %" PRIu64, held);
    acquire(holder, "stock");
}
END_TEST

/* StackExchange.Redis sends these without waiting, and needs the last one echoed byte for byte. */
START_TEST(a_greeting_that_ends_with_echo_is_answered)
{
    struct fleet *fleet = fleet_start(NULL);
    struct wire *client = way_in(fleet, 2 * _i + 1);
    static const char *const questions[] = {"CONFIG GET replica-read-only", "SENTINEL MASTERS",
                                            "INFO replication", "CLUSTER NODES",
                                            "GET __Booksleeve_TieBreak"};

    say(client, "CLIENT SETNAME web-1(SE.Redis-v2.8)");
    for (size_t i = 0; i < COUNT_OF(questions); i++)
        say(client, "%s", questions[i]);
    wire_send(client, TEXT("*2\r\n$4\r\nECHO\r\n$8\r\n\x01\xff\xfe \"\x7f\\=\r\n"));
    expect_reply(client, "OK");
    for (size_t i = 0; i < COUNT_OF(questions); i++)
        hear(client);
    ck_assert_str_eq(hear(client), "\x01\xff\xfe \"\x7f\\=");
    ck_assert_int_eq(wire_resp_type(client), '$');
    acquire(client, "stock");
    expect(client, "BUSY*web-1(SE.Redis-v2.8)", "ACQUIRE stock");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite =
        SUITE_OF("one address", tags_cancellation_and_the_end_of_input_work_through_a_standby,
                 a_standby_enforces_tls_users_and_prefixes,
                 the_leader_reports_the_clients_own_address_and_user,
                 members_follows_the_daemons_as_they_come_and_go,
                 fresh_connections_through_a_balancer_see_no_error,
                 a_wait_that_is_sent_again_keeps_its_deadline);

    suite_add_loop(suite, a_standby_answers_every_verb_as_the_leader_does, 2);
    suite_add_loop(suite, no_ok_leaves_for_a_lease_that_ended_behind_a_wait, WAYS_IN);
    suite_add_loop(suite, a_wait_that_is_sent_again_keeps_its_place, WAYS_IN);
    suite_add_loop(suite, a_wait_that_lost_its_connection_delays_nobody, 2);
    suite_add_loop(suite, a_greeting_that_ends_with_echo_is_answered, 2);
    return suite;
}
