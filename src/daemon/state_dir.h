/* The directory that belongs to one daemon: it holds its state files and its private Redis's data.
 */
#ifndef DAEMON_STATE_DIR_H
#define DAEMON_STATE_DIR_H

#include <event2/event.h>

#include "store/host.h"

struct state_dir;

/*
 * Creates the directory if need be, locks it for as long as it is open, and reads the namespace's
 * state file. `saved` is called from the loop when a save has ended. Returns NULL, having logged
 * why.
 */
struct state_dir *state_dir_open(struct event_base *base, const char *path, const char *namespace,
                                 void (*saved)(void *context, bool saved), void *context);

/* Stop the private Redis first. Accepts NULL. */
void state_dir_close(struct state_dir *state_dir);

/* For store_options: as it was when the directory was opened, and empty if there was none. */
struct text state_dir_content(const struct state_dir *state_dir);
struct file_identity state_dir_identity(const struct state_dir *state_dir);

/* For messages about a state file that the store refuses. */
const char *state_dir_file_path(const struct state_dir *state_dir);

/* For store_host.save. It logs the first of a run of failures. */
void state_dir_save(struct state_dir *state_dir, struct text content, bool durable);

#endif
