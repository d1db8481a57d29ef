#include "core/verbs.h"

#include "protocol/values.h"

static const struct {
    void (*run)(struct command *command);
    unsigned traits;
} verbs[VERB_COUNT] = {
    [VERB_ACQUIRE] = {command_acquire, NO_GRACE},
    [VERB_RELEASE] = {command_release, 0},
    [VERB_RENEW] = {command_renew, 0},
    [VERB_CHECK] = {command_check, 0},
    [VERB_RECLAIM] = {command_reclaim, 0},
    [VERB_REVOKE] = {command_revoke, COSTLY | WAITS_FOR_READER},
    [VERB_STATUS] = {command_status, COSTLY | WAITS_FOR_READER},

    /* Its client's replies may be stuck behind it, so it must never wait for them to be read. */
    [VERB_WATCH] = {command_watch, COSTLY},
    [VERB_LIST] = {command_list, COSTLY | WAITS_FOR_READER},
    [VERB_TOP] = {command_top, COSTLY | WAITS_FOR_READER},
    [VERB_HISTORY] = {command_history, COSTLY | WAITS_FOR_READER},
    [VERB_MEMBERS] = {command_members, COSTLY | WAITS_FOR_READER},
    [VERB_RESUME] = {command_resume, NO_GRACE},
    [VERB_INIT] = {command_init, 0},
};

unsigned verb_traits(enum verb verb)
{
    return verbs[verb].traits;
}

void verb_run(struct command *command)
{
    verbs[command->request->verb].run(command);
}

static bool refuse_ttl(const struct engine *engine, struct job *job)
{
    char asked[DURATION_TEXT_SIZE];
    char most[DURATION_TEXT_SIZE];

    duration_format(asked, job->request.ttl);
    return result_error(&job->result, ERROR_LIMIT,
                        "ttl=%s is above lease.max_ttl, which is %s: to hold a lock longer, RENEW "
                        "it, or pin it with pin=%s",
                        asked, duration_format(most, engine->max_ttl), asked);
}

static bool check_pin(const struct engine *engine, struct job *job, const char *key, duration time)
{
    char asked[DURATION_TEXT_SIZE];
    char most[DURATION_TEXT_SIZE];

    return time <= engine->max_pin ||
           result_error(&job->result, ERROR_LIMIT, "%s=%s is above lease.max_pin, which is %s", key,
                        duration_format(asked, time), duration_format(most, engine->max_pin));
}

bool verb_check_limits(const struct engine *engine, struct job *job)
{
    const struct request *request = &job->request;

    /*
     * A RECLAIM may date from longer settings. So may a request that another leader has had, and to
     * refuse it could leave that leader's grant behind. Both are cut to size instead.
     */
    if (request->verb == VERB_RECLAIM || request->maybe_done)
        return true;
    if (request->ttl > engine->max_ttl)
        return refuse_ttl(engine, job);
    return check_pin(engine, job, "pin", request->pin) &&
           check_pin(engine, job, "min_hold", request->min_hold);
}
