#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/log.h"
#include "support/support.h"

static int log_pipe[2];

static void capture(enum log_level level, enum log_format format)
{
    ck_assert_int_eq(pipe(log_pipe), 0);
    ck_assert_int_eq(dup2(log_pipe[1], STDERR_FILENO), STDERR_FILENO);
    ck_assert_int_eq(fcntl(log_pipe[0], F_SETFL, O_NONBLOCK), 0);
    log_configure(level, format);
}

/* What was logged since the last call. */
static const char *logged(void)
{
    static char text[1 << 21];
    ssize_t size = read(log_pipe[0], text, sizeof text - 1);

    text[size > 0 ? size : 0] = '\0';
    return text;
}

static const char *after_time(const char *line)
{
    return line + strlen("2027-01-02T03:04:05.678Z ");
}

START_TEST(only_lines_up_to_the_level_appear)
{
    capture(LEVEL_WARNING, LOG_FORMAT_TEXT);
    log_info("unseen");
    log_warning("%d left", 3);
    ck_assert_str_eq(after_time(logged()), "warning: 3 left\n");
}
END_TEST

START_TEST(a_message_cannot_forge_a_line_or_steer_a_terminal)
{
    capture(LEVEL_INFO, LOG_FORMAT_TEXT);
    log_info("%s", "caf\xc3\xa9\n\x1b[2J\xc2\x9b\xff\xe2\x80\xa8");
    ck_assert_str_eq(after_time(logged()),
                     "info: caf\xc3\xa9\\x0a\\x1b[2J\\xc2\\x9b\\xff\\xe2\\x80\\xa8\n");
}
END_TEST

START_TEST(no_character_hides_or_reorders_text)
{
    const char *const deceivers[] = {"\xe2\x80\xa9", "\xe2\x80\xae", "\xe2\x81\xa7",
                                     "\xe2\x80\x8f", "\xd8\x9c",     "\xe2\x80\x8b",
                                     "\xef\xbb\xbf", "\xc2\x85",     "\xf3\xa0\x81\x81"};
    const char *const honest =
        "\u0646\u0627\u0645\u0647\u200c\u0647\u0627 \U0001f469\u200d\U0001f4bb";

    capture(LEVEL_INFO, LOG_FORMAT_TEXT);
    for (size_t i = 0; i < COUNT_OF(deceivers); i++) {
        log_info("%s", deceivers[i]);
        assert_contains(logged(), formatted("info: \\x%02x", (unsigned char)deceivers[i][0]));
    }
    log_info("%s", honest);
    assert_contains(logged(), honest);
}
END_TEST

static const char *json_message(const char *line)
{
    json_t *object = json_loads(line, 0, NULL);
    const char *message;

    ck_assert_msg(object != NULL, "not JSON: %.200s", line);
    ck_assert_pstr_eq(json_string_value(json_object_get(object, "level")), "error");
    message = formatted("%s", json_string_value(json_object_get(object, "message")));
    json_decref(object);
    return message;
}

START_TEST(json_lines_stay_json_whatever_the_message)
{
    char quotes[5000] = "";
    const char *line;

    capture(LEVEL_INFO, LOG_FORMAT_JSON);
    log_error("%s", "say \"hi\"\\\n\xff");
    ck_assert_str_eq(json_message(logged()), "say \"hi\"\\\\x0a\\xff");

    memset(quotes, '"', sizeof quotes - 1);
    log_error("%s", quotes);
    line = logged();
    ck_assert_uint_le(strlen(line), PIPE_BUF);
    assert_contains(json_message(line), "\"\"\"...");
}
END_TEST

START_TEST(a_stalled_reader_loses_lines_and_is_told_how_many)
{
    capture(LEVEL_INFO, LOG_FORMAT_TEXT);
    while (log_dropped() < 7)
        log_info("%01000d", 0);
    (void)logged();
    log_info("back");
    assert_contains(logged(), "warning: dropped 7 log lines");
    log_info("again");
    ck_assert_str_eq(after_time(logged()), "info: again\n");
}
END_TEST

START_TEST(the_journal_gets_a_priority_instead_of_a_time)
{
    struct stat status;

    capture(LEVEL_INFO, LOG_FORMAT_TEXT);
    ck_assert_int_eq(fstat(STDERR_FILENO, &status), 0);
    (void)setenv("JOURNAL_STREAM",
                 formatted("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino), 1);
    log_configure(LEVEL_INFO, LOG_FORMAT_TEXT);
    log_error("broken");
    ck_assert_str_eq(logged(), "<3>error: broken\n");
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("log", only_lines_up_to_the_level_appear,
                    a_message_cannot_forge_a_line_or_steer_a_terminal,
                    no_character_hides_or_reorders_text, json_lines_stay_json_whatever_the_message,
                    a_stalled_reader_loses_lines_and_is_told_how_many,
                    the_journal_gets_a_priority_instead_of_a_time);
}
