/* The directory that belongs to one daemon: it holds the witnesses and the private Redis's data. */
#ifndef DAEMON_STATE_DIR_H
#define DAEMON_STATE_DIR_H

#include "base/text.h"

struct state_dir;

/*
 * Creates the directory if need be, locks it for as long as it is open, and reads the namespace's
 * witness. Returns NULL, having logged why.
 */
struct state_dir *state_dir_open(const char *path, const char *namespace);

/* Stop the private Redis first. Accepts NULL. */
void state_dir_close(struct state_dir *state_dir);

/* For store_options: as it was when the directory was opened, and empty if there was none. */
struct text state_dir_witness(const struct state_dir *state_dir);

/* For messages about a witness that the store refuses. */
const char *state_dir_witness_path(const struct state_dir *state_dir);

/* For store_host.save. It logs the first of a run of failures. */
bool state_dir_save(struct state_dir *state_dir, struct text witness, bool durable);

#endif
