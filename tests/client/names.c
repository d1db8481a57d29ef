/* Host names, with a resolver of the test's own in place of the system's. */
#include <dlfcn.h>
#include <netdb.h>
#include <unistd.h>

#include "library.h"

int getaddrinfo(const char *restrict host, const char *restrict port,
                const struct addrinfo *restrict hints, struct addrinfo **restrict found)
{
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    struct addrinfo numeric = hints != NULL ? *hints : (struct addrinfo){0};
    bool asks_dns = (numeric.ai_flags & AI_NUMERICHOST) == 0;

    while (asks_dns && strcmp(host, "hangs.test") == 0)
        (void)pause();
    numeric.ai_flags |= AI_NUMERICHOST;
    return real(asks_dns && strcmp(host, "locks.test") == 0 ? "127.0.0.1" : host, port, &numeric,
                found);
}

START_TEST(a_hanging_resolver_holds_up_neither_a_call_nor_closing)
{
    assert_contains(
        refused(open_at("hangs.test"), "a", OPTIONS(.timeout_ms = 100), PICKET_UNAVAILABLE)
            ->message,
        "hangs.test:7440: the name was not resolved in time");
}
END_TEST

START_TEST(bad_names_give_way_to_a_good_one)
{
    int port = picketd_start(NULL, NULL)->port;

    take(open_at(formatted("unknown.test,hangs.test,locks.test:%d", port)), "a", NULL);
}
END_TEST

START_TEST(an_unknown_name_is_reported)
{
    struct picket *client = open_at("unknown.test");

    AWAIT(strstr(refused(client, "a", OPTIONS(.timeout_ms = 50), PICKET_UNAVAILABLE)->message,
                 gai_strerror(EAI_NONAME)) != NULL);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("names", a_hanging_resolver_holds_up_neither_a_call_nor_closing,
                    bad_names_give_way_to_a_good_one, an_unknown_name_is_reported);
}
