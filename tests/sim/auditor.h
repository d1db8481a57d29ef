/*
 * A client that knows which daemons lead, so that no slip goes unseen for want of a request. It
 * keeps a few leases of its own on each, reclaims them in a grace period, and sends CHECK for
 * everybody's leases whenever a daemon might have lost one, or brought one back.
 */
#ifndef SIM_AUDITOR_H
#define SIM_AUDITOR_H

#include "run.h"

/* It does nothing unless `wanted`. */
void auditor_begin(bool wanted, bool pins);

/* It releases what it holds. */
void auditor_finish(void);

#endif
