/* Tables of many pages, which are read in another way than short ones. */
#include <fnmatch.h>

#include "cli.h"
#include "wire/talk.h"

#define OF_EACH 600

static size_t count_matches(const char *output, const char *pattern)
{
    char *copy = strdup(output);
    size_t count = 0;

    for (char *rest = copy, *line; (line = strsep(&rest, "\n")) != NULL;)
        count += fnmatch(pattern, line, FNM_NOESCAPE) == 0;
    free(copy);
    return count;
}

static void take(struct wire *wire, const char *start, size_t count, const char *end)
{
    say_numbered(wire, start, 0, count, end);
    expect_replies(wire, count, "OK");
}

START_TEST(every_page_of_a_list_shows_notes_and_odd_texts)
{
    struct wire *wire = picketd_connect(serve("lease: {max_ttl: 1h}\n"));

    take(wire, "ACQUIRE plain:", OF_EACH, " ttl=59m owner=ann");
    take(wire, "ACQUIRE pinned:", OF_EACH, " ttl=59m pin=2h");
    take(wire, "ACQUIRE \"a\\\"},{\\\\:", OF_EACH, "\" ttl=59m owner=bob");
    take(wire, "ACQUIRE caf\xc3\xa9:", OF_EACH, " ttl=59m owner=\"[x, y]\"");
    take(wire, "ACQUIRE doc:", OF_EACH, " ttl=59m shared=yes owner=first");
    take(wire, "ACQUIRE doc:", OF_EACH, " ttl=59m shared=yes owner=second");

    const char *table = PICKET_OUTPUT("list");
    const char *names = PICKET_OUTPUT("list", "--names");

    ck_assert_uint_eq(count_matches(table, "plain:* 1 * 0  ann *s  5[89]m??s  [1-9]*[0-9]  -"),
                      OF_EACH);
    ck_assert_uint_eq(count_matches(table, "pinned:* pinned for [12]h??m"), OF_EACH);
    ck_assert_uint_eq(count_matches(table, "a\"},{\\:* bob *"), OF_EACH);
    ck_assert_uint_eq(count_matches(table, "caf\xc3\xa9:* ?x, y? *"), OF_EACH);
    ck_assert_uint_eq(count_matches(table, "doc:* 2 * 0  first *"), OF_EACH);
    ck_assert_uint_eq(count_matches(names, "*:*[0-9]"), (size_t)5 * OF_EACH);
    ck_assert_uint_eq(count_matches(names, "a\"},{\\:*"), OF_EACH);
}
END_TEST

START_TEST(top_finds_the_oldest_across_pages)
{
    struct wire *wire = picketd_connect(serve("lease: {max_ttl: 1h}\n"));

    for (int i = 0; i < 20; i++)
        acquire(wire, "old:%d ttl=1h", i);
    for (int i = 0; i < 8; i++)
        take(wire, formatted("ACQUIRE new:%d:", i), 5000, " ttl=1h");
    ck_assert_ptr_null(strstr(expect(wire, "OK", "TOP"), "\"cursor\":\"0\""));

    json_t *frame = parsed(PICKET_OUTPUT("top", "--json", "--count=20", "--interval=1ms"));

    for (size_t i = 0; i < 20; i++) {
        const json_t *holder = json_array_get(json_object_get(frame, "longest"), i);

        ck_assert_pstr_eq(json_string_value(json_object_get(holder, "name")),
                          formatted("old:%zu", i));
    }
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("long_lists", every_page_of_a_list_shows_notes_and_odd_texts,
                    top_finds_the_oldest_across_pages);
}
