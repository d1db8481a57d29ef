/*
 * Finds out whether the listed daemons share one store. If they do not, failing over from one to
 * another would give a lock two holders.
 *
 * A "look" asks every address for STATS, side by side, and gives the others a moment longer than
 * the one in use. Two addresses conflict if
 *
 *  - they name different namespaces or databases, or
 *  - they give different store ids, and both give the same ones a second later. One look is not
 *    enough, because daemons learn of a new store one after the other.
 *
 * An address that has stopped answering keeps its conflicts, unless the two once shared a store:
 * then the store has moved, or was lost. A new id alone is never a conflict, so that holders can
 * reclaim after a total loss. A daemon that reports none of this conflicts with nobody.
 *
 * With a single address, nothing here does anything.
 */
#ifndef CLIENT_CENSUS_H
#define CLIENT_CENSUS_H

#include "client/route.h"
#include "client/side.h"

enum census_state {
    CENSUS_IDLE,
    CENSUS_FIRST_LOOK,
    CENSUS_PAUSE,
    CENSUS_SECOND_LOOK,
};

struct census {
    const struct route *route;
    SSL_CTX *tls;
    struct text login;
    struct member *members; /* one for each address */

    enum census_state state;
    mono_time step_ends_at;
    mono_time judged_at;
    size_t home; /* the address that last served this client, or SIZE_MAX */
    bool has_conflict;
    char conflict[MESSAGE_SIZE];
};

/* Borrows its arguments. Returns false without memory. */
bool census_init(struct census *census, const struct route *route, SSL_CTX *tls, struct text login);
void census_free(struct census *census);

/* The main connection has reached the route's current address; and there STATS gave `stats`. */
void census_connected(struct census *census, mono_time now);
void census_greeted(struct census *census, struct text stats, mono_time now);

/* A request was served at the current address. */
void census_served(struct census *census);

/* Looks again, since a conflict may have been mended. Returns false if it has only just looked. */
bool census_refresh(struct census *census, mono_time now);

/* Abandons a look. */
void census_stop(struct census *census);

/* True if the current address conflicts with the one that granted this client's locks. */
bool census_is_astray(const struct census *census);

/* Fills `polled`, which has room for SERVERS_MAX, and returns how many. React to just those. */
size_t census_interests(const struct census *census, struct pollfd *polled);
void census_react(struct census *census, const struct pollfd *polled, size_t count, mono_time now);
mono_time census_next_time(const struct census *census);

#endif
