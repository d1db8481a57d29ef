/* One job as it runs on the lock table, and what the verbs share. */
#ifndef CORE_COMMAND_H
#define CORE_COMMAND_H

#include "core/backend.h"
#include "core/engine.h"

struct command {
    struct engine *engine;
    struct job *job;
    const struct request *request;
    struct result *result;
    struct session *session;
    const struct text *names;
    size_t name_count;
    lease_time now;
    bool in_grace;

    enum {
        STEP_ANSWERED,
        STEP_WAITING,      /* the job has its `wait` */
        STEP_TOO_EARLY,    /* run it again once reclaims may be answered */
        STEP_AGAIN,        /* run it again once the store has acted */
        STEP_AFTER_COMMIT, /* it has done a share: run it again once Redis has had time for that */
    } step;
    size_t cost; /* beyond a plain request's, in those */
};

/* Each takes a request that is well formed, and whose names and verb its user may use. */

/* acquire.c */
void command_acquire(struct command *command);

/* held.c */
void command_renew(struct command *command);
void command_reclaim(struct command *command);
void command_release(struct command *command);
void command_check(struct command *command);

/* admin.c */
void command_revoke(struct command *command);
void command_resume(struct command *command);
void command_init(struct command *command);

/* reports.c */
void command_status(struct command *command);
void command_watch(struct command *command);
void command_list(struct command *command);
void command_history(struct command *command);
void command_members(struct command *command);

/* top.c */
void command_top(struct command *command);

/* command.c */

struct origin *session_origin(struct session *session);
struct place_key place_key_of(const struct job *job);

/* The lease that ACQUIRE or RECLAIM describes, as a request that does not wait. */
struct lock_request lock_request_of(const struct command *command);

/* The lease that holds the request's name under its token and has not ended, or NULL. */
struct lease *lease_named(const struct command *command);

/* There is no such lease. Answers LOST and returns true, unless in grace it may still be held. */
bool answer_if_lost(const struct command *command);

/* Whether the answer is LOST only because an earlier sending of this request ended the lease. */
bool was_ended_by_itself(const struct command *command, enum lease_end reason);

/* In grace: records the end of that unknown lease, so that it cannot be reclaimed. */
void end_unknown(const struct command *command, enum lease_end reason);

/* Returns false, having answered, unless this session may. */
bool may_change(const struct command *command, const struct lease *lease);

/* For watches. */
bool wants_to_wait(const struct command *command);
duration time_to_wait(const struct command *command);

void start_waiting(struct command *command, struct wait *wait);
void refuse_wait(const struct command *command);

/* Does that, and returns true, if the session has all the waits that it may. */
bool refuse_excess_wait(const struct command *command);

#endif
