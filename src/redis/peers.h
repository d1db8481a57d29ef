/*
 * The other Redis nodes that a survey questions, on connections that last from one round to the
 * next. A round waits briefly for them, and not at all for one that was late the last time.
 */
#ifndef REDIS_PEERS_H
#define REDIS_PEERS_H

#include "redis/cluster.h"
#include "redis/dialer.h"

enum peer_question {
    ASK_INFO = 1,
    ASK_SLOT_OWNER = 2,
};

struct peer_answer {
    bool fresh; /* it answers this round's questions, rather than an earlier one's */
    bool is_primary;
    struct redis_node node; /* without the address */
    struct slot_owner owner;
};

struct peers;

/* `finished` is called from the loop when a round ends. */
struct peers *peers_new(const struct dialer *dialer, void (*finished)(void *context),
                        void *context);
void peers_free(struct peers *peers);

/* Adds a node to the next round. */
void peers_include(struct peers *peers, const struct address *address, enum peer_question question);

/* Starts a round, and hangs up on the nodes that are not part of it. */
void peers_ask(struct peers *peers, unsigned slot);
void peers_cancel(struct peers *peers);

/* A node's latest answer; NULL if there is none on its present connection. */
const struct peer_answer *peers_answer(struct peers *peers, const struct address *address);

#endif
