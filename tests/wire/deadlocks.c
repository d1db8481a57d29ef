/* Requests that wait for each other: who is refused, who passes, and who hears what. */
#include "support/status.h"
#include "wire/talk.h"

static struct picketd *daemon_;

/* Its reply is the next on the wire. */
static void wait_holding(struct wire *wire, const char *arguments, token held)
{
    say(wire, "ACQUIRE %s wait=forever holding=" TOKEN, arguments, held);
    expect(wire, "@queued PONG", "@queued PING");
}

static struct wire *new_client(void)
{
    if (daemon_ == NULL)
        daemon_ = picketd_start(NULL, NULL);
    return picketd_connect(daemon_);
}

/* A search that began after every wait so far has ended, once this deadlock is broken. */
static void await_a_search(struct wire *wire)
{
    token held = acquire(wire, "probe");

    wait_holding(wire, "probe", held);
    expect_reply(wire, "BUSY*reason=deadlock cycle=\"probe -> probe\"");
    expect(wire, "OK", "RELEASE probe " TOKEN, held);
}

START_TEST(the_youngest_request_is_refused_and_told_the_cycle)
{
    struct wire *alice = new_client(), *bob = new_client();
    token order = acquire(alice, "order:1 owner=billing");
    token stock = acquire(bob, "stock:1 owner=\"pick and pack\"");

    wait_holding(alice, "stock:1", order);
    ck_assert_str_eq(
        json_string_value(item_at(status_entry(bob, "order:1", "holders", 0), "waits_for", 0)),
        "stock:1");
    wait_holding(bob, "order:1", stock);
    expect_reply(bob, "BUSY*owner=billing reason=deadlock cycle=\"order:1 -> stock:1 -> order:1\" "
                      "owners=\"billing -> pick and pack -> billing\"");
    expect(bob, "OK", "RELEASE stock:1 " TOKEN, stock);
    expect_reply(alice, "OK");
    ck_assert_int_eq(picketd_stat(daemon_, "deadlocks"), 1);
    AWAIT(child_count(daemon_->child,
                      "\"order:1\" is held by \"billing\", who waits for \"stock:1\"; "
                      "\"stock:1\" is held by \"pick and pack\"") == 1);
}
END_TEST

START_TEST(a_cycle_through_a_queue_is_undone_by_passing)
{
    struct wire *alice = new_client(), *bob = new_client(), *carol = new_client();
    token x = acquire(alice, "x");

    say(bob, "ACQUIRE x and=y wait=forever");
    await_waiters(alice, "y", 1);
    say(carol, "ACQUIRE y wait=forever");
    await_waiters(alice, "y", 2);

    token y = acquire(alice, "y wait=forever holding=" TOKEN, x);

    expect(alice, "OK", "RELEASE y " TOKEN, y);
    expect(alice, "OK", "RELEASE x " TOKEN, x);
    expect(bob, "OK", "RELEASE x " TOKEN, reply_token(hear(bob)));
    expect_reply(carol, "OK");
    ck_assert_int_eq(picketd_stat(daemon_, "deadlocks"), 0);
}
END_TEST

START_TEST(a_second_read_passes_the_writer_that_waits_for_the_first)
{
    struct wire *reader = new_client();
    token first = acquire(reader, "doc shared=yes");
    struct wire *writer = start_waiting(daemon_, "doc");
    token second = acquire(reader, "doc shared=yes wait=forever holding=" TOKEN, first);

    expect(reader, "OK", "RELEASE doc " TOKEN, first);
    expect(reader, "OK", "RELEASE doc " TOKEN, second);
    expect_reply(writer, "OK");
}
END_TEST

START_TEST(a_semaphore_is_stuck_only_when_every_slot_is)
{
    struct wire *alice = new_client(), *bob = new_client(), *carol = new_client();
    token first = acquire(alice, "pool limit=2");
    token second = acquire(bob, "pool limit=2");
    token table = acquire(carol, "table");

    wait_holding(alice, "table", first);
    wait_holding(carol, "pool limit=2", table);
    await_a_search(bob);
    ck_assert_int_eq(picketd_stat(daemon_, "waiters"), 2);
    wait_holding(bob, "table", second);

    /* Either slot's cycle may be the one that is broken, and its youngest goes. */
    AWAIT(picketd_stat(daemon_, "deadlocks") == 2);
    await_a_search(new_client());
    ck_assert_int_eq(picketd_stat(daemon_, "waiters"), 2);
}
END_TEST

static struct wire *sign_in(const char *user)
{
    struct wire *wire = wire_connect(daemon_->address);

    expect(wire, "OK", "AUTH %s a-long-secret", user);
    return wire;
}

static void start_with_users(void)
{
    const char *file = scratch_file("secret", "a-long-secret");

    daemon_ = picketd_new(NULL, formatted("users:\n"
                                          "  - {name: root, secret_file: %s, admin: true}\n"
                                          "  - {name: shop, secret_file: %s, prefixes: [shop]}\n",
                                          file, file));
    daemon_->user = "root";
    daemon_->secret = "a-long-secret";
    picketd_launch(daemon_);
    picketd_await(daemon_, "serving");
}

START_TEST(a_refusal_hides_the_locks_that_its_user_may_not_see)
{
    start_with_users();

    struct wire *one = sign_in("root"), *two = sign_in("root"), *shop = sign_in("shop");
    token a = acquire(one, "shop:a owner=one");
    token vault = acquire(two, "vault owner=treasurer");
    token b = acquire(shop, "shop:b owner=shop");

    wait_holding(one, "vault", a);
    wait_holding(two, "shop:b", vault);
    ck_assert_ptr_null(json_object_get(status_entry(shop, "shop:a", "holders", 0), "waits_for"));
    wait_holding(shop, "shop:a", b);
    expect_reply(shop, "BUSY*cycle=\"shop:a -> (hidden) -> shop:b -> shop:a\" "
                       "owners=\"one -> (hidden) -> shop -> one\"");
}
END_TEST

START_TEST(nobody_can_vouch_for_another_users_lease)
{
    start_with_users();

    struct wire *root = sign_in("root"), *shop = sign_in("shop");

    wait_holding(shop, "shop:a", acquire(root, "shop:a"));
    await_a_search(root);
    ck_assert_int_eq(picketd_stat(daemon_, "waiters"), 1);
}
END_TEST

START_TEST(a_long_cycle_costs_one_request_and_is_told_in_part)
{
    enum {
        COUNT = 5000
    };
    static token held[COUNT];
    struct wire *wire = new_client();
    struct buffer batch = {0};

    for (size_t i = 0; i < COUNT; i += 500) {
        say_numbered(wire, "ACQUIRE n", i, i + 500, " ttl=60s owner=o");
        for (size_t j = i; j < i + 500; j++)
            held[j] = reply_token(hear(wire));
    }
    for (size_t i = 0; i < COUNT; i++)
        buffer_printf(&batch, "@%zu ACQUIRE n%zu wait=forever holding=" TOKEN "\n", i,
                      (i + 1) % COUNT, held[i]);
    ck_assert(wire_send(wire, buffer_text(&batch)));
    buffer_free(&batch);
    expect_reply(wire, "@4999 BUSY*cycle=\"n0 -> n1 -> *n15 -> ... -> n0\"");
    await_a_search(new_client());
    ck_assert_int_eq(picketd_stat(daemon_, "waiters"), COUNT - 1);
}
END_TEST

START_TEST(a_bad_list_of_tokens_is_explained)
{
    struct wire *wire = new_client();
    const char *many = "1";

    for (int i = 1; i < 256; i++)
        many = formatted("%s,1", many);
    expect(wire, "OK", "ACQUIRE a holding=%s", many);
    expect(wire, "ERR LIMIT*at most 256 tokens", "ACQUIRE b holding=%s,1", many);
    expect(wire, "ERR SYNTAX*not a list of tokens", "ACQUIRE b holding=stock");
    expect(wire, "ERR SYNTAX*not a list of tokens", "ACQUIRE b holding=1,,2");
    expect(wire, "ERR SYNTAX holding=1, 2 is not a list of tokens", "ACQUIRE b holding=1, 2");
    expect(wire, "ERR SYNTAX*not a list of tokens", "ACQUIRE b holding=1 2");
    expect(wire, "ERR SYNTAX*not a list of tokens", "ACQUIRE b holding=1 ,2");
    expect(wire, "ERR SYNTAX*ttl=2s?", "ACQUIRE b holding=1 2s");
    expect(wire, "ERR SYNTAX*ttl=2s?", "ACQUIRE b holding=1 owner=me 2");
    expect(wire, "OK", "ACQUIRE b holding=");
}
END_TEST

START_TEST(a_stuck_lock_shows_for_as_long_as_it_is_stuck)
{
    struct wire *wire = new_client();

    acquire(wire, "deploy pin=1h");
    ck_assert_int_eq(picketd_stat(daemon_, "oldest_holder_ms"), 0);

    token held = acquire(wire, "stuck");
    struct wire *waiter = start_waiting(daemon_, "stuck");

    /* Conflicts elsewhere wear out the estimate of this name's. */
    for (size_t i = 0; i < 4000; i += 500) {
        for (int round = 0; round < 2; round++) {
            say_numbered(wire, "ACQUIRE busy", i, i + 500, "");
            expect_replies(wire, 500, round == 0 ? "OK" : "BUSY");
        }
    }
    AWAIT(picketd_stat(daemon_, "oldest_waiter_ms") >= 50);
    ck_assert_int_ge(picketd_stat(daemon_, "oldest_holder_ms"), 50);

    const json_t *first = item_at(ask_json(wire, "TOP"), "contended", 0);

    ck_assert_str_eq(string_at(first, "name"), "stuck");
    ck_assert_int_ge(number_at(first, "waited_ms"), 50);
    expect(wire, "OK", "RELEASE stuck " TOKEN, held);
    expect_reply(waiter, "OK");
    ck_assert_int_eq(picketd_stat(daemon_, "oldest_waiter_ms"), 0);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("deadlocks", the_youngest_request_is_refused_and_told_the_cycle,
                    a_cycle_through_a_queue_is_undone_by_passing,
                    a_second_read_passes_the_writer_that_waits_for_the_first,
                    a_semaphore_is_stuck_only_when_every_slot_is,
                    a_refusal_hides_the_locks_that_its_user_may_not_see,
                    nobody_can_vouch_for_another_users_lease,
                    a_long_cycle_costs_one_request_and_is_told_in_part,
                    a_bad_list_of_tokens_is_explained,
                    a_stuck_lock_shows_for_as_long_as_it_is_stuck);
}
