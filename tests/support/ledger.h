/*
 * A client that remembers every answer, so that a test can ask after a fault whether all still
 * hold. It retries what is UNAVAILABLE or short of memory, and fails on any token that is not above
 * the last.
 */
#ifndef SUPPORT_LEDGER_H
#define SUPPORT_LEDGER_H

#include "support/picketd.h"

struct ledger;

/* Takes `count` leases of a minute each, under new names. */
struct ledger *ledger_new(struct picketd *daemon, size_t count);

/*
 * Waits until the daemon serves. Then every acknowledged lease must hold and keep a rival out,
 * every acknowledged release must stand, and a new lease must get a higher token.
 */
void ledger_verify(struct ledger *ledger, struct picketd *daemon);

/*
 * Acquires and releases on a thread, through whichever daemon serves; `second` may be NULL. The
 * first two return once some more leases have been granted. The last ends with ledger_verify().
 */
void ledger_start_load(struct ledger *ledger, struct picketd *first, struct picketd *second);
void ledger_await_progress(struct ledger *ledger);
void ledger_finish_load(struct ledger *ledger, struct picketd *daemon);

/* Asks on a new connection. The answer is "no reply" if that closes first. */
const char *ask_once(struct picketd *daemon, const char *request);

/* Asks on new connections until the reply matches, and returns it. */
const char *await_reply(struct picketd *daemon, const char *pattern, const char *request);

/* Starts a daemon beside a leader. Both return once it knows who leads. */
struct picketd *standby_start(const char *redis_url, const char *yaml);
void await_standby(struct picketd *daemon);

/* Starts an exposed daemon beside a leader. Both return once it is an heir. */
struct picketd *heir_start(const char *redis_url, const char *yaml);
void await_heir(struct picketd *daemon);

#endif
