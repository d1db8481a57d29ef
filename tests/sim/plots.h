/*
 * Stories that random faults would seldom tell. Each lines faults up against a few safeguards, and
 * takes its next step when the daemons have reached the state that it was waiting for.
 */
#ifndef SIM_PLOTS_H
#define SIM_PLOTS_H

#include "run.h"

#define PLOT_STEPS_MAX 12

struct plot_step {
    void (*act)(void);
    bool (*until)(void);  /* if not NULL, it then waits for this, or until it loses patience */
    duration least_pause; /* and then for between these two */
    duration longest_pause;
};

struct plot {
    const char *name;
    unsigned least_daemons;
    unsigned most_daemons;
    unsigned least_nodes; /* zero stands for the private Redis */
    unsigned most_nodes;
    unsigned odds; /* a costly one is chosen this many times less often */
    struct plot_step steps[PLOT_STEPS_MAX + 1];
};

const struct plot *plot_random(void);

/* NULL if there is none. */
const struct plot *plot_named(const char *name);

/* Nothing happens if it is NULL. */
void plot_begin(const struct plot *plot);
bool plot_is_over(void);

/* Redis has just taken a write, whose reply has yet to leave. */
void plot_notice_write(void);

#endif
