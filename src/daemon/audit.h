/*
 * The audit file. Records gather in a bounded queue, and go in batches to a thread that writes
 * them, so the disk never stalls the loop. A batch that fails is tried again. Records that find
 * the queue full are dropped and counted, and a "gap" record takes their place in the file.
 */
#ifndef DAEMON_AUDIT_H
#define DAEMON_AUDIT_H

#include "base/text.h"

struct audit;

struct audit_status {
    uint64_t dropped;
    bool failing;
};

/* `path` is NULL for no file. Returns NULL, having logged why. */
struct audit *audit_open(const char *path);

/* Writes what is queued if the disk takes it soon, and logs what it did not. Accepts NULL. */
void audit_close(struct audit *audit);

/* Takes one JSON object, without a newline. */
void audit_add(struct audit *audit, struct text record);

/* Sets the path, or NULL, for the next audit_reopen(). */
void audit_move(struct audit *audit, const char *path);

/* Until the path can be opened, records go on to the file that is open. */
void audit_reopen(struct audit *audit);

/* Call it in every pass. Returns when it next has work. */
mono_time audit_tick(struct audit *audit, mono_time now);

struct audit_status audit_status(const struct audit *audit);

#endif
