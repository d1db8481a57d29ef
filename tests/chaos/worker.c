#include "worker.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "support/fixture.h"

#define TIMEOUT_MS 2500
#define SHORT_TTL_MS 3000
#define NAME_SIZE 32
#define GLANCE_INTERVAL (50 * MILLISECOND)

const char *const contended_names[NAME_COUNT] = {"n0", "n1",   "n2",   "n3",
                                                 "n4", "job0", "job1", "pool"};

/* One of the threads that share the process's connection. */
struct worker {
    struct history *history;
    struct picket *client;
    int number;
    unsigned short dice[3];
    void (*work)(struct worker *worker);
};

void dice_seed(unsigned short dice[3], uint32_t seed, unsigned short stream)
{
    dice[0] = stream;
    dice[1] = (unsigned short)seed;
    dice[2] = (unsigned short)(seed >> 16);
}

int64_t roll(unsigned short dice[3], int64_t low, int64_t high)
{
    return low + nrand48(dice) % (high - low);
}

static bool chance(struct worker *worker, int percent)
{
    return roll(worker->dice, 0, 100) < percent;
}

static void note_loss(struct picket_lock *lock, void *context)
{
    struct operation *operation = context;
    const char *reason = picket_loss_reason(lock);

    operation->safe_until = picket_safe_until(lock);
    if (reason != NULL && strcmp(reason, "deadline") != 0)
        operation->lost_at = picket_now();
}

static struct picket_lock *take(struct worker *worker, struct operation *operation,
                                const char *name, struct picket_acquire_options options)
{
    struct picket_lock *lock;
    enum picket_result result;

    options.no_reentry = true;
    options.on_loss = note_loss;
    options.context = operation;
    operation->client = worker->number;
    operation->shared = options.shared;
    operation->asked_at = picket_now();
    result = picket_acquire(worker->client, name, &options, &lock);
    operation->answered_at = picket_now();
    if (result == PICKET_OK) {
        operation->token = picket_lock_token(lock);
        operation->slot = picket_lock_slot(lock);
        operation->safe_until = picket_safe_until(lock);
        operation->verdict = VERDICT_GRANTED;
    } else if (result == PICKET_BUSY) {
        operation->verdict = VERDICT_BUSY;
    } else if (result != PICKET_UNAVAILABLE) {
        (void)fprintf(stderr, "%s: %s\n", name, picket_last_failure()->message);
        operation->verdict = VERDICT_ERROR;
    }
    return lock;
}

/* Goes on to the end even when the lock is lost, as a careless program would. */
static void hold(struct operation *operation, struct picket_lock *lock, duration length)
{
    for (mono_time end = picket_now() + length; picket_now() < end;) {
        fixture_sleep(time_max(0, time_min(GLANCE_INTERVAL, end - picket_now())));
        operation->safe_until = picket_safe_until(lock);
    }
}

static void release(struct operation *operation, struct picket_lock *lock)
{
    enum picket_result result;

    operation->releasing_at = picket_now();
    result = picket_release(lock, 0);
    if (result == PICKET_OK)
        operation->released_at = picket_now();
    else if (result == PICKET_LOST && operation->lost_at == 0 &&
             strcmp(picket_last_failure()->reason, "deadline") != 0 &&
             strcmp(picket_last_failure()->reason, "max_hold") != 0)
        operation->lost_at = picket_now();
}

static void note_refusal(struct operation *operation)
{
    if (operation->fenced_at == 0)
        operation->fenced_at = picket_now();
}

/* Adds one to each resource that the lease guards, taking `length` between read and write. */
static void increment(struct worker *worker, struct operation *operation, struct picket_lock *lock,
                      duration length)
{
    unsigned resources = operation->shared ? 0 : operation->names;
    uint32_t values[RESOURCE_COUNT] = {0};

    if (operation->slot > 0 && operation->slot < SLOT_COUNT)
        resources <<= operation->slot;
    for (size_t i = 0; i < RESOURCE_COUNT; i++)
        if (resources & 1U << i && !fenced_read(worker->history, i, operation, &values[i]))
            note_refusal(operation);
    hold(operation, lock, length);
    for (size_t i = 0; i < RESOURCE_COUNT; i++) {
        operation->writes_tried |= resources & 1U << i;
        if ((resources & 1U << i) == 0)
            continue;
        if (fenced_write(worker->history, i, operation, values[i] + 1)) {
            operation->writes_accepted |= 1U << i;
        } else {
            note_refusal(operation);
            operation->writes_refused |= 1U << i;
        }
    }
}

static struct picket_acquire_options choose_timing(struct worker *worker)
{
    return (struct picket_acquire_options){
        .ttl_ms = roll(worker->dice, 500, SHORT_TTL_MS + 1),
        .wait_ms = chance(worker, 20) ? 0 : roll(worker->dice, 100, 3000),
        .keep_ms = chance(worker, 15) ? 1500 : 0,
        .max_hold_ms = chance(worker, 10) ? roll(worker->dice, 500, 3000) : 0,
        .no_watchdog = chance(worker, 10),
    };
}

/* Fights for a plain, shared, multi-name or semaphore lock. */
static void contend(struct worker *worker)
{
    struct operation *operation = history_add(worker->history);
    struct picket_acquire_options options = choose_timing(worker);
    int64_t first = chance(worker, 17) ? SEMAPHORE_NAME : roll(worker->dice, 0, FIRST_JOB_NAME);
    int64_t second = roll(worker->dice, 0, FIRST_JOB_NAME);
    struct picket_lock *lock;

    operation->names = 1U << first;
    options.limit = first == SEMAPHORE_NAME ? SLOT_COUNT : 0;
    options.shared = first != SEMAPHORE_NAME && chance(worker, 25);
    if (first != SEMAPHORE_NAME && first != second && chance(worker, 25)) {
        operation->names |= 1U << second;
        options.and_names = &contended_names[second];
        options.and_count = 1;
    }
    lock = take(worker, operation, contended_names[first], options);
    if (lock == NULL)
        return;
    increment(worker, operation, lock,
              roll(worker->dice, 0, chance(worker, 4) ? 3000 : 60) * MILLISECOND);
    release(operation, lock);
}

/* A long job that ends when its lock is lost, while other clients wait for the same name. */
static void run_job(struct worker *worker)
{
    struct operation *operation = history_add(worker->history);
    int64_t name = roll(worker->dice, FIRST_JOB_NAME, SEMAPHORE_NAME);
    struct picket_lock *lock;

    operation->names = 1U << name;
    operation->job_ttl = MAX_TTL_MS * MILLISECOND;
    lock = take(worker, operation, contended_names[name],
                (struct picket_acquire_options){.ttl_ms = MAX_TTL_MS, .wait_ms = 1000});
    if (lock == NULL)
        return;
    for (mono_time end = picket_now() + roll(worker->dice, 10, 40) * SECOND;
         picket_held(lock) && picket_now() < end;)
        hold(operation, lock, GLANCE_INTERVAL);
    release(operation, lock);
}

static const char *own_name(const struct worker *worker, const struct operation *operation,
                            char name[NAME_SIZE])
{
    (void)snprintf(name, NAME_SIZE, "own:%td", operation - worker->history->operations);
    return name;
}

/* Returns false once the lease is known to have ended. */
static bool look_for(struct worker *worker, struct operation *operation)
{
    char name[NAME_SIZE];
    mono_time sent_at = picket_now();
    enum picket_result result = picket_check_token(
        worker->client, own_name(worker, operation, name), operation->token, 0, 0, NULL);

    if (result == PICKET_OK)
        operation->alive_at = sent_at;
    else if (result == PICKET_LOST && operation->releasing_at == 0 && operation->lost_at == 0)
        operation->lost_at = picket_now();
    return result != PICKET_LOST;
}

/* Shows when the service is up, and that a lease stays released whatever Redis forgets. */
static void pulse(struct worker *worker)
{
    static struct operation *recent[16];
    struct operation **earlier = &recent[roll(worker->dice, 0, COUNT_OF(recent))];
    struct operation *operation = history_add(worker->history);
    char name[NAME_SIZE];
    struct picket_lock *lock = take(worker, operation, own_name(worker, operation, name),
                                    (struct picket_acquire_options){.ttl_ms = MAX_TTL_MS});

    if (lock == NULL)
        return;
    release(operation, lock);
    if (*earlier != NULL)
        (void)look_for(worker, *earlier);
    *earlier = operation;
    fixture_sleep(100 * MILLISECOND);
}

/* Abandons a lease, and times its end. */
static void abandon(struct worker *worker)
{
    struct operation *operation = history_add(worker->history);
    int64_t ttl_ms = roll(worker->dice, 500, MAX_TTL_MS + 1);
    char name[NAME_SIZE];
    struct picket_lock *lock;

    operation->fixed_ttl = ttl_ms * MILLISECOND;
    lock = take(worker, operation, own_name(worker, operation, name),
                (struct picket_acquire_options){.ttl_ms = ttl_ms, .no_watchdog = true});
    if (lock == NULL)
        return;
    picket_detach(lock);
    while (look_for(worker, operation))
        fixture_sleep(3 * GLANCE_INTERVAL);
}

static _Noreturn void *work_forever(void *argument)
{
    struct worker *worker = argument;

    for (;;) {
        worker->work(worker);
        fixture_sleep(roll(worker->dice, 50, 100) * MILLISECOND);
    }
}

void worker_run(struct history *history, const char *servers, int number, uint32_t seed)
{
    static struct worker workers[] = {
        {.work = pulse},   {.work = abandon}, {.work = run_job},
        {.work = contend}, {.work = contend}, {.work = contend},
    };
    const struct picket_options options = {.servers = servers, .timeout_ms = TIMEOUT_MS};
    struct picket *client;
    pthread_t thread;

    if (picket_open(&options, &client) != PICKET_OK)
        fixture_fail("%s", picket_last_failure()->message);
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        workers[i] = (struct worker){
            .history = history,
            .client = client,
            .number = number,
            .work = workers[i].work,
        };
        dice_seed(workers[i].dice, seed, (unsigned short)i);
        if (i > 0 && pthread_create(&thread, NULL, work_forever, &workers[i]) != 0)
            fixture_fail("cannot start a thread");
    }
    work_forever(&workers[0]);
}
