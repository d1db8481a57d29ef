/*
 * The leader's view of its standbys. Those that its record lists, its heirs, may take over without
 * a grace period, so its memory proves nothing without their word. It therefore remembers an heir
 * before the listing is committed, and forgets one only after the removal is confirmed.
 */
#ifndef STORE_HEIRS_H
#define STORE_HEIRS_H

#include "store/records.h"

struct silence {
    daemon_id daemon;
    process_id process;
    uint64_t beats;
    duration length; /* counts only while the leader's own commits succeed */
};

struct heirs {
    struct heir_list remembered;
    struct silence silences[2 * ROSTER_MAX];
    size_t silence_count;
    mono_time reviewed_at;
};

/* For a claim without memory: those of a predecessor's heirs that are fit to stay. */
void heirs_inherit(struct heirs *heirs, const struct heir_list *listed, const struct roster *roster,
                   const struct leader_record *own);

/* A new epoch has begun, and everybody gets time to report again. */
void heirs_restart(struct heirs *heirs, mono_time now);

/*
 * Takes a fresh roster while `record` is confirmed, and returns whom to list. Unless `may_forget`,
 * that is everybody who is listed now, and perhaps more.
 */
struct heir_list heirs_review(struct heirs *heirs, const struct leader_record *record,
                              const struct roster *roster, token epoch, bool may_forget,
                              mono_time now);

/*
 * The heir that started last, among those that have the table; or zero. In a rolling restart it is
 * the one that will not be stopped next.
 */
daemon_id heirs_choose_successor(const struct heir_list *listed, const struct roster *roster);

/* Removes the rows of forgotten daemons that are silent or leaving. Returns whether there were any.
 */
bool heirs_prune(const struct heirs *heirs, struct roster *roster);

#endif
