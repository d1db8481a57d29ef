/* The roster: how daemons tell each other, through Redis, what they have seen and served. */
#include "base/memory.h"
#include "store/internal.h"

#define REPORT_INTERVAL SECOND
#define STRIKE_AFTER (10 * SECOND)

struct member own_row(struct store *store, token answers)
{
    return (struct member){store->witness.testimony, answers, ++store->beats};
}

/* A lost race with another daemon's report shows in the next read, which tries again. */
static void send_roster(struct store *store, const struct roster *roster, mono_time now)
{
    char digits[NUMBER_DIGITS_MAX];

    buffer_clear(&store->scratch);
    roster_write(&store->scratch, roster);
    if (store->scratch.failed)
        out_of_memory();

    struct text writes[] = {TEXT(FIELD_FORMAT), text_from_number(digits, STORED_FORMAT),
                            TEXT(FIELD_ROSTER), buffer_text(&store->scratch)};

    store_take_off(store, FLIGHT_IGNORED, now);
    store->host.link.call(store->host.link.context,
                          &(struct store_call){
                              .roster = {true, buffer_text(&store->head.roster_text)},
                              .writes = writes,
                              .write_count = COUNT_OF(writes),
                              .inspect = true,
                          });
}

static token epoch_shown(const struct head *head)
{
    return head->intact ? head->position.epoch : 0;
}

static bool must_report(const struct store *store, mono_time now)
{
    const struct head *head = &store->head;
    const struct testimony *own = &store->witness.testimony;
    const struct member *row = roster_find(&head->roster, own->daemon);

    if (row == NULL || row->answers != epoch_shown(head) || row->testimony.led != own->led ||
        row->testimony.seen.table != own->seen.table || row->testimony.max_ttl != own->max_ttl)
        return true;
    if (store->phase != PHASE_WATCHING)
        return false;
    return now - store->reported_at >= REPORT_INTERVAL ||
           (version_before(head->position.version, own->seen) &&
            version_before(row->testimony.seen, own->seen));
}

static mono_time silent_since(const struct store *store, const struct member *member, mono_time now)
{
    for (size_t i = 0; i < ROSTER_MAX; i++) {
        const struct silence *silence = &store->silences[i];

        if (silence->daemon == member->testimony.daemon && silence->beats == member->beats)
            return time_max(silence->since, store->lead.claimed_at);
    }
    return now;
}

static void strike_the_silent(struct store *store, struct roster *roster, mono_time now)
{
    const struct roster *present = &store->head.roster;
    struct silence silences[ROSTER_MAX] = {0};

    for (size_t i = 0; i < present->count; i++) {
        const struct member *member = &present->members[i];
        daemon_id daemon = member->testimony.daemon;

        silences[i] = (struct silence){daemon, member->beats, silent_since(store, member, now)};
        if (daemon != own_id(store) && now - silences[i].since >= STRIKE_AFTER)
            roster_remove(roster, daemon);
    }
    memcpy(store->silences, silences, sizeof silences);
}

void tend_roster(struct store *store, mono_time now)
{
    struct roster roster = store->head.roster;

    if (store->phase == PHASE_SERVING)
        strike_the_silent(store, &roster, now);
    if (roster.count == store->head.roster.count && !must_report(store, now))
        return;

    struct member row = own_row(store, epoch_shown(&store->head));

    roster_put(&roster, &row);
    store->reported_at = now;
    send_roster(store, &roster, now);
}

bool leave_roster(struct store *store, mono_time now)
{
    struct roster roster = store->head.roster;

    if (!store->head.known || !store->head.intact || store->head.record.incomplete ||
        version_before(store->head.position.version, store->witness.testimony.seen))
        return false;
    roster_remove(&roster, own_id(store));
    send_roster(store, &roster, now);
    return true;
}
