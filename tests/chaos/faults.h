/* What goes wrong in a chaos run, and for how long. */
#ifndef CHAOS_FAULTS_H
#define CHAOS_FAULTS_H

#include <stdio.h>

#include "stage.h"

/* Inflicts a random fault, and now and then a second with it. */
void faults_inflict(struct stage *stage);

/* Every daemon, every state directory and Redis's data. Nothing else may be wrong yet. */
void faults_lose_everything(struct stage *stage);

/* Ends the faults that are due by `now`. */
void faults_heal(struct stage *stage, mono_time now);

void faults_print_counts(FILE *out);

#endif
