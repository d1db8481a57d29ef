#include "store/follower.h"

#include <inttypes.h>

#define POLL_INTERVAL (50 * MILLISECOND)
#define BUSY_POLL_INTERVAL (20 * MILLISECOND)
#define ALERT_POLL_INTERVAL (3 * MILLISECOND)
#define ALERT_TIME (500 * MILLISECOND)
#define REPORT_INTERVAL (500 * MILLISECOND)

void follower_init(struct follower *follower, const struct node *node, struct pending *pending,
                   struct locks *locks)
{
    *follower = (struct follower){.node = node,
                                  .pending = pending,
                                  .last_format = node->upgraded ? 1 : 0,
                                  .started = FOREVER,
                                  .alert_until = -FOREVER,
                                  .standing_since = FOREVER,
                                  .needed_until = -FOREVER};
    log_reader_init(&follower->reader, locks);
}

void follower_free(struct follower *follower)
{
    log_reader_free(&follower->reader);
}

void follower_hurry(struct follower *follower, mono_time now)
{
    follower->poll_at = time_min(follower->poll_at, now);
}

void follower_expect_takeover(struct follower *follower, process_id gone, mono_time now)
{
    follower->alert_until = now + ALERT_TIME;
    follower->suspect = gone;
    follower_hurry(follower, now);
}

void follower_resync(struct follower *follower, mono_time now)
{
    if (follower->reader.state == READER_SCANNING)
        log_reader_discard(&follower->reader);
    follower_hurry(follower, now);
}

mono_time follower_tick(struct follower *follower, bool wishes_to_lead, mono_time now)
{
    struct log_reader *reader = &follower->reader;

    if (follower->pending->count > 0)
        return FOREVER;

    /* A live leader of format 1 changes its fields faster than they can be scanned. */
    if (reader->state == READER_SCANNING && (wishes_to_lead || follower->last_format != 1)) {
        pending_scan(follower->pending, reader->cursor, now);
        return FOREVER;
    }
    if (now < follower->poll_at)
        return follower->poll_at;

    struct store_call read = {.inspect = true, .read_from = log_reader_wants(reader)};

    follower->poll_at = now + (now < follower->alert_until ? ALERT_POLL_INTERVAL : POLL_INTERVAL);
    pending_call(follower->pending, PENDING_READ, &read, now);
    return FOREVER;
}

static bool shows_the_latest(const struct follower *follower, const struct head *head)
{
    return head->intact && !node_knows_better(follower->node, &head->position);
}

static bool is_listed(const struct follower *follower, const struct head *head)
{
    return heir_list_has(&head->record.heirs, follower->node->state.daemon);
}

void follower_observe(struct follower *follower, const struct head *head, mono_time now)
{
    const struct leader_record *record = &head->record;

    follower->started = time_min(follower->started, now);
    if (now >= follower->alert_until)
        follower->suspect = 0;
    if (head->intact)
        follower->last_format = head->format;
    follower->saw_a_leader |= head->intact && head->has_moved;
    if (!shows_the_latest(follower, head))
        return;

    follower->listed = is_listed(follower, head) && !record->resigned;

    /* A daemon in grace does not speak for the leader before it, which may yet come back. */
    if (!record->grace.on)
        follower->needed_until = follower->listed ? now + record->limits.max_ttl : -FOREVER;
}

/* A log that has gone back is better than nothing, but not better than the copy. */
bool follower_can_follow(const struct follower *follower, const struct head *head)
{
    const struct log_reader *reader = &follower->reader;

    if (shows_the_latest(follower, head))
        return true;
    return head->intact && (!reader->was_current || (reader->state == READER_CURRENT &&
                                                     reader->sum == head->position.log.sum &&
                                                     reader->log_id == head->position.log.id));
}

static void report_damage(const struct follower *follower, uint64_t before)
{
    if (before == 0 && follower->reader.damaged != 0)
        host_log(follower->node->host, LEVEL_ERROR,
                 "the leases in Redis are damaged or missing at entry %" PRIu64
                 " of the log, so none can be trusted; check what else writes to Picket's keys",
                 follower->reader.damaged);
}

void follower_replay(struct follower *follower, const struct head *head, uint64_t from,
                     const struct call_reply *reply, mono_time now)
{
    struct log_reader *reader = &follower->reader;
    uint64_t damaged = reader->damaged;

    if (!follower_can_follow(follower, head)) {
        log_reader_stop(reader);
        return;
    }
    revocations_want(locks_revocations(reader->locks), head->record.grace.on);
    log_reader_follow(reader, &head->position, from, reply);
    report_damage(follower, damaged);
    if (reader->state == READER_REPLAYING)
        follower_hurry(follower, now);
    else if (reply->entry_count > 0)
        follower_hurry(follower, now + BUSY_POLL_INTERVAL);
}

void follower_take_page(struct follower *follower, const struct scan_reply *page, mono_time now)
{
    log_reader_take_page(&follower->reader, page);
    report_damage(follower, 0);
    follower_hurry(follower, now);
}

enum table_state follower_table(const struct follower *follower, const struct head *head)
{
    const struct log_reader *reader = &follower->reader;

    if (reader->state == READER_CURRENT)
        return head->position.log.incomplete ? TABLE_STALE : TABLE_WHOLE;
    if (reader->state == READER_IDLE &&
        (reader->damaged != 0 || !follower_can_follow(follower, head)))
        return TABLE_STALE;
    return TABLE_LOADING;
}

static struct member own_row(const struct follower *follower, bool leaving, mono_time now)
{
    const struct node *node = follower->node;
    struct member row = {.daemon = node->state.daemon,
                         .process = node->process,
                         .beats = follower->beats + 1,
                         .seen = node->state.seen,
                         .term = node->state.term,
                         .last_token = node->state.last_token,
                         .answers = node->durable.seen.epoch,
                         .limits = node->state.limits,
                         .unsaved = node->failing ||
                                    !limits_cover(node->durable.limits, node->state.limits),
                         .owes = node->state.owes,
                         .damaged = follower->reader.damaged,
                         .leaving = leaving,
                         .current = follower->reader.was_current,
                         .uptime = now - follower->started,
                         .version = PICKET_VERSION,
                         .profile = node_profile(node)};

    text_copy(row.address, sizeof row.address, text_of(node->options->address));
    return row;
}

static bool has_news(const struct member *own, const struct member *row, const struct head *head)
{
    return row == NULL || row->process != own->process || row->seen.epoch != own->seen.epoch ||
           row->term != own->term || row->answers != own->answers ||
           row->limits.max_ttl != own->limits.max_ttl ||
           row->limits.switchover != own->limits.switchover || row->unsaved != own->unsaved ||
           row->owes != own->owes || row->damaged != own->damaged || row->leaving != own->leaving ||
           row->current != own->current ||
           (version_before(head->position.version, own->seen) &&
            version_before(row->seen, own->seen));
}

/* A daemon of format 1 halts when it sees a newer one. */
static bool may_report(const struct follower *follower, const struct head *head)
{
    const struct node *node = follower->node;

    return !node->options->private_redis && head->format != 1 && follower->last_format != 1 &&
           (node->durable.daemon == node->state.daemon || node->failing);
}

void follower_report(struct follower *follower, const struct head *head, bool leaving,
                     mono_time now)
{
    struct member own = own_row(follower, leaving, now);
    const struct member *row = roster_find(&head->roster, own.daemon);

    /* Of two that report in step, the same one would lose every time, and so seem to be gone. */
    bool was_refused = row != NULL && row->beats + 1 != own.beats;
    duration interval = was_refused ? REPORT_INTERVAL / 4 : REPORT_INTERVAL;

    if (!may_report(follower, head) ||
        (!has_news(&own, row, head) && now - follower->reported_at < interval))
        return;

    struct roster roster = head->roster;

    roster_put(&roster, &own);
    follower->beats++;
    follower->reported_at = now;
    pending_replace_roster(follower->pending, buffer_text(&head->roster_text), &roster, now);
}

void follower_stand_by(struct follower *follower, const struct head *head, mono_time now)
{
    follower->standing_since = time_min(follower->standing_since, now);
    if (head->intact && follower->followed != head->record.daemon) {
        follower->followed = head->record.daemon;
        host_log(follower->node->host, LEVEL_INFO, "standing by; the leader is %s",
                 head->record.address);
    }
}

void follower_take_lead(struct follower *follower)
{
    follower->standing_since = FOREVER;
    follower->followed = 0;
    log_reader_stop(&follower->reader);
}

bool follower_is_standby(const struct follower *follower, const struct head *head)
{
    return head->known && head->intact &&
           (follower_is_heir(follower, head) || head->format == 1 ||
            head->asked_at - follower->standing_since >= TAKEOVER_TIME);
}

bool follower_is_heir(const struct follower *follower, const struct head *head)
{
    const struct member *row = roster_find(&head->roster, follower->node->state.daemon);

    return head->intact && is_listed(follower, head) && follower->reader.was_current &&
           row != NULL && row->process == follower->node->process && row->current;
}

bool follower_is_needed(const struct follower *follower, mono_time now)
{
    return follower->listed || now < follower->needed_until;
}

/* A leader removes a row only once it has forgotten the heir, and lists nobody without one. */
bool follower_has_signed_out(const struct follower *follower, const struct head *head,
                             mono_time now)
{
    if (follower_is_needed(follower, now))
        return false;
    return roster_find(&head->roster, follower->node->state.daemon) == NULL ||
           !may_report(follower, head) || !head->intact || head->record.resigned ||
           head_silence(head) >= TAKEOVER_TIME;
}
