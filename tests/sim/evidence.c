#include "evidence.h"

#include "disk.h"

/* The state file may lag by 20 ms, and then wait for one save before its own. */
#define SAVE_LAG (20 * MILLISECOND + 3 * DISK_TIME)

static token counter_of(const struct dataset *dataset)
{
    token counter = 0;

    text_to_number(dataset->counter, &counter);
    return counter;
}

void evidence_show(struct evidence *evidence, const struct dataset *dataset, unsigned process)
{
    const struct commit *commit = dataset->provenance.commit;
    const struct sighting *last = evidence->seen;

    if (commit == NULL)
        return;
    evidence->repeated_at = run.now;
    if (last != NULL && last->commit == commit) {
        evidence->repeats++;
        return;
    }

    struct sighting *sighting = run_allocate(sizeof *sighting);
    token counter = counter_of(dataset);

    *sighting = (struct sighting){commit,          counter,
                                  commit->serving, commit->serving && commit->process == process,
                                  run.now,         last};
    if (last != NULL) {
        sighting->highest_token = counter > last->highest_token ? counter : last->highest_token;
        sighting->any_serving |= last->any_serving;
        sighting->has_served |= last->has_served;
    }
    evidence->seen = sighting;
    evidence->repeats = 0;
}

const struct sighting *evidence_saved(struct evidence *evidence)
{
    const struct sighting *sighting = evidence->seen;

    if (evidence->frozen || run.now - SAVE_LAG < evidence->saves_from)
        return evidence->saved;
    while (sighting != evidence->saved && sighting->at > run.now - SAVE_LAG)
        sighting = sighting->previous;
    return evidence->saved = sighting;
}

void evidence_stall(struct evidence *evidence, duration length)
{
    evidence_saved(evidence);
    evidence->saves_from = time_max(evidence->saves_from, run.now + length);
}

void evidence_freeze(struct evidence *evidence, bool frozen)
{
    evidence_stall(evidence, 0);
    evidence->frozen = frozen;
}

void evidence_replace(struct evidence *evidence, const struct sighting *saved)
{
    evidence->seen = evidence->saved = saved;
    evidence->frozen = false;
    evidence->repeats = 0;
}

void evidence_end_process(struct evidence *evidence)
{
    evidence_replace(evidence, evidence_saved(evidence));
}

/* All that must have been synced is each change of leader, and that it has served itself. */
void evidence_lose_power(struct evidence *evidence)
{
    const struct sighting *sighting = evidence->saved;

    if (sighting == NULL)
        return;
    while (sighting->previous != NULL &&
           sighting->previous->commit->process == sighting->commit->process)
        sighting = sighting->previous;

    struct sighting *synced = run_allocate(sizeof *synced);

    *synced = *sighting;
    synced->has_served = evidence->saved->has_served;
    synced->any_serving |= synced->has_served;
    evidence_replace(evidence, synced);
}

token evidence_highest_token(const struct evidence *evidence)
{
    return evidence->seen != NULL ? evidence->seen->highest_token : 0;
}

bool evidence_has_trace(const struct evidence *evidence)
{
    return evidence->seen != NULL && evidence->seen->any_serving;
}

const struct sighting *evidence_last_service(const struct evidence *evidence, unsigned except)
{
    const struct sighting *sighting = evidence->seen;

    while (sighting != NULL && (!sighting->commit->serving || sighting->commit->process == except))
        sighting = sighting->previous;
    return sighting;
}

bool evidence_has_max_ttl(const struct evidence *evidence, duration max_ttl, true_time since)
{
    for (const struct sighting *each = evidence->seen; each != NULL; each = each->previous) {
        if (each->commit->max_ttl >= max_ttl)
            return true;
        if (each->at < since)
            break;
    }
    return false;
}

unsigned evidence_count(const struct evidence *evidence, unsigned process, true_time from,
                        true_time until)
{
    unsigned found = 0;

    for (const struct sighting *each = evidence->seen; each != NULL && each->at >= from;
         each = each->previous)
        found +=
            each->commit->process == process && each->commit->sent >= from && each->at <= until;
    return found;
}

static bool goes_beyond(const struct commit *later, const struct commit *earlier)
{
    bool has_news = false;

    for (; later != NULL && later != earlier; later = later->parent)
        has_news |= !later->is_heartbeat;
    return later != NULL && has_news;
}

bool evidence_goes_beyond(const struct evidence *evidence, const struct commit *commit)
{
    true_time since = time_max(commit->sent, evidence->trusted_from);

    for (const struct sighting *each = evidence->seen; each != NULL && each->at >= since;
         each = each->previous)
        if (goes_beyond(each->commit, commit))
            return true;
    return false;
}
