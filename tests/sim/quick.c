/* A short run of the simulator. `make simulate` makes a long one. */
#include "support/support.h"
#include "world.h"

#define SEEDS 1000

static struct result expect_to_pass(uint64_t seed)
{
    struct result result = simulate(seed, NULL, TRACE_NOTHING, NULL);

    ck_assert_msg(result.broken_rule == NULL, "`make simulate SEED=%" PRIu64 "` breaks %s: %s",
                  seed, result.broken_rule, result.failure);
    return result;
}

START_TEST(the_guarantees_hold_and_every_recovery_is_exercised)
{
    uint64_t totals[TALLY_COUNT] = {0};

    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct result result = expect_to_pass(seed);

        for (size_t i = 0; i < TALLY_COUNT; i++)
            totals[i] += result.tallies[i];
    }
    for (size_t i = 0; i < TALLY_FIRST_EXCUSE; i++)
        ck_assert_msg(totals[i] > 0, "tally %zu never moved", i);
}
END_TEST

static const char *trace_of(uint64_t seed)
{
    const char *path = scratch_path("trace");
    FILE *file = fopen(path, "w");

    ck_assert_ptr_nonnull(file);
    simulate(seed, NULL, TRACE_TRAFFIC, file);
    ck_assert_int_eq(fclose(file), 0);
    return read_whole_file(path);
}

START_TEST(a_seed_replays_exactly)
{
    for (uint64_t seed = 1; seed <= 5; seed++) {
        const char *first = trace_of(seed);
        uint64_t steps = run.tallies[TALLY_STEPS];

        assert_contains(first, "ACQUIRE");
        ck_assert(strcmp(first, trace_of(seed + 1)) != 0);
        ck_assert(strcmp(first, trace_of(seed)) == 0);
        ck_assert_uint_eq(simulate(seed, NULL, TRACE_NOTHING, NULL).tallies[TALLY_STEPS], steps);
    }
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("simulator", the_guarantees_hold_and_every_recovery_is_exercised,
                    a_seed_replays_exactly);
}
