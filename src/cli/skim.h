/*
 * Reads a page of LIST without building a tree of it, which for a million locks takes seconds.
 * jsmn only finds where the values are, so whatever needs decoding is left to jansson.
 */
#ifndef CLI_SKIM_H
#define CLI_SKIM_H

#include "base/text.h"

/* A lock with no escapes in its texts, and an oldest holder of which there is nothing to note. */
struct plain_lock {
    struct text name;
    int64_t holder_count;
    int64_t waiter_count;
    struct text owner;
    struct text token;
    int64_t held_ms;
    int64_t ttl_ms;
};

/* Memory that is kept from page to page. Zeroed, it is ready. */
struct skimmer {
    void *tokens;
    unsigned capacity;
};

/* `plain` is NULL unless the lock is. */
typedef void lock_visitor(void *context, struct text json, const struct plain_lock *plain);

/* Returns false, having visited nothing, if it is not a page of locks. */
bool skim_page(struct skimmer *skimmer, struct text page, lock_visitor *visit, void *context);

void skimmer_free(struct skimmer *skimmer);

#endif
