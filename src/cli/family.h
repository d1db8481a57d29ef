/*
 * The processes that a command started: its process group, and every other descendant that has not
 * detached itself as a daemon. Shells and timeout(1) make groups of their own, so the group alone
 * would miss some. The caller must be the command's parent and a subreaper.
 */
#ifndef CLI_FAMILY_H
#define CLI_FAMILY_H

#include <sys/types.h>

#include "base/types.h"

#define FAMILY_SESSIONS_MAX 64

struct family {
    pid_t group;

    /* An orphan in any other session is a daemon. */
    pid_t sessions[FAMILY_SESSIONS_MAX];
    size_t session_count;
};

void family_init(struct family *family, pid_t group);
void family_signal(struct family *family, int number);

/* Unreaped children count as alive. */
bool family_is_alive(const struct family *family);

#endif
