/* Filling the table from Redis, a page at a time. The first commit after it vouches for them all.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "store/internal.h"
#include "store/lease_record.h"

#define ORIGIN_CACHE_SIZE 16384

static void ask_for_page(struct store *store, uint64_t cursor, mono_time now)
{
    store_take_off(store, FLIGHT_SCAN, now);
    store->host.link.scan(store->host.link.context, cursor);
}

void begin_loading(struct store *store, mono_time now)
{
    store->phase = PHASE_LOADING;
    ask_for_page(store, 0, now);
}

void end_loading(struct store *store)
{
    for (size_t i = 0; store->origins != NULL && i < ORIGIN_CACHE_SIZE; i++)
        origin_drop(store->origins[i]);
    free((void *)store->origins);
    store->origins = NULL;
}

/* A collision costs only a copy, so the hash needs no secret. */
static struct origin *shared_origin(struct store *store, const struct lease_view *view)
{
    if (store->origins == NULL)
        store->origins = must_allocate(ORIGIN_CACHE_SIZE * sizeof(struct origin *));

    uint32_t hash = hash_text(&(struct hash_key){0}, view->peer);
    struct origin **cached = &store->origins[hash % ORIGIN_CACHE_SIZE];

    if (*cached == NULL || !text_equal((*cached)->peer, view->peer) ||
        !text_equal((*cached)->user, view->user)) {
        origin_drop(*cached);
        *cached = origin_new(view->peer, view->user);
    }
    return *cached;
}

static bool load_lease(struct store *store, token field, struct text value, mono_time now)
{
    struct stored_lease stored;

    return field < store->lead.position.epoch && lease_record_read(field, value, &stored) &&
           locks_restore(store->locks, &stored, shared_origin(store, &stored.view), store->max_ttl,
                         store_clock(store, now));
}

void load_page(struct store *store, const struct scan_reply *page, mono_time now)
{
    /* Redis finds the next page while this one is read. */
    if (page->cursor != 0)
        ask_for_page(store, page->cursor, now);
    for (size_t i = 0; i + 1 < page->item_count; i += 2) {
        token field;

        if (!text_to_number(page->items[i], &field) ||
            load_lease(store, field, page->items[i + 1], now))
            continue;
        store_say(store, LEVEL_ERROR,
                  "the stored lease %" PRIu64
                  " is damaged or conflicts with another, so none can be "
                  "trusted; check what else writes to Picket's keys",
                  field);
        store->data_damaged = true;
        store_doubt(store, now);
        return;
    }
    if (page->cursor != 0)
        return;
    end_loading(store);
    if (!store->lead.record.resigned)
        begin_new_table(store, now);
}
