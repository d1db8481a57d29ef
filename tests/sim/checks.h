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

#endif
