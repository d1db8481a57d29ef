/* One answer to DOCTOR in the making: the facts, and the findings so far. */
#ifndef SERVICE_CHECKUP_H
#define SERVICE_CHECKUP_H

#include "store/store.h"

enum severity {
    NOTE,
    RISK, /* it would cost a lock or a grace period */
};

struct daemon_facts {
    const char *address;
    const struct profile *profile;
    bool is_heir;
};

struct checkup {
    struct store_status status;
    struct store_setup setup;
    const struct redis_facts *redis;             /* NULL while it is out of reach */
    struct daemon_facts daemons[ROSTER_MAX + 2]; /* this one first; alone without `redis` */
    size_t daemon_count;

    struct buffer *out;
    size_t finding_count;
    bool has_risk;
};

void checkup_find(struct checkup *checkup, enum severity severity, const char *check,
                  const char *cure, const char *problem_format, ...)
    __attribute__((format(printf, 5, 6)));

/* `ends` is zero if there is none. `whose` starts a sentence. */
void checkup_certificate(struct checkup *checkup, wall_time ends, const char *whose,
                         const char *cure);

/* checkup_redis.c */
void checkup_redis(struct checkup *checkup);

/* checkup_daemons.c */
void checkup_daemons(struct checkup *checkup);

#endif
