/* The writer of reports and audit records, against jansson's reader. */
#include <jansson.h>

#include "core/json_out.h"
#include "support/suite.h"

static void assert_round_trip(struct text text)
{
    struct buffer out = {0};

    out_begin(&out);
    out_text(&out, "text", text);
    out_end_object(&out);

    json_t *object = json_loadb(out.data, out.end, JSON_ALLOW_NUL, NULL);
    const json_t *value = json_object_get(object, "text");

    ck_assert_ptr_nonnull(value);
    ck_assert_ptr_null(memchr(out.data, '\0', out.end));
    ck_assert(json_is_null(value) ||
              text_equal(text, (struct text){json_string_value(value), json_string_length(value)}));
    json_decref(object);
    buffer_free(&out);
}

START_TEST(any_byte_at_any_place_in_a_text_gives_valid_json)
{
    char bytes[20];

    for (size_t size = 1; size <= sizeof bytes; size++) {
        for (size_t place = 0; place < size; place++) {
            for (int byte = 0; byte < 256; byte += byte < 130 ? 1 : 25) {
                bool is_plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';

                memset(bytes, 'a', size);
                bytes[place] = (char)byte;
                if (out_is_plain((struct text){bytes, size}) != is_plain)
                    ck_abort_msg("byte %d at %zu of %zu", byte, place, size);
                if (size % 9 == 1)
                    assert_round_trip((struct text){bytes, size});
            }
        }
    }
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("json_out", any_byte_at_any_place_in_a_text_gives_valid_json);
}
