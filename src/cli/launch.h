/*
 * Starts the command in a process group that has neither the wrapper nor the supervisor in it, and
 * that the command does not lead. A leader cannot start a session, so setsid(1) would fork and
 * leave the real job behind.
 *
 * The group is the one that the supervisor made for itself and then left. So its number is the
 * supervisor's process id, which cannot pass to another process even if the command leaves too.
 */
#ifndef CLI_LAUNCH_H
#define CLI_LAUNCH_H

#include <sys/types.h>

#include "cli/holdings.h"

/*
 * The wrapper and the supervisor each hold both ends of a pair of sockets. If both are killed at
 * once, the first end to close makes the other readable, and the kernel itself kills a group. One
 * pair is for the group that the command starts in, and one for a group that it may make.
 */
struct tripwire {
    int pairs[2][2];
};

bool tripwire_open(struct tripwire *tripwire);
void tripwire_disarm(const struct tripwire *tripwire);

/* For a caller that leads its group. Returns as fork() does, with the tripwire armed. */
pid_t launch_fork(const struct tripwire *tripwire);

/* Replaces this process with the command, or exits with 126 or 127 as a shell does. */
_Noreturn void become_command(const struct options *options, struct grant grant);

/* Lets go of standard input and output, so that the command's peers see it close them. */
void close_standard_streams(void);

#endif
