#include "daemon/allocator.h"

#ifndef __has_feature
#define __has_feature(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) ||                               \
    __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)

/* A sanitizer brings its own malloc(), so the linker leaves jemalloc out. */
size_t __sanitizer_get_current_allocated_bytes(void);

void allocator_init(void)
{
}

struct heap_use allocator_use(void)
{
    size_t allocated = __sanitizer_get_current_allocated_bytes();

    return (struct heap_use){allocated, allocated};
}

#else

#include <jemalloc/jemalloc.h>
#include <stdlib.h>

/* Exact figures take tens of microseconds, so they are read after this much has come and gone. */
#define TURNOVER_BETWEEN_READINGS ((uint64_t)4 << 20)

/* jemalloc would reserve ever larger ranges of addresses, which count toward `ulimit -v`. */
#define RESERVATION_MAX ((size_t)4 << 20)

/* One arena, since one thread does nearly all the work. Longer slabs need less bookkeeping. */
__attribute__((visibility("default"))) const char *malloc_conf =
    "narenas:1,oversize_threshold:0,background_thread:true,dirty_decay_ms:1000,muzzy_decay_ms:0,"
    "slab_sizes:64-64:8|128-128:8|256-256:8";

/* What the loop's thread has allocated and freed since it began. */
static const uint64_t *allocated_ever;
static const uint64_t *freed_ever;

static struct {
    struct heap_use use;
    uint64_t allocated_ever;
    uint64_t freed_ever;
} reading;

static void read_value(const char *name, void *value, size_t size)
{
    if (mallctl(name, value, &size, NULL, 0) != 0)
        abort();
}

static size_t read_size(const char *name)
{
    size_t value;

    read_value(name, &value, sizeof value);
    return value;
}

static void take_reading(void)
{
    (void)mallctl("epoch", NULL, NULL, &(uint64_t){1}, sizeof(uint64_t));
    reading.use.allocated = read_size("stats.allocated");
    reading.use.occupied = read_size("stats.active") + read_size("stats.metadata");
    reading.allocated_ever = *allocated_ever;
    reading.freed_ever = *freed_ever;
}

void allocator_init(void)
{
    (void)mallctl("arena.0.retain_grow_limit", NULL, NULL, &(size_t){RESERVATION_MAX},
                  sizeof(size_t));
    read_value("thread.allocatedp", (void *)&allocated_ever, sizeof allocated_ever);
    read_value("thread.deallocatedp", (void *)&freed_ever, sizeof freed_ever);
    take_reading();
}

struct heap_use allocator_use(void)
{
    uint64_t allocated = *allocated_ever - reading.allocated_ever;
    uint64_t freed = *freed_ever - reading.freed_ever;

    if (allocated + freed < TURNOVER_BETWEEN_READINGS && freed < reading.use.allocated)
        return (struct heap_use){reading.use.allocated + allocated - freed,
                                 reading.use.occupied + allocated - freed};
    take_reading();
    return reading.use;
}

#endif
