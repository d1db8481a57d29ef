/* Which hosts can reach each other, and how quickly. */
#ifndef SIM_NETWORK_H
#define SIM_NETWORK_H

#include "run.h"

#define DAEMONS_MAX 3
#define NODES_MAX 5

/* The daemons come first. */
typedef unsigned host;

#define HOST_FIRST_NODE DAEMONS_MAX
#define HOST_AUTHORITY (HOST_FIRST_NODE + NODES_MAX)
#define HOST_COUNT (HOST_AUTHORITY + 1)

/* One bit for each host. */
typedef unsigned host_set;

#define ALL_HOSTS ((1U << HOST_COUNT) - 1)

void network_begin(duration latency);

/* How long the next packet takes. */
duration network_delay(void);
duration network_longest_delay(void);

bool network_joins(host a, host b);

/* Cuts may overlap. Each lasts until it is mended with the same two sets. */
void network_cut(host_set these, host_set those);
void network_mend(host_set these, host_set those);

#endif
