#include "store/records.h"

#include "store/fields.h"
#include "store/store.h"

static const struct field position_fields[] = {
    FIELD("epoch", AS_TOKEN, struct position, epoch),
    FIELD("seq", AS_NUMBER, struct position, sequence),
    FIELD("clock", AS_TIME, struct position, clock),
    FIELD("table", AS_TOKEN, struct position, version.table),
    FIELD("rev", AS_NUMBER, struct position, version.revision),
    FIELD("token", AS_TOKEN, struct position, last_token),
};

static const struct field leader_fields[] = {
    FIELD("daemon", AS_NUMBER, struct leader_record, daemon),
    FIELD("address", AS_STRING, struct leader_record, address),
    FIELD("resigned", AS_FLAG, struct leader_record, resigned),
    FIELD("incomplete", AS_FLAG, struct leader_record, incomplete),
    FIELD("not_before", AS_DEADLINE, struct leader_record, not_before),
    FIELD("max_ttl", AS_DEADLINE, struct leader_record, max_ttl),
    FIELD("redis", AS_STRING, struct leader_record, history.address),
    FIELD("run_id", AS_STRING, struct leader_record, history.run_id),
    FIELD("replid", AS_STRING, struct leader_record, history.replid),
    FIELD("synced", AS_FLAG, struct leader_record, history.synced),
    FIELD("majority", AS_FLAG, struct leader_record, quorum.enforced),
};

static const struct field voter_fields[] = {
    FIELD("node", AS_STRING, struct voter, address),
    FIELD("run_id", AS_STRING, struct voter, run_id),
    FIELD("full_syncs", AS_NUMBER, struct voter, full_syncs),
};

static const struct field testimony_fields[] = {
    FIELD("daemon", AS_NUMBER, struct testimony, daemon),
    FIELD("led", AS_TOKEN, struct testimony, led),
    FIELD("table", AS_TOKEN, struct testimony, seen.table),
    FIELD("rev", AS_NUMBER, struct testimony, seen.revision),
    FIELD("token", AS_TOKEN, struct testimony, last_token),
    FIELD("max_ttl", AS_DEADLINE, struct testimony, max_ttl),
    FIELD("acks", AS_SMALL, struct testimony, majority_acks),
};

static const struct field member_fields[] = {
    FIELD("answers", AS_TOKEN, struct member, answers),
    FIELD("beats", AS_NUMBER, struct member, beats),
};

static const struct field witness_fields[] = {
    FIELD("redis", AS_NUMBER, struct witness, redis_key),
    FIELD("stopped_epoch", AS_TOKEN, struct witness, stopped_epoch),
    FIELD("stopped_seq", AS_NUMBER, struct witness, stopped_sequence),
};

void position_write(struct buffer *out, const struct position *position)
{
    fields_write(out, LAYOUT(position_fields), position, false);
}

bool position_read(struct text text, struct position *position)
{
    *position = (struct position){0};
    return fields_read(text, LAYOUT(position_fields), position) && position->epoch != 0 &&
           position->clock != 0;
}

void leader_record_write(struct buffer *out, const struct leader_record *record)
{
    fields_write(out, LAYOUT(leader_fields), record, false);
    for (size_t i = 0; i < record->quorum.count; i++) {
        buffer_add(out, TEXT("\n"));
        fields_write(out, LAYOUT(voter_fields), &record->quorum.voters[i], false);
    }
}

static bool voter_read(struct text text, struct voter *voter)
{
    return fields_read(text, LAYOUT(voter_fields), voter) && voter->address[0] != '\0';
}

bool leader_record_read(struct text text, struct leader_record *record)
{
    struct quorum *quorum = &record->quorum;

    *record = (struct leader_record){0};
    if (!fields_read(text_cut(&text, ROW_SEPARATOR), LAYOUT(leader_fields), record))
        return false;
    while (text.size > 0) {
        if (quorum->count == VOTERS_MAX ||
            !voter_read(text_cut(&text, ROW_SEPARATOR), &quorum->voters[quorum->count++]))
            return false;
    }
    return record->daemon != 0 && record->max_ttl > 0;
}

static bool testimony_read(struct text text, struct testimony *testimony)
{
    return fields_read(text, LAYOUT(testimony_fields), testimony) && testimony->daemon != 0;
}

void roster_write(struct buffer *out, const struct roster *roster)
{
    for (size_t i = 0; i < roster->count; i++) {
        if (i > 0)
            buffer_add(out, TEXT("\n"));
        fields_write(out, LAYOUT(testimony_fields), &roster->members[i].testimony, false);
        fields_write(out, LAYOUT(member_fields), &roster->members[i], true);
    }
}

bool roster_read(struct text text, struct roster *roster)
{
    for (roster->count = 0; text.size > 0; roster->count++) {
        struct text row = text_cut(&text, ROW_SEPARATOR);
        struct member member = {0};

        if (roster->count == ROSTER_MAX || !testimony_read(row, &member.testimony) ||
            !fields_read(row, LAYOUT(member_fields), &member))
            return false;
        roster->members[roster->count] = member;
    }
    return true;
}

const struct member *roster_find(const struct roster *roster, daemon_id daemon)
{
    for (size_t i = 0; i < roster->count; i++) {
        if (roster->members[i].testimony.daemon == daemon)
            return &roster->members[i];
    }
    return NULL;
}

void roster_remove(struct roster *roster, daemon_id daemon)
{
    size_t kept = 0;

    for (size_t i = 0; i < roster->count; i++) {
        if (roster->members[i].testimony.daemon != daemon)
            roster->members[kept++] = roster->members[i];
    }
    roster->count = kept;
}

void roster_put(struct roster *roster, const struct member *member)
{
    roster_remove(roster, member->testimony.daemon);
    if (roster->count == ROSTER_MAX)
        roster_remove(roster, roster->members[0].testimony.daemon);
    roster->members[roster->count++] = *member;
}

#define WITNESS_STAMP "picket-state "

void witness_write(struct buffer *out, const struct witness *witness)
{
    size_t start = buffer_size(out);

    buffer_add(out, TEXT(WITNESS_STAMP));
    buffer_add_number(out, STORED_FORMAT);
    buffer_add(out, TEXT("\n"));
    fields_write(out, LAYOUT(testimony_fields), &witness->testimony, false);
    fields_write(out, LAYOUT(witness_fields), witness, true);
    buffer_add(out, TEXT("\n"));

    size_t padding = WITNESS_SIZE - (buffer_size(out) - start);
    char *room = buffer_reserve(out, padding);

    if (room == NULL)
        return;
    memset(room, ' ', padding);
    room[padding - 1] = '\n';
    out->end += padding;
}

const char *witness_read(struct text text, struct witness *witness)
{
    static const char damaged[] = "the saved state is damaged; stop every lock holder, or wait for "
                                  "lease.max_ttl, and then delete the file";
    bool is_whole = text.size == WITNESS_SIZE;
    struct text stamp = text_cut(&text, ROW_SEPARATOR);
    struct text row = text_cut(&text, ROW_SEPARATOR);
    uint64_t format;

    *witness = (struct witness){0};
    if (!text_starts_with(stamp, TEXT(WITNESS_STAMP)))
        return damaged;
    text_cut(&stamp, ' ');
    if (!text_to_number(stamp, &format))
        return damaged;
    if (format > STORED_FORMAT)
        return "the saved state has a newer format than this picketd reads; upgrade picketd";
    if (!is_whole || !testimony_read(row, &witness->testimony) ||
        !fields_read(row, LAYOUT(witness_fields), witness))
        return damaged;
    return NULL;
}
