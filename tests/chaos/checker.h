/*
 * Judges a history. An outcome that a client never learned counts whichever way excuses the server,
 * so every violation is a certain one.
 */
#ifndef CHAOS_CHECKER_H
#define CHAOS_CHECKER_H

#include "history.h"

enum violation {
    VIOLATION_TOKEN_ORDER, /* a token repeats, is out of range, or is below an earlier one */
    VIOLATION_OVERLAP,     /* granted within a conflicting holder's deadline */
    VIOLATION_EARLY_END,   /* lost, or refused by the store, within its deadline */
    VIOLATION_LATE_END,    /* alive after its release, or long after its TTL */
    VIOLATION_LOST_WRITE,  /* the store's counter disagrees with the accepted writes */
    VIOLATION_ERROR,
    VIOLATION_KINDS,
};

struct findings {
    size_t violations[VIOLATION_KINDS];
    size_t violation_count;
    size_t verdicts[VERDICT_ERROR + 1];
    size_t lost_leases;
    size_t jobs_in_total_losses; /* that held a lock then, and did not let go before the outcome */
    size_t jobs_that_survived;
    size_t timed_expiries;
    size_t accepted_writes;
    size_t refused_writes;
    duration longest_outage;
    duration total_outage;
};

/* Describes the first few violations on `out`, unless that is NULL. */
struct findings history_check(const struct history *history, FILE *out);

#endif
