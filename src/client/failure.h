/* Each thread's latest failure, and the checks of arguments that lead to one. */
#ifndef CLIENT_FAILURE_H
#define CLIENT_FAILURE_H

#include "client/answer.h"

/* Each of these records a failure and returns its result. */
enum picket_result failure_set(enum picket_result result, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
enum picket_result failure_no_memory(void);
enum picket_result failure_lost(const char *reason);
enum picket_result failure_deadlock(const struct answer *answer, const char *fields);

/* Records nothing for PICKET_OK. */
enum picket_result failure_from_answer(const struct answer *answer);

/* These return false, having recorded PICKET_INVALID. `fault` is NULL for a good argument. */
bool argument_accept(const char *what, const char *fault);
bool argument_name(const char *name);
bool argument_owner(const char *owner); /* NULL is good */
bool argument_lease(const char *name, token fence);
bool argument_renewal(const struct picket_renew_options *options);
bool argument_duration(const char *what, int64_t ms);

/* Also takes PICKET_FOREVER, which becomes FOREVER. */
bool argument_wait(const char *what, int64_t ms, duration *value);

/* Fills this release's option structure from the caller's, which may be older, newer or NULL. */
bool argument_options(void *ours, size_t our_size, const void *theirs, size_t their_size);

#endif
