#include <stdlib.h>

#include "protocol/errors.h"
#include "protocol/frame.h"
#include "protocol/names.h"
#include "protocol/values.h"
#include "support/suite.h"

static const struct {
    const char *text;
    duration value;
} good_durations[] = {
    {"0", 0},
    {"0s", 0},
    {"250ms", 250 * MILLISECOND},
    {"1.5s", 1500 * MILLISECOND},
    {".5S", 500 * MILLISECOND},
    {"0.25ms", 250},
    {"5m", 5 * MINUTE},
    {"10MS", 10 * MILLISECOND},
    {"1h30m", 90 * MINUTE},
    {"0.999999999999999999999h", HOUR - 4},
    {"8760h", DURATION_MAX},
    {"7d", 168 * HOUR},
    {"1.5D", 36 * HOUR},
};

START_TEST(durations_are_read_and_spelled_exactly)
{
    char fault[DURATION_FAULT_SIZE];
    char space[DURATION_TEXT_SIZE];

    for (size_t i = 0; i < COUNT_OF(good_durations); i++) {
        duration value = -1;

        ck_assert(duration_parse(text_of(good_durations[i].text), &value, fault));
        ck_assert_int_eq(value, good_durations[i].value);
        ck_assert(duration_parse(text_of(duration_format(space, value)), &value, fault));
        ck_assert_int_eq(value, good_durations[i].value);
    }
    ck_assert_str_eq(duration_format(space, 90 * SECOND), "90s");
}
END_TEST

START_TEST(a_bad_duration_is_explained)
{
    static const char *const cases[][2] = {
        {"30", "30s for seconds or 30ms"},
        {"-1s", "negative"},
        {"8760h1ms", "too long"},
        {"99999999999999999999h", "too long"},
        {"", "not a duration"},
        {"s", "not a duration"},
        {".s", "not a duration"},
        {"1.2.3s", "not a duration"},
        {"1 s", "not a duration"},
        {"1m30", "not a duration"},
        {"1e3s", "not a duration"},
        {"forever", "not a duration"},
    };
    char fault[DURATION_FAULT_SIZE];
    duration value;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ck_assert_msg(!duration_parse(text_of(cases[i][0]), &value, fault), "%s", cases[i][0]);
        assert_contains(fault, cases[i][1]);
    }
}
END_TEST

START_TEST(yes_and_no_have_three_spellings)
{
    static const char *const spellings[] = {"no", "YES", "False", "true", "0", "1"};
    bool value;

    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        ck_assert(yes_no_parse(text_of(spellings[i]), &value));
        ck_assert_int_eq(value, i % 2);
    }
    ck_assert(!yes_no_parse(TEXT(""), &value));
    ck_assert(!yes_no_parse(TEXT("y"), &value));
    ck_assert(!yes_no_parse(TEXT("yes\0"), &value));
    ck_assert(!yes_no_parse(TEXT("\x11"), &value));
}
END_TEST

START_TEST(names_are_printable_utf8)
{
    static const char *const controls[] = {"a\tb", "\x1b[0m", "\x7f", "\xc2\x85"};
    static const char *const broken[] = {"\xff", "caf\xc3", "\xc0\x80", "\xed\xa0\x80"};
    char longest[LOCK_NAME_MAX + 1];

    memset(longest, 'n', sizeof longest);
    ck_assert_ptr_null(lock_name_fault(TEXT("caf\xc3\xa9 \xf0\x9f\x94\x92 \"=\\")));
    ck_assert_ptr_null(lock_name_fault((struct text){longest, LOCK_NAME_MAX}));
    assert_contains(lock_name_fault((struct text){longest, sizeof longest}), "512 bytes");
    assert_contains(lock_name_fault(TEXT("")), "empty");
    assert_contains(lock_name_fault(TEXT("a\0b")), "control");
    for (size_t i = 0; i < COUNT_OF(controls); i++)
        assert_contains(lock_name_fault(text_of(controls[i])), "control");
    for (size_t i = 0; i < COUNT_OF(broken); i++)
        assert_contains(lock_name_fault(text_of(broken[i])), "UTF-8");
}
END_TEST

START_TEST(error_codes_are_read_back)
{
    enum error_code code;

    for (unsigned i = 0; i < ERROR_CODE_COUNT; i++) {
        ck_assert(error_code_parse(text_of(error_code_name((enum error_code)i)), &code));
        ck_assert_int_eq(code, i);
    }
    ck_assert(!error_code_parse(TEXT("NEWER"), &code));
}
END_TEST

static struct frame frame;

/* The tag and the words, each followed by a bar. */
static const char *words_of(const char *request)
{
    const char *joined;

    ck_assert_int_eq(frame_read(&frame, text_of(request), REQUEST_SIZE_MAX), FRAME_COMPLETE);
    if (frame.fault != NULL)
        return frame.fault;
    joined = formatted("%.*s|", TEXT_ARGS(frame.tag));
    for (size_t i = 0; i < frame.word_count; i++)
        joined = formatted("%s%.*s|", joined, TEXT_ARGS(frame.words[i]));
    return joined;
}

START_TEST(a_line_splits_into_words)
{
    ck_assert_str_eq(words_of(" \ta  b\t c \r\nnext"), "|a|b|c|");
    ck_assert_str_eq(words_of("@7 a @b\n"), "@7|a|@b|");
    ck_assert_str_eq(words_of("\"a b\" k=\"c \\\"d\\\" \\\\\" \"\"\n"), "|a b|k=c \"d\" \\||");
    ck_assert_str_eq(words_of("c:\\dir\n"), "|c:\\dir|");
    ck_assert_str_eq(words_of("\r\n"), "|");
}
END_TEST

START_TEST(broken_quoting_is_explained)
{
    assert_contains(words_of("a \"b\n"), "never closed");
    assert_contains(words_of("a \"b\\\n"), "escape");
    assert_contains(words_of("a \"\\n\"\n"), "escape");
    assert_contains(words_of("a b\"c\"\n"), "inside a word");
    assert_contains(words_of("a k=v=\"c\"\n"), "inside a word");
    assert_contains(words_of("a \"b\"c\n"), "closing quote");
    assert_contains(words_of("@ a\n"), "tag");
}
END_TEST

START_TEST(any_written_word_is_read_back)
{
    static const char alphabet[] = "a \t\"\\=";
    unsigned seed = 1;

    for (int round = 0; round < 2000; round++) {
        char bytes[8];
        struct text word = {bytes, (size_t)rand_r(&seed) % sizeof bytes};
        struct buffer line = {0};

        for (size_t i = 0; i < word.size; i++)
            bytes[i] = alphabet[(size_t)rand_r(&seed) % (sizeof alphabet - 1)];
        word_write(&line, word);
        buffer_add(&line, TEXT(" k="));
        word_write(&line, word);
        buffer_add(&line, TEXT("\n"));
        ck_assert_int_eq(frame_read(&frame, buffer_text(&line), REQUEST_SIZE_MAX), FRAME_COMPLETE);
        ck_assert(frame.fault == NULL && frame.word_count == 2);
        ck_assert(text_equal(frame.words[0], word));
        ck_assert(
            text_equal((struct text){frame.words[1].data + 2, frame.words[1].size - 2}, word));
        buffer_free(&line);
    }
}
END_TEST

START_TEST(an_array_is_partial_until_its_last_byte)
{
    const char *array = "*3\r\n$4\r\nPING\r\n$0\r\n\r\n$4\r\n\"\r\n \r\n";

    for (size_t size = 1; size < strlen(array); size++)
        ck_assert_int_eq(frame_read(&frame, (struct text){array, size}, 100), FRAME_PARTIAL);
    ck_assert_str_eq(words_of(formatted("%s*1", array)), "|PING||\"\r\n |");
    ck_assert_uint_eq(frame.size, strlen(array));
    ck_assert_int_eq(frame.framing, FRAMING_RESP);
}
END_TEST

START_TEST(a_stream_that_cannot_be_followed_is_refused_early)
{
    static const char *const broken[] = {"*x",   "*-1\r\n",  "*\r\n",
                                         "*1\n", "*1\r\n:1", "*1\r\n$1\r\nab"};
    static const char *const too_long[] = {"*99999", "*1\r\n$41", "*000000000000000000000",
                                           "0123456789012345678901234567890123456789\n"};

    for (size_t i = 0; i < COUNT_OF(broken); i++)
        ck_assert_int_eq(frame_read(&frame, text_of(broken[i]), 40), FRAME_BROKEN);
    for (size_t i = 0; i < COUNT_OF(too_long); i++)
        ck_assert_int_eq(frame_read(&frame, text_of(too_long[i]), 40), FRAME_TOO_LONG);
    ck_assert_int_eq(frame_read(&frame, text_of(too_long[3]), 41), FRAME_COMPLETE);
}
END_TEST

START_TEST(numbers_are_spelled_as_printf_does)
{
    char space[NUMBER_DIGITS_MAX];

    for (uint64_t power = 1; power != 0; power = power <= UINT64_MAX / 10 ? 10 * power : 0) {
        const uint64_t numbers[] = {power - 1, power, power + 7, UINT64_MAX / power};

        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            ck_assert(text_equal(text_from_number(space, numbers[i]),
                                 text_of(formatted("%" PRIu64, numbers[i]))));
    }
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF(
        "protocol", numbers_are_spelled_as_printf_does, durations_are_read_and_spelled_exactly,
        a_bad_duration_is_explained, yes_and_no_have_three_spellings, names_are_printable_utf8,
        error_codes_are_read_back, a_line_splits_into_words, broken_quoting_is_explained,
        any_written_word_is_read_back, an_array_is_partial_until_its_last_byte,
        a_stream_that_cannot_be_followed_is_refused_early);
}
