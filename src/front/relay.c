#include "front/relay.h"

#include <stdlib.h>

#include "base/memory.h"

#define CLEANUPS_MAX 1024

/* How many jobs are sent again at a time, and how many of them a new one may pull ahead. */
#ifndef REPLAYS_PER_PASS
#define REPLAYS_PER_PASS 512
#endif
#define FEW_REPLAYS (REPLAYS_PER_PASS / 8)

/* Looks for the grant of an ACQUIRE that failed, which makes the core stop keeping it. */
struct cleanup {
    struct relayed_job relayed;
    LIST_ENTRY(cleanup) link;
    bool is_sent;
    bool is_outdated; /* its client has asked again under the same id */
};

struct relayed_session {
    struct session session;
    struct relay *relay;
    LIST_ENTRY(relayed_session) link;
    LIST_HEAD(, cleanup) cleanups;
    size_t cleanup_count;
    struct job_list unsent; /* through `in_session`, which no backend needs meanwhile */
    size_t unsent_count;
    size_t references; /* its client's, and one for each job */
    bool opened;       /* on the present backend */
    bool keeps;        /* it has asked to keep a lease */
    bool paused;
    char peer[];
};

static struct relayed_session *session_of(const struct job *job)
{
    return CONTAINER_OF(job->session, struct relayed_session, session);
}

static struct relayed_job *relayed(struct job *job)
{
    return CONTAINER_OF(job, struct relayed_job, job);
}

static const struct backend *open_if_need_be(struct relayed_session *session, mono_time now)
{
    const struct backend *backend = session->relay->backend;

    if (!session->opened) {
        session->opened = true;
        backend->open(backend->context, &session->session, now);
        if (session->paused)
            backend->pause(backend->context, &session->session, true, now);
    }
    return backend;
}

static void send_job(struct relayed_job *job, mono_time now)
{
    const struct backend *backend = open_if_need_be(session_of(&job->job), now);

    job->sent_at = now;
    job->job.started = false;
    backend->submit(backend->context, &job->job, now);
}

static void add_unsent(struct job *job)
{
    struct relayed_session *session = session_of(job);

    relayed(job)->is_unsent = true;
    job->started = false;
    TAILQ_INSERT_TAIL(&session->relay->unsent, job, in_owner);
    TAILQ_INSERT_TAIL(&session->unsent, job, in_session);
    session->unsent_count++;
}

static void remove_unsent(struct job *job)
{
    struct relayed_session *session = session_of(job);

    relayed(job)->is_unsent = false;
    TAILQ_REMOVE(&session->relay->unsent, job, in_owner);
    TAILQ_REMOVE(&session->unsent, job, in_session);
    session->unsent_count--;
    TAILQ_INSERT_TAIL(&session->relay->jobs, job, in_owner);
}

static void replay(struct job *job, mono_time now)
{
    remove_unsent(job);
    job->request.age = time_max(now - relayed(job)->read_at, 1);
    send_job(relayed(job), now);
}

void relay_replay(struct relay *relay, mono_time now)
{
    for (int i = 0; i < REPLAYS_PER_PASS && !TAILQ_EMPTY(&relay->unsent); i++)
        replay(TAILQ_FIRST(&relay->unsent), now);
}

static void start_job(struct relayed_session *session, struct relayed_job *job, mono_time now)
{
    job->job.session = &session->session;
    job->job.id = ++session->relay->serial;
    session->references++;
    while (session->unsent_count > 0 && session->unsent_count <= FEW_REPLAYS)
        replay(TAILQ_FIRST(&session->unsent), now);
    if (session->unsent_count > 0 && !job->job.request.urgent) {
        add_unsent(&job->job);
        return;
    }
    TAILQ_INSERT_TAIL(&session->relay->jobs, &job->job, in_owner);
    send_job(job, now);
}

static bool is_inconclusive(const struct result *result)
{
    return result->kind == RESULT_ERROR &&
           (result->code == ERROR_UNAVAILABLE || result->code == ERROR_NOTLEADER);
}

static void add_cleanup(struct relayed_session *session, const struct request *failed)
{
    if (session->cleanup_count == CLEANUPS_MAX)
        return;

    struct cleanup *cleanup = must_allocate(sizeof *cleanup);
    struct job *job = &cleanup->relayed.job;

    cleanup->relayed.is_cleanup = true;
    job->request = (struct request){.verb = VERB_ACQUIRE,
                                    .names = failed->names,
                                    .id = failed->id,
                                    .limit = failed->limit,
                                    .shared = failed->shared,
                                    .keep = failed->keep,
                                    .stamp = failed->stamp,
                                    .cancellation = CANCEL_DROP,
                                    .maybe_done = true};
    request_keep_texts(&job->request, &job->texts);
    LIST_INSERT_HEAD(&session->cleanups, cleanup, link);
    session->cleanup_count++;
}

static void free_cleanup(struct relayed_session *session, struct cleanup *cleanup)
{
    LIST_REMOVE(cleanup, link);
    session->cleanup_count--;
    job_trim(&cleanup->relayed.job, false);
    free(cleanup);
}

static void send_cleanups(struct relayed_session *session, mono_time now)
{
    struct cleanup *cleanup;

    LIST_FOREACH (cleanup, &session->cleanups, link) {
        if (cleanup->is_sent)
            continue;
        cleanup->is_sent = true;
        cleanup->relayed.read_at = now;
        start_job(session, &cleanup->relayed, now);
    }
}

static void drop_cleanups_of(struct relayed_session *session, struct text id)
{
    for (struct cleanup *cleanup = LIST_FIRST(&session->cleanups), *next; cleanup != NULL;
         cleanup = next) {
        next = LIST_NEXT(cleanup, link);
        cleanup->is_outdated |= text_equal(cleanup->relayed.job.request.id, id);
        if (cleanup->is_outdated && !cleanup->is_sent)
            free_cleanup(session, cleanup);
    }
}

static void finish_cleanup(struct relayed_session *session, struct cleanup *cleanup)
{
    cleanup->is_sent = false;
    if (cleanup->is_outdated || !is_inconclusive(&cleanup->relayed.job.result))
        free_cleanup(session, cleanup);
}

/* A conclusive result shows that a core can be reached again. */
static void review_cleanups(struct relayed_session *session, const struct job *job, mono_time now)
{
    const struct request *request = &job->request;

    if (job->result.kind != RESULT_ERROR && job->result.kind != RESULT_DROPPED)
        send_cleanups(session, now);
    else if (is_inconclusive(&job->result) && request->verb == VERB_ACQUIRE &&
             (request->keep > 0 || request->pin > 0 || request->min_hold > 0) &&
             session->relay->stamps && (job->started || request->maybe_done))
        add_cleanup(session, request);
}

void relay_send_cleanups(struct relay *relay, mono_time now)
{
    struct relayed_session *session;

    LIST_FOREACH (session, &relay->sessions, link)
        send_cleanups(session, now);
}

void relay_release(struct relayed_session *session, mono_time now)
{
    const struct backend *backend = session->relay->backend;

    if (--session->references > 0)
        return;
    if (session->opened)
        backend->close(backend->context, &session->session, now);
    for (struct cleanup *cleanup = LIST_FIRST(&session->cleanups), *next; cleanup != NULL;
         cleanup = next) {
        next = LIST_NEXT(cleanup, link);
        free_cleanup(session, cleanup);
    }
    LIST_REMOVE(session, link);
    account_drop(session->session.account);
    free(session);
}

static void finish(struct job *job, mono_time now)
{
    struct relayed_session *session = session_of(job);
    struct relay *relay = session->relay;

    TAILQ_REMOVE(&relay->jobs, job, in_owner);
    if (relayed(job)->is_cleanup) {
        finish_cleanup(session, CONTAINER_OF(relayed(job), struct cleanup, relayed));
    } else {
        review_cleanups(session, job, now);
        job->result.waited += relayed(job)->sent_at - relayed(job)->read_at;
        relay->events.done(relay->events.context, relayed(job), now);
    }
    relay_release(session, now);
}

struct request relay_withdrawal(struct text names, token granted)
{
    return (struct request){.verb = VERB_RELEASE,
                            .names = text_cut(&names, NAME_SEPARATOR),
                            .token = granted,
                            .has_token = true,
                            .at_once = true};
}

/* A grant that turns up only after its client has gone would otherwise last a whole TTL. */
static void withdraw(struct job *job, mono_time now)
{
    job->request = relay_withdrawal(job->request.names, job->result.token);
    send_job(relayed(job), now);
}

static void on_done(struct job *job, mono_time now)
{
    if (relayed(job)->orphaned && job->result.kind == RESULT_GRANT && job->request.id.size == 0)
        withdraw(job, now);
    else
        finish(job, now);
}

static void on_waiting(struct job *job, mono_time now)
{
    (void)now;
    session_of(job)->relay->events.waiting(relayed(job));
}

static const struct session_events session_events = {on_waiting, on_done};

void relay_init(struct relay *relay, const struct backend *backend,
                const struct relay_events *events, uint64_t random, bool stamps)
{
    *relay = (struct relay){backend, *events, .serial = random, .stamps = stamps};
    TAILQ_INIT(&relay->jobs);
    TAILQ_INIT(&relay->unsent);
}

static void detach_all(struct relay *relay, mono_time now)
{
    struct relayed_session *session;

    LIST_FOREACH (session, &relay->sessions, link) {
        if (session->opened)
            relay->backend->detach(relay->backend->context, &session->session, now);
        session->opened = false;
    }
    while (!TAILQ_EMPTY(&relay->unsent))
        remove_unsent(TAILQ_FIRST(&relay->unsent));
}

void relay_drop_all(struct relay *relay, mono_time now)
{
    detach_all(relay, now);
    for (struct job *job = TAILQ_FIRST(&relay->jobs), *next; job != NULL; job = next) {
        next = TAILQ_NEXT(job, in_owner);
        result_reset(&job->result, RESULT_DROPPED);
        finish(job, now);
    }
}

/* A second one could hit a later holder, or end a later grace period. */
static bool is_unrepeatable(const struct request *request)
{
    return request->verb == VERB_RESUME || request->verb == VERB_INIT ||
           (request->verb == VERB_REVOKE && !request->has_token);
}

void relay_switch(struct relay *relay, const struct backend *backend, mono_time now)
{
    struct job_list open = TAILQ_HEAD_INITIALIZER(open);
    struct job_list failed = TAILQ_HEAD_INITIALIZER(failed);
    struct relayed_session *session;
    struct job *job;

    detach_all(relay, now);
    relay->backend = backend;
    LIST_FOREACH (session, &relay->sessions, link) {
        if (session->keeps)
            open_if_need_be(session, now);
    }
    TAILQ_CONCAT(&open, &relay->jobs, in_owner);
    while ((job = TAILQ_FIRST(&open)) != NULL) {
        bool fails = job->started && is_unrepeatable(&job->request);

        TAILQ_REMOVE(&open, job, in_owner);
        job->request.maybe_done |= job->started;
        if (fails)
            TAILQ_INSERT_TAIL(&failed, job, in_owner);
        else
            add_unsent(job);
    }
    relay_replay(relay, now);
    relay_send_cleanups(relay, now);

    /* Only now, since a client may answer a result with more jobs, or with cancellations. */
    for (job = TAILQ_FIRST(&failed); job != NULL; job = TAILQ_FIRST(&failed)) {
        TAILQ_REMOVE(&failed, job, in_owner);
        TAILQ_INSERT_TAIL(&relay->jobs, job, in_owner);
        result_error(
            &job->result, ERROR_UNAVAILABLE,
            "the leader changed, and may have carried this out; check before you repeat it");
        finish(job, now);
    }
}

struct relayed_session *relay_open(struct relay *relay, struct account *account, const char *peer)
{
    size_t peer_size = strlen(peer) + 1;
    struct relayed_session *session = must_allocate(sizeof *session + peer_size);

    session->session.events = &session_events;
    session->session.key = ++relay->serial;
    session->session.account = account_hold(account);
    session->session.peer = memcpy(session->peer, peer, peer_size);
    session->relay = relay;
    session->references = 1;
    TAILQ_INIT(&session->unsent);
    LIST_INSERT_HEAD(&relay->sessions, session, link);
    return session;
}

void relay_update(struct relayed_session *session, struct account *account, bool drop_keeps,
                  mono_time now)
{
    const struct backend *backend = session->relay->backend;
    struct account *old = session->session.account;

    session->session.account = account_hold(account);
    if (session->opened && (drop_keeps || !account_equal(old, account)))
        backend->update(backend->context, &session->session, drop_keeps, now);
    account_drop(old);
}

void relay_pause(struct relayed_session *session, bool paused, mono_time now)
{
    const struct backend *backend = session->relay->backend;

    if (session->opened && session->paused != paused)
        backend->pause(backend->context, &session->session, paused, now);
    session->paused = paused;
}

void relay_submit(struct relayed_session *session, struct relayed_job *job, mono_time now)
{
    struct relay *relay = session->relay;
    struct request *request = &job->job.request;

    job->orphaned = false;
    if (request->verb == VERB_ACQUIRE && request->id.size > 0)
        drop_cleanups_of(session, request->id);
    else if (request->verb == VERB_ACQUIRE && relay->stamps)
        request->stamp = (unsigned)(relay->serial % STAMP_MAX) + 1;
    session->keeps |= request->keep > 0;
    start_job(session, job, now);
}

void relay_cancel(struct relayed_job *job, unsigned cancellation, mono_time now)
{
    const struct backend *backend = session_of(&job->job)->relay->backend;

    if ((job->job.request.cancellation & CANCEL_DROP) ||
        job->job.request.cancellation == cancellation)
        return;
    job->job.request.cancellation = cancellation;
    if (!job->is_unsent)
        backend->cancel(backend->context, &job->job, now);
}
