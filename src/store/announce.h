/* What the log says of recovery: what happened, what it costs, and what an operator can do. */
#ifndef STORE_ANNOUNCE_H
#define STORE_ANNOUNCE_H

#include "store/leader.h"

const char *cause_of_grace(const struct leader *leader);

void announce_grace(const struct store_host *host, const struct leader *leader, duration length);
void announce_term(const struct store_host *host, const struct leader *leader, const char *proof);
void announce_repair(const struct store_host *host, const struct leader *leader);

void announce_handover(const struct store_host *host, duration left);

#endif
