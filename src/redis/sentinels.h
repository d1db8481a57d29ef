/* Keeps asking every configured Sentinel who the primary is. Only a majority's word counts. */
#ifndef REDIS_SENTINELS_H
#define REDIS_SENTINELS_H

#include "redis/dialer.h"

enum verdict {
    VERDICT_PENDING,
    VERDICT_YES,
    VERDICT_NO,
};

struct sentinels;

/* `heard` is called from the loop after each answer, and each failure to get one. */
struct sentinels *sentinels_new(const struct dialer *dialer, const struct address *addresses,
                                size_t count, const char *primary_name,
                                void (*heard)(void *context), void *context);

/* Accepts NULL. */
void sentinels_free(struct sentinels *sentinels);

/* Whether the latest answers have a majority, and for whom. PENDING only just after the start. */
enum verdict sentinels_primary(const struct sentinels *sentinels, struct address *primary);

/*
 * Asks them all now, and regularly from then on. sentinels_confirm() counts only the answers to
 * this question and later ones.
 */
void sentinels_ask(struct sentinels *sentinels);
enum verdict sentinels_confirm(const struct sentinels *sentinels, const struct address *primary);

/* Why there is no majority. Valid until the next call. */
const char *sentinels_problem(struct sentinels *sentinels);

#endif
