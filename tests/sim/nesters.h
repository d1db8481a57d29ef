/*
 * Clients that hold one lock and renew it while they wait for a second, as nested locks in a
 * library do. They say so with `holding=`, take names in any order, and so run into deadlocks.
 */
#ifndef SIM_NESTERS_H
#define SIM_NESTERS_H

#include <stdbool.h>

#define NESTERS_MAX 4

void nesters_begin(unsigned nesters);

/* Each sees its present wait through, and leaves. */
void nesters_wind_down(void);
bool nesters_finished(void);

#endif
