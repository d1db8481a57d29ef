/* What is stored. The texts here are as released daemons wrote them; every later one must read
 * them. */
#include "store/lease_record.h"
#include "store/log_entry.h"
#include "store/state_file.h"
#include "support/suite.h"

static struct position position;
static struct leader_record record;
static struct roster roster;
static struct node_state state;
static struct stored_lease stored;
static uint64_t format;

static struct text padded(const char *content)
{
    return text_of(formatted("%-*s", STATE_FILE_SIZE, content));
}

START_TEST(a_lease_is_read_whole)
{
    ck_assert(lease_record_read(1798880000000033,
                                TEXT("ttl=1\tand=b c\tttl=30000\tend=95000\tsince=61000\t"
                                     "peer=[::1]:9\tuser=ops\towner=a \"b\"\tid=0123456789abcdef\t"
                                     "waited=4\trenewed=65000\tkeep_until=99000\thard_end=200000\t"
                                     "shared=1\trevoked=1"),
                                TEXT(""), &stored));
    ck_assert(stored.name_count == 2 && text_equal(stored.names[0], TEXT("ttl=1")) &&
              text_equal(stored.names[1], TEXT("b c")));
    ck_assert(stored.view.ttl == 30 * SECOND && stored.view.promised == 95 * SECOND &&
              stored.view.binding.until == 99 * SECOND && stored.view.hard_end == 200 * SECOND);
    ck_assert(stored.view.kind == LOCK_SHARED && stored.view.revoked &&
              text_equal(stored.view.owner, TEXT("a \"b\"")));
}
END_TEST

START_TEST(the_first_format_is_read_whole)
{
    ck_assert(format_1_read(TEXT("epoch=9\tseq=3\tclock=60000\ttable=8\trev=2\ttoken=11"),
                            TEXT("daemon=5\taddress=h:1\tincomplete=1\tnot_before=70000\t"
                                 "max_ttl=60000\tredis=p:1\trun_id=r\treplid=i\tmajority=1\n"
                                 "node=p:1\trun_id=r\tfull_syncs=2"),
                            &position, &record));
    ck_assert(position.clock == MINUTE && position.version.epoch == 8 &&
              position.version.revision == 2 && position.last_token == 11);
    ck_assert(position.log.incomplete && position.log.old_fields == OLD_FIELDS_IN_USE);
    ck_assert(record.limits.max_ttl == MINUTE && record.quorum.enforced &&
              record.quorum.voters[0].full_syncs == 2);

    ck_assert(roster_read(TEXT("daemon=5\tled=8\ttable=8\trev=3\tmax_ttl=1\tanswers=9\ndaemon=7"),
                          &roster));
    ck_assert(roster.count == 2 && roster_find(&roster, 5)->seen.epoch == 8);

    ck_assert_ptr_null(state_file_read(padded("picket-state 1\ndaemon=5\tled=8\ttable=8\trev=2\n"),
                                       &state, &format));
    ck_assert(format == 1 && state.led == 8 && state.seen.epoch == 8 && state.seen.revision == 2);
}
END_TEST

START_TEST(the_second_format_is_read_whole)
{
    struct log_entry entry;
    struct lease_ending ending;

    ck_assert(position_read(TEXT("epoch=9\trev=3\tseq=6\tclock=60000\ttable=8\ttoken=11\tlog=7\t"
                                 "oldest=1\tfirst=2\tnext=3\tsum=77\tbytes=584\tincomplete=1"),
                            &position));
    ck_assert(position.version.epoch == 9 && position.term == 8 && position.log.id == 7 &&
              position.log.first == 2 && position.log.sum == 77 && position.log.incomplete);

    ck_assert(
        leader_record_read(TEXT("daemon=5\tprocess=6\tmax_ttl=5000\tswitchover=1000\tgrace=1\t"
                                "reclaims_from=61000\tgrace_ends=67000\tgrace_epoch=4\t"
                                "blocked_from=3\nnode=p:1\nheir=12\nheir=13"),
                           &record));
    ck_assert(record.grace.on && record.grace.ends == 67 * SECOND && record.grace_epoch == 4 &&
              record.limits.switchover == SECOND && record.quorum.count == 1 &&
              record.heirs.count == 2 && heir_list_has(&record.heirs, 13));

    struct text text = TEXT("previous=17999936740971842888\tsum=7721959178371339896\n"
                            "-1798902420646134\tc\treason=expired\tat=3326156");

    ck_assert(!log_entry_open(&entry, 3, text));
    ck_assert(log_entry_open(&entry, 2, text));
    ck_assert_int_eq(log_entry_take(&entry, &stored, &ending), LOGGED_ENDING);
    ck_assert(ending.token == 1798902420646134 && ending.reason == LEASE_EXPIRED &&
              text_equal(ending.name, TEXT("c")) && ending.at == 3326156 * MILLISECOND);
}
END_TEST

START_TEST(a_line_may_refer_to_those_above_it)
{
    struct lease_ending ending;
    struct log_entry entry = {.changes = TEXT("+500\ta\tcall=7\tid=x\tttl=30\tend=95\towner=\"\n"
                                              "-400\t\"\treason=expired\tat=60\n"
                                              "+~101\tttl=5\tand=\"\t\"\n"
                                              "-~2\treason=released\t\"")};

    ck_assert_int_eq(log_entry_take(&entry, &stored, &ending), LOGGED_LEASE);
    ck_assert(stored.view.stamp == 7 && text_equal(stored.view.id, TEXT("x")));
    ck_assert_int_eq(log_entry_take(&entry, &stored, &ending), LOGGED_ENDING);
    ck_assert(text_equal(ending.name, TEXT("\"")));
    ck_assert_int_eq(log_entry_take(&entry, &stored, &ending), LOGGED_LEASE);
    ck_assert(stored.view.token == 501 && stored.view.stamp == 0 && stored.view.id.size == 0);
    ck_assert(stored.name_count == 2 && text_equal(stored.names[0], TEXT("ttl=5")) &&
              text_equal(stored.names[1], TEXT("\"")));
    ck_assert(stored.view.ttl == 30 * MILLISECOND && stored.view.promised == 95 * MILLISECOND &&
              text_equal(stored.view.owner, TEXT("\"")));
    ck_assert_int_eq(log_entry_take(&entry, &stored, &ending), LOGGED_ENDING);
    ck_assert(ending.token == 503 && text_equal(ending.name, TEXT("reason=released")) &&
              ending.reason == LEASE_EXPIRED && ending.at == 60 * MILLISECOND);
}
END_TEST

START_TEST(a_first_line_has_nothing_to_refer_to)
{
    const char *const lines[] = {"+~1\ta\tttl=1\tend=1", "+1\ta\t\"", "-1\ta\t\""};
    struct lease_ending ending;

    for (size_t i = 0; i < COUNT_OF(lines); i++)
        ck_assert_int_eq(
            log_entry_take(&(struct log_entry){.changes = text_of(lines[i])}, &stored, &ending),
            LOGGED_NONSENSE);
}
END_TEST

START_TEST(a_lease_that_was_tampered_with_is_refused)
{
    ck_assert(lease_record_read(1, TEXT("a\tttl=1\tend=1\towner=b"), TEXT(""), &stored));
    ck_assert(!lease_record_read(1, TEXT("a\tttl=1\tend=1\towner=b\nOK"), TEXT(""), &stored));
    ck_assert(!lease_record_read(1, TEXT("a\tttl=1"), TEXT(""), &stored));
    ck_assert(!lease_record_read(1, TEXT("a\tttl=1\tend=1\tlimit=2\tslot=2"), TEXT(""), &stored));
}
END_TEST

START_TEST(the_longest_state_fits_and_a_newer_or_damaged_file_is_refused)
{
    const token most = TOKEN_LIMIT - 1;
    struct buffer out = {0};

    state = (struct node_state){UINT64_MAX,
                                most,
                                most,
                                {most, UINT64_MAX},
                                most,
                                most,
                                {FOREVER / 8 - SECOND, FOREVER / 8 - SECOND},
                                UINT32_MAX,
                                most,
                                most,
                                most,
                                most,
                                most,
                                {UINT64_MAX, UINT64_MAX}};
    state_file_write(&out, &state);
    ck_assert_uint_eq(buffer_size(&out), STATE_FILE_SIZE);
    ck_assert_ptr_null(state_file_read(buffer_text(&out), &state, &format));
    ck_assert(format == 2 && state.file.birth == UINT64_MAX);

    assert_contains(state_file_read((struct text){out.data, 60}, &state, &format), "damaged");
    assert_contains(state_file_read(TEXT("picket-state 3\nanything"), &state, &format),
                    "newer format");
    buffer_free(&out);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("formats", a_lease_is_read_whole, the_first_format_is_read_whole,
                    the_second_format_is_read_whole, a_line_may_refer_to_those_above_it,
                    a_first_line_has_nothing_to_refer_to, a_lease_that_was_tampered_with_is_refused,
                    the_longest_state_fits_and_a_newer_or_damaged_file_is_refused);
}
