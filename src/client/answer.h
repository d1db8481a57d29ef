/* A server's reply line, read. */
#ifndef CLIENT_ANSWER_H
#define CLIENT_ANSWER_H

#include <picket.h>

#include "base/limits.h"
#include "base/text.h"

#define MESSAGE_SIZE 768

/* Reasons are static strings, compared by address. */
extern const char REASON_CANCELLED[], REASON_DEADLINE[], REASON_FORKED[], REASON_GRACE[],
    REASON_MAX_HOLD[], REASON_RELEASED[], REASON_UNKNOWN[];

struct answer {
    uint64_t tag; /* zero if there is none */
    enum picket_result result;
    bool not_leader; /* a kind of PICKET_UNAVAILABLE, whose message starts with an address */
    bool signed_out; /* a kind of PICKET_DENIED: the connection has no user */
    token token;
    int64_t ttl_ms;
    int64_t pin_ms;
    int64_t waited_ms;
    int64_t slot; /* -1 if there is none */
    int64_t waiters;
    int64_t retry_ms;
    int64_t free_in_ms;
    const char *reason;
    struct text body; /* part of the line: a report, or the fields of a deadlock */
    char owner[OWNER_MAX + 1];
    char message[MESSAGE_SIZE]; /* of an error */
};

/* `line` has no line ending. Returns false if it is not a reply. */
bool answer_read(struct answer *answer, struct text line);

/* Copies the value of `key` among a reply's `fields`. One that does not fit ends in "...". */
void answer_copy_field(struct text fields, const char *key, char *value, size_t capacity);

/* Makes up the answer to a call that no server has settled. */
void answer_make(struct answer *answer, enum picket_result result, const char *message);

/* The value of `key` in a report without nested objects, unquoted but still escaped; or empty. */
struct text report_field(struct text report, const char *key);

/* Until when an OK about a lease can be counted on, if its request was sent at `sent_at`. */
mono_time answer_safe_until(const struct answer *answer, mono_time sent_at);

#endif
