/* Turns one complete frame into a call, and answers it or sends it to the core. */
#ifndef FRONT_DISPATCH_H
#define FRONT_DISPATCH_H

#include "front/client.h"

void dispatch_frame(struct front_client *client, const struct frame *frame);

/* Whether it is a request that keeps or ends a lease. */
bool dispatch_is_of_holder(const struct frame *frame);

#endif
