/* What really happened, as no daemon can know it: who committed what, and when there was service.
 */
#ifndef SIM_TRUTH_H
#define SIM_TRUTH_H

#include "evidence.h"
#include "history.h"

struct daemon;

/* What a call carries with it, besides its bytes. */
struct stamp {
    struct daemon *daemon;
    struct commit commit; /* if it should turn out to be one */
    struct evidence evidence;
    bool wipes;
    bool may_rewrite; /* it does not while it waits for its heirs to answer */
};

void truth_begin(void);

struct stamp truth_sending(struct daemon *daemon, const struct store_call *call);

/* Redis has made `after` out of `before`, by the call that has this stamp. */
void truth_written(const struct dataset *before, struct dataset *after, const struct stamp *stamp);

/* Redis, and enough replicas, have confirmed the write that made `dataset`. */
void truth_acknowledged(const struct stamp *stamp, const struct dataset *dataset);

/* An entry of the log is damaged, which may show at any later time. */
void truth_damaged(void);

/* Whenever the daemon's state may have changed, and when it stalls or ends. */
void truth_observe(const struct daemon *daemon);

/*
 * A backup that is put back where Redis's own account cannot show it: key by key, or onto the disk
 * of a Redis that syncs every write.
 */
const struct dataset *truth_disguise(const struct dataset *backup);

/* Runs with true time, except while no leader serves. A gap is deducted when it ends. */
led_time truth_led_time(void);

/* No later than the led time at a past moment, even once the present gap has been deducted. */
led_time truth_led_time_at(true_time moment);

/* When service last went on after a grace period, a restore or from memory: each may hold names
 * back. */
led_time truth_last_recovery(void);

/* Whether Redis has lost data since then, and no leader's memory has spared a grace period. */
bool truth_may_have_lost(true_time since);

/* Each of these is -FOREVER until it first happens. */

/* When a daemon was last in a grace period. */
true_time truth_last_grace(void);

/* When a commit was last acknowledged to a serving daemon. */
true_time truth_last_service(void);

/* When that commit was sent. Zero at first. */
true_time truth_last_commit(void);

/* When a daemon last began to serve, if it has had a commit acknowledged since. */
true_time truth_last_start(void);

#endif
