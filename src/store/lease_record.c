#include "store/lease_record.h"

#include "store/fields.h"

struct record {
    struct lease_view view;
    bool shared;
    bool unconfirmed;
    struct text end_reason;
};

/* The first few are each lease's own. Its tail, from the TTL on, is often the same as another's. */
#define OWN_FIELDS 3

static const struct field record_fields[] = {
    FIELD("call", AS_SMALL, struct record, view.stamp),
    FIELD("id", AS_TEXT, struct record, view.id),
    FIELD("slot", AS_SMALL, struct record, view.slot),
    FIELD("ttl", AS_DEADLINE, struct record, view.ttl),
    FIELD("end", AS_DEADLINE, struct record, view.promised),
    FIELD("since", AS_TIME, struct record, view.since),
    FIELD("peer", AS_TEXT, struct record, view.peer),
    FIELD("user", AS_TEXT, struct record, view.user),
    FIELD("owner", AS_TEXT, struct record, view.owner),
    FIELD("waited", AS_TIME, struct record, view.waited),
    FIELD("renewed", AS_TIME, struct record, view.renewed),
    FIELD("keep_until", AS_DEADLINE, struct record, view.binding.until),
    FIELD("keeper", AS_NUMBER, struct record, view.binding.session),
    FIELD("lapsed", AS_FLAG, struct record, view.binding.lapsed),
    FIELD("hard_end", AS_DEADLINE, struct record, view.hard_end),
    FIELD("min_end", AS_DEADLINE, struct record, view.min_end),
    FIELD("pin_until", AS_DEADLINE, struct record, view.pin_until),
    FIELD("ended", AS_TEXT, struct record, end_reason),
    FIELD("shared", AS_FLAG, struct record, shared),
    FIELD("limit", AS_SMALL, struct record, view.limit),
    FIELD("revoked", AS_FLAG, struct record, view.revoked),
    FIELD("default_ttl", AS_FLAG, struct record, view.ttl_unchosen),
    FIELD("reclaimed", AS_FLAG, struct record, view.reclaimed),
    FIELD("unconfirmed", AS_FLAG, struct record, unconfirmed),
};

#define FURTHER_NAME "\tand="

size_t lease_record_write(struct buffer *out, const struct lease *lease, bool unconfirmed)
{
    struct record record;

    lease_describe(lease, &record.view);
    record.unconfirmed = unconfirmed;
    record.shared = record.view.kind == LOCK_SHARED;
    record.end_reason = text_of(record.view.ended ? lease_end_name(record.view.end_reason) : "");
    if (record.view.renewed == record.view.since)
        record.view.renewed = 0;
    for (size_t i = 0; i < lease_name_count(lease); i++) {
        if (i > 0)
            buffer_add(out, TEXT(FURTHER_NAME));
        buffer_add(out, lease_name(lease, i));
    }
    fields_write(out, (struct layout){record_fields, OWN_FIELDS}, &record, true);

    size_t tail = buffer_size(out);

    fields_write(out,
                 (struct layout){record_fields + OWN_FIELDS, COUNT_OF(record_fields) - OWN_FIELDS},
                 &record, true);
    return tail;
}

static bool add_name(struct stored_lease *stored, struct text name)
{
    if (name.size == 0 || name.size > LOCK_NAME_MAX || stored->name_count == LEASE_NAMES_MAX)
        return false;
    for (size_t i = 0; i < stored->name_count; i++) {
        if (text_equal(stored->names[i], name))
            return false;
    }
    stored->names[stored->name_count++] = name;
    return true;
}

static bool read_names(struct text *value, struct stored_lease *stored)
{
    stored->name_count = 0;
    while (add_name(stored, text_cut(value, WORD_SEPARATOR))) {
        if (!text_starts_with(*value, TEXT("and=")))
            return true;
        text_cut(value, '=');
    }
    return false;
}

static bool is_valid(const struct record *record, size_t name_count)
{
    const struct lease_view *view = &record->view;

    if (view->limit > 0 && (record->shared || name_count > 1))
        return false;
    return view->ttl > 0 && view->ttl <= TTL_MAX && view->promised > 0 &&
           view->limit <= SEMAPHORE_LIMIT_MAX && (view->slot == 0 || view->slot < view->limit) &&
           view->owner.size <= OWNER_MAX && view->id.size <= REQUEST_ID_MAX &&
           view->user.size <= USER_NAME_MAX && view->peer.size <= ADDRESS_TEXT_MAX;
}

/* These texts go back out in replies, where a line end would be a second reply. */
static bool has_line_end(struct text value)
{
    return value.size > 0 && (memchr(value.data, '\n', value.size) != NULL ||
                              memchr(value.data, '\r', value.size) != NULL);
}

bool lease_record_read(token granted, struct text value, struct text tail,
                       struct stored_lease *stored)
{
    struct record record = {.view.token = granted};

    if (granted == 0 || granted >= TOKEN_LIMIT || has_line_end(value) || has_line_end(tail) ||
        !read_names(&value, stored) || !fields_read(value, LAYOUT(record_fields), &record) ||
        !fields_read(tail, LAYOUT(record_fields), &record) ||
        !is_valid(&record, stored->name_count))
        return false;
    record.view.ended = record.end_reason.size > 0;
    if (record.view.ended && !lease_end_parse(record.end_reason, &record.view.end_reason))
        return false;
    if (record.view.limit > 0)
        record.view.kind = LOCK_SEMAPHORE;
    else if (record.shared)
        record.view.kind = LOCK_SHARED;
    if (record.view.renewed == 0)
        record.view.renewed = record.view.since;
    stored->view = record.view;
    stored->unconfirmed = record.unconfirmed;
    return true;
}
