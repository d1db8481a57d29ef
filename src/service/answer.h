/* Writes the bytes of an open reply, in the framing of its request. */
#ifndef SERVICE_ANSWER_H
#define SERVICE_ANSWER_H

#include "service/reply.h"

/* OK or PONG alone: in RESP, a simple string. */
void answer_simply(struct reply *reply, struct text word);

/* Starts an OK that `field_count` fields, at most 8, will follow: in RESP, an array. */
void answer_ok(struct reply *reply, unsigned field_count);
void answer_field(struct reply *reply, struct text field);

/* `key` ends with its `=`, or is empty. */
void answer_number(struct reply *reply, struct text key, uint64_t number);

/* In RESP these are errors. `holder` may be NULL, and `reason` too if it is unknown. */
void answer_busy(struct reply *reply, const struct lease *holder, size_t waiters, bool cancelled,
                 lease_time now);
void answer_lost(struct reply *reply, const char *reason);

/* The message may hold any bytes from the request. Always returns false. */
bool answer_error(struct reply *reply, enum error_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* ERR UNAVAILABLE, with whatever keeps the daemon from serving. */
void answer_unavailable(struct reply *reply);

/* The same, for a lease that only its holder can vouch for. */
void answer_unconfirmed(struct reply *reply);

/* The arguments of a "%.*s" that quotes no more than the start of a client's text. */
#define EXCERPT(text) (int)((text).size < 80 ? (text).size : 80), (text).data

static inline uint64_t whole_milliseconds(duration time)
{
    return (uint64_t)time_max(time, 0) / MILLISECOND;
}

#endif
