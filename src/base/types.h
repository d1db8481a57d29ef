/* Tokens and times, shared by every layer. */
#ifndef BASE_TYPES_H
#define BASE_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A fencing token. Zero means none. */
typedef uint64_t token;

/* Tokens stay below this, so that a double holds them exactly. */
#define TOKEN_LIMIT (UINT64_C(1) << 53)

/* All times are in microseconds. */
typedef int64_t duration;
typedef int64_t mono_time;  /* on this host's monotonic clock */
typedef int64_t lease_time; /* on the namespace's lease clock, which outlives a leader */
typedef int64_t wall_time;  /* since 1970; never used to end a lease */

#define MILLISECOND INT64_C(1000)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)

/* Beyond any real time or duration, yet safe to add to one. */
#define FOREVER (INT64_C(1) << 60)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)bytes_before(pointer, offsetof(type, member)))

static inline void *bytes_before(void *pointer, size_t count)
{
    return (char *)pointer - count;
}

static inline int64_t time_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t time_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* To whole milliseconds, which is how times are stored. */
static inline int64_t time_round_up(int64_t time)
{
    return (time + MILLISECOND - 1) / MILLISECOND * MILLISECOND;
}

enum log_level {
    LEVEL_ERROR,
    LEVEL_WARNING,
    LEVEL_INFO,
    LEVEL_DEBUG,
};

#endif
