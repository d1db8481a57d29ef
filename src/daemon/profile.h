/* Gathers what only the process knows of its set-up, for DOCTOR. */
#ifndef DAEMON_PROFILE_H
#define DAEMON_PROFILE_H

#include "config/config.h"

/* `running` is the configuration at the start, and `latest` that of the last reload, or the same.
 */
void profile_publish(struct store *store, const struct config *running,
                     const struct config *latest);

#endif
