#include "core/describe.h"

#include "core/json_out.h"
#include "core/request.h"

#define WAITS_SHOWN_MAX 16

size_t lease_names(const struct lease *lease, struct text names[LEASE_NAMES_MAX])
{
    size_t count = lease_name_count(lease);

    for (size_t i = 0; i < count; i++)
        names[i] = lease_name(lease, i);
    return count;
}

OUT_INLINE void add_time(struct buffer *out, const char *key, duration time)
{
    out_number(out, key, whole_milliseconds(time));
}

static bool may_see(const struct report *report, struct text name)
{
    return report->reader == NULL || account_allows(report->reader, name);
}

static void add_names(const struct report *report, const char *key, const struct text *names,
                      size_t count)
{
    out_array(report->out, key);
    for (size_t i = 0; i < count; i++) {
        if (may_see(report, names[i]))
            out_text(report->out, NULL, names[i]);
    }
    out_end_array(report->out);
}

/* What holders, waiters and past leases have in common. */
static void add_identity(const struct report *report, const struct lease_view *view,
                         const struct text *names, size_t name_count)
{
    static const char *const kinds[] = {
        [LOCK_EXCLUSIVE] = "exclusive", [LOCK_SHARED] = "shared", [LOCK_SEMAPHORE] = "semaphore"};
    struct buffer *out = report->out;

    if (view->token != 0)
        out_number(out, "token", view->token);
    out_text(out, "owner", view->owner);
    out_text(out, "peer", view->peer);
    out_text(out, "user", view->user);
    out_word(out, "kind", text_of(kinds[view->kind]));
    if (view->kind == LOCK_SEMAPHORE)
        out_number(out, "limit", view->limit);
    if (view->kind == LOCK_SEMAPHORE && view->token != 0)
        out_number(out, "slot", view->slot);
    if (name_count > 1)
        add_names(report, "names", names, name_count);
}

static void describe_live(const struct report *report, const struct lease *lease,
                          struct lease_view *view)
{
    struct text names[LEASE_NAMES_MAX];
    size_t name_count = lease_names(lease, names);

    lease_describe(lease, view);
    add_identity(report, view, names, name_count);
}

static void add_waits_for(const struct report *report, const struct lease *lease)
{
    const struct lease *requests[WAITS_SHOWN_MAX];
    size_t count = locks_waits_of_holder(report->locks, lease, requests, WAITS_SHOWN_MAX);
    struct text names[WAITS_SHOWN_MAX];
    size_t shown = 0;

    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < lease_name_count(requests[i]) && shown < WAITS_SHOWN_MAX; j++) {
            size_t k = 0;

            names[shown] = lease_name(requests[i], j);
            while (!text_equal(names[k], names[shown]))
                k++;
            shown += k == shown && may_see(report, names[k]);
        }
    }
    if (shown > 0)
        add_names(report, "waits_for", names, shown);
}

void describe_holder(const struct report *report, const struct lease *lease)
{
    struct buffer *out = report->out;
    struct lease_view view;

    describe_live(report, lease, &view);
    add_time(out, "ttl_ms", lease_remaining(lease, report->now));
    add_time(out, "held_ms", report->now - view.since);
    add_time(out, "renewed_ms_ago", report->now - view.renewed);
    add_time(out, "waited_ms", view.waited);
    if (view.binding.until > report->now && !view.binding.lapsed)
        add_time(out, "keep_ms", view.binding.until - report->now);
    if (view.hard_end != 0)
        add_time(out, "max_hold_ms", view.hard_end - report->now);
    if (view.min_end > report->now)
        add_time(out, "min_hold_ms", view.min_end - report->now);
    if (view.pin_until > report->now)
        add_time(out, "pin_ms", lease_pin_remaining(lease, report->now));
    if (view.ended)
        out_true(out, "ended");
    else
        add_waits_for(report, lease);
    if (view.revoked)
        out_true(out, "revoked");
    if (locks_standing(report->locks, lease, report->now) == STANDING_UNCONFIRMED)
        out_true(out, "unconfirmed");
}

void describe_waiter(const struct report *report, const struct lease *lease)
{
    struct lease_view view;

    describe_live(report, lease, &view);
    add_time(report->out, "waited_ms", report->now - view.since);
}

static void add_ending(struct buffer *out, const struct past_lease *lease)
{
    add_time(out, "held_ms", lease->ended - lease->view.since);
    out_word(out, "reason", text_of(lease_end_name(lease->reason)));
}

void describe_past_lease(const struct report *report, const struct past_lease *lease)
{
    add_identity(report, &lease->view, lease->names, lease->name_count);
    add_time(report->out, "waited_ms", lease->view.waited);
    add_ending(report->out, lease);
    add_time(report->out, "ended_ms_ago", report->now - lease->ended);
}

void describe_event(struct buffer *out, const struct past_lease *lease, bool ended, wall_time time)
{
    out_begin(out);
    add_time(out, "time_ms", time);
    out_word(out, "event", ended ? TEXT("end") : TEXT("grant"));
    out_text(out, "name", lease->names[0]);
    add_identity(&(struct report){.out = out}, &lease->view, lease->names, lease->name_count);
    add_time(out, "waited_ms", lease->view.waited);
    if (ended)
        add_ending(out, lease);
    else
        add_time(out, "ttl_ms", lease->view.promised - lease->view.since);
    out_end_object(out);
}
