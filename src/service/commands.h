/* The verbs. One table in commands.c serves both framings. */
#ifndef SERVICE_COMMANDS_H
#define SERVICE_COMMANDS_H

#include "service/request.h"

/* Answers one complete request, or blocks the client and leaves it to be run again. */
void command_run(struct client *client, const struct frame *frame);

/* Each of these writes the reply to a request that is well formed and allowed, or makes it wait. */

/* lease_commands.c */
void command_acquire(struct request *request);
void command_cancel(struct request *request);
void command_revoke(struct request *request);

/* held_commands.c */
void command_renew(struct request *request);
void command_reclaim(struct request *request);
void command_release(struct request *request);
void command_check(struct request *request);

/* report_commands.c */
void command_status(struct request *request);
void command_list(struct request *request);
void command_top(struct request *request);
void command_history(struct request *request);
void command_stats(struct request *request);

/* session_commands.c */
void command_auth(struct request *request);
void command_hello(struct request *request);
void command_ping(struct request *request);
void command_quit(struct request *request);
void command_client(struct request *request);
void command_select(struct request *request);
void command_info(struct request *request);

#endif
