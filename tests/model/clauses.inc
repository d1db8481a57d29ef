/*
 * The clauses that can be taken out of recovery.pml; README.md says each in words. `check` reads
 * this list, and the comment names a configuration in which the model fails without the clause.
 */
#ifndef WITHOUT
#define WITHOUT 0
#endif
#define RULE(clause) (WITHOUT != (clause))

/* Grace */
#define NO_TRACE_IS_GRACE          1 /* one-primary */
#define GRACE_HAS_TWO_B            2 /* failovers */
#define GRACE_IS_INHERITED         3 /* one-primary */
#define NO_EXPIRY_IN_GRACE         4 /* one-primary */
#define RECLAIMS_OUTLIVE_GRACE     5 /* one-primary */

/* Reclaims and renewals */
#define RECLAIMS_WAIT              6 /* one-primary */
#define RENEWALS_WAIT              7 /* one-primary */
#define NEW_PRIMARY_WAITS          8 /* failovers */
#define LAPSE_IS_FINAL             9 /* one-primary */
#define HIGHER_TOKEN_WINS         10 /* one-primary */
#define LOWER_TOKEN_LOSES         11 /* one-primary */
#define UNCONFIRMED_IS_NOT_LOST   12 /* one-primary */
#define PAST_END_IS_UNCONFIRMED   13 /* one-primary */
#define ONLY_RECLAIMER_RENEWS     14 /* one-primary */
#define OWN_TTL_IN_GRACE          15 /* short-lease */

/* Heirs and the Redis proof */
#define ONLY_HEIRS_SUCCEED        16 /* one-primary */
#define REMEMBER_BEFORE_LISTING   17 /* one-primary */
#define FORGET_AFTER_REMOVAL      18 /* one-primary */
#define NO_FORGETTING_IN_GRACE    19 /* one-primary */
#define SERVICE_IS_SAVED          20 /* failovers */
#define ANSWER_IS_A_PROMISE       21 /* heirs */

/* The memory proof */
#define MEMORY_LAPSES             22 /* one-primary */
#define HEIRS_ANSWER              23 /* one-primary */
#define RESIGNING_ENDS_MEMORY     24 /* one-primary */
#define MEMORY_STARTS_UNCONFIRMED 25 /* one-primary */
#define EXPIRY_HORIZON            26 /* one-primary */
#define LONG_GAP_BLOCKS           27 /* one-primary */
#define OTHER_PRIMARY_BLOCKS      28 /* failovers */
#define BLOCK_STARTS_AFTER_B      29 /* failovers */
#define BLOCK_COVERS_NEW_LEASES   30 /* failovers */
#define BLOCK_IS_INHERITED        31 /* one-primary */
