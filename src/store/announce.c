#include "store/announce.h"

#include <inttypes.h>

static bool is_first_start(const struct leader *leader)
{
    return leader->node->state.term == 0 && !leader_record(leader)->grace.owed;
}

const char *cause_of_grace(const struct leader *leader)
{
    if (is_first_start(leader))
        return "this is a first start, or else Redis and the state directories were all lost";
    if (leader_record(leader)->grace.owed)
        return "a daemon has come from another Redis, where its leases may still be held";
    switch (leader->plan) {
    case PLAN_INHERIT_GRACE:
        return "it began under the last leader";
    case PLAN_GRACE_WITH_TABLE:
        return "Redis has every lease, but the last leader neither resigned nor listed this daemon "
               "as a standby";
    case PLAN_PROVE_MEMORY:
        return "Redis may have lost leases, and a standby has not confirmed that this daemon's "
               "memory of them is the latest";
    default:
        return "Redis may have lost leases, and this daemon cannot prove that it knows them all";
    }
}

void announce_grace(const struct store_host *host, const struct leader *leader, duration length)
{
    double seconds = (double)time_max(length, 0) / (double)SECOND;

    if (is_first_start(leader))
        host_log(host, LEVEL_WARNING,
                 "grace period: %s. No lock is granted for %.1f s. If the namespace is new, run "
                 "`picket init` to end the wait",
                 cause_of_grace(leader), seconds);
    else
        host_log(host, LEVEL_WARNING,
                 "grace period: %s. No lock is granted for %.1f s, and holders can keep theirs "
                 "meanwhile. Wait; or, if you are sure that no other holder and no earlier leader "
                 "is still running, run "
                 "`picket resume --force`",
                 cause_of_grace(leader), seconds);
}

void announce_term(const struct store_host *host, const struct leader *leader, const char *proof)
{
    if (leader->plan == PLAN_SERVE)
        host_log(host, LEVEL_INFO, "serving; kept all %zu leases, since %s",
                 locks_lease_count(leader->locks), proof);
    else if (leader->plan == PLAN_END_GRACE)
        host_log(host, LEVEL_INFO,
                 "serving; the grace period is over, and every lock that was not kept is free");
    else
        host_log(host, LEVEL_INFO, "serving, with no leases");
}

void announce_repair(const struct store_host *host, const struct leader *leader)
{
    host_log(host, LEVEL_WARNING,
             "repairing Redis, which was flushed, restarted, restored or failed over: rewriting "
             "all %zu leases from memory. No lease is lost; if that event was unplanned, see "
             "Redis's log",
             locks_lease_count(leader->locks));
}

void announce_handover(const struct store_host *host, duration left)
{
    host_log(host, LEVEL_WARNING,
             "still trying to hand over, for up to %" PRId64
             " s, so that no grace period follows; a second signal ends that",
             left / SECOND);
}
