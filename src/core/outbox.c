#include "core/outbox.h"

#define DELIVERIES_PER_CALL 2048

void outbox_init(struct outbox *outbox)
{
    TAILQ_INIT(&outbox->held);
    TAILQ_INIT(&outbox->ready);
}

void outbox_hold(struct outbox *outbox, struct job *job, uint64_t ticket, size_t weight)
{
    job->stage = JOB_HELD;
    job->ticket = ticket;
    job->weight = weight;
    job->is_unsent = true;
    job->session->held_size += buffer_size(&job->result.text);
    job->session->held_weight += weight;
    outbox->held_size += buffer_size(&job->result.text);
    outbox->unsent_weight += weight;
    TAILQ_INSERT_TAIL(&outbox->held, job, in_stage);
    if (outbox->first_unsent == NULL)
        outbox->first_unsent = job;
}

void outbox_make_ready(struct outbox *outbox, struct job *job)
{
    job->stage = JOB_READY;
    TAILQ_INSERT_TAIL(&outbox->ready, job, in_stage);
}

static void count_as_sent(struct outbox *outbox, struct job *job)
{
    job->is_unsent = false;
    outbox->unsent_weight -= job->weight;
    if (outbox->first_unsent == job)
        outbox->first_unsent = TAILQ_NEXT(job, in_stage);
}

void outbox_remove(struct outbox *outbox, struct job *job)
{
    if (job->stage == JOB_READY) {
        TAILQ_REMOVE(&outbox->ready, job, in_stage);
        return;
    }
    if (job->is_unsent)
        count_as_sent(outbox, job);
    TAILQ_REMOVE(&outbox->held, job, in_stage);
    job->session->held_size -= buffer_size(&job->result.text);
    job->session->held_weight -= job->weight;
    outbox->held_size -= buffer_size(&job->result.text);
}

void outbox_note_sent(struct outbox *outbox, uint64_t ticket)
{
    while (outbox->first_unsent != NULL && outbox->first_unsent->ticket <= ticket)
        count_as_sent(outbox, outbox->first_unsent);
}

void outbox_deliver(struct outbox *outbox, mono_time now)
{
    struct job *job;

    for (int i = 0; i < DELIVERIES_PER_CALL && (job = TAILQ_FIRST(&outbox->ready)) != NULL; i++) {
        TAILQ_REMOVE(&outbox->ready, job, in_stage);
        TAILQ_REMOVE(&job->session->jobs, job, in_session);
        job->session->events->done(job, now);
    }
}
