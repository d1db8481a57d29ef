/* What the tests of libpicket share. */
#ifndef TESTS_CLIENT_LIBRARY_H
#define TESTS_CLIENT_LIBRARY_H

#include <picket.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "support/support.h"

#define PATIENT_MS (FIXTURE_PATIENCE / MILLISECOND)

/* Under ThreadSanitizer, a report fails its test. */
const char *__tsan_default_options(void);
__attribute__((visibility("default"))) const char *__tsan_default_options(void)
{
    return "halt_on_error=1 atexit_sleep_ms=0";
}

#define assert_result(call, expected)                                                              \
    do {                                                                                           \
        enum picket_result result_ = (call);                                                       \
        ck_assert_msg(result_ == (expected), "%s gave %d, not %s. Latest failure: %s", #call,      \
                      result_, #expected, picket_last_failure()->message);                         \
    } while (0)
#define assert_ok(call) assert_result(call, PICKET_OK)

static inline void close_client(void *client)
{
    picket_close(client);
}

/* The client is closed when the test ends. */
static inline struct picket *open_with(struct picket_options options)
{
    struct picket *client;

    if (options.timeout_ms == 0)
        options.timeout_ms = PATIENT_MS;
    assert_ok(picket_open(&options, &client));
    fixture_defer(close_client, client);
    return client;
}

static inline struct picket *open_at(const char *servers)
{
    return open_with((struct picket_options){.servers = servers});
}

#define OPTIONS(...) (&(struct picket_acquire_options){__VA_ARGS__})

static inline struct picket_lock *take(struct picket *client, const char *name,
                                       const struct picket_acquire_options *options)
{
    struct picket_lock *lock;

    assert_ok(picket_acquire(client, name, options, &lock));
    return lock;
}

static inline const struct picket_failure *refused(struct picket *client, const char *name,
                                                   const struct picket_acquire_options *options,
                                                   enum picket_result expected)
{
    struct picket_lock *lock;

    assert_result(picket_acquire(client, name, options, &lock), expected);
    ck_assert_ptr_null(lock);
    return picket_last_failure();
}

static inline size_t holder_count(struct wire *wire, const char *name)
{
    return json_array_size(json_object_get(ask_json(wire, "STATUS %s", name), "holders"));
}

/* How the latest lease on `name` ended, as part of HISTORY's JSON. */
static inline bool history_has(struct wire *wire, const char *name, const char *ending)
{
    return strstr(ask(wire, "HISTORY %s", name), formatted("\"%s\"", ending)) != NULL;
}

struct losses {
    atomic_int count;
    _Atomic picket_time at;
};

static inline void note_loss(struct picket_lock *lock, void *context)
{
    struct losses *losses = context;

    losses->at = picket_held(lock) ? -1 : picket_now();
    losses->count++;
}

/* An acquire on a thread of its own. */
struct attempt {
    struct picket *client;
    const char *name;
    struct picket_acquire_options options;
    struct picket_lock *lock;
    enum picket_result result;
    pthread_t thread;
};

static inline void *attempt_run(void *argument)
{
    struct attempt *attempt = argument;

    attempt->result =
        picket_acquire(attempt->client, attempt->name, &attempt->options, &attempt->lock);
    return NULL;
}

static inline struct attempt *attempt_start(struct picket *client, const char *name,
                                            const struct picket_acquire_options *options)
{
    struct attempt *attempt = malloc(sizeof *attempt);

    ck_assert_ptr_nonnull(attempt);
    fixture_defer(free, attempt);
    *attempt = (struct attempt){.client = client, .name = name, .options = *options};
    ck_assert_int_eq(pthread_create(&attempt->thread, NULL, attempt_run, attempt), 0);
    return attempt;
}

static inline enum picket_result attempt_finish(struct attempt *attempt)
{
    ck_assert_int_eq(pthread_join(attempt->thread, NULL), 0);
    return attempt->result;
}

#endif
