/*
 * Decides when the loop looks for events again at once, instead of sleeping.
 *
 * Waking a sleeping core takes tens of microseconds, and a request pays that twice: when it
 * arrives, and when Redis has committed it. That matters only to clients that send their next
 * request as soon as they have a reply, since the daemon's delay then sets their rate. So the loop
 * polls only while its clients keep doing that, and only briefly after each request or reply.
 * Requests that come at their own pace, a distant Redis and a slow disk all leave it asleep.
 */
#ifndef DAEMON_POLLER_H
#define DAEMON_POLLER_H

#include "base/types.h"

struct poller {
    mono_time active_at; /* the latest request or reply */
    bool awaits_request; /* that was a reply */
    uint64_t reads;
    uint64_t writes;
    int credit;
};

/* Call it after each pass, with the totals of reads from clients and of writes to them. */
void poller_follow(struct poller *poller, uint64_t reads, uint64_t writes, mono_time now);

bool poller_wants_to_poll(const struct poller *poller, mono_time now);

#endif
