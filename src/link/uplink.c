#include "link/uplink.h"

#include "link/messages.h"

static struct buffer *output_of(void *context)
{
    struct uplink *uplink = context;

    return &uplink->tunnel.out.plain;
}

static void send_account(struct uplink *uplink, struct account *account)
{
    if (account == uplink->account)
        return;
    account_drop(uplink->account);
    uplink->account = account_hold(account);
    message_write_account(output_of(uplink), account);
}

static void open_session(void *context, struct session *session, mono_time now)
{
    (void)now;
    TAILQ_INIT(&session->jobs);
    send_account(context, session->account);
    message_write_open(output_of(context), session->key, session->peer);
}

static void update_session(void *context, struct session *session, bool drop_keeps, mono_time now)
{
    (void)now;
    send_account(context, session->account);
    message_write(output_of(context), MESSAGE_UPDATE, session->key, drop_keeps);
}

static void pause_session(void *context, struct session *session, bool paused, mono_time now)
{
    (void)now;
    message_write(output_of(context), MESSAGE_PAUSE, session->key, paused);
}

static void submit(void *context, struct job *job, mono_time now)
{
    struct uplink *uplink = context;

    (void)now;
    job->started = true;
    table_add(&uplink->jobs, &job->by_id, hash_number(job->id));
    TAILQ_INSERT_TAIL(&job->session->jobs, job, in_session);
    message_write_request(output_of(uplink), job->id, job->session->key, &job->request);
}

static void cancel(void *context, struct job *job, mono_time now)
{
    (void)now;
    message_write(output_of(context), MESSAGE_CANCEL, job->id, job->request.cancellation);
}

static void close_session(void *context, struct session *session, mono_time now)
{
    (void)now;
    message_write(output_of(context), MESSAGE_CLOSE, session->key, 0);
}

static void take_back(void *context, struct job *job, mono_time now)
{
    struct uplink *uplink = context;

    (void)now;
    table_remove(&uplink->jobs, &job->by_id);
    TAILQ_REMOVE(&job->session->jobs, job, in_session);
}

/* The core does the same when it sees the link end. */
static void detach_session(void *context, struct session *session, mono_time now)
{
    while (!TAILQ_EMPTY(&session->jobs))
        take_back(context, TAILQ_FIRST(&session->jobs), now);
}

void uplink_init(struct uplink *uplink, const struct tunnel_setup *setup, uint64_t process,
                 uint64_t serial, mono_time now)
{
    *uplink =
        (struct uplink){.backend = {uplink, open_session, update_session, pause_session, submit,
                                    cancel, close_session, detach_session, take_back}};
    tunnel_init(&uplink->tunnel, setup, now);
    table_init(&uplink->jobs);
    message_write(output_of(uplink), MESSAGE_HELLO, process, serial);
}

void uplink_free(struct uplink *uplink)
{
    tunnel_free(&uplink->tunnel);
    table_free(&uplink->jobs);
    account_drop(uplink->account);
}

void uplink_report_synced(struct uplink *uplink)
{
    if (!uplink->has_synced)
        message_write(output_of(uplink), MESSAGE_SYNCED, 0, 0);
    uplink->has_synced = true;
}

void uplink_report_memory(struct uplink *uplink, size_t capacity, bool is_full)
{
    if (uplink->capacity != capacity || uplink->is_full != is_full)
        message_write(output_of(uplink), MESSAGE_FULL, capacity, is_full);
    uplink->capacity = capacity;
    uplink->is_full = is_full;
}

static bool is_about_a_lease(const struct result *result)
{
    return result->kind == RESULT_GRANT || result->kind == RESULT_LEASE;
}

static bool take_message(struct uplink *uplink, struct message *message, mono_time now)
{
    struct job *job = message->damaged ? NULL : job_find(&uplink->jobs, message->subject);

    if (job == NULL)
        return false;
    if (message->kind == MESSAGE_WAITING && message_read_waiting(message, &job->request)) {
        job->session->events->waiting(job, now);
        return true;
    }
    if (message->kind != MESSAGE_RESULT || !message_read_result(message, &job->result) ||
        (is_about_a_lease(&job->result) && job->request.names.size == 0))
        return false;
    take_back(uplink, job, now);
    job->session->events->done(job, now);
    return true;
}

void uplink_receive(struct uplink *uplink, struct text bytes, mono_time now)
{
    struct tunnel *tunnel = &uplink->tunnel;
    struct message message;

    tunnel_receive(tunnel, bytes, now);
    while (tunnel->closed == NULL && message_read(buffer_text(&tunnel->in.plain), &message)) {
        if (!take_message(uplink, &message, now))
            tunnel_fail(tunnel, "the leader sent a message that this release cannot follow");
        buffer_consume(&tunnel->in.plain, message.size);
    }
}
