#include "front/users.h"

#include <sodium/crypto_hash_sha256.h>
#include <sodium/utils.h>
#include <stdlib.h>

#include "base/memory.h"
#include "core/account.h"

struct login {
    struct account *account;
    unsigned char digest[crypto_hash_sha256_BYTES];
};

struct users {
    struct account *anonymous;
    size_t count;
    struct login logins[];
};

/* Digests have one length, so comparing them hides a secret's length too. */
static void digest_secret(unsigned char digest[crypto_hash_sha256_BYTES], struct text secret)
{
    crypto_hash_sha256(digest, (const unsigned char *)secret.data, secret.size);
}

static struct account *account_of(const struct user *user)
{
    struct text *prefixes = must_allocate((user->prefix_count + 1) * sizeof *prefixes);

    for (size_t i = 0; i < user->prefix_count; i++)
        prefixes[i] = text_of(user->prefixes[i]);

    struct account *account =
        account_new(text_of(user->name), user->admin, prefixes, user->prefix_count);

    account->quota = (struct quota){user->max_leases, user->max_waiters};
    free(prefixes);
    return account;
}

struct users *users_new(const struct user *list, size_t count, bool allow_anonymous)
{
    struct users *users = must_allocate(sizeof *users + count * sizeof(struct login));

    if (allow_anonymous || count == 0)
        users->anonymous = account_new(TEXT(""), count == 0, NULL, 0);
    users->count = count;
    for (size_t i = 0; i < count; i++) {
        users->logins[i].account = account_of(&list[i]);
        digest_secret(users->logins[i].digest, list[i].secret);
    }
    return users;
}

void users_free(struct users *users)
{
    for (size_t i = 0; i < users->count; i++)
        account_drop(users->logins[i].account);
    account_drop(users->anonymous);
    free(users);
}

bool users_exist(const struct users *users)
{
    return users->count > 0;
}

struct account *users_anonymous(const struct users *users)
{
    return users->anonymous;
}

static const struct login *login_named(const struct users *users, struct text name)
{
    for (size_t i = 0; i < users->count; i++) {
        if (text_equal(users->logins[i].account->name, name))
            return &users->logins[i];
    }
    return NULL;
}

static struct account *find(const struct users *users, struct text name,
                            const unsigned char *digest)
{
    const struct login *login = login_named(users, name);

    return login != NULL && sodium_memcmp(login->digest, digest, sizeof login->digest) == 0
               ? login->account
               : NULL;
}

struct account *users_log_in(const struct users *users, struct text name, struct text secret)
{
    unsigned char digest[crypto_hash_sha256_BYTES];

    digest_secret(digest, secret);
    return find(users, name, digest);
}

struct account *users_carry_over(const struct users *users, const struct users *old,
                                 const struct account *account)
{
    const struct login *before = account != NULL ? login_named(old, account->name) : NULL;
    struct account *same = before != NULL ? find(users, account->name, before->digest) : NULL;

    return same != NULL ? same : users->anonymous;
}
