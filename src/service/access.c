#include "service/access.h"

#include <sodium/crypto_hash_sha256.h>
#include <sodium/utils.h>
#include <stdlib.h>

#include "base/memory.h"

_Static_assert(SECRET_DIGEST_SIZE == crypto_hash_sha256_BYTES, "a digest is a SHA-256");

struct accounts {
    struct account anonymous;
    bool allow_anonymous;
    size_t count;
    struct account users[];
};

/* Digests have one length, so comparing them hides a secret's length too. */
static void digest_secret(unsigned char digest[SECRET_DIGEST_SIZE], struct text secret)
{
    crypto_hash_sha256(digest, (const unsigned char *)secret.data, secret.size);
}

static void copy_user(struct account *account, const struct user *user)
{
    account->name = text_of(must_copy(user->name));
    digest_secret(account->digest, user->secret);
    account->admin = user->admin;
    account->prefix_count = user->prefix_count;
    account->prefixes = must_allocate((user->prefix_count + 1) * sizeof(struct text));
    for (size_t i = 0; i < user->prefix_count; i++)
        account->prefixes[i] = text_of(must_copy(user->prefixes[i]));
}

struct accounts *accounts_new(const struct service_policy *policy)
{
    struct accounts *accounts =
        must_allocate(sizeof *accounts + policy->user_count * sizeof(struct account));

    accounts->anonymous = (struct account){.name = TEXT(""), .admin = policy->user_count == 0};
    accounts->allow_anonymous = policy->allow_anonymous || policy->user_count == 0;
    accounts->count = policy->user_count;
    for (size_t i = 0; i < policy->user_count; i++)
        copy_user(&accounts->users[i], &policy->users[i]);
    return accounts;
}

void accounts_free(struct accounts *accounts)
{
    for (size_t i = 0; i < accounts->count; i++) {
        struct account *account = &accounts->users[i];

        for (size_t j = 0; j < account->prefix_count; j++)
            free((char *)account->prefixes[j].data);
        free(account->prefixes);
        free((char *)account->name.data);
    }
    free(accounts);
}

bool accounts_have_users(const struct accounts *accounts)
{
    return accounts->count > 0;
}

const struct account *accounts_anonymous(const struct accounts *accounts)
{
    return accounts->allow_anonymous ? &accounts->anonymous : NULL;
}

static const struct account *find(const struct accounts *accounts, struct text name,
                                  const unsigned char digest[SECRET_DIGEST_SIZE])
{
    for (size_t i = 0; i < accounts->count; i++) {
        const struct account *account = &accounts->users[i];

        if (text_equal(account->name, name))
            return sodium_memcmp(account->digest, digest, SECRET_DIGEST_SIZE) == 0 ? account : NULL;
    }
    return NULL;
}

const struct account *accounts_log_in(const struct accounts *accounts, struct text name,
                                      struct text secret)
{
    unsigned char digest[SECRET_DIGEST_SIZE];

    digest_secret(digest, secret);
    return find(accounts, name, digest);
}

const struct account *accounts_carry_over(const struct accounts *accounts,
                                          const struct account *old)
{
    const struct account *same = old != NULL ? find(accounts, old->name, old->digest) : NULL;

    return same != NULL ? same : accounts_anonymous(accounts);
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
