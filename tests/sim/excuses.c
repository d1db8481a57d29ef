#include "excuses.h"

#include "reservations.h"

/* A daemon has had time to tell the others what it knows after this many reads, over this long. */
#define READS_TO_SPEAK 4
#define TIME_TO_SPEAK (600 * MILLISECOND)

/* Or once it has seen this many commits of their leader. */
#define COMMITS_TO_SPEAK 6

/* What is followed of each daemon's process. A spell is an unbroken time in one state. */
struct watch {
    unsigned process;
    enum store_state state;
    true_time spell_began;
    true_time began_to_serve; /* the last time; zero if it never has */
    bool token_arrived;       /* during this spell of grace */

    /* Another daemon has gone ahead without regard for this one. */
    enum tally bypassed;
    true_time bypassed_at;
    unsigned bypassed_by;
};

/* A daemon set out without Redis's help, and knew of no token above this one. */
struct fresh_start {
    true_time at;
    token highest_token;
    const struct fresh_start *previous;
};

static struct {
    struct watch watches[DAEMONS_MAX];
    const struct fresh_start *fresh_starts;
    true_time rolled_back_at;
    uint64_t debtors_birth; /* of the state file that owes a grace period, until there is one */

    /* Open RESUMEs, and INITs that each daemon may rightly obey; and the excuse of the latest. */
    unsigned orders[DAEMONS_MAX];
    enum tally order[DAEMONS_MAX];

    /* For promises that were on a wire at the time, so that no client knew of them yet. */
    true_time last_risk_at;
    enum tally last_risk;
    true_time last_grace_at;
    duration last_grace_ttl;
} state;

void excuses_begin(void)
{
    memset(&state, 0, sizeof state);
}

static void put_at_risk(struct grant *grant, enum tally excuse)
{
    if (grant->excuse != NO_EXCUSE)
        return;
    TRACE_AT(TRACE_TRAFFIC, "the lease of a%u is at risk", grant->attempt->number);
    grant->excuse = excuse;
    grant->at_risk_since = run.now;
}

static void put_unheard_at_risk(enum tally excuse)
{
    state.last_risk_at = run.now;
    state.last_risk = excuse;
}

static void put_at_risk_since(true_time since, enum tally excuse)
{
    put_unheard_at_risk(excuse);
    for (struct grant *grant = history_all_grants(); grant != NULL; grant = grant->older)
        if (grant->told_at >= since)
            put_at_risk(grant, excuse);
}

static void note_fresh_start(const struct evidence *evidence)
{
    struct fresh_start *start = run_allocate(sizeof *start);

    *start = (struct fresh_start){run.now, evidence_highest_token(evidence), state.fresh_starts};
    state.fresh_starts = start;
}

static void bypass(struct watch *watch, const struct daemon *by, enum tally excuse)
{
    watch->bypassed = excuse;
    watch->bypassed_at = run.now;
    watch->bypassed_by = by->process;
}

static void bypass_others(const struct daemon *daemon, enum tally excuse)
{
    for (host other = 0; other < daemon_count(); other++)
        if (other != daemon->index)
            bypass(&state.watches[other], daemon, excuse);
}

/* RESUME, INIT or an instant start. What was reclaimed in the grace period must survive it. */
static void skip_grace(const struct daemon *daemon, true_time grace_began, enum tally excuse)
{
    TRACE("EXCUSE: daemon%u does not wait for earlier leases", daemon->index);
    put_unheard_at_risk(excuse);
    for (struct grant *grant = history_all_grants(); grant != NULL; grant = grant->older) {
        bool reclaimed =
            grant->longest.process == daemon->process && grant->longest.at >= grace_began;

        if (!reclaimed && (time_max(grant->safe_until, reserved_until(grant)) > run.now ||
                           grant->kept_on != NULL))
            put_at_risk(grant, excuse);
    }
    bypass_others(daemon, excuse);
    note_fresh_start(&daemon->evidence);
}

static bool knows_max_ttl(const struct daemon *daemon, duration max_ttl, true_time since)
{
    return daemon->max_ttl >= max_ttl || evidence_has_max_ttl(&daemon->evidence, max_ttl, since);
}

static void begin_grace(const struct daemon *daemon)
{
    true_time earliest_end = run.now + daemon->max_ttl + daemons_switchover_time();

    state.last_grace_at = run.now;
    state.last_grace_ttl = daemon->max_ttl;
    for (struct grant *grant = history_all_grants(); grant != NULL; grant = grant->older)
        if (grant->safe_until > earliest_end &&
            !knows_max_ttl(daemon, grant->longest.max_ttl, grant->longest.at))
            put_at_risk(grant, TALLY_EXCUSED_MAX_TTL);
    for (host other = 0; other < daemon_count(); other++) {
        struct watch *watch = &state.watches[other];
        const struct sighting *last = daemon_at(other)->evidence.seen;

        if (last != NULL && !knows_max_ttl(daemon, daemon_at(other)->max_ttl, last->at))
            bypass(watch, daemon, TALLY_EXCUSED_MAX_TTL);
    }
    note_fresh_start(&daemon->evidence);
}

/* Whether `other` has followed this spell of grace for long enough to be heard. */
static bool has_attended(const struct daemon *other, const struct watch *watch)
{
    const struct evidence *evidence = &other->evidence;

    return other->process != watch->process && evidence->saves_from < watch->spell_began &&
           evidence_count(evidence, watch->process, watch->spell_began, run.now - TIME_TO_SPEAK) >=
               COMMITS_TO_SPEAK;
}

/* A longer max_ttl is no excuse after all, if a survivor that knew of it has turned up. */
static void end_grace(const struct watch *watch)
{
    for (host i = 0; i < daemon_count(); i++) {
        if (!has_attended(daemon_at(i), watch))
            continue;
        for (struct grant *grant = history_all_grants(); grant != NULL; grant = grant->older)
            if (grant->excuse == TALLY_EXCUSED_MAX_TTL &&
                grant->at_risk_since == watch->spell_began &&
                knows_max_ttl(daemon_at(i), grant->longest.max_ttl, grant->longest.at))
                grant->excuse = NO_EXCUSE;
    }
}

static bool others_served_since(const struct daemon *daemon, true_time since)
{
    for (const struct grant *grant = history_all_grants(); grant != NULL; grant = grant->older)
        if (grant->promised_by != daemon->process && grant->promised_at > since)
            return true;
    return false;
}

/*
 * A daemon may rely on the last service that it knows of for max_ttl, because no grace period is
 * that short. If one was cut short after all, it cannot know what was granted next.
 */
static void return_to_service(const struct daemon *daemon, const struct watch *watch)
{
    if (watch->bypassed == NO_EXCUSE)
        return;

    const struct sighting *last = evidence_last_service(&daemon->evidence, watch->bypassed_by);
    true_time known_until = time_max(last != NULL ? last->at : 0, watch->began_to_serve);

    /* A former leader may take the other's record for an old one, if the other's clock is behind.
     */
    bool has_followed =
        watch->began_to_serve == 0 && last != evidence_last_service(&daemon->evidence, 0);

    if (known_until == 0 || has_followed ||
        known_until > watch->bypassed_at + daemons_switchover_time() + ANSWER_TIME ||
        run.now - known_until > daemon->max_ttl + ANSWER_TIME ||
        !others_served_since(daemon, watch->bypassed_at))
        return;
    TRACE("EXCUSE: daemon%u returns, and may not know that it was bypassed", daemon->index);
    put_at_risk_since(watch->bypassed_at, watch->bypassed);
    bypass_others(daemon, watch->bypassed);
    note_fresh_start(&daemon->evidence);
    state.rolled_back_at = run.now;
}

static bool is_known_to_those_in_touch(const struct daemon *daemon, const struct grant *grant)
{
    for (host i = 0; i < daemon_count(); i++) {
        const struct daemon *each = daemon_at(i);
        bool in_touch = each == daemon || (each->service != NULL &&
                                           evidence_count(&each->evidence, daemon->process,
                                                          run.now - TIME_TO_SPEAK, run.now) > 0);

        if (in_touch && knows_max_ttl(each, grant->longest.max_ttl, grant->longest.at))
            return true;
    }
    return false;
}

/* A RECLAIM without a TTL gets the default of whoever takes it, which may be up to its max_ttl. */
static void overlook_longer_defaults(const struct daemon *daemon)
{
    for (struct grant *grant = history_all_grants(); grant != NULL; grant = grant->older)
        if (grant->attempt->has_default_ttl && grant->reclaims > 0 && grant->safe_until > run.now &&
            !is_known_to_those_in_touch(daemon, grant))
            put_at_risk(grant, TALLY_EXCUSED_MAX_TTL);
}

void excuses_move_back(const struct daemon *daemon)
{
    state.debtors_birth = daemon->disk.identity.birth;
}

static void settle_debt(const struct daemon *daemon, enum store_state now)
{
    if (state.debtors_birth != 0 && now == STORE_SERVING &&
        daemon->disk.identity.birth != state.debtors_birth) {
        TRACE("EXCUSE: nothing tells daemon%u of the other Redis", daemon->index);
        put_at_risk_since(0, TALLY_EXCUSED_OTHER_STORE);
        note_fresh_start(&daemon->evidence);
        state.rolled_back_at = run.now;
    }
    if (now == STORE_SERVING || now == STORE_GRACE)
        state.debtors_birth = 0;
}

void excuses_observe(const struct daemon *daemon)
{
    struct watch *watch = &state.watches[daemon->index];
    enum store_state now = daemon_state(daemon);

    if (watch->process != daemon->process)
        *watch = (struct watch){.process = daemon->process, .state = STORE_WAITING};
    if (watch->state == now)
        return;
    settle_debt(daemon, now);
    if (watch->state == STORE_GRACE && now == STORE_WAITING)
        end_grace(watch);
    if (watch->state == STORE_GRACE && state.orders[daemon->index] > 0)
        skip_grace(daemon, watch->spell_began, state.order[daemon->index]);
    if (now == STORE_GRACE)
        begin_grace(daemon);
    if (now == STORE_SERVING) {
        if (daemon->local && watch->state != STORE_GRACE && !evidence_has_trace(&daemon->evidence))
            skip_grace(daemon, run.now, TALLY_EXCUSED_INSTANT_START);
        return_to_service(daemon, watch);
        if (watch->began_to_serve > 0)
            overlook_longer_defaults(daemon);
        watch->began_to_serve = run.now;
    }
    watch->state = now;
    watch->spell_began = run.now;
    watch->token_arrived = false;
}

static bool could_have_told(const struct daemon *other, const struct commit *backup)
{
    const struct evidence *evidence = &other->evidence;

    return other->service != NULL && evidence->repeats >= READS_TO_SPEAK &&
           evidence->seen->commit == backup &&
           evidence->repeated_at - evidence->seen->at >= TIME_TO_SPEAK &&
           run.now - evidence->repeated_at < TIME_TO_SPEAK / 2 &&
           evidence_goes_beyond(evidence, backup);
}

void excuses_commit_on_backup(const struct daemon *daemon, const struct evidence *evidence,
                              const struct commit *backup)
{
    if (evidence_goes_beyond(evidence, backup))
        return;
    for (host other = 0; other < daemon_count(); other++)
        if (other != daemon->index && could_have_told(daemon_at(other), backup))
            return;
    TRACE("EXCUSE: daemon%u cannot tell that Redis went back to %.6f", daemon->index,
          SECONDS(backup->sent));
    put_at_risk_since(backup->sent, TALLY_EXCUSED_ROLLBACK);
    bypass_others(daemon, TALLY_EXCUSED_ROLLBACK);
    note_fresh_start(evidence);
    state.rolled_back_at = run.now;
}

/* A link can take it to any daemon. */
static void note_order(struct request *request)
{
    for (host i = 0; i < daemon_count(); i++) {
        bool looks_new =
            !evidence_has_trace(&daemon_at(i)->evidence) && !state.watches[i].token_arrived;

        if (request->verb == VERB_INIT && !looks_new)
            continue;
        request->may_end_grace |= 1U << i;
        state.orders[i]++;
        state.order[i] = request->verb == VERB_INIT ? TALLY_EXCUSED_INIT : TALLY_EXCUSED_RESUME;
    }
}

void excuses_request_arrived(const struct daemon *daemon, struct request *request)
{
    struct watch *watch = &state.watches[daemon->index];

    if (request->verb == VERB_RESUME || request->verb == VERB_INIT)
        note_order(request);
    else if (request->grant != NULL && request->verb != VERB_REVOKE && request->first_in_line)
        watch->token_arrived = watch->state == STORE_GRACE;
}

void excuses_request_ended(const struct request *request)
{
    for (host i = 0; i < daemon_count(); i++)
        state.orders[i] -= request->may_end_grace >> i & 1;
}

/* A leader on a replaced primary goes on for a while, unaware of the other. */
enum tally excuses_for_replies_of(const struct daemon *daemon)
{
    const struct watch *watch = &state.watches[daemon->index];

    return watch->spell_began <= watch->bypassed_at ? watch->bypassed : NO_EXCUSE;
}

void excuses_note_reply(const struct postmark *answerer, struct grant *grant, bool promised)
{
    grant->told_at = run.now;
    if (promised) {
        grant->promised_at = run.now;
        grant->promised_by = answerer->process;
    }
    if (answerer->excuse != NO_EXCUSE)
        put_at_risk(grant, answerer->excuse);
    if (answerer->at < state.last_risk_at)
        put_at_risk(grant, state.last_risk);
    if (answerer->at < state.last_grace_at && answerer->max_ttl > state.last_grace_ttl)
        put_at_risk(grant, TALLY_EXCUSED_MAX_TTL);
}

static bool give(enum tally excuse)
{
    TRACE("EXCUSED");
    count(excuse);
    return true;
}

bool excuses_loss(const struct grant *grant)
{
    return grant->excuse != NO_EXCUSE && give(grant->excuse);
}

bool excuses_ignorance(const struct postmark *answerer)
{
    return answerer->excuse != NO_EXCUSE && give(answerer->excuse);
}

bool excuses_return(const struct attempt *attempt)
{
    return attempt->first_arrival < state.rolled_back_at && give(TALLY_EXCUSED_ROLLBACK);
}

bool excuses_old_answer(const struct request *request)
{
    return request->arrived < state.rolled_back_at && give(TALLY_EXCUSED_ROLLBACK);
}

bool excuses_token_order(const struct grant *earlier, const struct grant *later)
{
    /* checks.c has seen to it that the later token is not behind the slowest clock. */
    true_time unheard_until = daemons_switchover_time() + ANSWER_TIME;

    for (const struct fresh_start *start = state.fresh_starts; start; start = start->previous)
        if (earlier->earliest <= start->at + unheard_until && start->at <= later->seen &&
            start->highest_token < later->token)
            return give(TALLY_EXCUSED_WALL_CLOCK);

    /* A leader that returns had granted it before it heard of the other. */
    if (later->earliest <= state.rolled_back_at && state.rolled_back_at <= later->seen)
        return give(TALLY_EXCUSED_WALL_CLOCK);

    /* Two leaders at once, each with its own clock. */
    return later->excuse != NO_EXCUSE && later->promised_by != earlier->promised_by &&
           give(later->excuse);
}

bool excuses_refused_reclaim(const struct daemon *daemon, const struct grant *grant)
{
    return grant->token > evidence_highest_token(&daemon->evidence) &&
           (wall_time)grant->token > daemon_slowest_wall_clock(daemon, run.now - ANSWER_TIME) &&
           give(TALLY_EXCUSED_TOKEN_AHEAD);
}
