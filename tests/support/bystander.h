/*
 * The innocent party in an overload: a job under `picket run` with a short TTL, and a connection
 * that renews a lease of its own every few milliseconds, on a thread, and times each renewal.
 */
#ifndef SUPPORT_BYSTANDER_H
#define SUPPORT_BYSTANDER_H

#include "support/picketd.h"

struct bystander;

/* Returns once both hold their locks. */
struct bystander *bystander_start(struct picketd *daemon, const char *job_ttl);

/* The longest renewal since the last call. */
duration bystander_take_worst(struct bystander *bystander);

/* Releases both. Returns whether every renewal was granted, and the job ran to the end. */
bool bystander_finish(struct bystander *bystander);

/* For child_options.prepare, as `ulimit -v`. `bytes` points at a size_t. */
void limit_address_space(void *bytes);

#endif
