/*
 * The processes that a command started: its process group, and every other descendant that has not
 * detached itself as a daemon. Shells and timeout(1) make groups of their own, so the group alone
 * would miss some. The caller must be the command's parent and a subreaper.
 */
#ifndef CLI_PROCESS_TREE_H
#define CLI_PROCESS_TREE_H

#include <sys/types.h>

#include "base/types.h"

#define TREE_SESSIONS_MAX 64

struct process_tree {
    pid_t command;
    pid_t group;         /* in which the command started */
    bool command_exited; /* the caller sets it on reaping, since that frees the number */

    /* An orphan in any other session is a daemon. One that the command itself starts is known. */
    pid_t sessions[TREE_SESSIONS_MAX];
    size_t session_count;
};

void tree_init(struct process_tree *tree, pid_t command, pid_t group);

/* The sessions of those that it reaches are known from then on. Signal 0 does only that. */
void tree_signal(struct process_tree *tree, int number);

/* Only the first group, and the one that the command has made for itself, if any. */
void tree_signal_groups(const struct process_tree *tree, int number);

/* Unreaped children count as alive. */
bool tree_is_alive(const struct process_tree *tree);

#endif
