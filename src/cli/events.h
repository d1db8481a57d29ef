/* What the wrapper and the supervisor both sleep on: a channel, signals and a deadline. */
#ifndef CLI_EVENTS_H
#define CLI_EVENTS_H

#include <sys/signalfd.h>
#include <time.h>

#include "base/types.h"

struct events {
    int signals;
    int timer;
};

/* The caller blocks `signals`. */
bool events_open(struct events *events, const sigset_t *signals);

struct itimerspec alarm_at(mono_time at);

/* Sleeps until a signal, input or `until`, on picket_now()'s clock. Returns true for input. */
bool events_wait(const struct events *events, int input, mono_time until);

/* Returns false if no signal is pending. */
bool events_take_signal(const struct events *events, struct signalfd_siginfo *signal);

/* Gives a signal its default action in this process now, even if it is blocked or handled. */
void raise_default(int number);

#endif
