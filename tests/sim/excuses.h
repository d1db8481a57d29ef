/*
 * The few events after which no design can keep every promise, and the leases that each one puts
 * at risk.
 *
 * Such an event marks those leases when it happens, by what evidence.h says the daemon could have
 * known. A violation is excused only if it involves a marked lease. So a run without such an event
 * has no excuse at all, and in a run with one, every other lease is checked as strictly as ever.
 */
#ifndef SIM_EXCUSES_H
#define SIM_EXCUSES_H

#include "daemons.h"
#include "history.h"

void excuses_begin(void);

/* Whenever the daemon's state may have changed, and before any reply that follows from that. */
void excuses_observe(const struct daemon *daemon);

/* A commit lands on a backup that nothing in Redis gives away. Its sender knew `evidence`. */
void excuses_commit_on_backup(const struct daemon *daemon, const struct evidence *evidence,
                              const struct commit *backup);

/* The only daemon goes back to a Redis that it had left. Only its state file knows of the other. */
void excuses_move_back(const struct daemon *daemon);

void excuses_request_arrived(const struct daemon *daemon, struct request *request);
void excuses_request_ended(const struct request *request);

/* The daemon has told the holder a deadline, or that the lease is gone. */
enum tally excuses_for_replies_of(const struct daemon *daemon);
void excuses_note_reply(const struct postmark *answerer, struct grant *grant, bool promised);

/* Each of these counts the excuse that it gives. */

bool excuses_loss(const struct grant *grant);

/* A leader that was passed over knows nothing of what the other one grants. */
bool excuses_ignorance(const struct postmark *answerer);

/* A restored backup brings back leases that had ended. */
bool excuses_return(const struct attempt *attempt);

/* It also lets a leader that had been replaced send the replies that it had held back. */
bool excuses_old_answer(const struct request *request);

/* The earlier token was lost, and the wall clock that had to stand in for it was behind. */
bool excuses_token_order(const struct grant *earlier, const struct grant *later);

/* For the same reason, the daemon cannot tell the token of a RECLAIM from a forged one. */
bool excuses_refused_reclaim(const struct daemon *daemon, const struct grant *grant);

#endif
