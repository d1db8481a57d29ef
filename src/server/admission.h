/*
 * Takes a new connection as far as its first request: the limits, a PROXY header, a TLS handshake,
 * or a link's greeting. Any of these calls may destroy the connection.
 *
 * A new connection is first examined: server/opening.h says what its first bytes make of it. They
 * are only peeked at, so that TLS or the service can still read them, and no buffer is needed.
 */
#ifndef SERVER_ADMISSION_H
#define SERVER_ADMISSION_H

#include "server/connection.h"

/* One more closes the oldest. */
#define EXCESS_MAX 32

/* One more closes the oldest that has not authenticated, or else is closed itself. */
#define DOWNLINKS_MAX 32

/* Takes over `fd`. `tls` is NULL for a plain one. If `from_proxy`, it owes a PROXY header. */
void admission_start(struct pool *pool, int fd, const char *peer, SSL_CTX *tls, bool from_proxy,
                     bool is_web, mono_time now);

/* Takes over `fd`, which is the connection that the service's `dial` asked for. */
void admission_add_uplink(struct pool *pool, int fd, mono_time now);

/* For an event in PHASE_OPENING. Returns true if it is in a later phase, with input to be read. */
bool admission_examine(struct connection *connection, mono_time now);

/* For an event in PHASE_HANDSHAKE. */
void admission_shake_hands(struct connection *connection, mono_time now);

/* Its deadline has come before the service had it. Refuses it, or logs why it is closed. */
void admission_time_out(struct connection *connection, mono_time now);

#endif
