#include "locks/deadlocks.h"

#include <stdlib.h>

#include "base/memory.h"
#include "locks/wait_graph.h"

/* Most waits end sooner than this, and so are never looked at. */
#define DEADLOCK_TIMEOUT SECOND
#define ROUND_INTERVAL (200 * MILLISECOND)

/* What a look at a lock or a token costs, in steps of the search: it misses the cache. */
#define LOOK_COST 4

/* A token that waiters list. */
struct listed {
    struct table_entry entry;
    token token;
    struct lease *lease; /* once a round has found it */
    struct graph_mark mark;
    LIST_HEAD(, listing) listings;
};

struct listing {
    LIST_ENTRY(listing) link;
    struct listed *listed;
    struct waiter *waiter;
};

/* What one waiter lists. */
struct holdings {
    TAILQ_ENTRY(holdings) link;
    size_t count;
    struct listing listings[];
};

struct deadlocks {
    struct hash_key key;
    struct table listed;
    TAILQ_HEAD(, holdings) holdings;
    size_t holdings_count;

    lease_time next_round;
    lease_time last_need; /* a round has to begin at this time or later */

    uint64_t round;
    lease_time began;
    enum {
        RESTING,
        FINDING_HOLDERS, /* of the locks that have a queue */
        ADDING_LEASES,
        ADDING_WAITS,
        SEARCHING,
    } stage;
    size_t remaining; /* of the list that is being rotated, which needs no cursor */
    struct wait_graph *graph;
    struct graph_node *expanded;
};

struct deadlocks *deadlocks_new(const struct hash_key *key)
{
    struct deadlocks *deadlocks = must_allocate(sizeof *deadlocks);

    deadlocks->key = *key;
    deadlocks->next_round = FOREVER;
    deadlocks->round = 1;
    table_init(&deadlocks->listed);
    TAILQ_INIT(&deadlocks->holdings);
    return deadlocks;
}

void deadlocks_free(struct deadlocks *deadlocks)
{
    if (deadlocks->graph != NULL)
        graph_free(deadlocks->graph);
    table_free(&deadlocks->listed);
    free(deadlocks);
}

static struct listed *find_listed(const struct deadlocks *deadlocks, token wanted)
{
    if (deadlocks->listed.count == 0)
        return NULL;

    uint32_t hash = hash_token(&deadlocks->key, wanted);
    struct table_entry *entry = NULL;

    while ((entry = table_find(&deadlocks->listed, hash, entry)) != NULL) {
        if (CONTAINER_OF(entry, struct listed, entry)->token == wanted)
            return CONTAINER_OF(entry, struct listed, entry);
    }
    return NULL;
}

static struct graph_node *node_of(const struct deadlocks *deadlocks, const struct graph_mark *mark)
{
    return mark->round == deadlocks->round ? mark->node : NULL;
}

static void need_round(struct deadlocks *deadlocks, lease_time at)
{
    if (deadlocks->holdings_count == 0)
        return;
    deadlocks->last_need = time_max(deadlocks->last_need, at);
    if (deadlocks->next_round == FOREVER)
        deadlocks->next_round = at;
    else if (at < deadlocks->next_round - ROUND_INTERVAL)
        deadlocks->next_round = at + ROUND_INTERVAL;
}

void deadlocks_look_again(struct deadlocks *deadlocks, lease_time now)
{
    need_round(deadlocks, now + ROUND_INTERVAL);
}

static void add_listing(struct deadlocks *deadlocks, struct listing *listing, token held)
{
    struct listed *listed = find_listed(deadlocks, held);

    if (listed == NULL) {
        listed = must_allocate(sizeof *listed);
        listed->token = held;
        table_add(&deadlocks->listed, &listed->entry, hash_token(&deadlocks->key, held));
    }
    listing->listed = listed;
    LIST_INSERT_HEAD(&listed->listings, listing, link);
}

void deadlocks_add_waiter(struct deadlocks *deadlocks, struct waiter *waiter, const token *holding,
                          size_t count)
{
    if (count > 0) {
        waiter->holdings = must_allocate(sizeof(struct holdings) + count * sizeof(struct listing));
        waiter->holdings->count = count;
        TAILQ_INSERT_TAIL(&deadlocks->holdings, waiter->holdings, link);
        deadlocks->holdings_count++;
    }
    for (size_t i = 0; i < count; i++) {
        waiter->holdings->listings[i].waiter = waiter;
        add_listing(deadlocks, &waiter->holdings->listings[i], holding[i]);
    }

    /* One that lists nothing can close a cycle too, by coming back to an old place in a queue. */
    need_round(deadlocks, time_max(waiter->arrival.at + DEADLOCK_TIMEOUT, waiter->queued_at));
}

/* What waited for it may now wait for something else, which this round will miss. */
static void free_node(struct deadlocks *deadlocks, const struct graph_mark *mark)
{
    struct graph_node *node = node_of(deadlocks, mark);

    if (node == NULL || !node->stuck)
        return;
    graph_free_node(deadlocks->graph, node);
    need_round(deadlocks, deadlocks->began + ROUND_INTERVAL);
}

void deadlocks_remove_waiter(struct deadlocks *deadlocks, struct waiter *waiter)
{
    struct holdings *holdings = waiter->holdings;

    free_node(deadlocks, &waiter->mark);
    if (holdings == NULL)
        return;
    for (size_t i = 0; i < holdings->count; i++) {
        struct listed *listed = holdings->listings[i].listed;

        LIST_REMOVE(&holdings->listings[i], link);
        if (!LIST_EMPTY(&listed->listings))
            continue;
        free_node(deadlocks, &listed->mark);
        table_remove(&deadlocks->listed, &listed->entry);
        free(listed);
    }
    TAILQ_REMOVE(&deadlocks->holdings, holdings, link);
    free(holdings);
    if (--deadlocks->holdings_count == 0)
        deadlocks->next_round = FOREVER;
}

void deadlocks_remove_lease(struct deadlocks *deadlocks, const struct lease *lease)
{
    struct listed *listed = find_listed(deadlocks, lease->token);

    if (listed == NULL)
        return;
    free_node(deadlocks, &listed->mark);
    listed->lease = NULL;
}

bool deadlocks_is_stuck(const struct deadlocks *deadlocks, const struct waiter *waiter)
{
    const struct graph_node *node = node_of(deadlocks, &waiter->mark);

    return node != NULL && node->stuck;
}

lease_time deadlocks_next_search(const struct deadlocks *deadlocks)
{
    return deadlocks->stage != RESTING ? 0 : deadlocks->next_round;
}

/* Nobody can vouch for another user's lease, or a user could have others' requests refused. */
static bool may_list(const struct waiter *waiter, const struct lease *lease)
{
    return text_equal(lease_user(waiter->lease), lease_user(lease));
}

size_t locks_waits_of_holder(const struct locks *locks, const struct lease *lease,
                             const struct lease **requests, size_t capacity)
{
    const struct listed *listed = find_listed(locks->deadlocks, lease->token);
    const struct listing *listing = listed != NULL ? LIST_FIRST(&listed->listings) : NULL;
    size_t count = 0;

    for (size_t i = 0; listing != NULL && i < capacity; i++, listing = LIST_NEXT(listing, link)) {
        if (may_list(listing->waiter, lease))
            requests[count++] = listing->waiter->lease;
    }
    return count;
}

static struct graph_node *add_node(struct deadlocks *deadlocks, struct graph_mark *mark,
                                   enum node_kind kind, void *subject)
{
    *mark = (struct graph_mark){deadlocks->round, graph_add_node(deadlocks->graph, kind, subject)};
    return mark->node;
}

static bool has_waited_long(const struct deadlocks *deadlocks, const struct waiter *waiter)
{
    return waiter->arrival.at + DEADLOCK_TIMEOUT <= deadlocks->began;
}

static struct graph_node *request_node(struct deadlocks *deadlocks, struct waiter *waiter)
{
    struct graph_node *node = node_of(deadlocks, &waiter->mark);

    if (node != NULL)
        return node;
    node = add_node(deadlocks, &waiter->mark, NODE_REQUEST, waiter);
    node->arrival = waiter->arrival.at;
    node->serial = waiter->serial;
    return node;
}

/* An exclusive lease has no index by token, so it is found through its lock's queue. */
static void find_holder_of_queue(struct locks *locks)
{
    struct queue *queue = TAILQ_FIRST(&locks->queues);
    const struct lease_part *holder = queue->first->lock->holders;

    TAILQ_REMOVE(&locks->queues, queue, link);
    TAILQ_INSERT_TAIL(&locks->queues, queue, link);
    if (holder == NULL || holder->lease->kind != LOCK_EXCLUSIVE)
        return;

    struct listed *listed = find_listed(locks->deadlocks, holder->lease->token);

    if (listed != NULL)
        listed->lease = holder->lease;
}

/* Gives the lease a node if somebody waits for one of its locks. */
static void add_lease(struct deadlocks *deadlocks, struct listed *listed)
{
    struct lease *lease = listed->lease;

    listed->mark = (struct graph_mark){deadlocks->round, NULL};
    for (size_t i = 0; i < lease->name_count; i++) {
        struct lock *lock = lease->parts[i].lock;

        if (lock->queue == NULL)
            continue;
        if (listed->mark.node == NULL)
            add_node(deadlocks, &listed->mark, NODE_LEASE, lease);
        if (node_of(deadlocks, &lock->queue->mark) == NULL)
            add_node(deadlocks, &lock->queue->mark, NODE_LOCK, lock)->need =
                lock->limit > 0 ? lock->limit : 1;
        graph_add_edge(deadlocks->graph, lock->queue->mark.node, listed->mark.node);
    }
}

/* Returns its cost. */
static long add_listed_leases(struct locks *locks, lease_time now)
{
    struct deadlocks *deadlocks = locks->deadlocks;
    struct holdings *holdings = TAILQ_FIRST(&deadlocks->holdings);
    struct waiter *waiter = holdings->listings[0].waiter;
    long looks = 1;

    TAILQ_REMOVE(&deadlocks->holdings, holdings, link);
    TAILQ_INSERT_TAIL(&deadlocks->holdings, holdings, link);
    for (size_t i = 0; i < holdings->count && has_waited_long(deadlocks, waiter); i++, looks++) {
        struct listed *listed = holdings->listings[i].listed;

        if (listed->lease == NULL)
            listed->lease = find_sharer(locks, listed->token);
        if (listed->lease == NULL || !may_list(waiter, listed->lease) ||
            !lease_is_in_force(locks, listed->lease, now))
            continue;
        if (listed->mark.round != deadlocks->round) {
            add_lease(deadlocks, listed);
            looks += listed->lease->name_count;
        }
        if (listed->mark.node != NULL)
            graph_add_edge(deadlocks->graph, listed->mark.node, request_node(deadlocks, waiter));
    }
    return looks * LOOK_COST;
}

/* Returns its cost. */
static long add_waits(struct deadlocks *deadlocks, struct graph_node *node)
{
    if (node->kind != NODE_REQUEST || !node->stuck)
        return 1;

    const struct lease *lease = ((const struct waiter *)node->subject)->lease;
    const struct waiter *last_ahead = NULL;

    for (size_t i = 0; i < lease->name_count; i++) {
        const struct lease_part *part = &lease->parts[i];
        struct graph_node *lock = node_of(deadlocks, &part->lock->queue->mark);
        struct waiter *ahead = waiter_of(part->previous);

        if (lock != NULL && !lock_has_room(part->lock, lease->kind))
            graph_add_edge(deadlocks->graph, node, lock);
        if (part == part->lock->queue->first || ahead == last_ahead ||
            !has_waited_long(deadlocks, ahead))
            continue;
        graph_add_edge(deadlocks->graph, node, request_node(deadlocks, ahead));
        last_ahead = ahead;
    }
    return 2L * lease->name_count * LOOK_COST;
}

static void begin_round(struct locks *locks, lease_time now)
{
    struct deadlocks *deadlocks = locks->deadlocks;

    deadlocks->began = now;
    deadlocks->next_round =
        deadlocks->last_need > now ? time_min(deadlocks->last_need, now + ROUND_INTERVAL) : FOREVER;
    deadlocks->stage = FINDING_HOLDERS;
    deadlocks->remaining = locks->queue_count;
    deadlocks->graph = graph_new();
}

/* A long round is followed by a rest, however soon the next was due. */
static void end_round(struct deadlocks *deadlocks, lease_time now)
{
    graph_free(deadlocks->graph);
    deadlocks->graph = NULL;
    deadlocks->round++;
    deadlocks->stage = RESTING;
    deadlocks->next_round = time_max(deadlocks->next_round, now + ROUND_INTERVAL / 2);
}

void locks_put_off_search(struct locks *locks, lease_time now)
{
    struct deadlocks *deadlocks = locks->deadlocks;

    if (deadlocks->stage == RESTING || deadlocks->stage == SEARCHING)
        return;
    end_round(deadlocks, now);
    need_round(deadlocks, now + DEADLOCK_TIMEOUT);
}

/* Does the next bit of building, and returns its cost. */
static long build(struct locks *locks, lease_time now)
{
    struct deadlocks *deadlocks = locks->deadlocks;
    bool has_more = deadlocks->remaining > 0;

    deadlocks->remaining -= has_more;
    if (deadlocks->stage == FINDING_HOLDERS && has_more && locks->queue_count > 0) {
        find_holder_of_queue(locks);
        return 2L * LOOK_COST;
    }
    if (deadlocks->stage == ADDING_LEASES && has_more && deadlocks->holdings_count > 0)
        return add_listed_leases(locks, now);
    if (deadlocks->stage == ADDING_WAITS && deadlocks->expanded != NULL) {
        long cost = add_waits(deadlocks, deadlocks->expanded);

        deadlocks->expanded = deadlocks->expanded->next;
        return cost;
    }
    deadlocks->stage++;
    deadlocks->remaining = deadlocks->holdings_count;
    deadlocks->expanded = graph_first_node(deadlocks->graph);
    return 1;
}

static void trace_cycle(const struct graph_node *victim, struct cycle *cycle)
{
    const struct graph_node *request = victim;

    cycle->count = 0;
    do {
        const struct graph_node *lock = request->successor;

        cycle->steps[cycle->count++] =
            (struct cycle_step){lock_name(lock->subject), lock->successor->subject};
        request = lock->successor->successor;
    } while (request != victim && cycle->count < CYCLE_STEPS_MAX);
    cycle->is_whole = request == victim;
}

bool deadlocks_search(struct locks *locks, long *work, struct deadlock_remedy *remedy,
                      lease_time now)
{
    struct deadlocks *deadlocks = locks->deadlocks;
    struct graph_node *request = NULL;

    if (deadlocks_next_search(deadlocks) > now)
        return false;
    if (deadlocks->stage == RESTING)
        begin_round(locks, now);
    while (deadlocks->stage != SEARCHING && *work > 0)
        *work -= build(locks, now);
    if (deadlocks->stage != SEARCHING)
        return false;

    enum graph_finding finding = graph_search(deadlocks->graph, work, &request);

    if (finding == GRAPH_FINISHED)
        end_round(deadlocks, now);
    if (finding == GRAPH_FINISHED || finding == GRAPH_UNFINISHED)
        return false;
    remedy->waiter = request->subject;
    remedy->let_pass = finding == GRAPH_LET_PASS;
    if (finding == GRAPH_DEADLOCK)
        trace_cycle(request, &remedy->cycle);
    free_node(deadlocks, &remedy->waiter->mark);
    return true;
}
