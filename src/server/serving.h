/*
 * Carries bytes between a connection's socket and its client in the service. Either call may
 * destroy the connection.
 *
 * An event reads once, so a flood slows only itself. Nothing is written then: the flush writes
 * directly to the socket. What the socket is watched for changes only when it meets a limit.
 */
#ifndef SERVER_SERVING_H
#define SERVER_SERVING_H

#include "server/connection.h"

/* For an event in PHASE_SERVING. `what` has libevent's flags. */
void serving_handle_event(struct connection *connection, short what);

/* Writes what the client has to send, and has the connection linger once the client has finished.
 */
void serving_flush(struct connection *connection, mono_time now);

#endif
