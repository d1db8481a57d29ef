#include "discovery/sentinel_view.h"

#define MALFORMED "it sent a reply that a Sentinel would not: check redis.sentinels"

/* Far beyond any real group, and small enough to add up. */
#define REPLICAS_MAX 1000

/* Empty if there is none. */
static struct text field(const struct text *fields, size_t count, const char *name)
{
    for (size_t i = 0; i + 1 < count; i += 2)
        if (text_equal(fields[i], text_of(name)))
            return fields[i + 1];
    return TEXT("");
}

static bool read_id(char id[REDIS_ID_SIZE], struct text text)
{
    return text.size > 0 && is_one_word(text) && text_copy(id, REDIS_ID_SIZE, text);
}

const char *sentinel_read_id(struct sentinel_view *view, struct text id)
{
    return read_id(view->own_id, id) ? NULL : MALFORMED;
}

const char *sentinel_read_primary(struct sentinel_view *view, const struct text *fields,
                                  size_t count)
{
    const uint64_t longest = DURATION_MAX / MILLISECOND;
    uint64_t replicas;
    uint64_t down_after;

    if (!text_to_number(field(fields, count, "num-slaves"), &replicas) || replicas > REPLICAS_MAX ||
        !text_to_number(field(fields, count, "down-after-milliseconds"), &down_after))
        return MALFORMED;
    view->nodes = 1 + (size_t)replicas;
    view->down_after = (duration)(down_after < longest ? down_after : longest) * MILLISECOND;
    return NULL;
}

const char *sentinel_read_other(struct sentinel_view *view, const struct text *fields, size_t count)
{
    struct text port = field(fields, count, "port");
    struct other_sentinel other = {0};

    /* So a Sentinel marks one whose address a successor has taken. */
    if (text_equal(port, TEXT("0")))
        return NULL;
    if (!read_id(other.id, field(fields, count, "runid")) ||
        !endpoint_set(&other.endpoint, field(fields, count, "ip"), port))
        return MALFORMED;
    if (view->other_count == OTHER_SENTINELS_MAX)
        return "it knows of too many other Sentinels: clear the dead ones with SENTINEL RESET";
    view->others[view->other_count++] = other;
    return NULL;
}
