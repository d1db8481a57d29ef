/* ACQUIRE, whether it is new, sent again by its client, or passed on from an earlier leader. */
#include "core/command.h"
#include "core/results.h"
#include "protocol/values.h"

/* Of several names, only those that somebody holds were in the way. */
static void note_conflict(const struct command *command)
{
    struct engine *engine = command->engine;

    for (size_t i = 0; i < command->name_count; i++) {
        if (command->name_count == 1 || locks_has_holder(engine->locks, command->names[i]))
            contention_note(engine->contention, command->names[i], engine->now);
    }
}

/* Where it stands in the order of arrival, and until when. */
static struct place place_of(const struct command *command, lease_time arrival)
{
    const struct request *request = command->request;
    const struct queue_mark *mark = &request->mark;
    struct place place = {0, arrival + request->wait};
    struct place saved;

    if (request->age > 0)
        place.place = time_max(places_convert(&command->engine->places, mark->era, mark->place,
                                              arrival - mark->seniority),
                               1);
    if (request->wait > 0 && request->id.size > 0 &&
        places_take(&command->engine->places, place_key_of(command->job), &saved,
                    command->engine->now))
        place = (struct place){saved.place, time_min(saved.deadline, place.deadline)};
    return place;
}

/* The next leader knows only what the request says of its place and its deadline. */
static void mark_request(const struct command *command, const struct lock_request *wanted,
                         const struct wait *wait)
{
    struct request *request = &command->job->request;
    lease_time place = wait_place(wait);

    request->mark = (struct queue_mark){command->engine->places.era, place,
                                        time_max(wanted->arrival - place, 0)};

    /* A replay's own saved deadline is sooner only by the link's delay, which would add up. */
    if (request->age == 0 && wanted->wait <= DURATION_MAX)
        request->wait = wanted->wait;
}

static void refuse_withheld_wait(const struct command *command, struct outcome *outcome)
{
    if (command->request->cancellation == CANCEL_NONE) {
        command->engine->totals.failures++;
        refuse_wait(command);
        return;
    }
    outcome->verdict = VERDICT_CANCELLED;
    answer_outcome(command->engine, command->job, outcome, command->now);
}

void command_acquire(struct command *command)
{
    const struct request *request = command->request;
    struct engine *engine = command->engine;
    struct lock_request wanted = lock_request_of(command);
    struct place place = place_of(command, wanted.arrival);
    token holding[HOLDING_MAX];
    bool may_wait =
        request->cancellation == CANCEL_NONE && command->session->wait_count < SESSION_WAITS_MAX;

    /* One whose time is up still joins the queue, since it may be first in it. */
    wanted.wait = may_wait && request->wait > 0 ? time_max(place.deadline - wanted.arrival, 1) : 0;
    wanted.ttl = time_min(wanted.ttl, engine->max_ttl);
    wanted.place = place.place;
    wanted.lookup_only = (request->cancellation & CANCEL_DROP) != 0;
    wanted.no_room = store_room(engine->store) != ROOM_ENOUGH;
    wanted.no_memory = engine->no_memory;
    wanted.holding = holding;
    if (request->holding.size > 0)
        (void)tokens_parse(request->holding, holding, HOLDING_MAX, &wanted.holding_count);

    struct outcome outcome = locks_acquire(engine->locks, &wanted, command->now);
    bool conflicted =
        outcome.verdict == VERDICT_BUSY || (outcome.verdict == VERDICT_QUEUED && request->age == 0);

    engine->totals.acquires++;
    if ((request->cancellation & CANCEL_SAVE_PLACE) && request->wait > 0 && request->id.size > 0 &&
        outcome.verdict != VERDICT_HELD) {
        place.place = place.place != 0 ? place.place : wanted.arrival;
        places_save(&engine->places, place_key_of(command->job), place, engine->now);
    }
    if (outcome.verdict == VERDICT_QUEUED) {
        engine->totals.queued += request->age == 0;
        mark_request(command, &wanted, outcome.wait);
        start_waiting(command, outcome.wait);
    } else if (wanted.lookup_only && outcome.verdict != VERDICT_HELD) {
        engine->totals.failures++;
        result_reset(command->result, RESULT_DROPPED);
    } else if (outcome.verdict == VERDICT_BUSY && request->wait > 0) {
        refuse_withheld_wait(command, &outcome);
    } else {
        answer_outcome(engine, command->job, &outcome, command->now);
    }
    if (conflicted)
        note_conflict(command);
}
