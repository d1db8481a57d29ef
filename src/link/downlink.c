#include "link/downlink.h"

#include <stdlib.h>

#include "base/memory.h"
#include "link/messages.h"

/* Reports wait while this much is unsent. */
#define BACKLOG_MAX ((size_t)1024 * 1024)

/* Sessions and jobs, at a time. */
#ifndef DETACHES_PER_CALL
#define DETACHES_PER_CALL 256
#endif

/* More than one read and one frame, so that only a link that was held has any left over. */
#define BYTES_PER_CALL ((size_t)128 * 1024)

/* Both are more than a front allows its clients. */
#define SESSIONS_MAX ((size_t)4 * 1024 * 1024)
#define SESSION_JOBS_MAX 16384

struct remote_session {
    struct session session;
    struct downlink *downlink;
    struct table_entry by_key;
    LIST_ENTRY(remote_session) in_all;
    LIST_ENTRY(remote_session) in_congested;
    struct job_list jobs;
    size_t job_count;
    bool paused; /* by its front */
    bool congested;
    char peer[];
};

static struct remote_session *remote(const struct job *job)
{
    return CONTAINER_OF(job->session, struct remote_session, session);
}

static void tell_of_pause(struct remote_session *session, mono_time now)
{
    const struct backend *core = session->downlink->host.core;

    core->pause(core->context, &session->session, session->paused || session->congested, now);
}

static void free_job(struct remote_session *session, struct job *job)
{
    table_remove(&session->downlink->jobs, &job->by_id);
    TAILQ_REMOVE(&session->jobs, job, in_owner);
    session->job_count--;
    job_trim(job, false);
    free(job);
}

static void on_waiting(struct job *job, mono_time now)
{
    (void)now;
    message_write_waiting(&remote(job)->downlink->tunnel.out.plain, job->id, &job->request);
}

static void on_done(struct job *job, mono_time now)
{
    struct remote_session *session = remote(job);
    struct downlink *downlink = session->downlink;

    if (downlink->tunnel.closed == NULL)
        message_write_result(&downlink->tunnel.out.plain, job->id, &job->result);
    free_job(session, job);
    if (session->congested || tunnel_backlog(&downlink->tunnel) < BACKLOG_MAX)
        return;
    session->congested = true;
    LIST_INSERT_HEAD(&downlink->congested, session, in_congested);
    tell_of_pause(session, now);
}

static const struct session_events session_events = {on_waiting, on_done};

static struct remote_session *find_session(const struct downlink *downlink, uint64_t key)
{
    struct table_entry *entry = NULL;

    while ((entry = table_find(&downlink->sessions, hash_number(key), entry)) != NULL) {
        struct remote_session *session = CONTAINER_OF(entry, struct remote_session, by_key);

        if (session->session.key == key)
            return session;
    }
    return NULL;
}

/* The core has given it back. */
static void free_session(struct remote_session *session)
{
    for (struct job *job = TAILQ_FIRST(&session->jobs), *next; job != NULL; job = next) {
        next = TAILQ_NEXT(job, in_owner);
        free_job(session, job);
    }
    if (session->congested)
        LIST_REMOVE(session, in_congested);
    LIST_REMOVE(session, in_all);
    table_remove(&session->downlink->sessions, &session->by_key);
    account_drop(session->session.account);
    free(session);
}

static bool take_hello(struct downlink *downlink, const struct message *message, mono_time now)
{
    if (message->kind != MESSAGE_HELLO || message->subject == 0)
        return false;
    downlink->process = message->subject;
    downlink->serial = message->value;
    downlink->host.identified(downlink->host.context, downlink, now);
    return true;
}

static bool take_account(struct downlink *downlink, struct message *message)
{
    struct account *account = message_read_account(message);

    if (account == NULL)
        return false;
    for (size_t i = 0; i < RECENT_ACCOUNTS && downlink->recent[i] != NULL; i++) {
        if (account_equal(downlink->recent[i], account)) {
            account_drop(account);
            downlink->account = downlink->recent[i];
            return true;
        }
    }

    struct account **place = &downlink->recent[downlink->next_recent++ % RECENT_ACCOUNTS];

    account_drop(*place);
    *place = downlink->account = account;
    return true;
}

static bool take_open(struct downlink *downlink, struct message *message, mono_time now)
{
    const struct backend *core = downlink->host.core;
    struct text peer;

    if (!message_read_peer(message, &peer) || downlink->account == NULL || message->subject == 0 ||
        downlink->sessions.count >= SESSIONS_MAX ||
        find_session(downlink, message->subject) != NULL)
        return false;

    struct remote_session *session = must_allocate(sizeof *session + peer.size + 1);

    session->session.events = &session_events;
    session->session.key = message->subject;
    session->session.account = account_hold(downlink->account);
    session->session.peer = memcpy(session->peer, peer.data, peer.size);
    session->session.is_cut_off = &downlink->is_cut_off;
    session->downlink = downlink;
    TAILQ_INIT(&session->jobs);
    LIST_INSERT_HEAD(&downlink->all, session, in_all);
    table_add(&downlink->sessions, &session->by_key, hash_number(message->subject));
    core->open(core->context, &session->session, now);
    return true;
}

static bool take_session_message(struct downlink *downlink, const struct message *message,
                                 mono_time now)
{
    const struct backend *core = downlink->host.core;
    struct remote_session *session = find_session(downlink, message->subject);

    if (session == NULL)
        return false;
    if (message->kind == MESSAGE_PAUSE) {
        session->paused = message->value != 0;
        tell_of_pause(session, now);
    } else if (message->kind == MESSAGE_CLOSE) {
        core->close(core->context, &session->session, now);
        free_session(session);
    } else if (text_equal(downlink->account->name, session->session.account->name)) {
        account_drop(session->session.account);
        session->session.account = account_hold(downlink->account);
        core->update(core->context, &session->session, message->value != 0, now);
    } else {
        return false;
    }
    return true;
}

/* Ending the link would not do: the front would send the request again, for ever. */
static void refuse_request(struct downlink *downlink, uint64_t id)
{
    struct result result = {0};

    result_error(&result, ERROR_SYNTAX,
                 "the leader cannot read this request: do the daemons run different releases?");
    message_write_result(&downlink->tunnel.out.plain, id, &result);
    buffer_free(&result.text);
}

static bool take_request(struct downlink *downlink, struct message *message, mono_time now)
{
    const struct backend *core = downlink->host.core;
    struct remote_session *session = find_session(downlink, message->value);
    struct request request;

    if (session == NULL || session->job_count >= SESSION_JOBS_MAX ||
        job_find(&downlink->jobs, message->subject) != NULL)
        return false;
    if (!message_read_request(message, &request)) {
        refuse_request(downlink, message->subject);
        return true;
    }

    struct job *job = must_allocate(sizeof *job);

    job->session = &session->session;
    job->id = message->subject;
    job->request = request;
    request_keep_texts(&job->request, &job->texts);
    table_add(&downlink->jobs, &job->by_id, hash_number(job->id));
    TAILQ_INSERT_TAIL(&session->jobs, job, in_owner);
    session->job_count++;
    core->submit(core->context, job, now);
    return true;
}

static bool take_cancel(struct downlink *downlink, const struct message *message, mono_time now)
{
    const struct backend *core = downlink->host.core;
    struct job *job = job_find(&downlink->jobs, message->subject);

    if (message->value > CANCEL_ALL_FLAGS)
        return false;

    /* Its result may be on the way. */
    if (job != NULL) {
        job->request.cancellation = (unsigned)message->value;
        core->cancel(core->context, job, now);
    }
    return true;
}

static bool take_message(struct downlink *downlink, struct message *message, mono_time now)
{
    if (downlink->process == 0)
        return take_hello(downlink, message, now);
    switch (message->kind) {
    case MESSAGE_ACCOUNT:
        return take_account(downlink, message);
    case MESSAGE_OPEN:
        return take_open(downlink, message, now);
    case MESSAGE_UPDATE:
    case MESSAGE_PAUSE:
    case MESSAGE_CLOSE:
        return take_session_message(downlink, message, now);
    case MESSAGE_REQUEST:
        return take_request(downlink, message, now);
    case MESSAGE_CANCEL:
        return take_cancel(downlink, message, now);
    case MESSAGE_SYNCED:
        downlink->synced = true;
        return true;
    case MESSAGE_FULL:
        downlink->capacity = message->value != 0 ? 0 : message->subject;
        return true;
    default:
        return false;
    }
}

void downlink_catch_up(struct downlink *downlink, mono_time now)
{
    struct tunnel *tunnel = &downlink->tunnel;
    struct message message;

    for (size_t done = 0; downlink->has_unread && !downlink->is_held && done < BYTES_PER_CALL;
         done += message.size) {
        if (tunnel->closed != NULL || !message_read(buffer_text(&tunnel->in.plain), &message)) {
            downlink->has_unread = false;
            break;
        }
        if (message.damaged || !take_message(downlink, &message, now))
            tunnel_fail(tunnel, "the standby sent a message that this release cannot follow");
        buffer_consume(&tunnel->in.plain, message.size);
    }
}

void downlink_receive(struct downlink *downlink, struct text bytes, mono_time now)
{
    tunnel_receive(&downlink->tunnel, bytes, now);
    downlink->has_unread = true;
    downlink_catch_up(downlink, now);
    downlink_review(downlink, now);
}

static void detach_some(struct downlink *downlink, mono_time now)
{
    const struct backend *core = downlink->host.core;
    struct remote_session *session = LIST_FIRST(&downlink->all);
    int budget = DETACHES_PER_CALL;

    downlink->is_cut_off = true;
    for (struct remote_session *next; session != NULL; session = next) {
        for (struct job *job = TAILQ_FIRST(&session->jobs), *after; job != NULL; job = after) {
            if (budget-- == 0)
                return;
            after = TAILQ_NEXT(job, in_owner);
            core->take_back(core->context, job, now);
            free_job(session, job);
        }
        if (budget-- == 0)
            return;
        next = LIST_NEXT(session, in_all);
        core->detach(core->context, &session->session, now);
        free_session(session);
    }
}

bool downlink_is_busy(const struct downlink *downlink)
{
    if (downlink->tunnel.closed != NULL)
        return downlink_has_sessions(downlink);
    return downlink->has_unread;
}

void downlink_review(struct downlink *downlink, mono_time now)
{
    struct remote_session *session;

    if (downlink->tunnel.closed != NULL) {
        detach_some(downlink, now);
        return;
    }
    while (tunnel_backlog(&downlink->tunnel) < BACKLOG_MAX / 2 &&
           (session = LIST_FIRST(&downlink->congested)) != NULL) {
        LIST_REMOVE(session, in_congested);
        session->congested = false;
        tell_of_pause(session, now);
    }
}

void downlink_close(struct downlink *downlink, const char *why, mono_time now)
{
    tunnel_finish(&downlink->tunnel, why);
    downlink_review(downlink, now);
}

void downlink_init(struct downlink *downlink, const struct tunnel_setup *setup,
                   const struct downlink_host *host, mono_time now)
{
    *downlink = (struct downlink){.host = *host, .capacity = UINT64_MAX};
    tunnel_init(&downlink->tunnel, setup, now);
    table_init(&downlink->sessions);
    table_init(&downlink->jobs);
}

void downlink_free(struct downlink *downlink, mono_time now)
{
    do
        downlink_close(downlink, "the connection ended", now);
    while (downlink_has_sessions(downlink));
    for (size_t i = 0; i < RECENT_ACCOUNTS; i++)
        account_drop(downlink->recent[i]);
    table_free(&downlink->sessions);
    table_free(&downlink->jobs);
    tunnel_free(&downlink->tunnel);
}
