#include "core/account.h"

#include <stdlib.h>

#include "base/memory.h"

static struct text copy_to(char **room, struct text text)
{
    struct text copy = {*room, text.size};

    if (text.size > 0)
        memcpy(*room, text.data, text.size);
    *room += text.size;
    return copy;
}

struct account *account_new(struct text name, bool admin, const struct text *prefixes,
                            size_t prefix_count)
{
    size_t size = sizeof(struct account) + prefix_count * sizeof(struct text) + name.size;

    for (size_t i = 0; i < prefix_count; i++)
        size += prefixes[i].size;

    struct account *account = must_allocate(size);
    char *room = (char *)&account->prefixes[prefix_count];

    account->references = 1;
    account->name = copy_to(&room, name);
    account->admin = admin;
    account->prefix_count = prefix_count;
    for (size_t i = 0; i < prefix_count; i++)
        account->prefixes[i] = copy_to(&room, prefixes[i]);
    return account;
}

struct account *account_hold(struct account *account)
{
    account->references++;
    return account;
}

void account_drop(struct account *account)
{
    if (account != NULL && --account->references == 0)
        free(account);
}

bool account_allows(const struct account *account, struct text name)
{
    for (size_t i = 0; i < account->prefix_count; i++) {
        if (text_starts_with(name, account->prefixes[i]))
            return true;
    }
    return account->prefix_count == 0;
}

bool account_covers(const struct account *account, const struct account *other)
{
    for (size_t i = 0; i < other->prefix_count; i++) {
        if (!account_allows(account, other->prefixes[i]))
            return false;
    }
    return other->prefix_count > 0 || account_allows(account, TEXT(""));
}

bool account_equal(const struct account *a, const struct account *b)
{
    if (!text_equal(a->name, b->name) || a->admin != b->admin ||
        a->prefix_count != b->prefix_count || a->quota.leases != b->quota.leases ||
        a->quota.waiters != b->quota.waiters)
        return false;
    for (size_t i = 0; i < a->prefix_count; i++) {
        if (!text_equal(a->prefixes[i], b->prefixes[i]))
            return false;
    }
    return true;
}
