/*
 * What a daemon has had the means to know: the commits that Redis has shown it, less those that a
 * fault was entitled to make it forget. It never looks at what the daemon did save, so a daemon
 * that saves too little is still held to all of this.
 */
#ifndef SIM_EVIDENCE_H
#define SIM_EVIDENCE_H

#include "dataset.h"
#include "run.h"

/* A write that moved the position in Redis. */
struct commit {
    const struct commit *parent; /* the one that it followed, if any */
    true_time sent;
    bool is_heartbeat; /* it wrote nothing else */
    unsigned process;  /* these three describe its sender */
    duration max_ttl;
    bool serving;
};

/* A list that never changes, so that what a daemon knew at some time is only a pointer. */
struct sighting {
    const struct commit *commit;
    token highest_token; /* in this or any earlier one */
    bool any_serving;    /* likewise */
    bool has_served;     /* likewise, by the daemon itself */
    true_time at;
    const struct sighting *previous;
};

struct evidence {
    const struct sighting *seen;  /* by the running process, or else in its state file */
    const struct sighting *saved; /* what must have reached the file, as last worked out */
    true_time saves_from;         /* it cannot be expected to save before this */
    bool frozen;
    true_time trusted_from; /* earlier sightings are from another daemon or another Redis */

    /* Since the newest sighting: how often, and when last, it was shown the same again. */
    unsigned repeats;
    true_time repeated_at;
};

void evidence_show(struct evidence *evidence, const struct dataset *dataset, unsigned process);

/* Its disk will not work properly for this long. */
void evidence_stall(struct evidence *evidence, duration length);

void evidence_freeze(struct evidence *evidence, bool frozen);

/* What must be in the state file by now. */
const struct sighting *evidence_saved(struct evidence *evidence);

void evidence_end_process(struct evidence *evidence);
void evidence_lose_power(struct evidence *evidence);

/* The state file is replaced by one that had `saved` in it, which may be NULL. */
void evidence_replace(struct evidence *evidence, const struct sighting *saved);

token evidence_highest_token(const struct evidence *evidence);

/* Whether it knows that the namespace has ever served. */
bool evidence_has_trace(const struct evidence *evidence);

/* The newest sighting of a commit by a serving process other than `except`, or NULL. */
const struct sighting *evidence_last_service(const struct evidence *evidence, unsigned except);

/* Whether it has seen a leader with at least this max_ttl, that led at `since` or later. */
bool evidence_has_max_ttl(const struct evidence *evidence, duration max_ttl, true_time since);

/* How many commits it has been shown that this process sent between these times. */
unsigned evidence_count(const struct evidence *evidence, unsigned process, true_time from,
                        true_time until);

/* Whether it has seen that more than heartbeats followed this commit. */
bool evidence_goes_beyond(const struct evidence *evidence, const struct commit *commit);

#endif
