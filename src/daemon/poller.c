#include "daemon/poller.h"

/* In microseconds. A request this soon after a reply was waiting for it. */
#define PROMPT_TIME 200

/* Longer than a commit to a fast disk on this host. */
#define POLL_TIME 600

/* Each prompt request earns one. A late one, or a wait that outlasts the polling, costs more. */
#define CREDIT_NEEDED 16
#define CREDIT_MAX 64
#define PENALTY 4

void poller_follow(struct poller *poller, uint64_t reads, uint64_t writes, mono_time now)
{
    bool has_read = reads != poller->reads;
    bool has_written = writes != poller->writes;
    bool follows_reply = has_read && poller->awaits_request;

    if (!has_read && !has_written)
        return;
    if (now - poller->active_at > (follows_reply ? PROMPT_TIME : POLL_TIME))
        poller->credit = poller->credit > PENALTY ? poller->credit - PENALTY : 0;
    else if (follows_reply)
        poller->credit += poller->credit < CREDIT_MAX;
    poller->awaits_request = has_written;
    poller->active_at = now;
    poller->reads = reads;
    poller->writes = writes;
}

bool poller_wants_to_poll(const struct poller *poller, mono_time now)
{
    return poller->credit >= CREDIT_NEEDED && now - poller->active_at < POLL_TIME;
}
