/*
 * The strategy for several URLs with nothing that arbitrates among them. Each URL has one vote: for
 * the primary that it leads to, or for the one whose history it replicates. A primary needs a
 * majority, since one on the far side of a partition cannot be seen; and any other primary that can
 * be seen contradicts it.
 */
#ifndef DISCOVERY_URL_LIST_H
#define DISCOVERY_URL_LIST_H

#include "discovery/strategy.h"

/* `urls` must outlive it. */
struct strategy *url_list_strategy(const struct discovery_host *host, const struct endpoint *urls,
                                   size_t count);

#endif
