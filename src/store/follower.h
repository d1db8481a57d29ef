/*
 * A daemon without an epoch: it reads Redis, keeps its copy of the table up to date, and reports
 * itself on the roster. The copy may lag, so it proves nothing by itself.
 */
#ifndef STORE_FOLLOWER_H
#define STORE_FOLLOWER_H

#include "store/log_reader.h"
#include "store/pending.h"
#include "store/trust.h"

struct follower {
    const struct node *node;
    struct pending *pending;
    struct log_reader reader;
    mono_time poll_at;
    uint64_t last_format; /* of the last leader that it saw, or zero */
    bool saw_a_leader;
    mono_time standing_since; /* by; else FOREVER */
    daemon_id followed;       /* the leader last named in the log */

    mono_time started;
    mono_time alert_until; /* a takeover is expected */
    process_id suspect;    /* a leader whose process seems to be gone */

    uint64_t beats;
    mono_time reported_at;

    /* While it is, and until then, a leader's memory proof may need this daemon's word. */
    bool listed;
    mono_time needed_until;
};

void follower_init(struct follower *follower, const struct node *node, struct pending *pending,
                   struct locks *locks);
void follower_free(struct follower *follower);

/* Sends the next read or scan, if one is due. Returns when to call it next. */
mono_time follower_tick(struct follower *follower, bool wishes_to_lead, mono_time now);

/* Reads again at once. A scan cannot go on, since Redis may be another by now. */
void follower_resync(struct follower *follower, mono_time now);
/* Reads often for a while. `gone`, unless zero, no longer listens. */
void follower_expect_takeover(struct follower *follower, process_id gone, mono_time now);
void follower_hurry(struct follower *follower, mono_time now);

/* Takes in each head that it reads. */
void follower_observe(struct follower *follower, const struct head *head, mono_time now);

/* Returns whether the table now follows the log that Redis has, and so that log's clock. */
bool follower_can_follow(const struct follower *follower, const struct head *head);
void follower_replay(struct follower *follower, const struct head *head, uint64_t from,
                     const struct call_reply *reply, mono_time now);
void follower_take_page(struct follower *follower, const struct scan_reply *page, mono_time now);

enum table_state follower_table(const struct follower *follower, const struct head *head);

/* Writes its row, if that has news or is due. */
void follower_report(struct follower *follower, const struct head *head, bool leaving,
                     mono_time now);

/* Another daemon leads, or now this one does. */
void follower_stand_by(struct follower *follower, const struct head *head, mono_time now);
void follower_take_lead(struct follower *follower);

/* A newcomer waits a moment to be listed, so that whoever sees a standby can count on it. */
bool follower_is_standby(const struct follower *follower, const struct head *head);

/* Whether the record lists it, it has the table, and its row lets the leader choose it for that. */
bool follower_is_heir(const struct follower *follower, const struct head *head);

bool follower_is_needed(const struct follower *follower, mono_time now);

/* Whether no leader would miss it any longer. */
bool follower_has_signed_out(const struct follower *follower, const struct head *head,
                             mono_time now);

#endif
