/* The strategies for one address. */
#ifndef DISCOVERY_SINGLE_H
#define DISCOVERY_SINGLE_H

#include "discovery/strategy.h"

/* Nothing can replace the daemon's own Redis, so it is always confirmed. */
struct strategy *private_strategy(void);

/*
 * The address is the authority. A host name, a virtual IP or a proxy can move while old connections
 * stay open, so the primary is whichever process a new connection reaches.
 */
struct strategy *single_strategy(const struct discovery_host *host, const struct endpoint *url);

#endif
