#include "checker.h"

#include <stdlib.h>

#include "base/memory.h"

#define DESCRIBED_MAX 20

/* An answer this quick shows when a leader served. A longer gap between two may have had none. */
#define PROMPT (100 * MILLISECOND)
#define OUTAGE_MIN (300 * MILLISECOND)

/* Covers a change of leader that was too quick to show as an outage. */
#define EXPIRY_SLACK (500 * MILLISECOND)

typedef const struct operation *entry;

struct checker {
    const struct history *history;
    FILE *out;
    struct findings findings;
    entry *grants;
    size_t grant_count;
    mono_time *served; /* in order */
    size_t served_count;
};

static void report(struct checker *checker, enum violation kind, const char *what, entry first,
                   entry second)
{
    checker->findings.violations[kind]++;
    if (++checker->findings.violation_count > DESCRIBED_MAX || checker->out == NULL)
        return;
    (void)fprintf(checker->out, "VIOLATION: %s\n", what);
    if (first != NULL)
        operation_print(first, checker->out);
    if (second != NULL)
        operation_print(second, checker->out);
}

static int by_token(const void *left, const void *right)
{
    token a = (*(const entry *)left)->token, b = (*(const entry *)right)->token;

    return (a > b) - (a < b);
}

static int by_time(const void *left, const void *right)
{
    mono_time a = *(const mono_time *)left, b = *(const mono_time *)right;

    return (a > b) - (a < b);
}

static void collect(struct checker *checker)
{
    for (size_t i = 0; i < checker->history->count; i++) {
        entry operation = &checker->history->operations[i];
        enum verdict verdict = operation->verdict;

        checker->findings.verdicts[verdict]++;
        if (verdict == VERDICT_ERROR)
            report(checker, VIOLATION_ERROR, "a valid request was refused", operation, NULL);
        if (verdict != VERDICT_GRANTED)
            continue;
        checker->grants[checker->grant_count++] = operation;
        if (operation->answered_at - operation->asked_at < PROMPT)
            checker->served[checker->served_count++] = operation->asked_at;
    }
    qsort(checker->grants, checker->grant_count, sizeof(entry), by_token);
    qsort(checker->served, checker->served_count, sizeof(mono_time), by_time);
}

static void check_tokens(struct checker *checker)
{
    entry last_asked = NULL;

    for (size_t i = 0; i < checker->grant_count; i++) {
        entry grant = checker->grants[i];

        if (grant->token == 0 || grant->token >= TOKEN_LIMIT)
            report(checker, VIOLATION_TOKEN_ORDER, "a token is out of range", grant, NULL);
        else if (i > 0 && grant->token == checker->grants[i - 1]->token)
            report(checker, VIOLATION_TOKEN_ORDER, "a token was given twice",
                   checker->grants[i - 1], grant);
        else if (last_asked != NULL && grant->answered_at < last_asked->asked_at)
            report(checker, VIOLATION_TOKEN_ORDER, "a later request got a lower token", grant,
                   last_asked);
        if (last_asked == NULL || grant->asked_at > last_asked->asked_at)
            last_asked = grant;
    }
}

/* A release counts from its start, whether or not it was ever answered. */
static mono_time surely_held_until(entry grant)
{
    return grant->releasing_at != 0 ? time_min(grant->releasing_at, grant->safe_until)
                                    : grant->safe_until;
}

static void check_follows(struct checker *checker, entry earlier, entry grant)
{
    if (earlier != NULL && grant->answered_at < surely_held_until(earlier))
        report(checker, VIOLATION_OVERLAP, "two conflicting leases overlap", earlier, grant);
}

/* In token order, each grant must come after the end of every earlier lease that conflicts. */
static void check_name(struct checker *checker, size_t name)
{
    entry reader = NULL, writers[SLOT_COUNT] = {0}; /* those that ended last */

    for (size_t i = 0; i < checker->grant_count; i++) {
        entry grant = checker->grants[i];
        int slot = name == SEMAPHORE_NAME ? grant->slot : 0;

        if ((grant->names & 1U << name) == 0)
            continue;
        if (slot < 0 || slot >= SLOT_COUNT) {
            report(checker, VIOLATION_OVERLAP, "a slot is beyond the limit", grant, NULL);
            continue;
        }
        check_follows(checker, writers[slot], grant);
        if (!grant->shared)
            check_follows(checker, reader, grant);

        entry *last = grant->shared ? &reader : &writers[slot];

        if (*last == NULL || surely_held_until(grant) > surely_held_until(*last))
            *last = grant;
    }
}

/* The part of an interval in which the history does not show a leader at work. */
static duration outage_within(const struct checker *checker, mono_time from, mono_time to)
{
    duration outage = 0;

    for (size_t i = 0; i <= checker->served_count; i++) {
        mono_time start = i > 0 ? checker->served[i - 1] : -FOREVER;
        mono_time end = i < checker->served_count ? checker->served[i] : FOREVER;

        if (end - start >= OUTAGE_MIN)
            outage += time_max(0, time_min(end, to) - time_max(start, from));
    }
    return outage;
}

static void check_ending(struct checker *checker, entry grant)
{
    duration overstay = grant->alive_at - grant->answered_at - grant->fixed_ttl - EXPIRY_SLACK;

    checker->findings.lost_leases += grant->lost_at != 0 && grant->fixed_ttl == 0;
    checker->findings.timed_expiries += grant->lost_at != 0 && grant->fixed_ttl != 0;
    if (grant->lost_at != 0 && grant->lost_at < grant->safe_until)
        report(checker, VIOLATION_EARLY_END, "a lease ended before its deadline", grant, NULL);
    if (grant->fenced_at != 0 && grant->fenced_at < surely_held_until(grant))
        report(checker, VIOLATION_EARLY_END, "the store refused a rightful holder", grant, NULL);
    if ((grant->released_at != 0 && grant->alive_at > grant->released_at) ||
        (grant->lost_at != 0 && grant->alive_at > grant->lost_at))
        report(checker, VIOLATION_LATE_END, "a lease came back after its end", grant, NULL);
    else if (grant->fixed_ttl != 0 && overstay > 0 &&
             overstay > outage_within(checker, grant->answered_at, grant->alive_at))
        report(checker, VIOLATION_LATE_END, "a lease outlived its TTL", grant, NULL);
}

/* Only a request that was sent after the loss can have moved the deadline a whole TTL past it. */
static void count_survivors(struct checker *checker, entry grant)
{
    for (size_t i = 0; grant->job_ttl != 0 && i < checker->history->total_loss_count; i++) {
        mono_time loss = checker->history->total_losses[i];
        bool survived = grant->safe_until > loss + grant->job_ttl;

        if (grant->answered_at < loss && loss < grant->safe_until &&
            (survived || grant->releasing_at >= grant->safe_until)) {
            checker->findings.jobs_in_total_losses++;
            checker->findings.jobs_that_survived += survived;
        }
    }
}

static void check_resource(struct checker *checker, size_t resource)
{
    size_t value = fenced_value(checker->history, resource);
    size_t tried = 0, accepted = 0, refused = 0;

    for (size_t i = 0; i < checker->grant_count; i++) {
        tried += checker->grants[i]->writes_tried >> resource & 1;
        accepted += checker->grants[i]->writes_accepted >> resource & 1;
        refused += checker->grants[i]->writes_refused >> resource & 1;
    }
    checker->findings.accepted_writes += accepted;
    checker->findings.refused_writes += refused;
    if (value < accepted || value > tried - refused)
        report(checker, VIOLATION_LOST_WRITE, "a counter differs from its writes", NULL, NULL);
}

static void measure_outages(struct checker *checker)
{
    for (size_t i = 1; i < checker->served_count; i++) {
        duration gap = checker->served[i] - checker->served[i - 1];

        checker->findings.longest_outage = time_max(checker->findings.longest_outage, gap);
        checker->findings.total_outage += gap >= OUTAGE_MIN ? gap : 0;
    }
}

struct findings history_check(const struct history *history, FILE *out)
{
    struct checker checker = {
        .history = history,
        .out = out,
        .grants = must_resize(NULL, history->count + 1, sizeof(entry)),
        .served = must_resize(NULL, history->count + 1, sizeof(mono_time)),
    };

    collect(&checker);
    check_tokens(&checker);
    for (size_t name = 0; name < NAME_COUNT; name++)
        check_name(&checker, name);
    for (size_t i = 0; i < checker.grant_count; i++) {
        check_ending(&checker, checker.grants[i]);
        count_survivors(&checker, checker.grants[i]);
    }
    for (size_t resource = 0; resource < RESOURCE_COUNT; resource++)
        check_resource(&checker, resource);
    measure_outages(&checker);
    free(checker.grants);
    free(checker.served);
    return checker.findings;
}
