/*
 * Mends the private Redis's append-only log. It runs in the child that is about to become Redis,
 * in its directory and under its lock, so it holds up no loop and races with no predecessor.
 *
 * The store trusts a restarted private Redis because that syncs every write. So only one thing may
 * be cut off unannounced: a last write that never reached the disk, which Redis cannot have
 * acknowledged. Any other repair is a salvage. That sets the old files aside, and ends the new log
 * by setting SALVAGE_KEY to a new value. The store takes such a Redis for another one, which proves
 * nothing. The mark is in the data itself, so no crash can keep the repair and lose the mark.
 */
#ifndef PRIVATE_REDIS_AOF_H
#define PRIVATE_REDIS_AOF_H

#include "base/types.h"

/* Starts each line that these write to standard error for an operator. */
#define MENDING_NOTICE "mended: "

/* These return false with errno set. A log that the host keeps them from reading is left alone. */

/* Reads the log. Cuts off an unfinished write, or salvages the log if it is damaged. */
bool aof_check(void);

/* The new log has what precedes the damage, if `keep_readable` and the disk has room for it. */
bool aof_salvage(bool keep_readable);

#endif
