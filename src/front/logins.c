#include "front/logins.h"

#include <stdlib.h>

#include "base/memory.h"

#define SLOT_COUNT 16384
#define SLOTS_PER_ADDRESS 32
#define GUESSES_KEPT 4

struct login_slot {
    mono_time allowed_at;
    uint32_t guesses[GUESSES_KEPT]; /* hashes of the latest, newest first */
};

void logins_free(struct logins *logins)
{
    free(logins->slots);
}

/* One host usually has a whole /64, so only the first four groups count, up to any "::". */
static struct text network_of(struct text address)
{
    size_t size = 0;

    for (int groups = 0; size < address.size && groups < 4; size++) {
        if (address.data[size] == ':' && size > 0 && address.data[size - 1] == ':')
            break;
        groups += address.data[size] == ':';
    }
    return (struct text){address.data, size};
}

/* Leaves out what changes with each connection: the port, or a unix socket's process. */
static struct text address_of(const char *peer)
{
    struct text text = text_of(peer);

    if (text_starts_with(text, TEXT("unix:"))) {
        text_cut(&text, ',');
        return text;
    }
    if (text_starts_with(text, TEXT("[::")))
        return text_cut(&text, ']');
    return peer[0] == '[' ? network_of(text_cut(&text, ']')) : text_cut(&text, ':');
}

static struct login_slot *slot_of(const struct logins *logins, const char *peer, struct text user)
{
    uint32_t address = hash_text(&logins->key, address_of(peer));
    uint32_t offset = (hash_text(&logins->key, user) ^ address >> 16) % SLOTS_PER_ADDRESS;

    return &logins->slots[(address + offset) % SLOT_COUNT];
}

mono_time logins_allowed_at(const struct logins *logins, const char *peer, struct text user)
{
    return logins->slots != NULL ? slot_of(logins, peer, user)->allowed_at : 0;
}

void logins_note_failure(struct logins *logins, const char *peer, struct text user,
                         struct text secret, mono_time now)
{
    if (logins->slots == NULL)
        logins->slots = must_allocate(SLOT_COUNT * sizeof *logins->slots);

    struct login_slot *slot = slot_of(logins, peer, user);
    uint32_t guess = hash_text(&logins->key, user) * 31 + hash_text(&logins->key, secret);

    for (size_t i = 0; i < GUESSES_KEPT; i++) {
        if (slot->guesses[i] == guess)
            return;
    }
    memmove(slot->guesses + 1, slot->guesses, sizeof slot->guesses - sizeof guess);
    slot->guesses[0] = guess;
    slot->allowed_at = now + LOGIN_PENALTY;
}
