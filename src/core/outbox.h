/* The jobs that have their results: held until Redis confirms what those rest on, then ready. */
#ifndef CORE_OUTBOX_H
#define CORE_OUTBOX_H

#include "core/backend.h"

struct outbox {
    struct job_list held; /* in the order of their tickets */
    struct job_list ready;
    size_t held_size; /* of the results' texts */

    /* The held jobs whose changes have yet to leave for Redis. */
    struct job *first_unsent;
    size_t unsent_weight;
};

void outbox_init(struct outbox *outbox);

/* `weight` is that of the changes that it made, as locks/changes.h counts. */
void outbox_hold(struct outbox *outbox, struct job *job, uint64_t ticket, size_t weight);

/* For a job that is neither held nor ready. */
void outbox_make_ready(struct outbox *outbox, struct job *job);

/* Takes out one that is held or ready. */
void outbox_remove(struct outbox *outbox, struct job *job);

/* The changes up to this ticket have left. */
void outbox_note_sent(struct outbox *outbox, uint64_t ticket);

/* Gives a bounded number of the ready ones to their sessions. */
void outbox_deliver(struct outbox *outbox, mono_time now);

#endif
