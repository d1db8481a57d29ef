/* libpicket with several daemons to choose from, when its own stops. */
#include "client/library.h"
#include "support/fleet.h"

static const char *first_in(struct wire *wire, const char *name, const char *list, const char *key)
{
    const json_t *entry =
        json_array_get(json_object_get(ask_json(wire, "STATUS %s", name), list), 0);
    const char *text = json_string_value(json_object_get(entry, key));

    return formatted("%s", text != NULL ? text : "");
}

/* Its daemon is the leader, and then a standby. */
START_TEST(a_wait_keeps_its_place_and_keep_is_bound_again_when_the_daemon_stops)
{
    struct fleet *fleet = fleet_start(NULL);
    struct picketd *own = fleet->daemons[_i], *other = fleet->daemons[2];
    struct picket *client = open_at(formatted("%s,%s", own->address, other->address));
    struct wire *rival = picketd_connect(other);
    token held = acquire(rival, "stock");
    struct picket_lock *kept =
        take(client, "job", OPTIONS(.ttl_ms = 60000, .keep_ms = 3600000, .no_watchdog = true));
    struct attempt *attempt =
        attempt_start(client, "stock", OPTIONS(.wait_ms = PICKET_FOREVER, .owner = "library"));

    await_waiters(rival, "stock", 1);
    say(rival, "@later ACQUIRE stock wait=forever owner=later");
    await_waiters(rival, "stock", 2);
    picketd_stop(own);

    await_waiters(rival, "stock", 2);
    ck_assert_str_eq(first_in(rival, "stock", "waiters", "owner"), "library");
    AWAIT(picketd_stat(fleet_leader(fleet, own), "renewals") > 0);
    assert_contains(ask(rival, "STATUS job"), "keep_ms");
    ck_assert(picket_held(kept));
    expect(rival, "OK", "RELEASE stock %" PRIu64, held);
    assert_ok(attempt_finish(attempt));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("standbys");

    suite_add_loop(suite, a_wait_keeps_its_place_and_keep_is_bound_again_when_the_daemon_stops, 2);
    return suite;
}
