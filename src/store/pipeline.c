#include "store/pipeline.h"

#include "base/memory.h"
#include "store/proofs.h"

#define COMMITS_IN_FLIGHT 3
#define OVERLAP_LEAST 12

void pipeline_init(struct pipeline *pipeline, struct pending *pending, struct locks *locks,
                   const struct token_list *old_fields)
{
    pipeline->pending = pending;
    pipeline->changes = locks_changes(locks);
    log_writer_init(&pipeline->writer, locks, old_fields);
    pipeline_owe_nothing(pipeline);
}

void pipeline_free(struct pipeline *pipeline)
{
    log_writer_free(&pipeline->writer);
    buffer_free(&pipeline->position_text);
    buffer_free(&pipeline->scratch);
}

/* Spells the position, and then the record if it has changed, into the scratch buffer. */
static void spell_head(struct pipeline *pipeline, struct text *position, struct text *record)
{
    struct buffer *scratch = &pipeline->scratch;

    position_write(scratch, &pipeline->position);

    size_t record_start = buffer_size(scratch);

    if (pipeline->record_changed)
        leader_record_write(scratch, &pipeline->record);
    if (scratch->failed)
        out_of_memory();
    *position = (struct text){scratch->data, record_start};
    *record = (struct text){scratch->data + record_start, buffer_size(scratch) - record_start};
}

/* Sends `call` with the head before its own writes, of which it has two fields at most. */
static struct pending_request *send(struct pipeline *pipeline, enum pending_kind kind,
                                    struct store_call call, mono_time now)
{
    struct text writes[8] = {TEXT(FIELD_POSITION), {0}, TEXT(FIELD_LEADER)};
    size_t count = pipeline->record_changed ? 4 : 2;

    buffer_clear(&pipeline->scratch);
    spell_head(pipeline, &writes[1], &writes[3]);
    for (size_t i = 0; i < call.write_count; i++)
        writes[count++] = call.writes[i];
    call.writes = writes;
    call.write_count = count;

    struct pending_request *request = pending_call(pipeline->pending, kind, &call, now);

    request->position = pipeline->position;
    request->carries_record = pipeline->record_changed;
    pipeline->record_changed = false;
    buffer_clear(&pipeline->position_text);
    buffer_add(&pipeline->position_text, writes[1]);
    if (call.inspect)
        pipeline->inspected_at = now;
    return request;
}

void pipeline_claim(struct pipeline *pipeline, const struct head *head,
                    const struct position *position, const struct leader_record *record,
                    token counter, unsigned acks, mono_time now)
{
    struct roster roster = head->roster;
    struct buffer rows = {0};
    char digits[NUMBER_DIGITS_MAX];

    /* Daemons of format 1 halt on this claim. */
    if (head->format == 1)
        roster.count = 0;
    roster_remove(&roster, record->daemon);
    roster_write(&rows, &roster);
    if (rows.failed)
        out_of_memory();

    struct text writes[] = {TEXT(FIELD_FORMAT), text_from_number(digits, STORED_FORMAT),
                            TEXT(FIELD_ROSTER), buffer_text(&rows)};

    pipeline->position = *position;
    pipeline->record = *record;
    pipeline->record_changed = true;
    log_writer_open(&pipeline->writer, &position->log);
    send(pipeline, PENDING_CLAIM,
         (struct store_call){.position = {true, buffer_text(&head->position_text)},
                             .counter = {true, buffer_text(&head->counter_text)},
                             .roster = {true, buffer_text(&head->roster_text)},
                             .increment = position->last_token - counter,
                             .wipe = position->log.id == position->version.epoch,
                             .writes = writes,
                             .write_count = COUNT_OF(writes),
                             .inspect = true,
                             .acks = acks},
         now);
    buffer_free(&rows);
}

struct leader_record *pipeline_edit_record(struct pipeline *pipeline)
{
    pipeline->record_changed = true;
    return &pipeline->record;
}

bool pipeline_record_is_settled(const struct pipeline *pipeline)
{
    return !pipeline->record_changed && !pending_carries_record(pipeline->pending);
}

bool pipeline_is_drained(const struct pipeline *pipeline)
{
    return changes_unsent(pipeline->changes) == 0 && !pipeline->writer.log.incomplete &&
           pending_find(pipeline->pending, PENDING_COMMIT) == NULL;
}

void pipeline_hurry(struct pipeline *pipeline)
{
    pipeline->inspected_at = -FOREVER;
}

static void send_commit(struct pipeline *pipeline, const struct commit_options *options,
                        bool inspect, mono_time now)
{
    struct position *position = &pipeline->position;
    struct log_append append = {0};
    char counter[NUMBER_DIGITS_MAX];

    if (options->carries_changes)
        append = log_writer_append(&pipeline->writer, pipeline->record.heirs.count > 0, now);

    struct text entry[] = {append.field, append.entry};
    struct store_call call = {
        .position = {true, buffer_text(&pipeline->position_text)},
        .counter = {true, text_from_number(counter, position->last_token)},
        .increment = options->last_token - position->last_token,
        .writes = entry,
        .write_count = append.field.size > 0 ? COUNT_OF(entry) : 0,
        .deletes = append.deletes,
        .delete_count = append.delete_count,

        /* Once it is known to be full, the only grants are hand-offs, which add no lease. */
        .needs_room = append.grants && !pipeline->redis_full,
        .inspect = inspect,
        .acks = options->acks,
    };

    position->version.revision += call.write_count > 0 || pipeline->record_changed;
    position->sequence++;
    position->clock = options->clock;
    position->term = options->term;
    position->last_token = options->last_token;
    position->log = pipeline->writer.log;

    struct pending_request *commit = send(pipeline, PENDING_COMMIT, call, now);

    if (!options->carries_changes)
        return;
    commit->carries_changes = true;
    commit->in_grace = pipeline->record.grace.on;
    commit->through = pipeline->changes->sent;
    commit->owed_since = time_min(pipeline->queued_since, now);
    pipeline->queued_since = FOREVER;
    pipeline->owed_since = time_min(pipeline->owed_since, now);
}

/* A repair goes at full speed. Other chores wait for their turn, as one change would. */
static size_t backlog(const struct pipeline *pipeline, const struct commit_options *options)
{
    if (!options->carries_changes)
        return 0;
    return pipeline->changes->unsent_weight + (pipeline->writer.log.incomplete
                                                   ? ENTRY_CHANGES
                                                   : log_writer_has_chores(&pipeline->writer));
}

/*
 * The backlog at which a commit leaves before the last is answered. Each costs a sync, so it must
 * be at least as large as that one: then Redis has no idle time, and commits do not dwindle.
 */
static size_t worth_overlapping(const struct pipeline *pipeline)
{
    if (pipeline->pending->count > 1 || pipeline->last_weight >= ENTRY_CHANGES)
        return ENTRY_CHANGES;
    return pipeline->last_weight > OVERLAP_LEAST ? pipeline->last_weight : OVERLAP_LEAST;
}

static mono_time send_what_is_due(struct pipeline *pipeline, const struct commit_options *options,
                                  mono_time now)
{
    while (pipeline->pending->count < COMMITS_IN_FLIGHT) {
        mono_time beat_at = pipeline->inspected_at + options->heartbeat;
        size_t waiting = backlog(pipeline, options);

        if (waiting < worth_overlapping(pipeline) &&
            pending_find(pipeline->pending, PENDING_COMMIT) != NULL)
            return FOREVER;
        if (waiting == 0 && now < beat_at && !pipeline->record_changed)
            return beat_at;
        if (now < options->not_before)
            return options->not_before;
        pipeline->last_weight = waiting;
        send_commit(pipeline, options, now >= beat_at, now);
    }
    return FOREVER;
}

mono_time pipeline_tick(struct pipeline *pipeline, const struct commit_options *options,
                        mono_time now)
{
    mono_time next = send_what_is_due(pipeline, options, now);

    if (backlog(pipeline, options) > 0) {
        pipeline->queued_since = time_min(pipeline->queued_since, now);

        /* They may wait for a heartbeat from before the term, which owes no reply. */
        pipeline->owed_since = time_min(pipeline->owed_since, now);
    }
    return next;
}

bool pipeline_believes(struct pipeline *pipeline, const struct redis_facts *facts, bool had_gap)
{
    const struct redis_history *history = &pipeline->record.history;

    /* After a gap, a successor may have served and been rolled back to this very position. */
    if (facts == NULL)
        return !had_gap;
    if (history->synced && facts->replica_count > 0)
        pipeline_edit_record(pipeline)->history.synced = false;
    if (redis_history_matches(history, facts))
        return true;
    if (had_gap || strcmp(history->run_id, facts->primary.run_id) != 0)
        return false;

    /* A primary takes a new replication id when its first replica attaches, for one. */
    redis_history_record(&pipeline_edit_record(pipeline)->history, facts);
    return true;
}

void pipeline_confirm(struct pipeline *pipeline, const struct pending_request *commit)
{
    if (commit->inspects)
        pipeline->verified_at = commit->sent_at;
    if (!commit->carries_changes)
        return;

    const struct pending_request *next = pending_find(pipeline->pending, PENDING_COMMIT);

    pipeline->owed_since =
        next != NULL && next->carries_changes ? next->owed_since : pipeline->queued_since;
    changes_confirm(pipeline->changes, commit->through);
}

void pipeline_rewind(struct pipeline *pipeline, bool owes_replies, mono_time now)
{
    if (owes_replies)
        pipeline->owed_since =
            time_min(time_min(pipeline->owed_since, pipeline->queued_since), now);
    changes_rewind(pipeline->changes);
}

void pipeline_forgive_stall(struct pipeline *pipeline, mono_time now)
{
    if (pipeline->owed_since != FOREVER)
        pipeline->owed_since = now;
    if (pipeline->queued_since != FOREVER)
        pipeline->queued_since = now;
}

void pipeline_owe_nothing(struct pipeline *pipeline)
{
    pipeline->owed_since = FOREVER;
    pipeline->queued_since = FOREVER;
}
