/* simulate: runs many seeds and prints what happened in them, or tells the story of one. */
#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "world.h"

static const char usage[] =
    "usage: simulate [-f FIRST] [-n COUNT] [-k]   run COUNT seeds; -k goes on after a failure\n"
    "       simulate -s SEED [-v]                 trace one seed; -v adds every call to Redis\n"
    "       either with -p PLOT                   give every seed this plot of plots.c\n";

static const char *const tally_names[TALLY_COUNT] = {
    [TALLY_STEPS] = "steps",
    [TALLY_FAULTS] = "faults",
    [TALLY_REPLIES] = "replies checked",
    [TALLY_LINKS] = "links between daemons",
    [TALLY_RELAYED] = "replies over a link",
    [TALLY_REPLAYED] = "OKs for requests that were sent again",
    [TALLY_SEAMLESS] = "replies that no takeover may spoil",
    [TALLY_GRANTS] = "grants",
    [TALLY_GRANTS_FOUND_AGAIN] = "grants found again by id",
    [TALLY_HANDOFFS] = "hand-offs to a waiter",
    [TALLY_RECLAIMS] = "reclaims in a grace period",
    [TALLY_LATE_RECLAIMS] = "reclaims taken after their deadline",
    [TALLY_DEADLOCKS] = "deadlocks broken",
    [TALLY_REPLAYED_DEADLOCKS] = "deadlocks broken in a wait that was sent again",
    [TALLY_PASSES] = "waiters passed to undo a cycle",
    [TALLY_PINS_AFTER_GRACE] = "OKs on a pin that outlived a grace period",
    [TALLY_MIN_HOLDS] = "refusals for a released lock's minimum hold",
    [TALLY_LABELS] = "labels changed",
    [TALLY_NEWS] = "changes that a follower was told of",
    [TALLY_OVER_QUOTA] = "refusals for a user's quota",
    [TALLY_NO_MEMORY] = "refusals for want of memory",
    [TALLY_PACED_TOKENS] = "tokens that had to wait for the clock",
    [TALLY_COMMITS] = "commits",
    [TALLY_LATE_CALLS_APPLIED] = "late or repeated calls applied",
    [TALLY_LATE_CALLS_REFUSED] = "late or repeated calls refused",
    [TALLY_TAKEOVERS] = "takeovers",
    [TALLY_COMPACTIONS] = "compactions",
    [TALLY_GRACE_PERIODS] = "grace periods",
    [TALLY_REPAIRS] = "repairs from memory",
    [TALLY_SAME_HISTORY] = "proof: same history",
    [TALLY_SYNCED_DISK] = "proof: synced disk",
    [TALLY_CONTINUITY] = "proof: continuity",
    [TALLY_EXCUSED_ROLLBACK] = "excused: a restore that left no sign",
    [TALLY_EXCUSED_OTHER_STORE] = "excused: another Redis that nobody knows of",
    [TALLY_EXCUSED_MAX_TTL] = "excused: a longer max_ttl that nobody saw",
    [TALLY_EXCUSED_WALL_CLOCK] = "excused: tokens lost, and the clock behind",
    [TALLY_EXCUSED_TOKEN_AHEAD] = "excused: a reclaim refused for that reason",
    [TALLY_EXCUSED_RESUME] = "excused: RESUME",
    [TALLY_EXCUSED_INIT] = "excused: INIT after a total loss",
    [TALLY_EXCUSED_INSTANT_START] = "excused: an instant start on loopback",
};

struct summary {
    uint64_t seeds;
    uint64_t failures;
    duration length;
    uint64_t totals[TALLY_COUNT];
    uint64_t runs_with[TALLY_COUNT];
    uint64_t drills[DRILL_COUNT];
    duration slowest[DRILL_COUNT];
};

static const struct plot *plot;
static volatile uint64_t current_seed;

static void name_the_seed(int signal_number)
{
    char space[NUMBER_DIGITS_MAX];
    struct text parts[] = {TEXT("seed "), text_from_number(space, current_seed),
                           TEXT(" crashed\n")};

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (write(STDERR_FILENO, parts[i].data, parts[i].size) < 0)
            break;
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static void add_up(struct summary *summary, const struct result *result)
{
    summary->seeds++;
    summary->failures += result->broken_rule != NULL;
    summary->length += result->length;
    for (size_t i = 0; i < TALLY_COUNT; i++) {
        summary->totals[i] += result->tallies[i];
        summary->runs_with[i] += result->tallies[i] > 0;
    }
    if (result->drill == NULL)
        return;

    size_t drill = (size_t)(result->drill - drills);

    summary->drills[drill]++;
    summary->slowest[drill] = time_max(summary->slowest[drill], result->recovery);
}

static void print_summary(const struct summary *summary)
{
    printf("%-46s %12s %9s\n", "", "times", "in seeds");
    for (size_t i = 0; i < TALLY_COUNT; i++)
        printf("%-46s %12" PRIu64 " %9" PRIu64 "\n", tally_names[i], summary->totals[i],
               summary->runs_with[i]);
    printf("\n%-46s %12s %9s %9s\n", "one row of the fault table", "seeds", "slowest", "limit");
    for (size_t i = 0; i < DRILL_COUNT; i++)
        printf("%-46s %12" PRIu64 " %7.3f s %7.3f s\n", drills[i].name, summary->drills[i],
               SECONDS(summary->slowest[i]), SECONDS(drills[i].limit));
    printf("\n%" PRIu64 " seeds, %.1f simulated hours, %" PRIu64 " failed\n", summary->seeds,
           (double)summary->length / HOUR, summary->failures);
}

static int run_seeds(uint64_t first, uint64_t seeds, bool keep_going, enum trace_level level)
{
    struct summary summary = {0};

    while (summary.seeds < seeds && (keep_going || summary.failures == 0)) {
        current_seed = first + summary.seeds;

        struct result result = simulate(current_seed, plot, level, stdout);

        add_up(&summary, &result);
        if (result.broken_rule != NULL)
            printf("seed %" PRIu64 " breaks %s: %s\n", current_seed, result.broken_rule,
                   result.failure);
    }
    if (level != TRACE_NOTHING)
        return summary.failures > 0;
    print_summary(&summary);
    if (summary.failures > 0)
        printf("To see why: make simulate SEED=number, with VERBOSE=1 for every call to Redis\n");
    return summary.failures > 0;
}

static uint64_t number_argument(void)
{
    uint64_t number;

    if (text_to_number(text_of(optarg), &number))
        return number;
    fprintf(stderr, "simulate: \"%s\" is not a number\n", optarg);
    exit(2);
}

static const struct plot *plot_argument(void)
{
    if (plot_named(optarg) != NULL)
        return plot_named(optarg);
    fprintf(stderr, "simulate: there is no plot \"%s\"\n", optarg);
    exit(2);
}

int main(int argc, char **argv)
{
    uint64_t first = 1;
    uint64_t seeds = 1000;
    bool keep_going = false;
    bool traces = false;
    enum trace_level level = TRACE_STORY;
    int option;

    /* Or every seed would return its memory to the kernel, and the next fault it in again. */
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    while ((option = getopt(argc, argv, "f:n:s:p:kv")) != -1 && option != '?') {
        if (option == 'f' || option == 's')
            first = number_argument();
        if (option == 'n')
            seeds = number_argument();
        if (option == 'p')
            plot = plot_argument();
        if (option == 'v')
            level = TRACE_TRAFFIC;
        traces |= option == 's';
        keep_going |= option == 'k';
    }
    if (option == '?' || optind < argc) {
        fputs(usage, stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    signal(SIGABRT, name_the_seed);
    signal(SIGSEGV, name_the_seed);
    return run_seeds(first, traces ? 1 : seeds, keep_going, traces ? level : TRACE_NOTHING);
}
