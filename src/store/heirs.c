#include "store/heirs.h"

#define SILENCE_LIMIT (2 * SECOND)

/* A longer gap between two reviews was the leader's fault, or Redis's. */
#define LONGEST_STEP (400 * MILLISECOND)

static void add(struct heir_list *list, daemon_id daemon)
{
    if (list->count < ROSTER_MAX && !heir_list_has(list, daemon))
        list->daemons[list->count++] = daemon;
}

/* If Redis is lost too, an heir must know from its own disk how long to wait. */
static bool is_fit(const struct member *member, const struct leader_record *record)
{
    return member->daemon != record->daemon && !member->leaving && !member->unsaved &&
           limits_cover(member->limits, record->limits);
}

void heirs_inherit(struct heirs *heirs, const struct heir_list *listed, const struct roster *roster,
                   const struct leader_record *own)
{
    heirs->remembered.count = 0;
    for (size_t i = 0; i < roster->count; i++) {
        const struct member *member = &roster->members[i];

        if (heir_list_has(listed, member->daemon) && is_fit(member, own))
            add(&heirs->remembered, member->daemon);
    }
}

void heirs_restart(struct heirs *heirs, mono_time now)
{
    heirs->silence_count = 0;
    heirs->reviewed_at = now;
}

static const struct silence *find_silence(const struct heirs *heirs, daemon_id daemon)
{
    for (size_t i = 0; i < heirs->silence_count; i++) {
        if (heirs->silences[i].daemon == daemon)
            return &heirs->silences[i];
    }
    return NULL;
}

static bool is_silent(const struct heirs *heirs, daemon_id daemon)
{
    const struct silence *silence = find_silence(heirs, daemon);

    return silence != NULL && silence->length >= SILENCE_LIMIT;
}

static struct silence measure(const struct heirs *heirs, struct silence latest, duration step)
{
    const struct silence *before = find_silence(heirs, latest.daemon);

    if (before != NULL && before->process == latest.process && before->beats == latest.beats)
        latest.length = before->length + step;
    return latest;
}

static void measure_silences(struct heirs *heirs, const struct heir_list *listed,
                             const struct roster *roster, mono_time now)
{
    struct silence silences[COUNT_OF(heirs->silences)];
    duration step = time_min(now - heirs->reviewed_at, LONGEST_STEP);
    size_t count = 0;

    for (size_t i = 0; i < roster->count; i++) {
        const struct member *member = &roster->members[i];

        silences[count++] = measure(
            heirs, (struct silence){member->daemon, member->process, member->beats, 0}, step);
    }
    for (size_t i = 0; i < listed->count; i++) {
        if (roster_find(roster, listed->daemons[i]) == NULL)
            silences[count++] =
                measure(heirs, (struct silence){.daemon = listed->daemons[i]}, step);
    }
    memcpy(heirs->silences, silences, count * sizeof silences[0]);
    heirs->silence_count = count;
    heirs->reviewed_at = now;
}

struct heir_list heirs_review(struct heirs *heirs, const struct leader_record *record,
                              const struct roster *roster, token epoch, bool may_forget,
                              mono_time now)
{
    const struct heir_list *listed = &record->heirs;
    struct heir_list wanted = {0};

    if (may_forget)
        heirs->remembered = *listed;
    measure_silences(heirs, listed, roster, now);
    for (size_t i = 0; i < listed->count; i++) {
        const struct member *member = roster_find(roster, listed->daemons[i]);

        if (!may_forget ||
            (!is_silent(heirs, listed->daemons[i]) && (member == NULL || is_fit(member, record))))
            add(&wanted, listed->daemons[i]);
    }
    for (size_t i = 0; i < roster->count; i++) {
        const struct member *member = &roster->members[i];

        if (member->seen.epoch != epoch || !is_fit(member, record) ||
            is_silent(heirs, member->daemon))
            continue;
        add(&heirs->remembered, member->daemon);
        if (heir_list_has(&heirs->remembered, member->daemon))
            add(&wanted, member->daemon);
    }
    return wanted;
}

daemon_id heirs_choose_successor(const struct heir_list *listed, const struct roster *roster)
{
    const struct member *best = NULL;

    for (size_t i = 0; i < roster->count; i++) {
        const struct member *member = &roster->members[i];

        if (heir_list_has(listed, member->daemon) && member->current && !member->leaving &&
            (best == NULL || member->uptime < best->uptime))
            best = member;
    }
    return best != NULL ? best->daemon : 0;
}

bool heirs_prune(const struct heirs *heirs, struct roster *roster)
{
    size_t count = roster->count;

    for (size_t i = count; i-- > 0;) {
        const struct member *member = &roster->members[i];

        if (i < roster->count && (member->leaving || is_silent(heirs, member->daemon)) &&
            !heir_list_has(&heirs->remembered, member->daemon))
            roster_remove(roster, member->daemon);
    }
    return roster->count != count;
}
