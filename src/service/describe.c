#include "service/describe.h"

#include "base/memory.h"
#include "service/answer.h"

/* The keys and numbers of one lease. */
#define LEASE_JSON_SIZE 180

const char *lease_end_name(enum lease_end reason)
{
    static const char *const names[] = {[LEASE_RELEASED] = "released",
                                        [LEASE_EXPIRED] = "expired",
                                        [LEASE_REVOKED] = "revoked",
                                        [LEASE_MAX_HOLD] = "max_hold",
                                        [LEASE_WITHDRAWN] = "withdrawn"};

    return names[reason];
}

const char *store_state_name(enum store_state state)
{
    static const char *const names[] = {[STORE_WAITING] = "waiting",
                                        [STORE_STANDBY] = "standby",
                                        [STORE_SERVING] = "serving",
                                        [STORE_GRACE] = "grace",
                                        [STORE_STOPPED] = "stopped"};

    return names[state];
}

size_t lease_names(const struct lease *lease, struct text names[LEASE_NAMES_MAX])
{
    size_t count = lease_name_count(lease);

    for (size_t i = 0; i < count; i++)
        names[i] = lease_name(lease, i);
    return count;
}

static json_t *string_of(struct text text)
{
    return json_stringn(text.size > 0 ? text.data : "", text.size);
}

void describe_text(json_t *object, const char *key, struct text text)
{
    json_object_set_new_nocheck(object, key, string_of(text));
}

void describe_number(json_t *object, const char *key, uint64_t number)
{
    json_object_set_new_nocheck(object, key, json_integer((json_int_t)number));
}

static void add_time(json_t *object, const char *key, duration time)
{
    describe_number(object, key, whole_milliseconds(time));
}

static void add_names(struct report *report, json_t *object, const struct text *names, size_t count)
{
    json_t *array = json_array();

    for (size_t i = 0; i < count; i++) {
        if (report->reader == NULL || account_allows(report->reader, names[i]))
            json_array_append_new(array, string_of(names[i]));
        report->size += names[i].size;
    }
    json_object_set_new_nocheck(object, "names", array);
}

/* What holders, waiters and past leases have in common. */
static void add_identity(struct report *report, json_t *object, const struct lease_view *view,
                         const struct text *names, size_t name_count)
{
    static const char *const kinds[] = {
        [LOCK_EXCLUSIVE] = "exclusive", [LOCK_SHARED] = "shared", [LOCK_SEMAPHORE] = "semaphore"};

    if (view->token != 0)
        describe_number(object, "token", view->token);
    describe_text(object, "owner", view->owner);
    describe_text(object, "peer", view->peer);
    describe_text(object, "user", view->user);
    describe_text(object, "kind", text_of(kinds[view->kind]));
    if (view->kind == LOCK_SEMAPHORE)
        describe_number(object, "limit", view->limit);
    if (view->kind == LOCK_SEMAPHORE && view->token != 0)
        describe_number(object, "slot", view->slot);
    if (name_count > 1)
        add_names(report, object, names, name_count);
    report->size += LEASE_JSON_SIZE + view->owner.size + view->peer.size + view->user.size;
}

static json_t *describe_live(struct report *report, const struct lease *lease,
                             struct lease_view *view)
{
    json_t *object = json_object();
    struct text names[LEASE_NAMES_MAX];
    size_t name_count = lease_names(lease, names);

    lease_describe(lease, view);
    add_identity(report, object, view, names, name_count);
    return object;
}

json_t *describe_holder(struct report *report, const struct lease *lease)
{
    struct lease_view view;
    json_t *object = describe_live(report, lease, &view);

    add_time(object, "ttl_ms", lease_remaining(lease, report->now));
    add_time(object, "held_ms", report->now - view.since);
    add_time(object, "renewed_ms_ago", report->now - view.renewed);
    add_time(object, "waited_ms", view.waited);
    if (view.keep_until > report->now)
        add_time(object, "keep_ms", view.keep_until - report->now);
    if (view.hard_end != 0)
        add_time(object, "max_hold_ms", view.hard_end - report->now);
    if (view.revoked)
        json_object_set_new_nocheck(object, "revoked", json_true());
    return object;
}

json_t *describe_waiter(struct report *report, const struct lease *lease)
{
    struct lease_view view;
    json_t *object = describe_live(report, lease, &view);

    add_time(object, "waited_ms", report->now - view.since);
    return object;
}

static void add_ending(json_t *object, const struct past_lease *lease)
{
    add_time(object, "held_ms", lease->ended - lease->view.since);
    describe_text(object, "reason", text_of(lease_end_name(lease->reason)));
}

json_t *describe_past_lease(struct report *report, const struct past_lease *lease)
{
    json_t *object = json_object();

    add_identity(report, object, &lease->view, lease->names, lease->name_count);
    add_time(object, "waited_ms", lease->view.waited);
    add_ending(object, lease);
    add_time(object, "ended_ms_ago", report->now - lease->ended);
    return object;
}

json_t *describe_event(const struct past_lease *lease, bool ended, wall_time time)
{
    struct report report = {0};
    json_t *object = json_object();

    add_time(object, "time_ms", time);
    describe_text(object, "event", ended ? TEXT("end") : TEXT("grant"));
    describe_text(object, "name", lease->names[0]);
    add_identity(&report, object, &lease->view, lease->names, lease->name_count);
    add_time(object, "waited_ms", lease->view.waited);
    if (ended)
        add_ending(object, lease);
    else
        add_time(object, "ttl_ms", lease->view.promised - lease->view.since);
    return object;
}

static int append(const char *bytes, size_t size, void *out)
{
    buffer_add(out, (struct text){bytes, size});
    return 0;
}

void describe_dump(struct buffer *out, json_t *json)
{
    if (json_dump_callback(json, append, out, JSON_COMPACT) != 0 || out->failed)
        out_of_memory();
    json_decref(json);
}
