/*
 * A holder that keeps its own deadline, as the protocol tells it to, and a rival that tries to get
 * the same lock.
 */
#ifndef SUPPORT_HOLDER_H
#define SUPPORT_HOLDER_H

#include "support/picketd.h"

/* Matches the refusal of a grace period. */
#define IN_GRACE "ERR UNAVAILABLE reason=grace"

/* The shortest switchover time, so that a reclaim hardly waits. */
#define QUICK_SWITCHOVER "redis: {switchover_time: 1s}\n"

struct holder {
    const char *name;
    const char *terms; /* the options of its ACQUIRE */
    token token;
    mono_time safe_until;
};

/* Waits until the daemon grants the lock. */
struct holder holder_take(struct picketd *daemon, const char *name, const char *terms);

/* Send RECLAIM with the lease's terms, or a plain RENEW, once. The reply must match. */
void holder_reclaim(struct holder *holder, struct picketd *daemon, const char *pattern);
void holder_renew(struct holder *holder, struct picketd *daemon, const char *pattern);

/*
 * A rival asks for the lock until it hears BUSY, or has been refused for some time by a grace
 * period that lasts to the holder's deadline. A grant before that deadline fails the test.
 */
void holder_expect_alone(const struct holder *holder, struct picketd *daemon);

/* Ends a grace period with RESUME, and waits until the daemon serves. */
void resume_service(struct picketd *daemon);

#endif
