#include "server/opening.h"
#include "os/address.h"
#include "os/network.h"
#include "service/service.h"
#include "support/suite.h"

#define BYTES(literal)                                                                             \
    {                                                                                              \
        literal, sizeof(literal) - 1                                                               \
    }
#define V2 "\r\n\r\n\0\r\nQUIT\n"
#define V2_IPV4 "\xc0\x00\x02\x07\x0a\x00\x00\x01\x1f\x90\x1d\x10"
#define ZEROS "\0\0\0\0\0\0\0\0\0\0"
#define V2_IPV6 "\x20\x01\x0d\xb8" ZEROS "\0\x07" ZEROS "\0\0\0\0\0\x01\xff\xff\x1d\x10"

static const struct {
    struct text bytes;
    const char *client;
} headers[] = {
    {BYTES("PROXY TCP4 192.0.2.7 10.0.0.1 8080 7440\r\n"), "192.0.2.7:8080"},
    {BYTES("PROXY TCP6 2001:DB8:0::7 ::1 65535 7440\r\n"), "[2001:db8::7]:65535"},
    {BYTES("PROXY TCP6 ::ffff:192.0.2.7 ::1 0 7440\r\n"), "192.0.2.7:0"},
    {BYTES("PROXY UNKNOWN\r\n"), ""},
    {BYTES("PROXY UNKNOWN ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff "
           "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff 65535 65535\r\n"),
     ""},
    {BYTES(V2 "\x21\x11\0\x0c" V2_IPV4), "192.0.2.7:8080"},
    {BYTES(V2 "\x21\x11\0\x12" V2_IPV4 "\x04\0\x03\n\n\n"), "192.0.2.7:8080"},
    {BYTES(V2 "\x21\x21\0\x24" V2_IPV6), "[2001:db8::7]:65535"},
    {BYTES(V2 "\x20\0\0\0"), ""},
    {BYTES(V2 "\x20\x11\0\x0c" V2_IPV4), ""},
    {BYTES(V2 "\x21\0\0\0"), ""},
};

static struct opening opened(struct text input, bool owes_header, bool ended)
{
    struct opening opening;

    opening_read(&opening, input, owes_header, ended);
    return opening;
}

START_TEST(a_header_names_its_client_and_ends_where_the_requests_start)
{
    struct text header = headers[_i].bytes;
    char input[256];

    memset(input, '\n', sizeof input);
    memcpy(input, header.data, header.size);
    for (size_t size = 0; size < sizeof input; size++) {
        struct opening opening = opened((struct text){input, size}, true, false);

        if (size < header.size) {
            ck_assert_int_eq(opening.kind, OPENING_UNDECIDED);
            ck_assert_int_eq(opened((struct text){input, size}, true, true).kind,
                             OPENING_FORBIDDEN);
        } else {
            ck_assert_int_eq(opening.kind, OPENING_HEADER);
            ck_assert_uint_eq(opening.header.size, header.size);
            ck_assert_str_eq(opening.header.client, headers[_i].client);
        }
    }
    ck_assert_int_eq(opened(header, false, false).kind, OPENING_FORBIDDEN);
}
END_TEST

static const struct {
    struct text bytes;
    const char *fault;
} mistakes[] = {
    {BYTES("PROXY \n"), "CR LF"},
    {BYTES("PROXY \r\n"), "protocol"},
    {BYTES("PROXY UDP4 192.0.2.7 10.0.0.1 1 2\r\n"), "protocol"},
    {BYTES("PROXY TCP4 ::1 ::1 1 2\r\n"), "addresses"},
    {BYTES("PROXY TCP6 ::1 10.0.0.1 1 2\r\n"), "addresses"},
    {BYTES("PROXY TCP4 192.0.2.7\0x 10.0.0.1 1 2\r\n"), "addresses"},
    {BYTES("PROXY TCP4 192.0.2.7 10.0.0.1 65536 2\r\n"), "ports"},
    {BYTES("PROXY TCP4 192.0.2.7 10.0.0.1 1\r\n"), "ports"},
    {BYTES("PROXY TCP4 192.0.2.7 10.0.0.1 1 2 3\r\n"), "ports"},
    {BYTES("PROXY UNKNOWN ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff "
           "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff 65535 65535 \r\n"),
     "107 bytes"},
    {BYTES(V2 "\x31\x11\0\x0c" V2_IPV4), "version"},
    {BYTES(V2 "\x22\x11\0\x0c" V2_IPV4), "command"},
    {BYTES(V2 "\x21\x41\0\x0c" V2_IPV4), "protocol"},
    {BYTES(V2 "\x21\x11\0\x0b" V2_IPV4), "too short"},
    {BYTES(V2 "\x21\x21\0\x0c" V2_IPV4), "too short"},
    {BYTES(V2 "\x21\x11\x0f\xf1"), "4096 bytes"},
};

START_TEST(a_broken_header_is_explained)
{
    struct opening opening = opened(mistakes[_i].bytes, true, false);

    ck_assert_int_eq(opening.kind, OPENING_FORBIDDEN);
    assert_contains(opening.header.fault, mistakes[_i].fault);
}
END_TEST

START_TEST(requests_and_tls_are_for_clients_alone)
{
    const char *const starts[] = {"PING\n", "PI", "PROXY\n", "\r\nPING\r\n", "*", "\x16"};

    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        ck_assert_int_eq(opened(text_of(starts[i]), false, false).kind, OPENING_CLIENT);
        ck_assert_int_eq(opened(text_of(starts[i]), true, false).kind, OPENING_FORBIDDEN);
    }
    ck_assert_int_eq(opened(TEXT("P"), false, false).kind, OPENING_UNDECIDED);
    ck_assert_int_eq(opened(TEXT("P"), false, true).kind, OPENING_CLIENT);
}
END_TEST

START_TEST(a_whole_greeting_makes_a_link_even_from_a_proxy)
{
    const struct text input = TEXT(LINK_GREETING "more");
    bool from_proxy = _i == 1;

    for (size_t size = 0; size <= input.size; size++)
        ck_assert_int_eq(opened((struct text){input.data, size}, from_proxy, false).kind,
                         size < strlen(LINK_GREETING) ? OPENING_UNDECIDED : OPENING_LINK);
    ck_assert_int_eq(opened((struct text){input.data, 5}, from_proxy, true).kind,
                     from_proxy ? OPENING_FORBIDDEN : OPENING_CLIENT);
}
END_TEST

static const struct {
    const char *network;
    const char *peer;
    bool inside;
} ranges[] = {
    {"10.0.0.7", "10.0.0.7", true},
    {"10.0.0.7", "10.0.0.6", false},
    {"10.0.2.0/23", "10.0.3.255", true},
    {"10.0.2.0/23", "10.0.4.0", false},
    {"10.0.2.0/23", "10.0.1.255", false},
    {"10.0.0.0/8", "[::ffff:10.1.2.3]", true},
    {"0.0.0.0/0", "192.0.2.1", true},
    {"0.0.0.0/0", "[::1]", false},
    {"::/0", "192.0.2.1", false},
    {"::/0", "unix:/socket", false},
    {"::1", "[::1]", true},
    {"fc00::/7", "[fdff::1]", true},
    {"fc00::/7", "[fe00::1]", false},
};

START_TEST(a_range_holds_its_own_addresses_only)
{
    struct network network;
    struct address address;
    struct sockaddr_storage peer;

    ck_assert_ptr_null(network_parse(&network, text_of(ranges[_i].network)));
    ck_assert_ptr_null(address_parse(&address, text_of(ranges[_i].peer), 1));
    ck_assert_uint_gt(address_to_socket(&address, &peer), 0);
    ck_assert(networks_contain((struct network_list){&network, 1}, &peer) == ranges[_i].inside);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("opening", requests_and_tls_are_for_clients_alone);

    suite_add_loop(suite, a_header_names_its_client_and_ends_where_the_requests_start,
                   COUNT_OF(headers));
    suite_add_loop(suite, a_broken_header_is_explained, COUNT_OF(mistakes));
    suite_add_loop(suite, a_range_holds_its_own_addresses_only, COUNT_OF(ranges));
    suite_add_loop(suite, a_whole_greeting_makes_a_link_even_from_a_proxy, 2);
    return suite;
}
