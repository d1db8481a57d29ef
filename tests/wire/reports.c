/* What somebody who is paged about a stuck lock can find out. */
#include <stdlib.h>

#include "wire/talk.h"

START_TEST(status_shows_who_holds_and_who_waits)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);
    token held = acquire(wire, "a and=b owner=\"caf\xc3\xa9 \\\"7\\\"\" max_hold=1h");

    start_waiting(daemon, "a owner=first shared=yes");
    start_waiting(daemon, "a owner=second");

    json_t *status = ask_json(wire, "STATUS a");
    json_t *holder = item_at(status, "holders", 0);

    ck_assert_int_eq(number_at(holder, "token"), (int64_t)held);
    ck_assert_str_eq(string_at(holder, "owner"), "caf\xc3\xa9 \"7\"");
    assert_contains(string_at(holder, "peer"), "127.0.0.1:");
    ck_assert_str_eq(json_string_value(item_at(holder, "names", 1)), "b");
    ck_assert_int_ge(number_at(holder, "ttl_ms") + number_at(holder, "held_ms"), 29999);
    ck_assert_int_eq(number_at(holder, "renewed_ms_ago"), number_at(holder, "held_ms"));
    ck_assert_int_gt(number_at(holder, "max_hold_ms"), 3500000);
    ck_assert_str_eq(string_at(item_at(status, "waiters", 0), "kind"), "shared");
    ck_assert_str_eq(string_at(item_at(status, "waiters", 1), "owner"), "second");
    expect(wire, "OK {\"name\":\"free\",\"holders\":[],\"waiters\":[]", "STATUS free");
}
END_TEST

START_TEST(status_of_a_crowded_lock_is_bounded)
{
    struct wire *wire = connect_to_new_daemon();

    say_numbered(wire, "ACQUIRE a shared=yes owner=", 0, 300, "");
    expect_replies(wire, 300, "OK");
    say_numbered(wire, "@", 0, 200, " ACQUIRE a wait=forever");

    json_t *status = ask_json(wire, "STATUS a");

    ck_assert_uint_eq(count_at(status, "holders"), 100);
    ck_assert_uint_eq(count_at(status, "waiters"), 100);
    ck_assert_int_eq(number_at(status, "holder_count"), 300);
    ck_assert_int_eq(number_at(status, "waiter_count"), 200);
}
END_TEST

/* Follows the cursor, checks that "k:0" up to `total` each come once, and counts the pages. */
static size_t list_all(struct wire *wire, const char *options, size_t total, size_t page_max)
{
    bool *seen = calloc(total, sizeof *seen);
    const char *cursor = "0";
    size_t pages = 0;
    size_t found = 0;

    do {
        json_t *page = ask_json(wire, "LIST prefix=k: cursor=%s %s", cursor, options);

        ck_assert_uint_le(count_at(page, "locks"), page_max);
        for (size_t i = 0; i < count_at(page, "locks"); i++, found++) {
            size_t number = strtoul(string_at(item_at(page, "locks", i), "name") + 2, NULL, 10);

            ck_assert(number < total && !seen[number]);
            seen[number] = true;
        }
        cursor = formatted("%s", string_at(page, "cursor"));
        pages++;
    } while (strcmp(cursor, "0") != 0);
    ck_assert_uint_eq(found, total);
    free(seen);
    return pages;
}

START_TEST(list_pages_through_every_lock_once)
{
    struct wire *wire = connect_to_new_daemon();

    acquire(wire, "other");
    say_numbered(wire, "ACQUIRE k:", 0, 200, "");
    expect_replies(wire, 200, "OK");
    ck_assert_uint_eq(list_all(wire, "", 200, 200), 1);
    ck_assert_uint_ge(list_all(wire, "count=20", 200, 20), 10);
    say_numbered(wire, "ACQUIRE k:", 200, 1500, "");
    expect_replies(wire, 1300, "OK");
    ck_assert_uint_gt(list_all(wire, "count=1000000", 1500, 600), 1);
}
END_TEST

START_TEST(history_tells_how_each_lease_ended)
{
    static const char *const reasons[] = {"revoked", "max_hold", "expired", "released"};
    struct wire *wire = connect_to_new_daemon();
    token first = acquire(wire, "b and=a owner=first");

    expect(wire, "OK", "RELEASE a " TOKEN, first);
    acquire(wire, "a ttl=20ms");
    acquire(wire, "a max_hold=20ms wait=forever");
    acquire(wire, "a wait=forever");
    expect(wire, "OK", "REVOKE a now=yes");

    json_t *history = ask_json(wire, "HISTORY a");

    ck_assert_uint_eq(count_at(history, "leases"), COUNT_OF(reasons));
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        ck_assert_str_eq(string_at(item_at(history, "leases", i), "reason"), reasons[i]);
    ck_assert_int_ge(number_at(item_at(history, "leases", 2), "held_ms"), 20);
    ck_assert_int_ge(number_at(item_at(history, "leases", 3), "ended_ms_ago"), 40);
    ck_assert_int_eq(number_at(item_at(history, "leases", 3), "token"), (int64_t)first);
    ck_assert_str_eq(string_at(item_at(history, "leases", 3), "owner"), "first");
    ck_assert_uint_eq(count_at(ask_json(wire, "HISTORY c"), "leases"), 0);
}
END_TEST

START_TEST(top_finds_the_oldest_and_the_most_wanted)
{
    struct wire *wire = connect_to_new_daemon();

    acquire(wire, "oldest and=twin");
    acquire(wire, "hot");
    say_numbered(wire, "ACQUIRE k:", 0, 100, "");
    expect_replies(wire, 100, "OK");
    say_numbered(wire, "@", 0, 50, " ACQUIRE idle and=hot wait=forever");

    json_t *top = ask_json(wire, "TOP");

    ck_assert_uint_eq(count_at(top, "longest"), 20);
    ck_assert_str_eq(string_at(item_at(top, "longest", 0), "name"), "oldest");
    ck_assert_str_eq(string_at(item_at(top, "longest", 1), "name"), "hot");
    ck_assert_uint_eq(count_at(top, "contended"), 1);
    ck_assert_str_eq(string_at(item_at(top, "contended", 0), "name"), "hot");
    ck_assert_int_eq(number_at(item_at(top, "contended", 0), "waiters"), 50);
    ck_assert_str_eq(string_at(top, "cursor"), "0");
}
END_TEST

START_TEST(list_finds_a_part_of_a_name_in_any_case)
{
    struct wire *wire = connect_to_new_daemon();

    acquire(wire, "Stock:88231 and=order:88231 and=stock:7");
    ck_assert_uint_eq(count_at(ask_json(wire, "LIST contains=823"), "locks"), 2);
    ck_assert_uint_eq(count_at(ask_json(wire, "LIST contains=sTOCK"), "locks"), 2);
    ck_assert_uint_eq(count_at(ask_json(wire, "LIST contains=823 prefix=o"), "locks"), 1);
    expect(wire, "ERR LIMIT", "LIST contains=%0513d", 0);
}
END_TEST

START_TEST(a_label_forges_no_field_and_hides_no_text)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);

    acquire(wire, "a ttl=1ms owner=\"x\\\", user \\\"root\"");
    AWAIT(child_count(daemon->child, "owner \"x\\\", user \\\"root\", user \"\"") == 1);
    acquire(wire, "b owner=a\xe2\x80\xa8z\xe2\x80\xae");
    expect(wire, "OK*\"owner\":\"a\\u2028z\\u202E\"", "STATUS b");
    acquire(wire, "c owner=склад");
    expect(wire, "OK*\"owner\":\"склад\"", "STATUS c");
}
END_TEST

START_TEST(stats_count_each_outcome_and_expiry_warnings_are_limited)
{
    static const struct {
        const char *key;
        int64_t value;
    } totals[] = {{"acquires", 103}, {"grants", 101}, {"failures", 2}, {"timeouts", 1},
                  {"renewals", 1},   {"releases", 1}, {"leases", 0}};
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);
    token held = acquire(wire, "a");

    expect(wire, "BUSY", "ACQUIRE a");
    expect(wire, "BUSY", "ACQUIRE a wait=5ms");
    expect(wire, "OK", "RENEW a " TOKEN, held);
    expect(wire, "OK", "RELEASE a " TOKEN, held);
    say_numbered(wire, "ACQUIRE k:", 0, 100, " ttl=1ms");
    expect_replies(wire, 100, "OK");
    AWAIT(picketd_stat(daemon, "lost") == 100);

    json_t *stats = ask_json(wire, "STATS");

    ck_assert_str_eq(string_at(stats, "role"), "leader");
    for (size_t i = 0; i < COUNT_OF(totals); i++)
        ck_assert_msg(number_at(stats, totals[i].key) == totals[i].value, "%s", totals[i].key);
    picketd_stop(daemon);
    ck_assert_uint_eq(child_count(daemon->child, "expired unreleased after"), 10);
}
END_TEST

START_TEST(the_log_names_everyone_who_revokes_but_not_every_lease)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);

    say_numbered(wire, "ACQUIRE k:", 0, 101, " ttl=60s");
    expect_replies(wire, 101, "OK");
    say_numbered(wire, "REVOKE k:", 0, 100, " now=yes");
    expect_replies(wire, 100, "OK");
    expect(picketd_connect(daemon), "OK", "REVOKE k:100");
    expect(wire, "OK*revoked", "HISTORY k:99");
    picketd_stop(daemon);
    ck_assert_uint_eq(child_count(daemon->child, "freeing it at once"), 11);
    ck_assert_uint_eq(child_count(daemon->child, "k:100"), 1);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("reports", status_shows_who_holds_and_who_waits,
                    status_of_a_crowded_lock_is_bounded, list_pages_through_every_lock_once,
                    history_tells_how_each_lease_ended, top_finds_the_oldest_and_the_most_wanted,
                    list_finds_a_part_of_a_name_in_any_case,
                    a_label_forges_no_field_and_hides_no_text,
                    stats_count_each_outcome_and_expiry_warnings_are_limited,
                    the_log_names_everyone_who_revokes_but_not_every_lease);
}
