#include "service/memory_budget.h"

/* Code, stacks and an empty Redis. */
#define FIXED_SIZE ((size_t)16 << 20)

/*
 * Toward the end of a frugal compaction the log is three times the live leases, and the process
 * that Redis forks to rewrite its file can come to hold a second copy.
 */
#define REDIS_FACTOR 6

static size_t excess(size_t a, size_t b)
{
    return a > b ? a - b : 0;
}

struct memory_budget memory_budget_review(const struct memory_budget_facts *facts)
{
    size_t limit = facts->limit != 0 ? facts->limit : SIZE_MAX;
    size_t share = (limit > 2 * FIXED_SIZE ? limit - FIXED_SIZE : limit / 2) / 16;
    size_t redis = REDIS_FACTOR * facts->stored;
    struct memory_budget budget = {.used = excess(facts->allocated, facts->buffered) + redis,
                                   .available = 11 * share,
                                   .for_buffers = 2 * share};

    budget.frugal = redis > 0 && budget.used > budget.available / 2;
    if (facts->occupied + redis >= 14 * share)
        budget.level = MEMORY_EXHAUSTED;
    else if (budget.used >= budget.available)
        budget.level = MEMORY_FULL;
    return budget;
}
