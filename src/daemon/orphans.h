/*
 * Process 1 of a container adopts every orphan there, such as those of health checks, and must
 * collect them or they stay as zombies. The same goes for a subreaper.
 */
#ifndef DAEMON_ORPHANS_H
#define DAEMON_ORPHANS_H

#include <stdbool.h>

/*
 * In such a process, forks and returns in the child. The parent stays behind to collect orphans and
 * pass signals on, and exits as the child does. So the daemon has only the children that it
 * started, and no status is taken from the code that waits for it. Call it before any thread
 * exists. Returns false, having logged why.
 */
bool orphans_start_collector(void);

#endif
