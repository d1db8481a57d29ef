/* The tunnel between daemons, and the messages that it carries. */
#include "link/greeting.h"
#include "link/messages.h"
#include "link/tunnel.h"
#include "support/suite.h"

static struct tunnel front;
static struct tunnel core;

static void free_tunnels(void *unused)
{
    (void)unused;
    tunnel_free(&front);
    tunnel_free(&core);
}

static void open_end(struct tunnel *tunnel, bool dialled, unsigned char secret, uint64_t serial)
{
    struct tunnel_setup setup = {.dialled = dialled, .secret = {secret}};

    tunnel_make_nonce(&setup, setup.secret, serial);
    tunnel_free(tunnel);
    tunnel_init(tunnel, &setup, 0);
}

/* A byte at a time, so that every frame is seen half done. */
static void carry(struct tunnel *from, struct tunnel *to, mono_time now)
{
    tunnel_tick(from, now);
    while (buffer_size(&from->out.wire) > 0) {
        tunnel_receive(to, (struct text){buffer_text(&from->out.wire).data, 1}, now);
        tunnel_sent(from, 1);
    }
}

static void shake_hands(unsigned char front_secret)
{
    fixture_defer(free_tunnels, NULL);
    open_end(&front, true, front_secret, 1);
    open_end(&core, false, 7, 2);
    carry(&front, &core, 0);
    carry(&core, &front, 0);
    carry(&front, &core, 0);
}

START_TEST(a_long_stream_arrives_whole_and_unreadable_on_the_way)
{
    shake_hands(7);
    ck_assert(tunnel_is_authenticated(&front) && tunnel_is_authenticated(&core));
    for (int i = 0; i < 10000; i++)
        buffer_add(&front.out.plain, TEXT("stock:88231"));
    tunnel_tick(&front, 0);

    struct text wire = buffer_text(&front.out.wire);

    ck_assert_ptr_null(memmem(wire.data, wire.size, "stock", 5));
    carry(&front, &core, 0);
    ck_assert_uint_eq(buffer_size(&core.in.plain), 110000);
    buffer_consume(&core.in.plain, 110000 - 11);
    ck_assert(text_equal(buffer_text(&core.in.plain), TEXT("stock:88231")));
}
END_TEST

START_TEST(another_secret_proves_nothing)
{
    shake_hands(8);
    ck_assert(!tunnel_is_authenticated(&front) && !tunnel_is_authenticated(&core));
    ck_assert_ptr_nonnull(strstr(front.closed, "another secret"));
}
END_TEST

START_TEST(a_changed_repeated_or_reflected_frame_ends_the_tunnel)
{
    shake_hands(7);
    buffer_add(&front.out.plain, TEXT("RELEASE"));
    tunnel_tick(&front, 0);

    struct tunnel *receiver = _i == 2 ? &front : &core;

    if (_i == 0)
        front.out.wire.data[front.out.wire.start + 3] ^= 1;
    if (_i == 1)
        tunnel_receive(&core, buffer_text(&front.out.wire), 0);
    ck_assert_ptr_null(receiver->closed);
    tunnel_receive(receiver, buffer_text(&front.out.wire), 0);
    ck_assert_ptr_nonnull(receiver->closed);
}
END_TEST

START_TEST(a_recorded_handshake_opens_no_later_link)
{
    struct buffer recording = {0};

    fixture_defer(free_tunnels, NULL);
    open_end(&front, true, 7, 1);
    open_end(&core, false, 7, 2);
    buffer_add(&recording, buffer_text(&front.out.wire));
    carry(&front, &core, 0);
    carry(&core, &front, 0);
    buffer_add(&recording, buffer_text(&front.out.wire));
    for (uint64_t serial = 2; serial <= 3; serial++) {
        open_end(&core, false, 7, serial);
        tunnel_receive(&core, buffer_text(&recording), 0);
        ck_assert(tunnel_is_authenticated(&core) == (serial == 2));
    }
    buffer_free(&recording);
}
END_TEST

START_TEST(heartbeats_keep_an_idle_tunnel_and_silence_ends_it)
{
    mono_time now = 0;

    shake_hands(7);
    for (; now <= MINUTE; now += SECOND) {
        carry(&front, &core, now);
        carry(&core, &front, now);
    }
    tunnel_tick(&core, MINUTE + 2 * SECOND - 1);
    ck_assert(front.closed == NULL && core.closed == NULL);
    tunnel_tick(&core, MINUTE + 2 * SECOND);
    ck_assert_ptr_nonnull(core.closed);
}
END_TEST

START_TEST(a_stranger_can_make_it_hold_only_a_few_bytes)
{
    fixture_defer(free_tunnels, NULL);
    open_end(&core, false, 7, 1);
    tunnel_receive(&core, TEXT(LINK_GREETING "a nonce of twenty-four b"), 0);
    ck_assert_ptr_null(core.closed);
    tunnel_receive(&core, TEXT("\xff\xff"), 0);
    ck_assert_ptr_nonnull(core.closed);
}
END_TEST

/* The texts of `read` last until the next call. */
static bool send_request(const struct request *sent, struct request *read)
{
    static char bytes[1024];
    struct buffer out = {0};
    struct message message;

    message_write_request(&out, UINT64_MAX, 5, sent);

    struct text whole = {memcpy(bytes, out.data, buffer_size(&out)), buffer_size(&out)};

    buffer_free(&out);
    ck_assert(!message_read((struct text){whole.data, whole.size - 1}, &message));
    ck_assert(message_read(whole, &message));
    ck_assert(message.kind == MESSAGE_REQUEST && message.subject == UINT64_MAX &&
              message.value == 5);
    return message_read_request(&message, read);
}

START_TEST(a_request_arrives_as_it_was_sent)
{
    struct request read;

    ck_assert(send_request(&(struct request){.verb = VERB_ACQUIRE,
                                             .names = TEXT("a\nb c"),
                                             .ttl = SECOND,
                                             .wait = FOREVER,
                                             .keep = HOUR,
                                             .max_hold = MINUTE,
                                             .owner = TEXT("ops team"),
                                             .shared = true,
                                             .stamp = STAMP_MAX,
                                             .age = 3,
                                             .maybe_done = true},
                           &read));
    ck_assert(read.verb == VERB_ACQUIRE && text_equal(read.names, TEXT("a\nb c")) &&
              text_equal(read.owner, TEXT("ops team")) && read.id.size == 0);
    ck_assert(read.ttl == SECOND && read.wait == FOREVER && read.keep == HOUR &&
              read.max_hold == MINUTE && read.age == 3 && read.stamp == STAMP_MAX);
    ck_assert(read.shared && read.maybe_done && !read.at_once && !read.urgent);
}
END_TEST

START_TEST(a_request_that_no_front_would_make_is_refused)
{
    const struct request bad[] = {
        {.verb = VERB_ACQUIRE},
        {.verb = VERB_ACQUIRE, .names = TEXT("a\na")},
        {.verb = VERB_ACQUIRE, .names = TEXT("a\n")},
        {.verb = VERB_ACQUIRE, .names = TEXT("a\tb")},
        {.verb = VERB_ACQUIRE, .names = TEXT("a\nb"), .limit = 2},
        {.verb = VERB_ACQUIRE, .names = TEXT("a"), .id = TEXT("short")},
        {.verb = VERB_ACQUIRE, .names = TEXT("a"), .ttl = -1},
        {.verb = VERB_RECLAIM, .names = TEXT("a"), .limit = 2, .slot = 2},
        {.verb = VERB_RELEASE, .names = TEXT("a\nb")},
        {.verb = VERB_COUNT, .names = TEXT("a")},
    };
    struct request read;

    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert_msg(!send_request(&bad[i], &read), "request %zu was taken", i);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite =
        SUITE_OF("link", a_long_stream_arrives_whole_and_unreadable_on_the_way,
                 another_secret_proves_nothing, a_recorded_handshake_opens_no_later_link,
                 heartbeats_keep_an_idle_tunnel_and_silence_ends_it,
                 a_stranger_can_make_it_hold_only_a_few_bytes, a_request_arrives_as_it_was_sent,
                 a_request_that_no_front_would_make_is_refused);

    suite_add_loop(suite, a_changed_repeated_or_reflected_frame_ends_the_tunnel, 3);
    return suite;
}
