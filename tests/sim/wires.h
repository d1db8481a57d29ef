/*
 * The TCP connections that carry links between daemons. Bytes arrive in order or not at all: what a
 * cut holds up is delivered when it is mended, unless the receiver has given up by then.
 */
#ifndef SIM_WIRES_H
#define SIM_WIRES_H

#include "daemons.h"

/* What stands between one daemon and all the others, but not between it and Redis or clients. */
enum wire_trouble {
    WIRE_SLOW,
    WIRE_DROPPING,
    WIRE_REFUSING, /* dials are refused, and an open wire is reset when it is next used */
    WIRE_TROUBLE_COUNT,
};

void wires_begin(void);

/* `change` is 1 when the trouble begins, and -1 when it ends. */
void wires_trouble(const struct daemon *daemon, enum wire_trouble trouble, int change);
void wires_reset(const struct daemon *daemon);

/* Looks again at whatever was held up. */
void wires_nudge(void);

/* The daemon's side. */

void wires_dial(struct daemon *daemon, const char *address);

/* Gives the service one packet, and says who sent it. Returns NULL if nothing more has come. */
const struct postmark *wires_read(struct daemon *daemon);

/* Returns whether the daemon needs another pass. */
bool wires_write(struct daemon *daemon);

/* The other ends are told, unless the host has lost its power. */
void wires_close_all(struct daemon *daemon);

/* For the checks. */

/* The newest wire that the daemon has dialled, if its own end is open: a number, and the callee. */
unsigned wires_uplink(const struct daemon *daemon, struct daemon **callee);

/* Whether all that this process has sent has been dealt with, and both ends agree on its links. */
bool wires_are_drained(unsigned process);

/* The longest that a packet has been under way, of those that were read since then. */
duration wires_longest_transit(true_time since);

#endif
