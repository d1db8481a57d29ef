#include "truth.h"

#include "excuses.h"

/* A longer silence of a leader counts as time without one. */
#define LONGEST_HEARTBEAT (300 * MILLISECOND)

/* No rewrite of the log takes more writes. */
#define REWRITE_LENGTH 10

/* The latest of each daemon. */
struct service_spell {
    unsigned process;
    true_time began;
    bool goes_on;
};

static struct {
    const struct commit *last_commit;
    struct service_spell spells[DAEMONS_MAX];
    const struct daemon *leader;
    bool stalled;
    bool recovering;

    true_time last_commit_sent;
    true_time last_loss;
    unsigned rewriter;
    unsigned rewrite_left;
    true_time last_grace;
    true_time last_service;
    true_time last_start;
    led_time last_recovery;
    duration leaderless;
} truth;

void truth_begin(void)
{
    memset(&truth, 0, sizeof truth);
    truth.last_grace = truth.last_service = truth.last_start = truth.last_recovery = -FOREVER;
    truth.last_loss = -FOREVER;
}

struct stamp truth_sending(struct daemon *daemon, const struct store_call *call)
{
    return (struct stamp){
        .daemon = daemon,
        .commit = {.sent = run.now,
                   .is_heartbeat = call->write_count <= 2,
                   .process = daemon->process,
                   .max_ttl = daemon->max_ttl,
                   .serving = daemon_state(daemon) == STORE_SERVING},
        .evidence = daemon->evidence,
        .wipes = call->wipe,
        .may_rewrite = daemon_state(daemon) != STORE_WAITING,
    };
}

void truth_damaged(void)
{
    truth.last_loss = FOREVER;
}

/* A daemon that wipes the log puts back what it has, if it is left the time. */
static void look_for_loss(const struct commit *base, const struct stamp *stamp)
{
    unsigned process = stamp->commit.process;
    bool cuts_rewrite = truth.rewrite_left > 0 && (process != truth.rewriter || stamp->wipes);
    bool displaces_grace =
        stamp->wipes && base != NULL && !base->serving && base->process != process;

    if (base != truth.last_commit || cuts_rewrite || displaces_grace)
        truth.last_loss = time_max(truth.last_loss, run.now);
    truth.rewrite_left -= truth.rewrite_left > 0 && stamp->may_rewrite;
    if (stamp->wipes) {
        truth.rewriter = process;
        truth.rewrite_left = REWRITE_LENGTH;
    }
}

void truth_written(const struct dataset *before, struct dataset *after, const struct stamp *stamp)
{
    const struct commit *base = before->provenance.commit;

    if (text_equal(dataset_get(before, TEXT(FIELD_POSITION)),
                   dataset_get(after, TEXT(FIELD_POSITION))))
        return;
    look_for_loss(base, stamp);
    if (before->provenance.disguised && base != NULL && base != truth.last_commit) {
        excuses_commit_on_backup(stamp->daemon, &stamp->evidence, base);
        truth.recovering = true;
    }

    struct commit *commit = run_allocate(sizeof *commit);

    *commit = stamp->commit;
    commit->parent = base;
    if (base == NULL && stamp->evidence.seen != NULL)
        commit->parent = stamp->evidence.seen->commit;
    after->provenance = (struct provenance){.commit = commit};
    truth.last_commit = commit;
}

void truth_acknowledged(const struct stamp *stamp, const struct dataset *dataset)
{
    struct daemon *daemon = stamp->daemon;

    evidence_show(&daemon->evidence, dataset, daemon->process);
    if (!stamp->commit.serving || daemon_state(daemon) != STORE_SERVING)
        return;

    const struct service_spell *spell = &truth.spells[daemon->index];
    bool starts = daemon != truth.leader || spell->began != truth.last_start;

    if (starts || truth.stalled || run.now - truth.last_commit_sent > LONGEST_HEARTBEAT)
        truth.leaderless += run.now - truth.last_commit_sent;
    if (starts) {
        if (truth.recovering)
            truth.last_recovery = truth_led_time();
        truth.last_start = spell->began;
    }
    truth.leader = daemon;
    truth.stalled = truth.recovering = false;
    truth.last_commit_sent = stamp->commit.sent;
    truth.last_service = run.now;
}

void truth_observe(const struct daemon *daemon)
{
    struct service_spell *spell = &truth.spells[daemon->index];
    enum store_state state = daemon_state(daemon);

    if (state == STORE_GRACE && !daemon->frozen)
        truth.last_grace = run.now;
    if (state == STORE_SERVING && !spell->goes_on) {
        truth.recovering |=
            spell->process == daemon->process || truth.last_grace > truth.last_start;
        *spell = (struct service_spell){.process = daemon->process, .began = run.now};
    }
    spell->goes_on = state == STORE_SERVING;
    if (truth.leader == daemon)
        truth.stalled |= daemon->frozen || daemon->stopping || state != STORE_SERVING;
    excuses_observe(daemon);
}

const struct dataset *truth_disguise(const struct dataset *backup)
{
    struct dataset *copy = run_allocate(sizeof *copy);

    *copy = *backup;
    copy->provenance.disguised = true;
    return copy;
}

led_time truth_led_time(void)
{
    return run.now - truth.leaderless;
}

led_time truth_led_time_at(true_time moment)
{
    bool in_gap = truth.stalled || run.now - truth.last_commit_sent > LONGEST_HEARTBEAT;

    return (in_gap ? time_min(moment, truth.last_commit_sent) : moment) - truth.leaderless;
}

led_time truth_last_recovery(void)
{
    return truth.last_recovery;
}

bool truth_may_have_lost(true_time since)
{
    return truth.last_loss >= since && truth.last_grace >= since;
}

true_time truth_last_grace(void)
{
    return truth.last_grace;
}

true_time truth_last_service(void)
{
    return truth.last_service;
}

true_time truth_last_commit(void)
{
    return truth.last_commit_sent;
}

true_time truth_last_start(void)
{
    return truth.last_start;
}
