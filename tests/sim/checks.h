/* Holds every reply to the guarantees of picket-guarantees(7). */
#ifndef SIM_CHECKS_H
#define SIM_CHECKS_H

#include "history.h"

/* Also enters the reply in the history. */
void checks_begin(void);

/* From now on nothing befalls any other daemon, so their clients are held to a takeover's promise.
 */
void checks_expect_takeover(const struct daemon *leader);

/* The daemon has closed it. */
void check_closing(const struct connection *connection);

void check_reply(struct request *request, const struct reply *reply);

/* For clients that judge more of their replies themselves. */

/* The reply to `request` says that the lease is gone. */
void check_not_early(const struct grant *grant, const struct request *request);

/* A report from `moment` or later has it among a lock's holders. */
void check_shown(const struct attempt *attempt, true_time moment, bool as_ended);

/* Whether it may still have had a lease at `moment`. */
bool may_hold(const struct attempt *attempt, true_time moment);

/* A lease can begin and end while a link is failing. Its request then joins the queue again. */
bool may_have_ended_unheard(const struct request *request);

#endif
