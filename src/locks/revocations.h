/*
 * The leases that were revoked during a grace period and are gone from the table. Their holders
 * would reclaim them, so they must be known for as long as it lasts, however much else ends.
 */
#ifndef LOCKS_REVOCATIONS_H
#define LOCKS_REVOCATIONS_H

#include "base/table.h"
#include "locks/lease.h"

struct revocation;

struct revocations {
    bool wanted;
    struct table by_token;
    struct revocation **all; /* in the order in which they were made */
    size_t count;
};

void revocations_init(struct revocations *revocations);
void revocations_free(struct revocations *revocations);

/* They are noted only while wanted, and otherwise forgotten a few at a time. */
void revocations_want(struct revocations *revocations, bool wanted);
bool revocations_need_sweeping(const struct revocations *revocations);
void revocations_sweep(struct revocations *revocations);

/* Ignores any other kind of ending, and a repeat. */
void revocations_note(struct revocations *revocations, const struct lease_ending *ending);

bool revocations_have(const struct revocations *revocations, struct text name, token revoked);
const struct lease_ending *revocations_at(const struct revocations *revocations, size_t index);

#endif
