/* The output and exit status of every command but `run`. */
#include "cli.h"

static size_t count_lines(const char *text)
{
    size_t count = 0;

    for (; (text = strchr(text, '\n')) != NULL; text++)
        count++;
    return count;
}

static int64_t number_at(const json_t *object, const char *key)
{
    ck_assert_msg(json_is_integer(json_object_get(object, key)), "no number \"%s\"", key);
    return json_integer_value(json_object_get(object, key));
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* In batches, so that neither side's buffers fill. */
static void acquire_many(struct wire *wire, const char *prefix, int count)
{
    for (int done = 0; done < count; done += 100) {
        for (int i = done; i < done + 100; i++)
            say(wire, "ACQUIRE %s%d ttl=60s", prefix, i);
        for (int i = done; i < done + 100; i++)
            expect_reply(wire, "OK");
    }
}

START_TEST(a_lease_from_acquire_to_release)
{
    serve(NULL);
    const char *output = PICKET_OUTPUT("acquire", "user=42", "--ttl", "20s", "--owner", "ops team");
    const char *number = formatted("%llu", strtoull(output, NULL, 10));

    ck_assert_str_eq(output, formatted("%s\n", number));
    assert_outcome(PICKET("acquire", "user=42"), 1, "user=42: the lock is held by ops team");
    assert_contains(PICKET_OUTPUT("check", "user=42", number), "user=42 is held for another");
    ck_assert_str_eq(PICKET_OUTPUT("check", "-q", "user=42", number), "");
    ck_assert_int_gt(
        number_at(parsed(PICKET_OUTPUT("renew", "--json", "--ttl=1m", "user=42", number)),
                  "ttl_ms"),
        20000);
    ck_assert_str_eq(PICKET_OUTPUT("release", "user=42", number), "");

    assert_outcome(PICKET("release", "user=42", number), 1, "lost (released)");
    assert_outcome(PICKET("renew", "user=42", number), 1, "lost (released)");
    assert_outcome(PICKET("check", "-E", "5", "user=42", number), 5, "lost (released)");
}
END_TEST

START_TEST(json_covers_grants_and_refusals)
{
    serve(NULL);
    json_t *grant = parsed(PICKET_OUTPUT("acquire", "--json", "--limit=1", "--owner=a\"b", "pool"));
    struct outcome busy = PICKET("acquire", "--json", "--limit=1", "pool");

    ck_assert_str_eq(text_at(grant, "name"), "pool");
    ck_assert_int_eq(number_at(grant, "slot"), 0);
    ck_assert_int_eq(busy.status, 1);
    ck_assert_str_eq(text_at(parsed(busy.output), "error"), "busy");
    ck_assert_str_eq(text_at(parsed(busy.output), "owner"), "a\"b");

    json_t *holders = json_object_get(parsed(PICKET_OUTPUT("status", "--json", "pool")), "holders");

    ck_assert_int_eq(number_at(json_array_get(holders, 0), "token"), number_at(grant, "token"));
    ck_assert_int_eq(number_at(parsed(PICKET_OUTPUT("stats", "--json")), "leases"), 1);
}
END_TEST

START_TEST(a_token_that_cannot_be_printed_is_released)
{
    struct wire *wire = picketd_connect(serve(NULL));

    assert_outcome(RUN("sh", "-c", "picket acquire k >/dev/full"), 74, "cannot write");
    acquire(wire, "k");
}
END_TEST

START_TEST(check_waits_for_a_revocation)
{
    struct wire *wire = picketd_connect(serve(NULL));
    const char *number = formatted("%" PRIu64, acquire(wire, "k"));
    struct child *check = PICKET_START("check", "-w", "forever", "k", number);

    assert_contains(PICKET_OUTPUT("revoke", "typo"), "no holder");
    assert_outcome(PICKET("revoke", "--token", "7", "k"), 1, "lost");
    assert_contains(PICKET_OUTPUT("revoke", "k"), "it frees when its holder lets go");
    ck_assert_int_eq(child_wait(check), 1);
    assert_contains(child_errors(check), "revoked");
    assert_contains(PICKET_OUTPUT("status", "k"), "revoked");
    assert_contains(PICKET_OUTPUT("revoke", "--now", "k"), "freed");
    acquire(wire, "k");
}
END_TEST

START_TEST(revoking_one_reader_does_not_call_the_lock_free)
{
    struct wire *wire = picketd_connect(serve(NULL));
    const char *first = formatted("%" PRIu64, acquire(wire, "k shared=yes"));

    acquire(wire, "k shared=yes");
    assert_contains(PICKET_OUTPUT("revoke", "--token", first, "k"), "it ends when its holder");
    ck_assert_str_eq(PICKET_OUTPUT("revoke", "--now", "--token", first, "k"),
                     formatted("lease %s on k is revoked, and has ended\n", first));
    assert_contains(PICKET_OUTPUT("status", "k"), "1 holder");
}
END_TEST

START_TEST(list_says_that_a_prefix_is_no_pattern)
{
    acquire(picketd_connect(serve(NULL)), "stock:1");
    assert_outcome(PICKET("list", "stock:*"), 0, "not a pattern");
    ck_assert_str_eq(PICKET("list", "order:").errors, "picket: no locks are held under order:\n");
}
END_TEST

START_TEST(status_history_and_top_tell_the_story_of_a_stuck_lock)
{
    struct picketd *daemon = serve(NULL);
    struct wire *wire = picketd_connect(daemon);

    ck_assert_str_eq(PICKET_OUTPUT("status", "k"), "k is free\n");
    expect(wire, "OK", "RELEASE k %" PRIu64, acquire(wire, "k owner=tidy"));
    acquire(wire, "k owner=crashed ttl=1ms");
    token holder = acquire(wire, "k and=other owner=stuck wait=20s");

    say(picketd_connect(daemon), "ACQUIRE k owner=patient shared=yes wait=forever");
    await_waiters(wire, "k", 1);

    const char *status = PICKET_OUTPUT("status", "k");

    ck_assert_msg(reply_matches(status, formatted("k has 1 holder and 1 waiter*FROM*HELD*%" PRIu64
                                                  "  stuck  127.0.0.1:*s ago*with other*WAITING*"
                                                  "patient*shared\n",
                                                  holder)),
                  "%s", status);
    const char *history = PICKET_OUTPUT("history", "k");

    ck_assert_msg(reply_matches(history, "TOKEN*ENDED*crashed*expired*tidy*released"), "%s",
                  history);
    const char *top = PICKET_OUTPUT("top", "-d", "1ms");

    ck_assert_msg(
        reply_matches(top,
                      "picketd*leases 1*MOST CONTENDED*LONGEST WAIT*\nk *LONGEST HELD*\nk *stuck"),
        "%s", top);
    ck_assert_ptr_null(strchr(top, '\033'));
    assert_contains(PICKET_OUTPUT("stats"), "role             leader\n");
}
END_TEST

START_TEST(tables_are_aligned_by_display_width_and_hide_nothing)
{
    struct wire *wire = picketd_connect(serve(NULL));

    acquire(wire, "在庫在庫在庫在庫");
    acquire(wire, "cafe\xcc\x81");
    acquire(wire, "a\xe2\x80\x8b%%s"); /* with a zero-width space */
    const char *table = PICKET_OUTPUT("list");

    assert_contains(table, "NAME              HOLDERS  WAITERS");
    assert_contains(table, "\n在庫在庫在庫在庫        1        0");
    assert_contains(table, "\ncafe\xcc\x81                    1        0");
    assert_contains(table, "\na\\u{200b}%s             1        0");
}
END_TEST

/* Line and paragraph separators, overrides and isolates, a filler, a tag, a byte order mark. */
static const char *const unseen[] = {"\xe2\x80\xa8", "\xe2\x80\xa9", "\xe2\x80\xae",
                                     "\xe2\x81\xa6", "\xe3\x85\xa4", "\xf3\xa0\x81\x81",
                                     "\xef\xbb\xbf"};

static void assert_shows_none_raw(struct outcome outcome)
{
    assert_contains(formatted("%s%s", outcome.output, outcome.errors), "\\u");
    for (size_t i = 0; i < COUNT_OF(unseen); i++)
        ck_assert_msg(strstr(outcome.output, unseen[i]) == NULL &&
                          strstr(outcome.errors, unseen[i]) == NULL,
                      "raw in %.300s%s", outcome.output, outcome.errors);
}

START_TEST(characters_that_reorder_or_hide_text_are_escaped_in_json_too)
{
    static const char *const reports[] = {"status", "history", "list", "acquire", "revoke"};
    struct wire *wire = picketd_connect(serve(NULL));
    const char *name = "é";

    for (size_t i = 0; i < COUNT_OF(unseen); i++)
        name = formatted("%s%s", name, unseen[i]);
    PICKET_OUTPUT("run", "--owner", name, name, "true");
    assert_shows_none_raw(PICKET("acquire", "--json", "--owner", name, name));
    for (size_t i = 0; i < COUNT_OF(reports); i++) {
        assert_shows_none_raw(PICKET(reports[i], name));
        assert_shows_none_raw(PICKET(reports[i], "--json", name));
    }
    assert_shows_none_raw(PICKET("top", "-d", "1ms"));
    assert_shows_none_raw(PICKET("top", "-d", "1ms", "--json"));
    ck_assert_str_eq(text_at(parsed(PICKET_OUTPUT("status", "--json", name)), "name"), name);
    assert_contains(PICKET_OUTPUT("status", "--json", name), "\"é\\u2028");

    /* A long list is passed on without being parsed. */
    acquire_many(wire, name, 2000);
    assert_shows_none_raw(PICKET("list", "--json"));
}
END_TEST

START_TEST(list_and_top_follow_the_cursor_to_the_end)
{
    struct wire *wire = picketd_connect(serve(NULL));

    ck_assert_str_eq(PICKET_OUTPUT("list", "--json"), "{\"locks\":[]}\n");
    for (int i = 12; i >= 8; i--)
        acquire(wire, "old:%d ttl=60s", i);
    acquire_many(wire, "order:", 12000);
    acquire(wire, "\"order:1],\\\"cursor\\\":\\\"0\\\"}\" ttl=60s");

    ck_assert_str_eq(PICKET_OUTPUT("list", "--names", "old:"),
                     "old:8\nold:9\nold:10\nold:11\nold:12\n");
    ck_assert_uint_eq(count_lines(PICKET_OUTPUT("list")), 1 + 12006);
    ck_assert_uint_eq(json_array_size(json_object_get(
                          parsed(PICKET_OUTPUT("list", "order:1", "--json")), "locks")),
                      3112);

    json_t *frame = parsed(PICKET_OUTPUT("top", "--json", "--count=5", "-d", "1ms"));
    json_t *longest = json_object_get(frame, "longest");

    ck_assert_uint_eq(json_array_size(longest), 5);

    /* Without an interval, the rates are those of the daemon's last second or two. */
    acquire(wire, "newest");
    ck_assert(json_number_value(json_object_get(
                  json_object_get(parsed(PICKET_OUTPUT("top", "--json")), "rates"), "grants")) > 0);
    for (size_t i = 0; i < 5; i++)
        ck_assert_str_eq(text_at(json_array_get(longest, i), "name"), formatted("old:%zu", 12 - i));
}
END_TEST

START_TEST(top_measures_rates)
{
    struct wire *wire = picketd_connect(serve(NULL));
    token number = acquire(wire, "k");
    struct child *top = PICKET_START("top", "--json", "-d", "300ms");

    AWAIT(expect(wire, "OK", "RENEW k %" PRIu64, number) != NULL && !child_running(top));
    json_t *rates = json_object_get(parsed(child_output(top)), "rates");

    ck_assert(json_real_value(json_object_get(rates, "renewals")) > 0);
    ck_assert(json_is_real(json_object_get(rates, "grants")));
    ck_assert(json_real_value(json_object_get(rates, "grants")) == 0);
}
END_TEST

START_TEST(resume_ends_a_grace_period_only_with_force)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start(redis->url, NULL);

    use_server(daemon->address);
    PICKET_OUTPUT("acquire", "k");
    picketd_kill(daemon);
    test_redis_call(redis, "FLUSHALL");
    picketd_launch(daemon);
    picketd_await(daemon, "grace");

    assert_outcome(PICKET("acquire", "--server-timeout", "1s", "k"), 69, "grace");
    assert_outcome(PICKET("run", "-w", ".1", "--server-timeout", "1h", "k", "true"), 69, "grace");
    assert_outcome(PICKET("resume"), 64, "--force");
    ck_assert(picketd_is(daemon, "grace"));
    PICKET_OUTPUT("resume", "--force");
    PICKET_OUTPUT("acquire", "-w", "20", "k");
}
END_TEST

START_TEST(users_and_tls)
{
    const struct certificates *files = certificates_make();
    const char *secret = scratch_file("shop.secret", "correct horse battery\n");
    struct picketd *daemon = picketd_new(
        NULL, formatted("users: [{name: shop, secret_file: %s, prefixes: [\"stock:\"]}]\n"
                        "tls: {cert_file: %s, key_file: %s, client_ca_file: %s}\n",
                        secret, files->server.cert_file, files->server.key_file, files->ca_file));

    daemon->user = "shop";
    daemon->secret = "correct horse battery";
    daemon->tls =
        (struct wire_tls){files->ca_file, files->client.cert_file, files->client.key_file};
    picketd_launch(daemon);
    picketd_await(daemon, "serving");
    use_server(daemon->address);
    setenv("PICKET_CA_FILE", files->ca_file, 1);
    setenv("PICKET_CERT_FILE", files->client.cert_file, 1);
    setenv("PICKET_KEY_FILE", files->client.key_file, 1);

    assert_outcome(PICKET("status", "stock:1"), 77, "--user");
    assert_contains(PICKET_OUTPUT("run", "--user", "shop", "--secret-file", secret, "stock:1", "--",
                                  "picket", "status", "stock:1"),
                    " shop ");

    setenv("PICKET_USER", "shop", 1);
    setenv("PICKET_SECRET_FILE", secret, 1);
    PICKET_OUTPUT("acquire", "stock:2");
    assert_outcome(PICKET("run", "order:1", "--", "true"), 77, "order:1");
    assert_outcome(PICKET("revoke", "stock:2"), 77, "admin");
    assert_outcome(PICKET("list", "--ca-file", files->wrong_ca_file), 77, "certificate");
    assert_outcome(PICKET("list", "--secret-file", scratch_path("absent")), 64, "absent");
    assert_outcome(PICKET("list", "--secret-file", scratch_file("wrong", "a wrong secret")), 77,
                   "secret");
}
END_TEST

START_TEST(tls_to_a_plain_daemon_says_so)
{
    serve(NULL);
    assert_outcome(PICKET("status", "--tls", "k"), 77, "does not speak TLS");
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF(
        "commands", a_lease_from_acquire_to_release, json_covers_grants_and_refusals,
        a_token_that_cannot_be_printed_is_released, check_waits_for_a_revocation,
        revoking_one_reader_does_not_call_the_lock_free, list_says_that_a_prefix_is_no_pattern,
        status_history_and_top_tell_the_story_of_a_stuck_lock,
        tables_are_aligned_by_display_width_and_hide_nothing,
        characters_that_reorder_or_hide_text_are_escaped_in_json_too,
        list_and_top_follow_the_cursor_to_the_end, top_measures_rates,
        resume_ends_a_grace_period_only_with_force, users_and_tls, tls_to_a_plain_daemon_says_so);
}
