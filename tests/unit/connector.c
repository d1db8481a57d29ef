/* Outgoing connections, to listeners of the test's own. */
#include <netinet/tcp.h>

#include "os/connector.h"
#include "server/sockets.h"
#include "support/support.h"

static struct event_base *base;
static struct connector *connector;
static struct socket_set listeners;
static struct connect_result result;
static int results;

static void on_result(void *context, const struct connect_result *given)
{
    (void)context;
    result = *given;
    results++;
}

static void set_up(void)
{
    const char *hosts = scratch_file("hosts", "127.0.0.2 both.test\n127.0.0.3 both.test\n");

    base = event_base_new();
    connector = connector_new(base, resolver_new(base, hosts, scratch_file("resolv.conf", "")),
                              on_result, NULL);
}

static struct address parsed(const char *text, int port)
{
    struct address address;

    ck_assert_ptr_null(address_parse(&address, text_of(text), port));
    return address;
}

static int listen_at(const char *text, int port)
{
    struct address address = parsed(text, port);

    ck_assert(sockets_listen(&listeners, &address));
    return listeners.items[listeners.count - 1].fd;
}

static enum connect_outcome dial(const char *text, int port)
{
    results = 0;
    connector_start_text(connector, port > 0 ? formatted("%s:%d", text, port) : text);
    ck_assert_int_eq(results, 0);
    AWAIT(event_base_loop(base, EVLOOP_NONBLOCK) >= 0 && results > 0);
    ck_assert_int_eq(results, 1);
    return result.outcome;
}

START_TEST(each_address_of_a_name_is_tried)
{
    const char *alive = _i == 0 ? "127.0.0.2" : "127.0.0.3";
    int port = free_port();
    int no_delay = 0;

    set_up();
    ck_assert_int_eq(dial("both.test", port), CONNECT_REFUSED);
    listen_at(alive, port);
    ck_assert_int_eq(dial("both.test", port), CONNECT_DONE);
    ck_assert_str_eq(result.peer.host, alive);
    getsockopt(result.fd, IPPROTO_TCP, TCP_NODELAY, &no_delay, &(socklen_t){sizeof no_delay});
    ck_assert_int_ne(no_delay, 0);
}
END_TEST

START_TEST(one_silent_address_is_not_a_refusal)
{
    const char *silent = _i == 0 ? "127.0.0.2" : "127.0.0.3";
    int port = free_port();

    /* A listener whose queue is full answers nothing. */
    set_up();
    ck_assert_int_eq(listen(listen_at(silent, port), 0), 0);
    ck_assert_int_eq(dial(silent, port), CONNECT_DONE);
    ck_assert_int_eq(dial("both.test", port), CONNECT_FAILED);
}
END_TEST

START_TEST(a_unix_socket_that_was_removed_is_a_refusal)
{
    const char *local = formatted("unix:%s", scratch_path("socket"));

    set_up();
    listen_at(local, 0);
    ck_assert_int_eq(dial(local, 0), CONNECT_DONE);
    sockets_close(&listeners);
    ck_assert_int_eq(dial(local, 0), CONNECT_REFUSED);
}
END_TEST

START_TEST(a_new_attempt_replaces_one_that_is_under_way)
{
    int port = free_port();
    struct address dead = parsed("127.0.0.2", port);

    set_up();
    listen_at("127.0.0.3", port);
    ck_assert_int_eq(dial("no address", 0), CONNECT_UNRESOLVED);
    connector_start(connector, &dead);
    ck_assert_int_eq(dial("127.0.0.3", port), CONNECT_DONE);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("connector", a_unix_socket_that_was_removed_is_a_refusal,
                            a_new_attempt_replaces_one_that_is_under_way);

    suite_add_loop(suite, each_address_of_a_name_is_tried, 2);
    suite_add_loop(suite, one_silent_address_is_not_a_refusal, 2);
    return suite;
}
