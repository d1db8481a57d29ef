/* A daemon without an epoch: it reads Redis, follows a live leader, and decides when to claim. */
#include "store/internal.h"

static bool has_unfinished_business(const struct store *store)
{
    return store->leading && (store->owed_since != FOREVER || store->linked);
}

mono_time watch_tick(struct store *store, mono_time now)
{
    if (store->flight_count > 0)
        return FOREVER;
    if (is_stopping(store) && !has_unfinished_business(store) && (!store->linked || store->left)) {
        store_halt(store, now);
        return FOREVER;
    }
    if (!store->linked)
        return FOREVER;
    if (now < store->poll_at)
        return store->poll_at;
    store->poll_at = now + POLL_INTERVAL;
    store_take_off(store, FLIGHT_READ, now);
    store->host.link.call(store->host.link.context, &(struct store_call){.inspect = true});
    return FOREVER;
}

/* The leader is sitting out a grace period that this daemon's memory may be able to end. */
static bool can_do_better(const struct store *store)
{
    return store->memory.valid && store->head.record.incomplete;
}

static bool is_superseded(const struct store *store)
{
    return store->head.intact && store->head.position.epoch > store->claimed_epoch &&
           !can_do_better(store);
}

static void step_down(struct store *store, mono_time now)
{
    store->leading = false;
    store_abandon(store, now);
    store_say(store, LEVEL_WARNING, "no longer the leader: %s took over%s",
              store->head.record.address,
              store->head.record.daemon == own_id(store)
                  ? " using a copy of this daemon's state directory; give each daemon its own"
                  : " while this daemon was stalled or cut off from Redis");
    store->followed = store->head.record.daemon;
}

static bool wants_to_lead(const struct store *store)
{
    const struct head *head = &store->head;

    if (store->leading || has_waited_for_others(store))
        return true;
    if (!head->intact)
        return false;
    return head->record.resigned || can_do_better(store) ||
           (head->record.daemon == own_id(store) &&
            (store->claimed_epoch == 0 || head->position.epoch <= store->claimed_epoch));
}

static void follow(struct store *store, mono_time now)
{
    const struct head *head = &store->head;

    store->wanted_since = FOREVER;
    store->lacks_replicas = false;

    /* A Redis that refuses writes still answers reads, so only a leader's commit shows it well. */
    if (head->has_moved && is_confirmed(store, now))
        store_clear_problem(store);
    if (head->intact && store->followed != head->record.daemon) {
        store->followed = head->record.daemon;
        store_say(store, LEVEL_INFO, "standing by; the leader is %s", head->record.address);
    }
}

/* A claim rests on a survey made after the decision, and on a read made after the survey. */
static void approach_claim(struct store *store, const struct redis_facts *facts, mono_time now)
{
    struct survey *survey = &store->survey;

    if (store->wanted_since == FOREVER) {
        store->wanted_since = store->head.read_sent_at;
        if (survey->asked_at < store->wanted_since)
            survey->due_at = now;
    }
    if (!is_confirmed(store, now) || survey->confirmed_at < store->wanted_since)
        return;
    if (store->head.read_sent_at < survey->answered_at)
        store->poll_at = now;
    else if (strcmp(survey->facts.primary.replid, facts->primary.replid) != 0)
        survey_again(store);
    else
        try_to_claim(store, now);
}

/* Until the leader has read a roster without this daemon, its memory proof needs this one's word.
 */
static void take_leave(struct store *store, mono_time now)
{
    const struct head *head = &store->head;

    if (roster_find(&head->roster, own_id(store)) != NULL && leave_roster(store, now)) {
        store->left_at = FOREVER;
        return;
    }
    if ((!head->intact || head->record.incomplete) && save_witness(store, now))
        tend_roster(store, now);
    store->left_at = time_min(store->left_at, now);
    store->left = (head->intact && head->record.resigned) ||
                  now - store->left_at >= HEARTBEAT_INTERVAL + POLL_INTERVAL;
}

void watch_answered(struct store *store, const struct flight *flight,
                    const struct call_reply *reply, mono_time now)
{
    struct head *head = &store->head;

    if (!learn_head(store, &reply->head, now))
        return;
    head->read_sent_at = flight->sent_at;

    /* An announcement must stand for a whole takeover time before a namespace counts as new. */
    if (!head->intact && roster_find(&head->roster, own_id(store)) == NULL)
        head->unchanged_since = now;
    if (store->leading && is_superseded(store))
        step_down(store, now);
    if (is_stopping(store) && !store->leading) {
        take_leave(store, now);
        return;
    }
    if (!save_witness(store, now))
        return;
    if (wants_to_lead(store))
        approach_claim(store, reply->facts, now);
    else
        follow(store, now);
    if (store->phase == PHASE_WATCHING)
        tend_roster(store, now);
}
