/* Counting Sentinels, in orders of events that real processes cannot be made to keep. */
#include "discovery/discovery.h"

#include "support/suite.h"

#define LINES_MAX 8

/* Each Sentinel's address is one letter, and its id at first the same. */
struct fake_sentinel {
    const char *id;
    const char *knows; /* the letters of the others */
    const char *names; /* its primary */
    bool down;
    bool slow; /* it holds its answers back */
};

static struct fake_sentinel sentinels[26];

static struct line {
    struct probe *probe;
    struct fake_sentinel *sentinel;
    unsigned questions;
} lines[LINES_MAX];

static struct discovery *discovery;
static mono_time now;
static unsigned primary_questions;
static const char *outcome; /* of the last check, or of the connection */

static void connect_primary(void *context, const struct endpoint *target, bool asking)
{
    (void)context;
    (void)asking;
    ck_assert_str_eq(target->host, "old");
}

static void ask_primary(void *context, unsigned questions)
{
    (void)context;
    primary_questions = questions;
}

static void disconnect_primary(void *context)
{
    ask_primary(context, 0);
}

static void *open_line(void *context, struct probe *probe, const struct endpoint *target,
                       bool is_sentinel)
{
    struct line *line = lines;

    (void)context;
    ck_assert(is_sentinel);
    while (line->probe != NULL)
        ck_assert(++line < lines + LINES_MAX);
    *line = (struct line){probe, &sentinels[target->host[0] - 'a'], 0};
    return line;
}

static void ask_line(void *context, void *line, unsigned questions)
{
    (void)context;
    ((struct line *)line)->questions = questions;
}

static void close_line(void *context, void *line)
{
    (void)context;
    *(struct line *)line = (struct line){0};
}

static void on_up(void *context, const struct primary *primary)
{
    (void)context;
    (void)primary;
    outcome = "up";
}

static void on_down(void *context, const char *why)
{
    (void)context;
    outcome = formatted("down: %s", why);
}

static void on_checked(void *context, const struct topology_report *report)
{
    static const char *const words[] = {"confirmed", "uncontested: ", "unconfirmed: "};

    (void)context;
    outcome = formatted("%s%s", words[report->confirmation], report->why);
}

static void answer_as(const struct fake_sentinel *sentinel, struct line *line)
{
    struct answer answer = {.questions = line->questions, .vote.port = 1, .group.nodes = 3};

    strcpy(answer.vote.host, sentinel->names);
    strcpy(answer.group.own_id, sentinel->id);
    for (const char *other = sentinel->knows; *other != '\0'; other++)
        answer.group.others[answer.group.other_count++] =
            (struct other_sentinel){{*other}, {1, {*other}}};
    line->questions = 0;
    discovery_answered(discovery, line->probe, &answer, now);
}

static void let_pass(duration time)
{
    for (mono_time end = now + time; now < end; now += 10 * MILLISECOND) {
        struct answer answer = {primary_questions, true,
                                .facts.primary = {.run_id = "r", .replid = "h"}};

        primary_questions = 0;
        if (answer.questions != 0)
            discovery_primary_answered(discovery, &answer, now);
        for (struct line *line = lines; line < lines + LINES_MAX; line++) {
            if (line->questions == 0 || line->sentinel->slow)
                continue;
            if (line->sentinel->down)
                discovery_failed(discovery, line->probe, "it is down", now);
            else
                answer_as(line->sentinel, line);
        }
        if (discovery_due(discovery) <= now)
            discovery_tick(discovery, now);
    }
}

static const char *check(void)
{
    outcome = "pending";
    discovery_check(discovery, now);
    let_pass(300 * MILLISECOND);
    return outcome;
}

static struct fake_sentinel *sentinel(char letter)
{
    return &sentinels[letter - 'a'];
}

static void release(void *context)
{
    discovery_free(context);
}

/* Starts a group of Sentinels, and a daemon that lists only the first. */
static void start(const char *letters)
{
    static const struct discovery_host host = {.connect = connect_primary,
                                               .ask_primary = ask_primary,
                                               .disconnect = disconnect_primary,
                                               .open = open_line,
                                               .ask = ask_line,
                                               .close = close_line,
                                               .up = on_up,
                                               .down = on_down,
                                               .checked = on_checked};

    for (int i = 0; letters[i] != '\0'; i++)
        *sentinel(letters[i]) =
            (struct fake_sentinel){.id = formatted("%c", letters[i]),
                                   .knows = formatted("%.*s%s", i, letters, letters + i + 1),
                                   .names = "old"};
    discovery = discovery_new(
        &(struct discovery_options){&(struct endpoint){1, "a"}, 1, .sentinels = true}, &host);
    fixture_defer(release, discovery);
    let_pass(SECOND);
    ck_assert_str_eq(check(), "confirmed");
}

START_TEST(an_answer_that_was_already_on_its_way_confirms_nothing)
{
    start("a");
    sentinel('a')->slow = true;
    let_pass(300 * MILLISECOND);
    ck_assert_str_eq(check(), "pending");
    answer_as(sentinel('a'), &lines[0]);
    ck_assert_str_eq(outcome, "pending");
    answer_as(sentinel('a'), &lines[0]);
    ck_assert_str_eq(outcome, "confirmed");
}
END_TEST

START_TEST(a_sentinel_that_forgets_the_others_is_no_majority)
{
    start("abc");
    sentinel('b')->down = sentinel('c')->down = true;
    sentinel('a')->knows = "";
    let_pass(MINUTE);
    assert_contains(check(), "uncontested");
    assert_contains(outcome, "(2 of 3)");
}
END_TEST

START_TEST(sentinels_that_a_majority_has_forgotten_no_longer_count)
{
    start("abcde");
    sentinel('d')->down = sentinel('e')->down = true;
    sentinel('a')->knows = "bc";
    sentinel('b')->knows = "ac";
    sentinel('c')->knows = "ab";
    let_pass(10 * SECOND);
    sentinel('c')->down = true;
    ck_assert_str_eq(check(), "confirmed");
}
END_TEST

START_TEST(a_stranger_at_a_learned_address_has_no_vote)
{
    start("abc");
    sentinel('b')->down = sentinel('c')->down = true;
    let_pass(SECOND);
    *sentinel('b') = (struct fake_sentinel){.id = "x", .knows = "yz", .names = "old"};
    let_pass(SECOND);
    assert_contains(check(), "another Sentinel has taken its address");
}
END_TEST

START_TEST(a_vote_for_another_primary_stands_when_all_fall_silent)
{
    start("abc");
    sentinel('c')->names = "new";
    ck_assert_str_eq(check(), "confirmed");
    sentinel('a')->down = sentinel('b')->down = sentinel('c')->down = true;
    assert_contains(check(), "down: ");
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("discovery", an_answer_that_was_already_on_its_way_confirms_nothing,
                    a_sentinel_that_forgets_the_others_is_no_majority,
                    sentinels_that_a_majority_has_forgotten_no_longer_count,
                    a_stranger_at_a_learned_address_has_no_vote,
                    a_vote_for_another_primary_stands_when_all_fall_silent);
}
