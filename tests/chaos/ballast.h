/*
 * A thread that keeps a few thousand large leases alive and turning over, so that the log is
 * compacted every few seconds and each compaction takes many commits. It asks again and again for
 * names that it holds: a grant within its own deadline shows that a lease was dropped.
 */
#ifndef CHAOS_BALLAST_H
#define CHAOS_BALLAST_H

#include "stage.h"

struct ballast_totals {
    size_t grants;
    size_t violations; /* grants within a deadline, and tokens that did not rise */
};

void ballast_start(const struct stage *stage);
struct ballast_totals ballast_stop(void);

#endif
