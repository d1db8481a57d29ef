#include "cli/nesting.h"

#include "cli/display.h"
#include "cli/session.h"

/* Returns how many of the names an enclosing run holds, or -1 after a failure. */
static int count_held(const struct options *options, struct picket *client, struct holding *first)
{
    int count = 0;

    for (size_t i = 0; i < options->name_count; i++) {
        struct holding holding;

        if (!holdings_find(options->names[i], &holding))
            continue;
        enum picket_result result =
            picket_check_token(client, options->names[i], holding.grant.token, 0, 0, NULL);

        /* The variable may have outlived its run, or be about another server. */
        if (result == PICKET_LOST)
            continue;
        if (result != PICKET_OK)
            return -1;
        if (count++ == 0)
            *first = holding;
        first->shared |= holding.shared;
    }
    return count;
}

static const char *reentry_fault(const struct options *options, int count, struct holding holding)
{
    if ((size_t)count < options->name_count)
        return "only some of these locks; take them all there";
    if (holding.shared && !options->shared)
        return "a read lock, which cannot become a write lock";
    if ((holding.grant.slot >= 0) != (options->limit > 0))
        return "this name as another kind of lock; give both the same --limit";
    return NULL;
}

int nesting_find(const struct options *options, struct picket *client, struct grant *grant)
{
    struct holding holding = {0};
    int count = count_held(options, client, &holding);
    const char *fault = count > 0 ? reentry_fault(options, count, holding) : NULL;

    *grant = holding.grant;
    if (count < 0)
        return session_explain(options);
    if (fault != NULL)
        complain("an enclosing picket run holds %s", fault);
    return fault != NULL ? EXIT_USAGE : EXIT_OK;
}
