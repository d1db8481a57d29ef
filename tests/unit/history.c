/* What the service remembers: ended leases, contended names and unconfirmed audit records. */
#include <stdlib.h>

#include "core/audit_queue.h"
#include "core/contention.h"
#include "core/history.h"
#include "support/suite.h"

static char filler[LOCK_NAME_MAX];

/* Everything about a lease follows from its token, so that a reader can tell damage. */
static struct past_lease lease_for(token number, struct text names[LEASE_NAMES_MAX])
{
    size_t count = number % 97 == 0 ? LEASE_NAMES_MAX : 1 + number % 2;

    memset(filler, 'x', sizeof filler);
    for (size_t i = 0; i + 1 < count; i++)
        names[i] = (struct text){filler, count == 2 ? 1 + number % 300 : LOCK_NAME_MAX};
    names[count - 1] = TEXT("common");
    return (struct past_lease){.view = {.token = number,
                                        .owner = {filler, number % OWNER_MAX},
                                        .user = TEXT("user"),
                                        .waited = (duration)number},
                               .reason = (enum lease_end)(number % LEASE_WITHDRAWN),
                               .names = names,
                               .name_count = count};
}

static bool check_next(void *context, const struct past_lease *lease)
{
    token *next = context;
    struct text names[LEASE_NAMES_MAX];
    struct past_lease wanted = lease_for((*next)--, names);

    if (lease->view.token != wanted.view.token || lease->view.waited != wanted.view.waited ||
        lease->reason != wanted.reason || lease->name_count != wanted.name_count ||
        !text_equal(lease->names[0], names[0]) ||
        !text_equal(lease->view.owner, wanted.view.owner) ||
        !text_equal(lease->view.user, wanted.view.user))
        ck_abort_msg("lease %" PRIu64 " is damaged", wanted.view.token);
    return true;
}

START_TEST(the_ring_keeps_exactly_the_newest_leases_intact)
{
    struct history *history = history_new(HISTORY_SIZE_MIN);
    struct text names[LEASE_NAMES_MAX];
    enum lease_end reason;

    for (token newest = 1; newest <= 3000; newest++) {
        struct past_lease lease = lease_for(newest, names);
        token forgotten = newest;

        history_add(history, &lease);
        history_visit(history, TEXT("common"), check_next, &forgotten);
        ck_assert_uint_lt(forgotten, newest);
        ck_assert(!history_find(history, TEXT("common"), forgotten, &reason));
        ck_assert(history_find(history, TEXT("common"), forgotten + 1, &reason));
        ck_assert_uint_eq(reason, (forgotten + 1) % LEASE_WITHDRAWN);
        ck_assert(!history_find(history, TEXT("other"), newest, &reason));
    }
    history_free(history);
}
END_TEST

START_TEST(a_hot_name_stands_out_from_noise_and_fades)
{
    struct contention *contention = contention_new(&(struct hash_key){{1}});
    struct contended ranked[CONTENTION_SLOTS];
    char space[NUMBER_DIGITS_MAX];

    for (uint64_t i = 0; i < 20000; i++)
        contention_note(contention, i % 20 == 0 ? TEXT("hot") : text_from_number(space, i), 0);
    ck_assert_uint_gt(contention_rank(contention, ranked, 0), 0);
    ck_assert(text_equal(ranked[0].name, TEXT("hot")));

    uint64_t conflicts = ranked[0].conflicts;

    ck_assert(conflicts > 800 && conflicts <= 1000);
    contention_rank(contention, ranked, 10 * SECOND);
    ck_assert_uint_eq(ranked[0].conflicts, conflicts / 2);
    ck_assert_uint_eq(contention_rank(contention, ranked, 2 * MINUTE), 0);
    contention_free(contention);
}
END_TEST

static const char *audited = "";

static void note_record(void *context, struct text record)
{
    const char *json = formatted("%.*s", TEXT_ARGS(record));

    (void)context;
    audited = formatted("%s%c%d ", audited, strstr(json, "\"grant\"") != NULL ? '+' : '-',
                        (int)strtol(strstr(json, "\"token\":") + 8, NULL, 10));
}

static void add_record(struct audit_queue *queue, token number, bool ended, ticket commit)
{
    struct text names[LEASE_NAMES_MAX];
    struct past_lease lease = lease_for(number, names);

    audit_queue_add(queue, &lease, ended, 0, commit);
}

START_TEST(only_confirmed_grants_and_their_endings_are_audited)
{
    struct audit_queue queue = {0};

    add_record(&queue, 1, false, 10);
    add_record(&queue, 2, false, 11);
    add_record(&queue, 1, true, 12);
    add_record(&queue, 2, true, 13);
    audit_queue_confirm(&queue, 9, note_record, NULL);
    ck_assert_str_eq(audited, "");
    audit_queue_confirm(&queue, 10, note_record, NULL);
    ck_assert_str_eq(audited, "+1 ");
    audit_queue_withdraw(&queue);
    add_record(&queue, 3, false, 14);
    audit_queue_confirm(&queue, 14, note_record, NULL);
    ck_assert_str_eq(audited, "+1 -1 +3 ");
    audit_queue_clear(&queue);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("history", the_ring_keeps_exactly_the_newest_leases_intact,
                    a_hot_name_stands_out_from_noise_and_fades,
                    only_confirmed_grants_and_their_endings_are_audited);
}
