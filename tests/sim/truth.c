#include "truth.h"

#include "daemons.h"
#include "store/records.h"

/* A longer silence of a leader counts as time without one. */
#define LONGEST_HEARTBEAT (300 * MILLISECOND)

/* A daemon is in touch once it has been reading the same Redis for this long. */
#define TIME_TO_SPEAK (600 * MILLISECOND)

/* RESUME takes effect within 2 s, and a leader on a replaced primary goes on for 3 s more. */
#define RESUME_REACH (5 * SECOND)

/* One epoch of one daemon. */
struct reign {
    struct daemon *daemon;
    daemon_id identity;
    duration max_ttl;
    true_time claimed_at;
    token epoch;
    token token_in_reach; /* the best floor that the claim could have had */
    const struct dataset *base;
    redis_id history;

    /* From its first commit as a server. */
    true_time began_at;
    serial known;              /* the newest change that it had heard of */
    bool could_have_been_told; /* a daemon in touch knew of a newer one */
    bool saw_signs_of_loss;
    const struct dataset *remembered; /* if it goes on from its own last commit, what that showed */

    serial first_change;
    serial last_acknowledged;
    true_time acknowledged_at;
    struct reign *previous; /* of those that served */
};

static struct {
    serial last_change;
    struct reign *reigns;
    true_time lost_data_at;
    unsigned majority_acks; /* the most that any record has demanded */
    bool nodes_forgotten;   /* a daemon that never saw that record has claimed with fewer */
    unsigned resumes_pending;
    true_time resume_reach;
    true_time last_grace;

    const struct reign *leader;
    bool interrupted;
    true_time last_commit_sent;
    true_time last_service;
    true_time last_start;
    duration leaderless;
} truth;

void truth_begin(void)
{
    memset(&truth, 0, sizeof truth);
    truth.resume_reach = truth.last_grace = truth.last_service = truth.last_start = -FOREVER;
}

static void merge(struct knowledge *into, struct knowledge from)
{
    if (into->change < from.change)
        into->change = from.change;
    if (into->token < from.token)
        into->token = from.token;
}

static void learn(struct daemon *daemon, struct knowledge knowledge)
{
    struct experience *experience = &daemon->experience;

    merge(&experience->knowledge, knowledge);
    if (knowledge.token > 0)
        experience->token_lead =
            time_max(experience->token_lead, (int64_t)knowledge.token - run.now);
}

static token counter_of(const struct dataset *dataset)
{
    token counter = 0;

    text_to_number(dataset->counter, &counter);
    return counter;
}

static struct reign *claim(struct daemon *daemon, uint64_t increment)
{
    const struct experience *experience = &daemon->experience;
    struct reign *reign = run_allocate(sizeof *reign);
    struct witness witness;
    int64_t floor = time_max(daemon_wall_clock(daemon), (int64_t)counter_of(experience->shown));

    witness_read((struct text){daemon->cached.bytes, daemon->cached.size}, &witness);
    *reign = (struct reign){
        .daemon = daemon,
        .identity = witness.testimony.daemon,
        .max_ttl = daemon->max_ttl,
        .claimed_at = run.now,
        .epoch = counter_of(experience->shown) + increment,
        .token_in_reach = (token)time_max(floor, run.now + experience->token_lead),
        .base = experience->shown,
        .history = daemon->link.node->replid,
        .began_at = FOREVER,
    };
    return reign;
}

static bool could_tell(const struct daemon *other, const struct reign *reign)
{
    const struct experience *experience = &other->experience;
    true_time since = time_max(experience->in_touch_since, truth.lost_data_at);

    return other->service != NULL && other->link.node == reign->daemon->link.node &&
           experience->knowledge.change > reign->known &&
           experience->shown_at - since >= TIME_TO_SPEAK &&
           run.now - experience->shown_at < LONGEST_HEARTBEAT;
}

static bool shows_signs_of_loss(const struct reign *reign)
{
    const struct provenance *base = &reign->base->provenance;

    return (base->change < reign->known && base->waited_out < reign->known) ||
           (base->history != 0 && base->history != reign->history);
}

static void begin_to_serve(struct reign *reign)
{
    const struct experience *experience = &reign->daemon->experience;

    reign->began_at = run.now;
    reign->known = experience->knowledge.change;
    reign->saw_signs_of_loss = shows_signs_of_loss(reign);
    reign->remembered = experience->own_change >= reign->known ? experience->remembered : NULL;
    for (unsigned i = 0; i < daemon_count(); i++)
        reign->could_have_been_told |= could_tell(daemon_at(i), reign);
    reign->first_change = truth.last_change + 1;
    reign->previous = truth.reigns;
    truth.reigns = reign;

    /* A rollback that left no sign takes the time that was served with it. */
    if (!reign->saw_signs_of_loss)
        truth.last_commit_sent = time_min(truth.last_commit_sent, reign->base->provenance.sent);
}

static bool changes_leases(const struct store_call *call)
{
    return call->delete_count > 0 || (call->write_count > 0 && call->writes[0].data[0] <= '9');
}

struct stamp truth_sending(struct daemon *daemon, const struct store_call *call)
{
    struct experience *experience = &daemon->experience;
    struct stamp stamp = {.knowledge = experience->knowledge, .sent = run.now};

    if (!call->position.checked)
        return stamp;
    if (!daemon_is(daemon, STORE_SERVING)) {
        if (call->increment == 0)
            return stamp;
        experience->reign = claim(daemon, call->increment);
        truth.nodes_forgotten |= call->acks < truth.majority_acks &&
                                 experience->knowledge.majority_acks < truth.majority_acks;
        return stamp;
    }
    stamp.reign = experience->reign;

    bool is_first = stamp.reign->began_at == FOREVER;

    if (is_first)
        begin_to_serve(stamp.reign);
    if (is_first || changes_leases(call))
        experience->own_change = stamp.knowledge.change = stamp.change = ++truth.last_change;
    return stamp;
}

void truth_written(struct dataset *dataset, const struct node *node, const struct store_call *call,
                   const struct stamp *stamp)
{
    struct provenance *provenance = &dataset->provenance;

    merge(&provenance->hearsay, stamp->knowledge);
    if (call->increment > 0)
        merge(&provenance->hearsay, (struct knowledge){.token = counter_of(dataset)});
    if (call->wipe)
        provenance->change = 0;
    if (stamp->change != 0)
        provenance->change = stamp->change;
    if (stamp->reign != NULL) {
        provenance->history = node->replid;
        provenance->sent = stamp->sent;
        provenance->waited_out = 0;
    }
}

static void note_majority(struct knowledge *knowledge, const struct dataset *dataset)
{
    struct leader_record record;

    if (knowledge->majority_acks == node_count() / 2 || node_count() < VOTERS_FOR_MAJORITY ||
        !leader_record_read(dataset_get(dataset, TEXT(FIELD_LEADER)), &record))
        return;

    unsigned acks = quorum_least_acks(&record.quorum);

    if (knowledge->majority_acks < acks)
        knowledge->majority_acks = acks;
    if (truth.majority_acks < acks)
        truth.majority_acks = acks;
}

void truth_shown(struct daemon *daemon, const struct dataset *dataset)
{
    struct experience *experience = &daemon->experience;

    if (run.now - experience->shown_at > LONGEST_HEARTBEAT || experience->node != daemon->link.node)
        experience->in_touch_since = run.now;
    experience->node = daemon->link.node;
    experience->shown = dataset;
    experience->shown_at = run.now;
    learn(daemon, dataset->provenance.hearsay);
    note_majority(&experience->knowledge, dataset);
}

void truth_acknowledged(const struct stamp *stamp, const struct dataset *dataset, bool inspected)
{
    struct reign *reign = stamp->reign;

    if (reign == NULL || reign != reign->daemon->experience.reign ||
        !daemon_is(reign->daemon, STORE_SERVING))
        return;
    learn(reign->daemon, (struct knowledge){.change = stamp->change, .token = counter_of(dataset)});
    if (inspected || reign->acknowledged_at == 0)
        reign->daemon->experience.remembered = reign->daemon->experience.shown;
    if (reign->acknowledged_at == 0)
        truth.last_start = run.now;
    if (stamp->change != 0)
        reign->last_acknowledged = stamp->change;
    if (reign != truth.leader || truth.interrupted ||
        run.now - truth.last_commit_sent > LONGEST_HEARTBEAT)
        truth.leaderless += run.now - truth.last_commit_sent;
    truth.leader = reign;
    truth.interrupted = false;
    truth.last_commit_sent = stamp->sent;
    truth.last_service = reign->acknowledged_at = run.now;
}

void truth_observe(const struct daemon *daemon)
{
    if (daemon_is(daemon, STORE_GRACE))
        truth.last_grace = run.now;
    if (truth.leader != NULL && truth.leader->daemon == daemon &&
        (daemon->frozen || daemon->stopping || !daemon_is(daemon, STORE_SERVING)))
        truth.interrupted = true;
}

void truth_data_lost(void)
{
    truth.lost_data_at = run.now;
}

const struct dataset *truth_disguise(const struct dataset *backup)
{
    struct dataset *copy = run_allocate(sizeof *copy);

    *copy = *backup;
    copy->provenance.history = 0;
    if (backup->provenance.change == 0 && dataset_get(backup, TEXT(FIELD_POSITION)).size > 0)
        copy->provenance.waited_out = backup->provenance.hearsay.change;
    return copy;
}

void truth_resume_arrived(void)
{
    truth.resumes_pending++;
}

void truth_resume_answered(void)
{
    truth.resumes_pending--;
    truth.resume_reach = run.now + RESUME_REACH;
}

led_time truth_led_time(void)
{
    return run.now - truth.leaderless;
}

true_time truth_last_grace(void)
{
    return truth.last_grace;
}

true_time truth_last_start(void)
{
    return truth.last_start;
}

true_time truth_last_service(void)
{
    return truth.last_service;
}

const struct reign *truth_issuer(token issued)
{
    const struct reign *issuer = truth.reigns;

    for (const struct reign *reign = truth.reigns; reign != NULL; reign = reign->previous)
        if (issued - reign->epoch < issued - issuer->epoch)
            issuer = reign;
    return issuer;
}

static bool is_on_roster(const struct dataset *dataset, daemon_id identity)
{
    struct roster roster;

    return roster_read(dataset_get(dataset, TEXT(FIELD_ROSTER)), &roster) &&
           roster_find(&roster, identity) != NULL;
}

/* Why `reign` could not keep the promises of `other`, or TALLY_COUNT if it could have. */
static enum tally excuse_for(const struct reign *reign, const struct reign *other)
{
    if (other->last_acknowledged <= reign->known || reign->could_have_been_told)
        return TALLY_COUNT;
    if (!reign->saw_signs_of_loss)
        return reign->known == 0 ? TALLY_EXCUSED_NO_TRACE : TALLY_EXCUSED_UNSEEN_ROLLBACK;
    if (reign->remembered != NULL && !is_on_roster(reign->remembered, other->identity))
        return TALLY_EXCUSED_STRANGER;
    if (truth.nodes_forgotten && reign->base->provenance.change >= reign->known)
        return TALLY_EXCUSED_UNKNOWN_NODES;
    if (reign->max_ttl < other->max_ttl && reign->known < other->first_change)
        return TALLY_EXCUSED_UNKNOWN_MAX_TTL;
    return TALLY_COUNT;
}

bool truth_excuses_loss(true_time seen)
{
    if (truth.resumes_pending > 0 || seen <= truth.resume_reach) {
        count(TALLY_EXCUSED_RESUME);
        return true;
    }
    for (const struct reign *reign = truth.reigns; reign != NULL; reign = reign->previous) {
        for (const struct reign *other = reign->previous; other != NULL; other = other->previous) {
            enum tally excuse = excuse_for(reign, other);

            if (excuse != TALLY_COUNT &&
                seen <= time_max(reign->began_at, other->acknowledged_at)) {
                count(excuse);
                return true;
            }
        }
    }
    return false;
}

bool truth_excuses_token(const struct grant *earlier, const struct grant *later)
{
    /* Two leaders at once, which only a loss that is itself excused can bring about. */
    if (later->reign->claimed_at < earlier->reign->claimed_at)
        return truth_excuses_loss(earlier->seen);
    if (later->reign == earlier->reign || later->reign->token_in_reach >= earlier->token)
        return false;
    count(TALLY_EXCUSED_WALL_CLOCK);
    return true;
}
