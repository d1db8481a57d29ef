/*
 * Slows the guessing of secrets, however often the guesser reconnects.
 *
 * After a wrong guess, the next login from that address as that user waits a moment, even a right
 * one: if it were answered at once, silence would tell a guesser all that it needs. Two things
 * spare the others behind one address. Other users do not wait. And a guess that was made before
 * teaches nothing, so it delays nobody, and a client with an outdated secret cannot keep out those
 * that have the new one.
 *
 * The table has a fixed size and evicts nothing: peers that meet in a slot share its delay. One
 * address can reach only a few slots, whatever names it tries.
 */
#ifndef FRONT_LOGINS_H
#define FRONT_LOGINS_H

#include "base/table.h"

#define LOGIN_PENALTY (250 * MILLISECOND)

struct logins {
    struct hash_key key;
    struct login_slot *slots; /* NULL until a login has failed */
};

void logins_free(struct logins *logins);

/* When a secret from that peer for that user may next be looked at. */
mono_time logins_allowed_at(const struct logins *logins, const char *peer, struct text user);

void logins_note_failure(struct logins *logins, const char *peer, struct text user,
                         struct text secret, mono_time now);

#endif
