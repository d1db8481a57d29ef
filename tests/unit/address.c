#include "os/address.h"
#include "support/support.h"

static struct address parsed(const char *text)
{
    struct address address;
    const char *error = address_parse(&address, text_of(text), PORT_REQUIRED);

    ck_assert_msg(error == NULL, "%s: %s", text, error);
    return address;
}

static const struct {
    const char *text;
    bool loopback;
    bool wildcard;
    bool numeric;
} good[] = {
    {"127.0.0.1:7440", true, false, true},
    {"127.9.8.7:0", true, false, true},
    {"[::1]:65535", true, false, true},
    {"unix:/run/picket/a b:c.sock", true, false, true},
    {"LocalHost:1", true, false, false},
    {"0.0.0.0:7440", false, true, true},
    {"[::]:7440", false, true, true},
    {"192.0.2.127:7440", false, false, true},
    {"[2001:db8::1]:7440", false, false, true},
    {"127.0.0.1.example.com:7440", false, false, false},
    {"localhost.example.com:7440", false, false, false},
};

START_TEST(good_addresses_keep_their_form_and_their_reach)
{
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        struct address address = parsed(good[i].text);
        struct address again;
        struct sockaddr_storage socket;
        socklen_t size = address_to_socket(&address, &socket);
        char text[ADDRESS_TEXT_MAX];

        ck_assert_str_eq(address_format(&address, text), good[i].text);
        ck_assert_msg(address_is_loopback(&address) == good[i].loopback, "%s", text);
        ck_assert_msg(address_is_wildcard(&address) == good[i].wildcard, "%s", text);
        ck_assert_msg((size > 0) == good[i].numeric, "%s", text);
        if (size > 0) {
            ck_assert(address_from_socket(&again, (struct sockaddr *)&socket, size));
            ck_assert_msg(address_equal(&address, &again), "%s", text);
        }
    }
}
END_TEST

START_TEST(mapped_addresses_count_as_ipv4)
{
    struct address loopback = parsed("[::ffff:127.0.0.1]:9");
    struct address other = parsed("[::ffff:192.0.2.1]:9");
    struct sockaddr_storage socket;
    socklen_t size = address_to_socket(&other, &socket);
    char text[ADDRESS_TEXT_MAX];

    ck_assert(address_is_loopback(&loopback));
    ck_assert(!address_is_loopback(&other));
    ck_assert(address_from_socket(&other, (struct sockaddr *)&socket, size));
    ck_assert_str_eq(address_format(&other, text), "192.0.2.1:9");
}
END_TEST

START_TEST(a_default_port_fills_in)
{
    struct address address;

    ck_assert_ptr_null(address_parse(&address, TEXT("lock-1"), 7440));
    ck_assert_int_eq(address.port, 7440);
    ck_assert_ptr_null(address_parse(&address, TEXT("[::1]"), 7440));
    ck_assert_str_eq(address.host, "::1");
    ck_assert_int_eq(address.port, 7440);
    ck_assert_ptr_nonnull(address_parse(&address, TEXT("7441"), 7440));
}
END_TEST

START_TEST(bad_addresses_are_explained)
{
    const char *const cases[][2] = {
        {"", "empty"},
        {"host", "port is missing"},
        {"host:", "0 to 65535"},
        {"host:65536", "0 to 65535"},
        {"host:-1", "0 to 65535"},
        {"host:http", "0 to 65535"},
        {"[::1]7440", "0 to 65535"},
        {":7440", "host is missing"},
        {"7440", "host:port"},
        {"127.1:7440", "whole IP address"},
        {"::1:7440", "brackets"},
        {"[::1:7440", "IPv6"},
        {"[127.0.0.1]:7440", "IPv6"},
        {"[", "IPv6"},
        {"tcp://host:7440", "not a URL"},
        {"/run/picket.sock", "unix:/path"},
        {"unix:", "path is missing"},
        {"two words:7440", "neither a name"},
        {"unix:/a\nb", "control characters"},
        {formatted("unix:/%0107d", 0), "107 bytes"},
        {formatted("h%0253d:1", 0), "neither a name"},
    };
    struct address address;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *error = address_parse(&address, text_of(cases[i][0]), PORT_REQUIRED);

        ck_assert_msg(error != NULL, "%s was accepted", cases[i][0]);
        assert_contains(error, cases[i][1]);
    }
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("address", good_addresses_keep_their_form_and_their_reach,
                    mapped_addresses_count_as_ipv4, a_default_port_fills_in,
                    bad_addresses_are_explained);
}
