/*
 * What really happened, as no daemon can know it.
 *
 * The guarantees have premises, and a run may break one on purpose. To tell when, this follows
 * information wherever it flows: into a dataset with each write, into a daemon with each reply, and
 * into a witness file with each save. A violation is excused only if the facts that would have
 * prevented it had no way to reach the daemon that committed it.
 */
#ifndef SIM_TRUTH_H
#define SIM_TRUTH_H

#include "history.h"
#include "nodes.h"

struct daemon;

/* What a call carries with it, besides its bytes. */
struct stamp {
    struct reign *reign; /* NULL unless it is a commit of a serving daemon */
    struct knowledge knowledge;
    serial change; /* zero unless it changes leases */
    true_time sent;
};

void truth_begin(void);

struct stamp truth_sending(struct daemon *daemon, const struct store_call *call);
void truth_written(struct dataset *dataset, const struct node *node, const struct store_call *call,
                   const struct stamp *stamp);

/* A daemon has been shown the head of this dataset. */
void truth_shown(struct daemon *daemon, const struct dataset *dataset);

/* Redis, and enough replicas, have confirmed a write. */
void truth_acknowledged(const struct stamp *stamp, const struct dataset *dataset, bool inspected);

/* After each pass, and whenever the daemon stalls or ends. */
void truth_observe(const struct daemon *daemon);

void truth_data_lost(void);

/*
 * A backup that is put back where Redis's own account cannot show it: key by key, or onto the disk
 * of a Redis that syncs every write.
 */
const struct dataset *truth_disguise(const struct dataset *backup);

void truth_resume_arrived(void);
void truth_resume_answered(void);

/* Runs with true time, except while no leader serves. A gap is deducted when it ends. */
led_time truth_led_time(void);

/* When a daemon was last in a grace period, or -FOREVER. */
true_time truth_last_grace(void);

/* When the newest epoch that has served first did so, or -FOREVER. */
true_time truth_last_start(void);

/* When a commit was last acknowledged to a serving daemon, or -FOREVER. */
true_time truth_last_service(void);

/* The epoch that a token was drawn in: the nearest below it. */
const struct reign *truth_issuer(token issued);

/* Whether a lease that was reported at `seen` may have been lost without any way to tell. */
bool truth_excuses_loss(true_time seen);

/* Whether only a wall clock could have put the later token above the earlier, and it was behind. */
bool truth_excuses_token(const struct grant *earlier, const struct grant *later);

#endif
