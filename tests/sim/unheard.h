/*
 * A client that keeps asking a standby for pins and minimum holds, with no id. Whenever it gets an
 * error instead, it goes on asking for the same lock, to see whether that grant was left behind.
 */
#ifndef SIM_UNHEARD_H
#define SIM_UNHEARD_H

#include "daemons.h"

void unheard_begin(struct daemon *standby);

#endif
