/* Name lookups, with a hosts file and name servers of the test's own. */
#include <arpa/inet.h>
#include <event2/dns.h>
#include <event2/dns_struct.h>
#include <unistd.h>

#include "os/resolver.h"
#include "support/support.h"

static struct event_base *base;
static struct resolver *resolver;
static const char *result;

static void answer_query(struct evdns_server_request *request, void *ip)
{
    const struct evdns_server_question *question = request->questions[0];
    struct in_addr address;

    /* Like some real servers, it ignores questions about IPv6. */
    if (question->type != EVDNS_TYPE_A || inet_pton(AF_INET, ip, &address) != 1) {
        evdns_server_request_drop(request);
        return;
    }
    evdns_server_request_add_a_reply(request, question->name, 1, &address, 60);
    evdns_server_request_respond(request, 0);
}

static void close_server(void *server)
{
    evdns_close_server_port(server);
}

/* Returns the line of resolv.conf for a new server that gives every name this address. */
static const char *serve_names(char *ip)
{
    int port = free_port();
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}, {0}};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);

    ck_assert_int_eq(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    fixture_defer(close_server, evdns_add_server_port_with_base(base, fd, 0, answer_query, ip));
    return formatted("nameserver 127.0.0.1:%d\n", port);
}

static void on_found(void *context, struct evutil_addrinfo *found, const char *error)
{
    struct address address;

    (void)context;
    ck_assert_msg(found != NULL, "%s", error);
    ck_assert(address_from_socket(&address, found->ai_addr, found->ai_addrlen));
    result = formatted("%s:%u", address.host, address.port);
    evutil_freeaddrinfo(found);
}

static const char *find(void)
{
    result = NULL;
    resolver_find(resolver, &(struct address){.host = "redis.test", .port = 6379}, on_found, NULL);
    AWAIT(event_base_loop(base, EVLOOP_NONBLOCK) >= 0 && result != NULL);
    return result;
}

START_TEST(edits_to_the_hosts_file_and_resolv_conf_are_followed)
{
    base = event_base_new();

    const char *hosts = scratch_file("hosts", "127.0.0.2 redis.test\n");
    const char *conf = scratch_file("resolv.conf", serve_names("127.0.0.4"));

    resolver = resolver_new(base, hosts, conf);
    ck_assert_str_eq(find(), "127.0.0.2:6379");
    write_whole_file(hosts, "127.0.0.3 other.test redis.test\n");
    ck_assert_str_eq(find(), "127.0.0.3:6379");
    write_whole_file(hosts, "127.0.0.3 other.test\n");
    ck_assert_str_eq(find(), "127.0.0.4:6379");
    write_whole_file(conf, formatted("# another\n%s", serve_names("127.0.0.5")));
    ck_assert_str_eq(find(), "127.0.0.5:6379");
    resolver_free(resolver);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("resolver", edits_to_the_hosts_file_and_resolv_conf_are_followed);
}
