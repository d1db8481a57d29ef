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
#ifndef CLIENT_STORE_CHECK_H
#define CLIENT_STORE_CHECK_H

#include "client/route.h"
#include "client/side.h"

enum store_check_state {
    STORE_CHECK_IDLE,
    STORE_CHECK_FIRST_LOOK,
    STORE_CHECK_PAUSE,
    STORE_CHECK_SECOND_LOOK,
};

struct store_check {
    const struct route *route;
    SSL_CTX *tls;
    struct text login;
    struct member *members; /* one for each address */

    enum store_check_state state;
    mono_time step_ends_at;
    mono_time judged_at;
    size_t home; /* the address that last served this client, or SIZE_MAX */
    bool has_conflict;
    char conflict[MESSAGE_SIZE];
};

/* Borrows its arguments. Returns false without memory. */
bool store_check_init(struct store_check *check, const struct route *route, SSL_CTX *tls,
                      struct text login);
void store_check_free(struct store_check *check);

/* The main connection has reached the route's current address; and there STATS gave `stats`. */
void store_check_connected(struct store_check *check, mono_time now);
void store_check_greeted(struct store_check *check, struct text stats, mono_time now);

/* A request was served at the current address. */
void store_check_served(struct store_check *check);

/* Looks again, since a conflict may have been mended. Returns false if it has only just looked. */
bool store_check_refresh(struct store_check *check, mono_time now);

/* Abandons a look. */
void store_check_stop(struct store_check *check);

/* True if the current address conflicts with the one that granted this client's locks. */
bool store_check_is_astray(const struct store_check *check);

/* Fills `polled`, which has room for SERVERS_MAX, and returns how many. React to just those. */
size_t store_check_interests(const struct store_check *check, struct pollfd *polled);
void store_check_react(struct store_check *check, const struct pollfd *polled, size_t count,
                       mono_time now);
mono_time store_check_next_time(const struct store_check *check);

#endif
