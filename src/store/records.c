#include "store/records.h"

#include "store/fields.h"

static const struct field position_fields[] = {
    FIELD("epoch", AS_TOKEN, struct position, version.epoch),
    FIELD("rev", AS_NUMBER, struct position, version.revision),
    FIELD("seq", AS_NUMBER, struct position, sequence),
    FIELD("clock", AS_TIME, struct position, clock),
    FIELD("table", AS_TOKEN, struct position, term),
    FIELD("token", AS_TOKEN, struct position, last_token),
    FIELD("log", AS_TOKEN, struct position, log.id),
    FIELD("oldest", AS_TOKEN, struct position, log.oldest),
    FIELD("first", AS_TOKEN, struct position, log.first),
    FIELD("next", AS_TOKEN, struct position, log.next),
    FIELD("sum", AS_NUMBER, struct position, log.sum),
    FIELD("bytes", AS_TOKEN, struct position, log.bytes),
    FIELD("old_fields", AS_SMALL, struct position, log.old_fields),
    FIELD("incomplete", AS_FLAG, struct position, log.incomplete),
};

static const struct field leader_fields[] = {
    FIELD("daemon", AS_NUMBER, struct leader_record, daemon),
    FIELD("process", AS_NUMBER, struct leader_record, process),
    FIELD("address", AS_STRING, struct leader_record, address),
    FIELD("spare", AS_STRING, struct leader_record, spare_address),
    FIELD("secret", AS_STRING, struct leader_record, link_secret),
    FIELD("successor", AS_NUMBER, struct leader_record, successor),
    FIELD("resigned", AS_FLAG, struct leader_record, resigned),
    FIELD("store", AS_TOKEN, struct leader_record, store_id),
    FIELD("max_ttl", AS_DEADLINE, struct leader_record, limits.max_ttl),
    FIELD("switchover", AS_DEADLINE, struct leader_record, limits.switchover),
    FIELD("grace", AS_FLAG, struct leader_record, grace.on),
    FIELD("owed", AS_FLAG, struct leader_record, grace.owed),
    FIELD("reclaims_from", AS_DEADLINE, struct leader_record, grace.reclaims_from),
    FIELD("grace_ends", AS_DEADLINE, struct leader_record, grace.ends),
    FIELD("grace_epoch", AS_TOKEN, struct leader_record, grace_epoch),
    FIELD("after_grace", AS_FLAG, struct leader_record, after_grace),
    FIELD("blocked_from", AS_DEADLINE, struct leader_record, blocked_from),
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

#define HEIR_KEY "heir="

static const struct field member_fields[] = {
    FIELD("daemon", AS_NUMBER, struct member, daemon),
    FIELD("process", AS_NUMBER, struct member, process),
    FIELD("beats", AS_NUMBER, struct member, beats),
    FIELD("epoch", AS_TOKEN, struct member, seen.epoch),
    FIELD("rev", AS_NUMBER, struct member, seen.revision),
    FIELD("table", AS_TOKEN, struct member, term),
    FIELD("token", AS_TOKEN, struct member, last_token),
    FIELD("answers", AS_TOKEN, struct member, answers),
    FIELD("max_ttl", AS_DEADLINE, struct member, limits.max_ttl),
    FIELD("switchover", AS_DEADLINE, struct member, limits.switchover),
    FIELD("unsaved", AS_FLAG, struct member, unsaved),
    FIELD("owes", AS_TOKEN, struct member, owes),
    FIELD("damaged", AS_TOKEN, struct member, damaged),
    FIELD("leaving", AS_FLAG, struct member, leaving),
    FIELD("current", AS_FLAG, struct member, current),
    FIELD("uptime", AS_TIME, struct member, uptime),
    FIELD("address", AS_STRING, struct member, address),
    FIELD("version", AS_STRING, struct member, version),
};

void position_write(struct buffer *out, const struct position *position)
{
    fields_write(out, LAYOUT(position_fields), position, false);
}

static bool read_position_fields(struct text text, struct position *position)
{
    *position = (struct position){0};
    return fields_read(text, LAYOUT(position_fields), position) && position->version.epoch != 0 &&
           position->clock != 0;
}

bool position_read(struct text text, struct position *position)
{
    const struct log_extent *log = &position->log;

    return read_position_fields(text, position) && log->id != 0 && log->oldest != 0 &&
           log->oldest <= log->first && log->first <= log->next &&
           log->old_fields <= OLD_FIELDS_TO_DELETE;
}

bool heir_list_has(const struct heir_list *list, daemon_id daemon)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->daemons[i] == daemon)
            return true;
    }
    return false;
}

void leader_record_write(struct buffer *out, const struct leader_record *record)
{
    fields_write(out, LAYOUT(leader_fields), record, false);
    profile_write(out, &record->profile);
    for (size_t i = 0; i < record->quorum.count; i++) {
        buffer_add(out, TEXT("\n"));
        fields_write(out, LAYOUT(voter_fields), &record->quorum.voters[i], false);
    }
    for (size_t i = 0; i < record->heirs.count; i++) {
        buffer_add(out, TEXT("\n" HEIR_KEY));
        buffer_add_number(out, record->heirs.daemons[i]);
    }
}

static bool read_voter(struct text row, struct quorum *quorum)
{
    if (quorum->count == VOTERS_MAX)
        return false;

    struct voter *voter = &quorum->voters[quorum->count++];

    return fields_read(row, LAYOUT(voter_fields), voter) && voter->address[0] != '\0';
}

static bool read_heir(struct text row, struct heir_list *heirs)
{
    text_cut(&row, '=');
    return heirs->count < ROSTER_MAX && text_to_number(row, &heirs->daemons[heirs->count++]);
}

bool leader_record_read(struct text text, struct leader_record *record)
{
    struct text first_row = text_cut(&text, ROW_SEPARATOR);

    *record = (struct leader_record){0};
    if (!fields_read(first_row, LAYOUT(leader_fields), record))
        return false;
    profile_read(first_row, &record->profile);
    while (text.size > 0) {
        struct text row = text_cut(&text, ROW_SEPARATOR);

        if (text_starts_with(row, TEXT(HEIR_KEY)) ? !read_heir(row, &record->heirs)
                                                  : !read_voter(row, &record->quorum))
            return false;
    }
    return record->daemon != 0 && record->limits.max_ttl > 0;
}

bool format_1_read(struct text position_text, struct text leader_text, struct position *position,
                   struct leader_record *record)
{
    static const struct field incomplete[] = {
        FIELD("incomplete", AS_FLAG, struct log_extent, incomplete)};

    if (!read_position_fields(position_text, position) || !leader_record_read(leader_text, record))
        return false;

    /* Its leases change in place, so a copy of them is good for one position only. */
    position->log = (struct log_extent){.id = position->version.epoch,
                                        .oldest = 1,
                                        .first = 1,
                                        .next = 1,
                                        .sum = position->sequence,
                                        .old_fields = OLD_FIELDS_IN_USE};
    position->version.epoch = position->term;
    return fields_read(text_cut(&leader_text, ROW_SEPARATOR), LAYOUT(incomplete), &position->log);
}

void roster_write(struct buffer *out, const struct roster *roster)
{
    for (size_t i = 0; i < roster->count; i++) {
        if (i > 0)
            buffer_add(out, TEXT("\n"));
        fields_write(out, LAYOUT(member_fields), &roster->members[i], false);
        profile_write(out, &roster->members[i].profile);
    }
}

bool roster_read(struct text text, struct roster *roster)
{
    for (roster->count = 0; text.size > 0; roster->count++) {
        struct text row = text_cut(&text, ROW_SEPARATOR);
        struct member member = {0};

        if (roster->count == ROSTER_MAX || !fields_read(row, LAYOUT(member_fields), &member) ||
            member.daemon == 0)
            return false;
        profile_read(row, &member.profile);

        /* Format 1 counted revisions within a term. */
        if (member.seen.epoch == 0 && member.seen.revision > 0)
            member.seen.epoch = member.term;
        roster->members[roster->count] = member;
    }
    return true;
}

const struct member *roster_find(const struct roster *roster, daemon_id daemon)
{
    for (size_t i = 0; i < roster->count; i++) {
        if (roster->members[i].daemon == daemon)
            return &roster->members[i];
    }
    return NULL;
}

void roster_remove(struct roster *roster, daemon_id daemon)
{
    size_t kept = 0;

    for (size_t i = 0; i < roster->count; i++) {
        if (roster->members[i].daemon != daemon)
            roster->members[kept++] = roster->members[i];
    }
    roster->count = kept;
}

void roster_put(struct roster *roster, const struct member *member)
{
    roster_remove(roster, member->daemon);
    if (roster->count == ROSTER_MAX)
        roster_remove(roster, roster->members[0].daemon);
    roster->members[roster->count++] = *member;
}
