#include "run.h"

#include <stdarg.h>
#include <stdlib.h>

#include "base/memory.h"

#define BLOCK_SIZE ((size_t)256 * 1024)

/* Far more than any healthy run needs. */
#define STEPS_MAX 2000000

struct block {
    struct block *previous;
    size_t room;
    max_align_t space[];
};

struct run run;

static struct heap timers;
static struct block *newest_block;
static uint64_t chance;
static bool stopped;

void run_begin(uint64_t seed, enum trace_level level, FILE *trace)
{
    run = (struct run){.trace_level = level, .trace = trace};
    chance = seed;
    chance = random_bits();
}

void run_timers(void)
{
    stopped = false;
    while (!stopped && run.broken_rule == NULL && timers.count > 0) {
        struct timer *timer = CONTAINER_OF(heap_due(&timers, FOREVER), struct timer, deadline);

        run.now = timer->deadline.at;
        timer_cancel(timer);
        timer->fire(timer->context);
        if (++run.tallies[TALLY_STEPS] > STEPS_MAX)
            violation("liveness", "something spins without waiting");
    }
}

void run_stop(void)
{
    stopped = true;
}

void run_end(void)
{
    heap_free(&timers);
    while (newest_block != NULL) {
        struct block *block = newest_block;

        newest_block = block->previous;
        free(block);
    }
}

void timer_init(struct timer *timer, void (*fire)(void *context), void *context)
{
    *timer = (struct timer){.fire = fire, .context = context};
}

void timer_set(struct timer *timer, true_time at)
{
    heap_set(&timers, &timer->deadline, time_max(at, run.now));
}

void timer_cancel(struct timer *timer)
{
    heap_remove(&timers, &timer->deadline);
}

void timer_hasten(struct timer *timer, true_time at)
{
    if (timer->deadline.place == 0 || at < timer->deadline.at)
        timer_set(timer, at);
}

void after(duration delay, void (*fire)(void *context), void *context)
{
    struct timer *timer = run_allocate(sizeof *timer);

    timer_init(timer, fire, context);
    timer_set(timer, run.now + delay);
}

/* SplitMix64. */
uint64_t random_bits(void)
{
    uint64_t bits = chance += UINT64_C(0x9e3779b97f4a7c15);

    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

unsigned random_below(size_t bound)
{
    return (unsigned)(((random_bits() >> 32) * bound) >> 32);
}

bool one_in(unsigned odds)
{
    return random_below(odds) == 0;
}

duration random_between(duration least, duration most)
{
    return least + random_below((size_t)(most - least + 1));
}

duration random_scale(duration least, duration most)
{
    unsigned doublings = 0;

    while (least << (doublings + 1) < most)
        doublings++;

    duration from = least << random_below(doublings + 1);

    return random_between(from, time_min(2 * from, most));
}

void *run_allocate(size_t size)
{
    size = (size + sizeof(max_align_t) - 1) / sizeof(max_align_t) * sizeof(max_align_t);
    if (newest_block == NULL || newest_block->room < size) {
        size_t room = size > BLOCK_SIZE ? size : BLOCK_SIZE;
        struct block *block = must_resize(NULL, 1, sizeof *block + room);

        block->previous = newest_block;
        block->room = room;
        newest_block = block;
    }
    newest_block->room -= size;
    return memset((char *)newest_block->space + newest_block->room, 0, size);
}

struct text run_copy(struct text text)
{
    if (text.size == 0)
        return TEXT("");
    return (struct text){memcpy(run_allocate(text.size), text.data, text.size), text.size};
}

const struct text *run_copy_all(const struct text *texts, size_t text_count)
{
    struct text *copies = run_allocate(text_count * sizeof *copies);

    for (size_t i = 0; i < text_count; i++)
        copies[i] = run_copy(texts[i]);
    return copies;
}

void trace_line(const char *format, ...)
{
    va_list arguments;

    fprintf(run.trace, "%10.6f  ", SECONDS(run.now));
    va_start(arguments, format);
    vfprintf(run.trace, format, arguments);
    va_end(arguments);
    fputc('\n', run.trace);
}

void violation(const char *rule, const char *format, ...)
{
    va_list arguments;

    if (run.broken_rule != NULL)
        return;
    run.broken_rule = rule;
    va_start(arguments, format);
    vsnprintf(run.failure, sizeof run.failure, format, arguments);
    va_end(arguments);
    TRACE("VIOLATION of %s: %s", rule, run.failure);
}
