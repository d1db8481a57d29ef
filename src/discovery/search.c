#include "discovery/search.h"

#include "discovery/refusal.h"

/* A failure that comes this long after the last is retried without a pause. */
#define CALM_TIME SECOND

#define LONGEST_BACKOFF (2 * SECOND)

/* Nodes that disagree can redirect in a circle. */
#define HOPS_MAX 4

void search_init(struct search *search, const struct endpoint *urls, size_t count)
{
    *search = (struct search){.urls = urls, .url_count = count, .last_failure = -FOREVER};
}

static size_t candidate_count(const struct search *search)
{
    return search->url_count + search->neighbour_count;
}

void search_choose(struct search *search)
{
    size_t index = search->cursor % candidate_count(search);

    if (search->redirected)
        return;
    search->target = index < search->url_count ? search->urls[index]
                                               : search->neighbours[index - search->url_count];
}

bool search_target_is_configured(const struct search *search)
{
    for (size_t i = 0; i < search->url_count; i++)
        if (endpoint_equal(&search->urls[i], &search->target))
            return true;
    return false;
}

void search_succeeded(struct search *search)
{
    search->misses = 0;
}

/* Returns whether the next target is worth trying at once. */
static bool move_on(struct search *search, const char *error, bool was_up)
{
    enum redirect redirect =
        search->url_count > 0 ? refusal_redirect(error, &search->target) : REDIRECT_NONE;
    bool was_candidate = !search->redirected;

    search->redirected = redirect != REDIRECT_NONE && search->hops++ < HOPS_MAX;
    search->asking = search->redirected && redirect == REDIRECT_ASK;
    if (search->redirected || !was_candidate)
        return search->redirected;
    search->cursor++;
    return !was_up && ++search->misses < candidate_count(search);
}

struct retry search_failed(struct search *search, const char *error, bool was_up, mono_time now)
{
    /* The same node will do: a connection's first call carries the script. */
    if (was_up && text_starts_with(text_of(error), TEXT("NOSCRIPT"))) {
        search->redirected = search->redirected || candidate_count(search) > 1;
        return (struct retry){now, true};
    }

    bool calm = now - search->last_failure >= CALM_TIME;
    bool lasts = refusal_lasts(error);

    if (!lasts || now - search->last_failure > 2 * LONGEST_BACKOFF)
        search->backoff = 0;
    search->last_failure = now;
    if (calm && was_up)
        search->hops = 0;
    if (move_on(search, error, was_up))
        return (struct retry){now, true};
    search->misses = 0;
    search->hops = 0;
    if (!lasts)
        return (struct retry){calm ? now : now + RETRY_TIME, false};
    search->backoff = time_min(time_max(2 * search->backoff, RETRY_TIME), LONGEST_BACKOFF);
    return (struct retry){now + search->backoff, false};
}

void search_learn(struct search *search, const struct cluster_view *view)
{
    search->neighbour_count = view->neighbour_count;
    memcpy(search->neighbours, view->neighbours, view->neighbour_count * sizeof *view->neighbours);
    if (cluster_owns(view))
        search->asking = false;
}
