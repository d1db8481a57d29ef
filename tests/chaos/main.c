/*
 * Usage: chaos sentinel|cluster SECONDS SEED
 *
 * Runs real daemons, Redis and clients while things go wrong, and judges what the clients saw.
 * The verdict goes to standard output; the faults and the daemons' logs go to standard error. The
 * seed fixes the dice, but not how real processes race, so a run cannot be replayed exactly.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "ballast.h"
#include "checker.h"
#include "faults.h"
#include "worker.h"

#define TICK (50 * MILLISECOND)
#define IMPATIENT_PERCENT 30
#define SECONDS_MAX 86400

/* Time for a failover that needs a second vote, and then for a grace period. */
#define RECOVERY_SECONDS 90

/* A few jobs may all be unlucky, or the machine slow. This many cannot all have been. */
#define JOBS_TO_EXPECT_A_SURVIVOR 10

static struct stage stage;

static void show_logs(const char *failure)
{
    for (size_t i = 0; i < stage.member_count; i++)
        member_show_log(&stage.members[i]);
    if (failure != NULL)
        (void)printf("FAILED: %s\n", failure);
}

static void expect_no_crash(void)
{
    for (struct member *member = stage.members; member < stage.members + stage.member_count;
         member++)
        if (!member->unresponsive && !child_running(member_child(member)))
            fixture_fail("%s exited by itself, with %d", member->name,
                         child_wait(member_child(member)));
}

/* Whether each client has been granted one of the operations from number `first` on. */
static bool all_are_served(const struct history *history, size_t first)
{
    unsigned served = 0;

    for (size_t i = first; i < history->count; i++)
        if (history->operations[i].verdict == VERDICT_GRANTED)
            served |= 1U << history->operations[i].client;
    return served == (1U << CLIENT_COUNT) - 1;
}

/*
 * Most faults wait until clients have been served for a moment, or else one grace period would run
 * into the next and little would be tested. The others fall into the recovery from the last.
 */
static void make_trouble(duration length)
{
    mono_time end = fixture_now() + length;
    mono_time next_fault = FOREVER;
    size_t first;

    /* So that even the shortest run has one. The jobs need a moment to get their locks. */
    fixture_sleep(SECOND);
    faults_lose_everything(&stage);
    first = stage.history->count;
    for (mono_time now; (now = fixture_now()) < end; fixture_sleep(TICK)) {
        expect_no_crash();
        faults_heal(&stage, now);
        if (next_fault == FOREVER && all_are_served(stage.history, first))
            next_fault = now + roll(stage.dice, 1000, 3000) * MILLISECOND;
        if (now < next_fault)
            continue;
        faults_inflict(&stage);
        first = stage.history->count;
        next_fault = roll(stage.dice, 0, 100) < IMPATIENT_PERCENT
                         ? fixture_now() + roll(stage.dice, 500, 4000) * MILLISECOND
                         : FOREVER;
    }
    faults_heal(&stage, FOREVER);
}

static bool await_service(const struct history *history)
{
    size_t first = history->count;

    for (mono_time end = fixture_now() + RECOVERY_SECONDS * SECOND; fixture_now() < end;
         fixture_sleep(TICK))
        if (all_are_served(history, first))
            return true;
    return false;
}

/* With the clients dead, nothing may be left holding a name. */
static bool names_become_free(void)
{
    const struct picket_options options = {.servers = stage.servers};
    struct picket_acquire_options how = {.wait_ms = RECOVERY_SECONDS * INT64_C(1000),
                                         .no_reentry = true};
    struct picket_lock *lock;
    struct picket *client;
    bool all_free = picket_open(&options, &client) == PICKET_OK;

    for (size_t i = 0; all_free && i < RESOURCE_COUNT; i++) {
        how.limit = i >= SEMAPHORE_NAME ? SLOT_COUNT : 0;
        all_free = picket_acquire(client, contended_names[how.limit > 0 ? SEMAPHORE_NAME : i], &how,
                                  &lock) == PICKET_OK;
    }
    picket_close(client);
    return all_free;
}

static void kill_clients(void)
{
    for (size_t i = 0; i < stage.member_count; i++) {
        if (stage.members[i].role == ROLE_CLIENT) {
            child_kill(stage.members[i].client);
            stage.members[i].unresponsive = true;
        }
    }
}

static void print_findings(const struct history *history, const struct findings *findings,
                           struct ballast_totals ballast)
{
    faults_print_counts(stdout);
    (void)printf("operations: %zu (%zu granted, %zu busy, %zu unknown)\n", (size_t)history->count,
                 findings->verdicts[VERDICT_GRANTED], findings->verdicts[VERDICT_BUSY],
                 findings->verdicts[VERDICT_UNKNOWN]);
    (void)printf("leases: %zu lost after their deadline, %zu abandoned and timed\n",
                 findings->lost_leases, findings->timed_expiries);
    (void)printf("total losses: %zu, which %zu of %zu jobs survived\n", history->total_loss_count,
                 findings->jobs_that_survived, findings->jobs_in_total_losses);
    (void)printf("ballast: %zu granted\n", ballast.grants);
    (void)printf("store: %zu writes accepted, %zu late ones refused\n", findings->accepted_writes,
                 findings->refused_writes);
    (void)printf("outages: %.1f s in all, the longest %.1f s\n",
                 (double)findings->total_outage / SECOND,
                 (double)findings->longest_outage / SECOND);
    (void)printf("violations: %zu\n", findings->violation_count + ballast.violations);
}

static bool run(bool on_cluster, uint64_t seconds)
{
    size_t capacity = (seconds + UINT64_C(2) * RECOVERY_SECONDS) * CLIENT_COUNT * WORKER_RATE_MAX;
    struct history *history = history_map(stage.history_path = scratch_path("history"), capacity);
    struct findings findings;
    struct ballast_totals ballast;
    mono_time calm_at;
    bool recovered;

    stage.history = history;
    stage_start(&stage, on_cluster);
    ballast_start(&stage);
    if (!await_service(history))
        fixture_fail("the clients were never served");
    make_trouble((duration)seconds * SECOND);

    calm_at = fixture_now();
    recovered = await_service(history);
    (void)printf("service: %s %.1f s after the last fault\n", recovered ? "back" : "NOT BACK",
                 (double)(fixture_now() - calm_at) / SECOND);
    expect_no_crash();
    kill_clients();
    ballast = ballast_stop();
    if (recovered && !(recovered = names_become_free()))
        (void)printf("A NAME STAYS TAKEN: %s\n", picket_last_failure()->message);
    expect_no_crash();

    show_logs(NULL);
    findings = history_check(history, stdout);
    print_findings(history, &findings, ballast);
    return recovered && findings.violation_count + ballast.violations == 0 &&
           (findings.jobs_that_survived > 0 ||
            findings.jobs_in_total_losses < JOBS_TO_EXPECT_A_SURVIVOR);
}

int main(int argc, char **argv)
{
    uint64_t seconds, number, seed;

    if (argc == 6 && strcmp(argv[1], "client") == 0 && text_to_number(text_of(argv[4]), &number) &&
        text_to_number(text_of(argv[5]), &seed))
        worker_run(history_map(argv[2], 0), argv[3], (int)number, (uint32_t)seed);
    if (argc != 4 || (strcmp(argv[1], "sentinel") != 0 && strcmp(argv[1], "cluster") != 0) ||
        !text_to_number(text_of(argv[2]), &seconds) || seconds > SECONDS_MAX ||
        !text_to_number(text_of(argv[3]), &seed)) {
        (void)fprintf(stderr, "usage: chaos sentinel|cluster SECONDS SEED (a day at most)\n");
        return 64;
    }
    fixture_supervise();
    fixture_on_failure(show_logs);
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    (void)printf("chaos under %s for %" PRIu64 " s, seed %" PRIu64 "\n", argv[1], seconds, seed);
    dice_seed(stage.dice, (uint32_t)seed, (unsigned char)argv[1][0]);
    return run(strcmp(argv[1], "cluster") == 0, seconds) ? EXIT_SUCCESS : EXIT_FAILURE;
}
