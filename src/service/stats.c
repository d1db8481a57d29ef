#include "service/stats.h"

#include "core/json_out.h"
#include "service/state.h"

static const char *const state_names[] = {[STORE_WAITING] = "waiting",
                                          [STORE_STANDBY] = "standby",
                                          [STORE_SERVING] = "serving",
                                          [STORE_GRACE] = "grace",
                                          [STORE_STOPPED] = "stopped"};

static void add_store_status(struct buffer *out, const struct store_status *status)
{
    out_word(out, "role", status->leading ? TEXT("leader") : TEXT("standby"));
    out_word(out, "state", text_of(state_names[status->state]));
    if (status->state == STORE_STANDBY)
        out_text(out, "leader", text_of(status->leader));
    if (status->heir)
        out_true(out, "heir");
    if (status->first_start)
        out_true(out, "first_start");
    if (status->store_id != 0)
        out_number(out, "store_id", status->store_id);
    out_bool(out, "redis_up", status->in_touch);
    if (status->state == STORE_GRACE)
        out_number(out, "grace_ms", whole_milliseconds(status->grace_left));
    if (status->state == STORE_GRACE && status->grace_cause != NULL)
        out_text(out, "grace_cause", text_of(status->grace_cause));
    if ((status->state == STORE_WAITING || status->failed) && status->problem != NULL)
        out_text(out, "problem", text_of(status->problem));
}

static void add_earlier(struct buffer *out, const struct totals_sample *sample, mono_time now)
{
    out_object(out, "earlier");
    out_number(out, "ms_ago", whole_milliseconds(now - sample->at));
    out_number(out, "grants", sample->grants);
    out_number(out, "releases", sample->releases);
    out_number(out, "renewals", sample->renewals);
    out_number(out, "failures", sample->failures);
    out_number(out, "timeouts", sample->timeouts);
    out_number(out, "lost", sample->lost);
    out_end_object(out);
}

void stats_add(const struct service *service, struct buffer *out, mono_time now)
{
    const struct engine *engine = core_engine(service->core);
    const struct totals *totals = &engine->totals;
    struct store_status status;

    store_status(service->store, &status, now);

    const struct {
        const char *key;
        uint64_t value;
    } numbers[] = {
        {"leases", locks_lease_count(engine->locks)},
        {"waiters", locks_waiter_count(engine->locks)},
        {"watches", locks_watch_count(engine->locks)},
        {"oldest_holder_ms", whole_milliseconds(engine_longest_hold(engine, now))},
        {"oldest_waiter_ms", whole_milliseconds(engine_longest_wait(engine, now))},
        {"clients", front_totals(service->front)->clients},
        {"uptime_ms", whole_milliseconds(now - engine->started)},
        {"default_ttl_ms", whole_milliseconds(engine->default_ttl)},
        {"max_ttl_ms", whole_milliseconds(engine->max_ttl)},
        {"epoch", status.epoch},
        {"last_token", status.last_token},
        {"acquires", totals->acquires},
        {"grants", totals->grants},
        {"failures", totals->failures},
        {"timeouts", totals->timeouts},
        {"queued", totals->queued},
        {"deadlocks", totals->deadlocks},
        {"renewals", totals->renewals},
        {"reclaims", totals->reclaims},
        {"releases", totals->endings[LEASE_RELEASED]},
        {"lost", totals_lost(totals)},
        {"commits", status.commits},
        {"commits_timed", histogram_count(&totals->commits)},
        {"commit_us", (uint64_t)totals->commits.sum},
        {"takeovers", status.takeovers},
        {"repairs", status.repairs},
        {"grace_periods", status.grace_periods},
        {"compactions", status.compactions},
        {"log_bytes", status.log_bytes},
        {"memory_used", service->budget.used},
        {"memory_available", service->budget.available},
        {"memory_limit", service->memory_limit},
        {"buffer_bytes", front_buffered(service->front)},
        {"evictions", front_totals(service->front)->evictions},
        {"database", service->database},
    };

    add_store_status(out, &status);
    if (service->router.linked)
        out_true(out, "linked");
    out_text(out, "namespace", text_of(service->namespace));
    out_word(out, "version", TEXT(PICKET_VERSION));
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        out_number(out, numbers[i].key, numbers[i].value);
    add_earlier(out, &totals->earlier, now);
}
