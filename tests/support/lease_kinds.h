/* One lease of every kind, to see that each comes through a restart, a takeover or an upgrade. */
#ifndef SUPPORT_LEASE_KINDS_H
#define SUPPORT_LEASE_KINDS_H

#include "support/picketd.h"

struct lease_kinds;

/* The leases last a minute. */
struct lease_kinds *lease_kinds_take(struct picketd *daemon);

/* Waits until the daemon serves. Each lease must have its token, its id and its terms. */
void lease_kinds_verify(const struct lease_kinds *taken, struct picketd *daemon);

#endif
