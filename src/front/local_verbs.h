/* The verbs about the connection or this daemon, those that Redis libraries open with among them.
 */
#ifndef FRONT_LOCAL_VERBS_H
#define FRONT_LOCAL_VERBS_H

#include "front/client.h"
#include "front/commands.h"

/* Answers the call, now or after a penalty. */
void local_verbs_answer(struct front_client *client, struct call *call, enum local_verb local,
                        const struct parse *parse);

#endif
