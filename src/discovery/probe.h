/*
 * A connection on the side, to a Sentinel or to a Redis node, and how its last question went.
 *
 * Questions are grouped in rounds. An answer is fresh only if its question was sent in the present
 * round, so one that was already on its way cannot confirm anything.
 */
#ifndef DISCOVERY_PROBE_H
#define DISCOVERY_PROBE_H

#include "discovery/host.h"
#include "discovery/refusal.h"

/* How long a round waits for those that it can do without. */
#define ROUND_TIME (100 * MILLISECOND)

enum probe_state {
    PROBE_NEW,
    PROBE_ANSWERING,
    PROBE_SILENT, /* its last question, or its connection, failed */
};

struct probe {
    /* Its owner sets these in a zeroed probe. `heard` gets NULL for a failure. */
    const struct discovery_host *host;
    struct endpoint endpoint;
    bool is_sentinel;
    void (*heard)(struct probe *probe, const struct answer *answer, mono_time now);

    enum probe_state state;
    bool fresh; /* it has answered a question of this round, or failed during it */
    bool busy;  /* a question is outstanding */
    mono_time asked_at;

    bool asked_this_round;
    void *channel;
    char cause[CAUSE_MAX];
};

void probe_begin_round(struct probe *probe);

/* Connects if need be. It does nothing while the probe is busy. */
void probe_ask(struct probe *probe, unsigned questions, mono_time now);

/* Forgets any outstanding question. Call it before the probe is freed. */
void probe_hang_up(struct probe *probe);

void probe_answered(struct probe *probe, const struct answer *answer, mono_time now);
void probe_failed(struct probe *probe, const char *cause, mono_time now);

/* Names a silent probe's server and what went wrong, and returns `why`. */
const char *probe_problem(const struct probe *probe, char why[PROBLEM_MAX]);

#endif
