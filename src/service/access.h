/* Who may do what: the service's own copy of the users. */
#ifndef SERVICE_ACCESS_H
#define SERVICE_ACCESS_H

#include "service/service.h"

#define SECRET_DIGEST_SIZE 32

struct account {
    struct text name; /* empty for the anonymous account */
    unsigned char digest[SECRET_DIGEST_SIZE];
    struct text *prefixes;
    size_t prefix_count;
    bool admin;
};

struct accounts;

struct accounts *accounts_new(const struct service_policy *policy);
void accounts_free(struct accounts *accounts);
bool accounts_have_users(const struct accounts *accounts);

/* What a connection has before AUTH, or NULL. It is an admin only if there are no users. */
const struct account *accounts_anonymous(const struct accounts *accounts);

/* NULL for a wrong name or secret. The time it takes tells nothing about the right secret. */
const struct account *accounts_log_in(const struct accounts *accounts, struct text name,
                                      struct text secret);

/* What a connection that had `old` (or NULL) has after a reload. */
const struct account *accounts_carry_over(const struct accounts *accounts,
                                          const struct account *old);

bool account_allows(const struct account *account, struct text name);

/* Whether `account` allows every name that `other` does. */
bool account_covers(const struct account *account, const struct account *other);

#endif
