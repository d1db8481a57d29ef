/* The parts of the suite, and what they share. */
#ifndef SDK_CASES_H
#define SDK_CASES_H

#include "adapter.h"

void add_access_cases(Suite *suite);
void add_store_cases(Suite *suite);
void add_option_cases(Suite *suite);
void add_wait_cases(Suite *suite);
void add_loss_cases(Suite *suite);
void add_retry_cases(Suite *suite);
void add_reclaim_cases(Suite *suite);

/* The library reaches a daemon through a proxy, and the test reaches it directly. */
struct scene {
    struct picketd *daemon;
    struct proxy *proxy;
    struct wire *wire;
    struct adapter *library;
};

/* The library is connected by then. */
struct scene scene_around(struct picketd *daemon);

static inline struct scene scene_start(void)
{
    return scene_around(picketd_start(NULL, NULL));
}

/* Of the oldest holder. A missing number reads as 0. */
int64_t holder_number(struct wire *wire, const char *name, const char *key);
const char *holder_text(struct wire *wire, const char *name, const char *key);

/* Sooner than the default TTL would free it. */
void await_free(struct wire *wire, const char *name);

#endif
