/* What one user may do. Whoever keeps a pointer to it holds a reference. */
#ifndef CORE_ACCOUNT_H
#define CORE_ACCOUNT_H

#include "locks/lease.h"

#define PREFIXES_MAX 256

struct account {
    size_t references;
    struct text name; /* empty for the anonymous account */
    bool admin;
    struct quota quota;
    size_t prefix_count; /* none means every name */
    struct text prefixes[];
};

/* Copies the texts. The caller holds the first reference, and may set the quota. */
struct account *account_new(struct text name, bool admin, const struct text *prefixes,
                            size_t prefix_count);
struct account *account_hold(struct account *account);
void account_drop(struct account *account);

bool account_allows(const struct account *account, struct text name);

/* Whether `account` allows every name that `other` does. */
bool account_covers(const struct account *account, const struct account *other);
bool account_equal(const struct account *a, const struct account *b);

#endif
