/*
 * Picket's recovery rules, for one exclusive lock. README.md says how to run this, and what it
 * leaves out.
 *
 * A daemon waits unless it has a proof, and holders keep their locks while it waits. Whatever is
 * lost meanwhile, two things must hold:
 *
 *   - no two holders are within their deadlines at once (tell_deadline);
 *   - no holder that is within its deadline is told LOST (answer_lost).
 *
 * Time passes in ticks of one second, and every timer holds the ticks that it has left. Between two
 * ticks anything can happen, any number of times, and nothing has to: so a daemon may stall
 * anywhere, and may take any other for dead. A step is one decision together with its commit. The
 * few commits whose failure matters have steps of their own.
 *
 * Each clause of the rules is marked RULE(name) in the one place where it acts; README.md says each
 * in words. RULE(name) is true unless the model is built with -DWITHOUT=name. The last section lists
 * every step with its condition, and is a good place to start reading.
 */
#include "clauses.inc"

/* ---- Sizes ---- */

#ifndef DAEMONS
#define DAEMONS 2
#endif
#ifndef TOKENS
#define TOKENS 2 /* how many can matter at once */
#endif
#ifndef TTL
#define TTL 2 /* every lease's own */
#endif
#ifndef MAX_TTL
#define MAX_TTL TTL /* what a RENEW may ask for instead */
#endif
#ifndef B
#define B 1 /* how long a replaced primary stays usable */
#endif

/* Each of these can be 0, to leave room for the others. */
#ifndef FAILOVERS
#define FAILOVERS 1 /* whether primaries are replaced */
#endif
#ifndef HEIRS
#define HEIRS 1 /* whether leaders list heirs */
#endif
#ifndef DELAYED
#define DELAYED 1 /* how many delayed reclaims can be on their way at once */
#endif
#ifndef STALE_MEMORY
#define STALE_MEMORY 1 /* whether a daemon can be unaware that its heir has served */
#endif
#ifndef CLOCK_STOPS
#define CLOCK_STOPS 1 /* whether a successor can be unaware of time that has passed */
#endif

#if DAEMONS < 2 || DAEMONS > 3 || TOKENS > 3 || TTL > MAX_TTL || MAX_TTL + B > 7 || B < 1
#error "sizes need 2 or 3 DAEMONS, at most 3 TOKENS, TTL <= MAX_TTL, B >= 1 and MAX_TTL + B <= 7"
#endif

#define SECOND 1
#define HORIZON SECOND /* how far past its last commit a leader expires leases */
#define GRACE (MAX_TTL + (RULE(GRACE_HAS_TWO_B) -> 2 * B : B))

/* ---- State ---- */

#define NONE 0 /* as a token */
#define NOBODY DAEMONS
#define ONLY(d) (1 << (d)) /* sets of daemons are bit masks */
#define HAS(set, d) (((set) & ONLY(d)) != 0)
#define EVERYONE (ONLY(DAEMONS) - 1)
#define LATER(a, b) ((a) > (b) -> (a) : (b))

/* What is known of a lease. Outside grace, every lease is CONFIRMED. */
#define CONFIRMED 0   /* it comes from a table that is known to be complete */
#define RECLAIMED 1   /* it rests on a RECLAIM, which may have been an old one */
#define UNCONFIRMED 2 /* it is only the last known holder */

/* The lock table and its timers, as a leader has it in memory and as it commits it. */
typedef Table {
    unsigned token : 2;    /* of the lease, or NONE */
    unsigned standing : 2; /* CONFIRMED, RECLAIMED or UNCONFIRMED */
    unsigned ends : 3;     /* until the lease's own end */
    unsigned block : 3;    /* until a lease that is past its end may free the name */
    bool in_grace;
    unsigned grace : 4;    /* until the grace period may end */
    unsigned wait : 3      /* until a holder may be told a deadline in it */
};

typedef Primary {
    bool complete;          /* it has every commit that it acknowledged; else it counts as empty */
    Table stored;
    unsigned leader : 2 = NOBODY; /* whose commits pass the epoch check */
    unsigned entitled : 3;  /* whom the record names; everyone, if resigned or in grace */
    unsigned heirs : 3;     /* whom the record lists */
    unsigned outdated : 3   /* whose state file holds a later epoch than this record */
};

#define CURRENT 0
#define REPLACED 1
#define GONE 2    /* a primary that was replaced before REPLACED was */
#define NEITHER 3 /* no primary at all */
#define OTHER(p) (1 - (p))

mtype = { the_primary, the_old_primary };
#define NAME(p) ((p) == CURRENT -> the_primary : the_old_primary)

typedef Daemon {
    Table table;
    unsigned memory : 3;       /* until its last serving commit is too old for a memory proof */
    unsigned remembered : 3;   /* the heirs that it must hear from */
    unsigned answered : 3;     /* those that it has heard from in this epoch */
    unsigned served_since : 3; /* who can no longer say "I have not served since you did" */
    unsigned just_served_on : 2 = NEITHER; /* the primary of a serving commit in this second */
    bool may_expire            /* the name becomes free within HORIZON of its last commit */
};

/* Everybody who uses one token. */
typedef Holder {
    unsigned deadline : 3; /* the latest that any of them was told */
    bool released;
    bool reclaim_delayed   /* a RECLAIM is on its way, and may arrive at any time */
};

Primary primary[2];
Daemon daemon[DAEMONS];
Holder holder[TOKENS + 1];
byte last_token;
byte delayed_reclaims;
byte replaced_for;   /* ticks in which the replaced primary is still usable, this one included */
bit latest_epoch_on; /* the primary that was claimed last */

byte i, given;  /* scratch, zero between steps */
Table no_table; /* never changes */

#define USABLE(p) ((p) == CURRENT || replaced_for > 0)
#define JUST_PROMOTED (replaced_for == B + 1) /* the current primary, in this second */
#define LEADS(d, p) (primary[p].leader == (d))
#define LEADS_NOWHERE(d) (!LEADS(d, CURRENT) && !LEADS(d, REPLACED))
#define SERVES(node) (node.complete && !node.stored.in_grace)
#define LIVE(t) (holder[t].deadline > 0)

/* In everything that follows, `d` is the daemon that acts, and `p` is the primary that it uses. */
#define me daemon[d]
#define mine daemon[d].table
#define redis primary[p]
#define SERVING (LEADS(d, p) && !mine.in_grace)
#define IN_GRACE (LEADS(d, p) && mine.in_grace)

/* ---- Bookkeeping. Whatever no longer matters is zeroed, so that equal states look equal. ---- */

#define when(condition, action) if :: (condition) -> action :: else fi
#define count_down(timer) timer = ((timer) > 0 -> (timer) - 1 : 0)

inline copy_table(to, from) {
    to.token = from.token;
    to.standing = from.standing;
    to.ends = from.ends;
    to.block = from.block;
    to.in_grace = from.in_grace;
    to.grace = from.grace;
    to.wait = from.wait
}

inline copy_primary(to, from) {
    to.complete = from.complete;
    copy_table(to.stored, from.stored);
    to.leader = from.leader;
    to.entitled = from.entitled;
    to.heirs = from.heirs;
    to.outdated = from.outdated
}

inline erase(node) {
    node.complete = false;
    copy_table(node.stored, no_table);
    node.leader = NOBODY;
    node.entitled = 0;
    node.heirs = 0;
    node.outdated = 0
}

inline end_lease() {
    mine.token = NONE;
    mine.standing = CONFIRMED;
    mine.ends = 0;
    me.may_expire = false
}

inline end_memory(who) {
    who.memory = 0;
    who.remembered = 0;
    who.answered = 0;
    who.served_since = 0;
    who.just_served_on = NEITHER;
    who.may_expire = false
}

inline disconnect() {
    for (i : CURRENT .. REPLACED) {
        when(LEADS(d, i), primary[i].leader = NOBODY)
    }
}

/* A block that would end before any lease does has no effect. */
inline tidy_block(timers) {
    when(timers.block <= TTL && (timers.token == NONE || timers.block <= timers.ends), timers.block = 0)
}

#define IN_A_TABLE(t) \
    (primary[CURRENT].stored.token == (t) || primary[REPLACED].stored.token == (t) || \
     daemon[0].table.token == (t) || daemon[1].table.token == (t) || \
     daemon[DAEMONS - 1].table.token == (t))

/* Once no table, holder or message has token 1, the others move down. So grants never run out. */
inline tidy_tokens() {
    do
    :: last_token > 0 && !LIVE(1) && !holder[1].reclaim_delayed && !IN_A_TABLE(1) ->
        when(last_token > 1, printf("(token 1 is history, so the others are now one lower)\n"));
        last_token--;
        count_down(primary[CURRENT].stored.token);
        count_down(primary[REPLACED].stored.token);
        for (i : 0 .. DAEMONS - 1) {
            count_down(daemon[i].table.token)
        };
        for (i : 1 .. TOKENS) {
            holder[i].deadline = (i < TOKENS -> holder[i + 1].deadline : 0);
            holder[i].released = (i < TOKENS -> holder[i + 1].released : false);
            holder[i].reclaim_delayed = (i < TOKENS -> holder[i + 1].reclaim_delayed : false)
        }
    :: else -> break
    od
}

inline tidy() {
    for (i : 0 .. DAEMONS - 1) {
        tidy_block(daemon[i].table);
        if
        :: LEADS_NOWHERE(i) ->
            when(daemon[i].memory == 0, copy_table(daemon[i].table, no_table));
            daemon[i].answered = 0;
            daemon[i].table.standing = CONFIRMED;
            daemon[i].table.in_grace = false;
            daemon[i].table.grace = 0;
            daemon[i].table.wait = 0
        :: else
        fi
    };
    tidy_block(primary[CURRENT].stored);
    tidy_block(primary[REPLACED].stored);
    tidy_tokens();
    when(!primary[REPLACED].complete, latest_epoch_on = CURRENT);
    i = 0;
    given = 0
}

#define step(condition, action) d_step { (condition) -> action; tidy() }

/* ---- Commits ---- */

/* The daemon saves the epoch of `p` in its state file, which rules out an earlier record. */
inline save_epoch(who) {
    when(latest_epoch_on == p && SERVES(primary[OTHER(p)]),
         primary[OTHER(p)].outdated = primary[OTHER(p)].outdated | ONLY(who))
}

inline note_service() {
    for (i : 0 .. DAEMONS - 1) {
        when(daemon[i].memory > 0, daemon[i].served_since = daemon[i].served_since | ONLY(d));
        when(!STALE_MEMORY && HAS(daemon[i].remembered, d), end_memory(daemon[i]))
    }
}

/* A commit outside grace is what a memory proof starts from. */
inline commit() {
    copy_table(redis.stored, mine);
    if
    :: !mine.in_grace ->
        redis.entitled = ONLY(d);
        when(RULE(SERVICE_IS_SAVED), save_epoch(d));
        note_service();
        me.memory = MAX_TTL;
        me.remembered = me.remembered | redis.heirs;
        me.served_since = 0;
        me.just_served_on = p;
        me.may_expire = mine.token != NONE &&
                        (LATER(mine.ends, mine.block) <= HORIZON || !RULE(EXPIRY_HORIZON))
    :: else
    fi
}

inline heartbeat() {
    printf("daemon %d commits on %e\n", d, NAME(p));
    commit()
}

/*
 * Opens a new epoch, in which the commits of any other leader on this primary fail. To save states,
 * a record in grace lists no heirs and lets anybody inherit it, which is more than the rules allow.
 */
inline claim() {
    disconnect();
    redis.complete = true;
    redis.leader = d;
    redis.entitled = EVERYONE;
    redis.heirs = 0;
    redis.outdated = 0;
    latest_epoch_on = p;
    me.answered = 0;
    me.may_expire = false
}

/* ---- Grace ---- */

/*
 * An old leader on this primary may expire leases for HORIZON more. One on the replaced primary may
 * go on committing for B after the promotion, and expire leases for HORIZON after that.
 */
inline begin_grace() {
    mine.in_grace = true;
    mine.grace = GRACE;
    mine.wait = B + (p == CURRENT && JUST_PROMOTED && RULE(NEW_PRIMARY_WAITS) -> SECOND : 0)
}

inline begin_serving() {
    mine.in_grace = false;
    mine.grace = 0;
    mine.wait = 0;
    mine.standing = CONFIRMED;
    me.answered = 0
}

/* A first start looks like a total loss, so an empty Redis is no exception. */
inline take_grace() {
    printf("daemon %d has no proof, and claims %e\n", d, NAME(p));
    copy_table(mine, no_table);
    when(RULE(NO_TRACE_IS_GRACE), begin_grace());
    claim();
    commit()
}

/* With only the first half of a Redis proof. Leases that were confirmed stay so. */
inline take_grace_with_table() {
    printf("daemon %d loads the table from %e, and begins grace\n", d, NAME(p));
    copy_table(mine, redis.stored);
    begin_grace();
    claim();
    commit()
}

inline end_grace() {
    printf("daemon %d ends grace on %e\n", d, NAME(p));
    when(mine.standing == UNCONFIRMED || mine.ends == 0 || !RULE(RECLAIMS_OUTLIVE_GRACE),
         end_lease());
    begin_serving();
    commit()
}

/* ---- Heirs ---- */

inline list_heir(h) {
    printf("daemon %d lists heir %d on %e\n", d, h, NAME(p));
    me.remembered = me.remembered | ONLY(h);
    redis.heirs = redis.heirs | ONLY(h);
    commit()
}

inline list_heir_unanswered(h) {
    printf("daemon %d lists heir %d on %e, and the reply is lost\n", d, h, NAME(p));
    when(RULE(REMEMBER_BEFORE_LISTING), me.remembered = me.remembered | ONLY(h));
    redis.heirs = redis.heirs | ONLY(h);
    disconnect()
}

/* In grace, the heir may still be listed in the record that the memory proof is about. */
inline remove_heir(h) {
    printf("daemon %d removes heir %d on %e\n", d, h, NAME(p));
    redis.heirs = redis.heirs & ~ONLY(h);
    when(!mine.in_grace || !RULE(NO_FORGETTING_IN_GRACE), me.remembered = me.remembered & ~ONLY(h));
    commit()
}

inline remove_heir_in_vain(h) {
    printf("daemon %d removes heir %d, and the commit fails\n", d, h);
    when(!RULE(FORGET_AFTER_REMOVAL), me.remembered = me.remembered & ~ONLY(h))
}

/* ---- The Redis proof ---- */

#define REDIS_PROOF \
    (redis.complete && !HAS(redis.outdated, d) && \
     (HAS(redis.entitled | redis.heirs, d) || !RULE(ONLY_HEIRS_SUCCEED)))

inline take_over() {
    printf("daemon %d takes over on %e with a Redis proof\n", d, NAME(p));
    end_memory(me);
    copy_table(mine, redis.stored);
    when(!RULE(GRACE_IS_INHERITED), begin_serving());
    when(!RULE(BLOCK_IS_INHERITED), mine.block = 0);
    me.remembered = redis.heirs & ~ONLY(d);
    claim();
    redis.heirs = me.remembered;
    commit()
}

inline resign() {
    printf("daemon %d resigns on %e\n", d, NAME(p));
    commit();
    redis.entitled = EVERYONE;
    redis.heirs = 0;
    disconnect();
    when(RULE(RESIGNING_ENDS_MEMORY), end_memory(me))
}

/* ---- The memory proof ---- */

/* Until its heirs have answered, the daemon is in grace like any other, and its table may be old. */
inline claim_from_memory() {
    printf("daemon %d claims %e from memory, and asks its heirs\n", d, NAME(p));
    when(mine.token != NONE && RULE(MEMORY_STARTS_UNCONFIRMED), mine.standing = UNCONFIRMED);
    begin_grace();
    claim();
    commit()
}

#define CAN_ANSWER(h) (!HAS(me.served_since, h) && !HAS(me.answered, h))

/* The heir has to use this primary to see the question, so it leads on no other. */
inline heir_answers(h) {
    printf("heir %d answers daemon %d on %e that it has not served since\n", h, d, NAME(p));
    when(RULE(ANSWER_IS_A_PROMISE), save_epoch(h));
    when(LEADS(h, OTHER(p)), primary[OTHER(p)].leader = NOBODY);
    me.answered = me.answered | ONLY(h)
}

#define MEMORY_PROOF (me.memory > 0 && ((me.remembered & ~me.answered) == 0 || !RULE(HEIRS_ANSWER)))

/* The gap was under a second, and the primary is the same process. */
#define NOBODY_RECLAIMED_ELSEWHERE \
    (me.just_served_on == p || \
     (me.just_served_on != NEITHER && !RULE(OTHER_PRIMARY_BLOCKS)) || \
     (me.just_served_on == NEITHER && !RULE(LONG_GAP_BLOCKS)))

/* Another daemon may have honoured reclaims, and on a replaced primary may do so for B more. */
inline serve_from_memory() {
    printf("daemon %d serves on %e with a memory proof\n", d, NAME(p));
    when(!NOBODY_RECLAIMED_ELSEWHERE, mine.block = TTL + (RULE(BLOCK_STARTS_AFTER_B) -> B : 0));
    begin_serving();
    redis.heirs = me.remembered;
    commit()
}

/* ---- Leases ---- */

/* The holder counts from its sending, so a reply that took no time gives the latest deadline. */
inline tell_deadline(t, ttl) {
    for (i : 1 .. TOKENS) {
        when(i != t && LIVE(i),
             printf("BROKEN: %d and %d both hold the lock\n", i, t); assert(false))
    };
    holder[t].deadline = LATER(holder[t].deadline, ttl)
}

/* A delayed reclaim can revive an old token, which may be lost again: see README.md, "A gap". */
inline answer_lost(t) {
    when(LIVE(t) && (t == last_token || DELAYED == 0),
         printf("BROKEN: daemon %d tells live holder %d LOST\n", d, t); assert(false))
}

inline grant() {
    last_token++;
    printf("daemon %d on %e grants %d\n", d, NAME(p), last_token);
    mine.token = last_token;
    mine.ends = TTL;
    when(!RULE(BLOCK_COVERS_NEW_LEASES), mine.block = 0);
    commit();
    tell_deadline(last_token, TTL)
}

#define DUE (mine.token != NONE && mine.ends == 0 && mine.block == 0)
/* Beyond the horizon, another daemon may have extended the lease. commit() sets may_expire. */
#define MAY_EXPIRE (me.may_expire || (mine.in_grace && !RULE(NO_EXPIRY_IN_GRACE)))

/* This needs no commit, and the daemon may already have been displaced without knowing it. */
inline expire() {
    printf("daemon %d expires %d in memory\n", d, mine.token);
    end_lease()
}

inline release(t) {
    printf("%d is released at daemon %d on %e\n", t, d, NAME(p));
    holder[t].deadline = 0;
    holder[t].released = true;
    when(mine.token == t, end_lease());
    commit()
}

/* Outside grace, a lease that is due counts as ended even before it is expired. */
#define KNOWS(t) (mine.token == (t) && (mine.in_grace || !DUE))

/*
 * In grace, a reclaimed lease is renewed only on the connection that reclaimed it, and a client
 * sends no RENEW there after a lapse. So the model lets any live holder through, and nobody else.
 */
#define FROM_RECLAIMER(t) (LIVE(t) || !RULE(ONLY_RECLAIMER_RENEWS))
#define RENEWABLE(t) \
    ((mine.ends > 0 || !RULE(PAST_END_IS_UNCONFIRMED)) && \
     (mine.standing == CONFIRMED || (mine.standing == RECLAIMED && FROM_RECLAIMER(t))))

/* Anybody with the token may send RENEW, however long ago its deadline passed, and trusts an OK. */
inline renew(t, asked) {
    if
    :: KNOWS(t) && RENEWABLE(t) ->
        if
        :: mine.wait == 0 || !RULE(RENEWALS_WAIT) ->
            given = (mine.in_grace && RULE(OWN_TTL_IN_GRACE) -> TTL : asked);
            printf("daemon %d on %e renews %d for %d s\n", d, NAME(p), t, given);
            mine.ends = LATER(mine.ends, given);
            commit();
            tell_deadline(t, given)
        :: else /* held back */
        fi
    :: else ->
        if
        :: (KNOWS(t) || mine.in_grace) && RULE(UNCONFIRMED_IS_NOT_LOST) /* UNAVAILABLE */
        :: else -> answer_lost(t)
        fi
    fi
}

/* The holder hears nothing, but the longer lease stays in memory. */
inline renew_in_vain() {
    printf("daemon %d renews %d in memory, and the commit fails\n", d, mine.token);
    mine.ends = TTL;
    me.may_expire = false
}

#define ANSWERS_RECLAIMS (mine.wait == 0 || !RULE(RECLAIMS_WAIT))
#define DISPLACES(t) (mine.token == NONE || (mine.token < (t) && RULE(HIGHER_TOKEN_WINS)) || \
                      (mine.token > (t) && !RULE(LOWER_TOKEN_LOSES)))

/* The holder counts the reply only if it is still within its deadline. */
inline reclaim(t) {
    if
    :: KNOWS(t) || (mine.in_grace && DISPLACES(t)) ->
        printf("daemon %d on %e honours a reclaim of %d\n", d, NAME(p), t);
        when(mine.token != t, end_lease());
        when(mine.in_grace && (mine.ends == 0 || mine.standing == UNCONFIRMED),
             mine.standing = RECLAIMED);
        mine.token = t;
        mine.ends = LATER(mine.ends, TTL);
        commit();
        when(LIVE(t) || (!holder[t].released && !RULE(LAPSE_IS_FINAL)), tell_deadline(t, TTL))
    :: else -> answer_lost(t)
    fi
}

inline delay_reclaim(t) {
    printf("holder %d sends a reclaim, which is delayed\n", t);
    holder[t].reclaim_delayed = true;
    delayed_reclaims++
}

inline deliver_reclaim(t) {
    printf("the delayed reclaim of %d arrives\n", t);
    holder[t].reclaim_delayed = false;
    delayed_reclaims--;
    reclaim(t)
}

/* ---- Faults, and time ---- */

inline restart() {
    printf("daemon %d restarts\n", d);
    disconnect();
    end_memory(me)
}

/* No record knows the new identity, and nobody can answer for the old one. */
inline replace_daemon() {
    printf("daemon %d is replaced by one with an empty state directory\n", d);
    disconnect();
    end_memory(me);
    note_service();
    for (i : CURRENT .. REPLACED) {
        when(primary[i].entitled != EVERYONE, primary[i].entitled = primary[i].entitled & ~ONLY(d));
        primary[i].heirs = primary[i].heirs & ~ONLY(d);
        primary[i].outdated = primary[i].outdated & ~ONLY(d)
    }
}

inline lose_data(p) {
    printf("%e loses its data\n", NAME(p));
    erase(redis)
}

/* The new primary may lack commits, so nothing in it is trusted. */
inline fail_over() {
    printf("FAILOVER: the_primary becomes the_old_primary, and an empty one is promoted\n");
    copy_primary(primary[REPLACED], primary[CURRENT]);
    erase(primary[CURRENT]);
    replaced_for = B + 1;
    latest_epoch_on = REPLACED;
    for (i : 0 .. DAEMONS - 1) {
        when(daemon[i].just_served_on != NEITHER,
             daemon[i].just_served_on = (daemon[i].just_served_on == CURRENT -> REPLACED : GONE))
    }
}

inline age(timers) {
    count_down(timers.ends);
    count_down(timers.block);
    count_down(timers.grace);
    count_down(timers.wait)
}

/*
 * A successor's lease clock starts from the stored one, plus only the time that it saw pass. So a
 * stored table ages in some ticks and not in others.
 */
inline tick(current_ages, replaced_ages) {
    printf("-- a second passes\n");
    when(current_ages, age(primary[CURRENT].stored));
    when(replaced_ages, age(primary[REPLACED].stored));
    for (i : 1 .. TOKENS) {
        count_down(holder[i].deadline)
    };
    for (i : 0 .. DAEMONS - 1) {
        age(daemon[i].table);
        daemon[i].just_served_on = NEITHER;
        if
        :: daemon[i].memory > 1 -> daemon[i].memory--
        :: daemon[i].memory == 1 && RULE(MEMORY_LAPSES) -> end_memory(daemon[i])
        :: else
        fi
    };
    count_down(replaced_for);
    when(replaced_for == 0, erase(primary[REPLACED]))
}

/* ---- What can happen, and when ---- */

proctype leadership(byte d, p) {
end:
    do
    :: step(USABLE(p) && !LEADS(d, p) && REDIS_PROOF, take_over())
    :: step(USABLE(p) && !LEADS(d, p) && me.memory > 0, claim_from_memory())
    :: step(USABLE(p) && !redis.complete && me.memory == 0, take_grace())
    :: step(redis.complete && !LEADS(d, p) && me.memory == 0, take_grace_with_table())
    :: step(IN_GRACE && MEMORY_PROOF, serve_from_memory())
    :: step(IN_GRACE && mine.grace == 0, end_grace())
    :: step(SERVING && mine.token == NONE && last_token < TOKENS, grant())
    :: step(LEADS(d, p), heartbeat())
    :: step(LEADS(d, p), resign())
    od
}

proctype roster(byte d, p, h) {
end:
    do
    :: step(SERVING && !HAS(redis.heirs, h), list_heir(h))
    :: step(SERVING && !HAS(redis.heirs, h), list_heir_unanswered(h))
    :: step(LEADS(d, p) && HAS(redis.heirs | me.remembered, h), remove_heir(h))
    :: step(LEADS_NOWHERE(d) && HAS(me.remembered, h), remove_heir_in_vain(h))
    :: step(IN_GRACE && HAS(me.remembered, h) && CAN_ANSWER(h), heir_answers(h))
    od
}

#define IN_USE(t) ((t) <= last_token && !holder[t].released)

proctype requests(byte d, p, t) {
end:
    do
    :: step(LEADS(d, p) && IN_USE(t), renew(t, TTL))
    :: step(LEADS(d, p) && IN_USE(t) && MAX_TTL > TTL, renew(t, MAX_TTL))
    :: step(LEADS(d, p) && LIVE(t), release(t))
    :: step(LEADS(d, p) && ANSWERS_RECLAIMS && LIVE(t), reclaim(t))
    :: step(LEADS(d, p) && ANSWERS_RECLAIMS && holder[t].reclaim_delayed, deliver_reclaim(t))
    od
}

proctype network(byte t) {
end:
    do
    :: step(LIVE(t) && !holder[t].reclaim_delayed && delayed_reclaims < DELAYED, delay_reclaim(t))
    od
}

proctype process(byte d) {
end:
    do
    :: step(DUE && MAY_EXPIRE, expire())
    :: step(STALE_MEMORY && LEADS_NOWHERE(d) && mine.ends > 0 && mine.ends < TTL, renew_in_vain())
    :: step(me.memory > 0 || !LEADS_NOWHERE(d), restart())
    :: step(true, replace_daemon())
    od
}

proctype world() {
end:
    do
    :: step(true, tick(true, true))
    :: step(CLOCK_STOPS && primary[CURRENT].complete, tick(false, true))
    :: step(replaced_for > 1 && CLOCK_STOPS, tick(true, false))
    :: step(replaced_for > 1 && CLOCK_STOPS, tick(false, false))
    :: step(primary[CURRENT].complete, lose_data(CURRENT))
    :: step(primary[REPLACED].complete, lose_data(REPLACED))
    :: step(FAILOVERS, fail_over())
    od
}

init {
    byte d, p, n;

    atomic {
        run world();
        for (d : 0 .. DAEMONS - 1) {
            run process(d);
            for (p : CURRENT .. (FAILOVERS -> REPLACED : CURRENT)) {
                run leadership(d, p);
                for (n : 1 .. TOKENS) {
                    run requests(d, p, n)
                };
                for (n : 0 .. DAEMONS - 1) {
                    when(HEIRS && n != d, run roster(d, p, n))
                }
            }
        };
        for (n : 1 .. TOKENS) {
            run network(n)
        }
    }
}
