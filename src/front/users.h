/* Who may log in, and as what: the front's own copy of the users. */
#ifndef FRONT_USERS_H
#define FRONT_USERS_H

#include "base/text.h"

struct account;

struct user {
    const char *name;
    struct text secret;
    const char *const *prefixes; /* none means every name */
    size_t prefix_count;
    bool admin;
    size_t max_leases; /* zero for no quota */
    size_t max_waiters;
};

struct users;

/* Anonymous access is implied when there are none. */
struct users *users_new(const struct user *list, size_t count, bool allow_anonymous);
void users_free(struct users *users);
bool users_exist(const struct users *users);

/* Each account lasts as long as the users, unless the caller takes a reference. */

/* What a connection has before AUTH, or NULL. It is an admin only if there are no users. */
struct account *users_anonymous(const struct users *users);

/* NULL for a wrong name or secret. The time it takes tells nothing about the right secret. */
struct account *users_log_in(const struct users *users, struct text name, struct text secret);

/* What a connection that had `account` (or NULL) among `old` has after a reload. */
struct account *users_carry_over(const struct users *users, const struct users *old,
                                 const struct account *account);

#endif
