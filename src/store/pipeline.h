/*
 * Commits on their way to Redis. Each is a compare-and-set on the position that the one before it
 * wrote, so they land in order or not at all, and none lands after another daemon's claim.
 *
 * Changes that are made while a commit is in flight go into the next, which costs one sync for all
 * of them. Five times a second a commit also reads the head back; without changes it is a
 * heartbeat.
 */
#ifndef STORE_PIPELINE_H
#define STORE_PIPELINE_H

#include "store/head.h"
#include "store/log_writer.h"
#include "store/pending.h"

#define HEARTBEAT_INTERVAL (200 * MILLISECOND)

struct pipeline {
    struct pending *pending;
    struct changes *changes;
    struct log_writer writer;

    /* As last sent. */
    struct position position;
    struct buffer position_text;
    struct leader_record record;
    bool record_changed;

    mono_time inspected_at; /* when the last commit that reads the head was sent */
    mono_time verified_at;  /* the same, of the last that was answered */
    mono_time owed_since;   /* how long replies may have been held back, else FOREVER */
    mono_time queued_since; /* the same, of changes that wait for a commit in flight */
    size_t last_weight;     /* the backlog that the latest commit set out with */
    bool redis_full;
    struct buffer scratch;
};

/* What a commit needs from outside. */
struct commit_options {
    bool carries_changes;
    duration heartbeat;
    mono_time not_before;
    lease_time clock;
    token term;
    token last_token;
    unsigned acks;
};

void pipeline_init(struct pipeline *pipeline, struct pending *pending, struct locks *locks,
                   const struct token_list *old_fields);
void pipeline_free(struct pipeline *pipeline);

/*
 * The first commit of an epoch. It lands only if the head is still as it was read, and it wipes
 * the hash if the position starts a new log.
 */
void pipeline_claim(struct pipeline *pipeline, const struct head *head,
                    const struct position *position, const struct leader_record *record,
                    token counter, unsigned acks, mono_time now);

/* The next commit stores whatever the caller does to it. */
struct leader_record *pipeline_edit_record(struct pipeline *pipeline);

/* Whether Redis has confirmed the record as it is now. */
bool pipeline_record_is_settled(const struct pipeline *pipeline);

/* Whether Redis has confirmed every change, and has them all in a complete log. */
bool pipeline_is_drained(const struct pipeline *pipeline);

/* Makes the next heartbeat due now. */
void pipeline_hurry(struct pipeline *pipeline);

/* Sends what is due. Returns when to call it next. */
mono_time pipeline_tick(struct pipeline *pipeline, const struct commit_options *options,
                        mono_time now);

/*
 * A commit found the position that it expected. Returns whether that can be believed, given what
 * Redis says of itself, if anything. `had_gap`: others have had the time to take over.
 */
bool pipeline_believes(struct pipeline *pipeline, const struct redis_facts *facts, bool had_gap);

void pipeline_confirm(struct pipeline *pipeline, const struct pending_request *commit);

/* The epoch is over. What was not confirmed is sent again in the next, if there is one. */
void pipeline_rewind(struct pipeline *pipeline, bool owes_replies, mono_time now);

/* The daemon itself stood still, which is not Redis's fault. */
void pipeline_forgive_stall(struct pipeline *pipeline, mono_time now);

/* No reply waits any longer. */
void pipeline_owe_nothing(struct pipeline *pipeline);

#endif
