#include "private_redis/upkeep.h"

#include <stdlib.h>

#include "base/memory.h"
#include "os/clock.h"
#include "private_redis/disk.h"
#include "redis/monitor.h"

/* A flood writes some 100 MB a second, so a small disk is looked at more often. */
#define POLL_INTERVAL (200 * MILLISECOND)
#define CLOSE_POLL_INTERVAL (10 * MILLISECOND)
#define SMALL_DISK (UINT64_C(256) << 20)

/* Redis frees the old log only at its next tick after a rewrite. */
#define TICKS_PER_SECOND 10
#define CLOSE_TICKS_PER_SECOND 100

/* Longer than a slow disk takes to sync, and short enough for holders with the default TTL. */
#define HANG_TIME (5 * SECOND)

#define REWRITE_RETRY (5 * SECOND)
#define LEAST_GROWTH (UINT64_C(64) << 10) /* that is worth a rewrite */
#define LEAST_ROOM (UINT64_C(256) << 10)  /* that is worth taking writes for */
#define EMPTY_REDIS (UINT64_C(2) << 20)   /* its memory, with some buffers */

/* What holds for one Redis process. */
struct life {
    duration interval;
    duration silence; /* counted in polls, so that a freeze of the whole host is no hang */
    bool loaded;
    bool writes_held;
    bool rewritten;
    mono_time retry_rewrite_at;
    uint64_t max_memory;
};

struct upkeep {
    struct monitor *monitor;
    struct redis_disk *disk;
    struct event *timer;
    struct upkeep_host host;

    duration loading_timeout;
    struct life life;
};

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static bool should_rewrite(const struct life *life, const struct vitals *vitals,
                           const struct disk_usage *disk)
{
    /* The data may have shrunk since the last rewrite. */
    uint64_t needed = least(vitals->base_size, 2 * vitals->data_size);
    uint64_t growth = vitals->log_size - least(needed, vitals->log_size);

    if (disk->free <= vitals->data_size ||
        (vitals->rewrite_failed && clock_now() < life->retry_rewrite_at))
        return false;
    return (growth > LEAST_GROWTH && growth > disk->free / 8) ||
           (disk->has_snapshot && !life->rewritten);
}

/* The disk must hold the data twice, the reserve, and what is written during a rewrite. */
static void fit_to_disk(struct upkeep *upkeep, uint64_t room)
{
    uint64_t limit = EMPTY_REDIS + room / 4;
    uint64_t current = upkeep->life.max_memory;

    if (limit > current - current / 8 && limit < current + current / 8)
        return;
    upkeep->life.max_memory = limit;
    upkeep->life.interval = room < SMALL_DISK ? CLOSE_POLL_INTERVAL : POLL_INTERVAL;
    monitor_configure(upkeep->monitor, "maxmemory", limit);
    monitor_configure(upkeep->monitor, "hz",
                      room < SMALL_DISK ? CLOSE_TICKS_PER_SECOND : TICKS_PER_SECOND);
}

static void on_vitals(void *context, const struct vitals *vitals)
{
    struct upkeep *upkeep = context;
    struct life *life = &upkeep->life;
    struct disk_usage disk;

    life->silence = 0;
    if (!life->loaded && !vitals->loading) {
        life->loaded = true;
        upkeep->host.loaded(upkeep->host.context);
    }
    if (vitals->loading || !redis_disk_poll(upkeep->disk, vitals->data_size, &disk) ||
        vitals->rewriting)
        return;
    fit_to_disk(upkeep, disk.free + disk.reserved + vitals->log_size);
    if (should_rewrite(life, vitals, &disk)) {
        life->rewritten = true;
        life->retry_rewrite_at = clock_now() + REWRITE_RETRY;
        monitor_rewrite_log(upkeep->monitor);
    } else if (life->writes_held && disk.free >= LEAST_ROOM) {
        life->writes_held = false;
        monitor_allow_scripts(upkeep->monitor);
    }
}

static void schedule_poll(struct upkeep *upkeep)
{
    (void)event_add(upkeep->timer, &(struct timeval){0, upkeep->life.interval});
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    struct upkeep *upkeep = context;
    struct life *life = &upkeep->life;

    (void)fd;
    (void)what;
    life->silence += life->interval;
    if (life->silence < (life->loaded ? HANG_TIME : upkeep->loading_timeout)) {
        monitor_poll(upkeep->monitor);
        schedule_poll(upkeep);
        return;
    }

    /* Redis can be silent for as long as it loads, so some later attempt must get enough time. */
    if (!life->loaded)
        upkeep->loading_timeout *= 4;
    upkeep_end(upkeep);
    upkeep->host.hung(upkeep->host.context, life->silence);
}

struct upkeep *upkeep_new(struct event_base *base, int state_dir, const struct address *socket,
                          const struct upkeep_host *host)
{
    struct upkeep *upkeep = must_allocate(sizeof *upkeep);

    upkeep->monitor = monitor_new(base, socket, on_vitals, upkeep);
    upkeep->disk = redis_disk_new(state_dir);
    upkeep->timer = evtimer_new(base, on_timer, upkeep);
    if (upkeep->timer == NULL)
        out_of_memory();
    upkeep->host = *host;
    upkeep->loading_timeout = 2 * HANG_TIME;
    return upkeep;
}

void upkeep_free(struct upkeep *upkeep)
{
    event_free(upkeep->timer);
    monitor_free(upkeep->monitor);
    redis_disk_free(upkeep->disk);
    free(upkeep);
}

bool upkeep_begin(struct upkeep *upkeep)
{
    upkeep->life = (struct life){.interval = CLOSE_POLL_INTERVAL,
                                 .writes_held = redis_disk_is_full(upkeep->disk)};
    redis_disk_forget(upkeep->disk);
    schedule_poll(upkeep);
    return upkeep->life.writes_held;
}

void upkeep_end(struct upkeep *upkeep)
{
    (void)event_del(upkeep->timer);
    monitor_hang_up(upkeep->monitor);
}

bool upkeep_has_loaded(const struct upkeep *upkeep)
{
    return upkeep->life.loaded;
}
