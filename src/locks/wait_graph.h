/*
 * A wait-for graph, and the search that finds what to do about its cycles.
 *
 *     request -> lock      the holders keep it out
 *     request -> request   it stands behind that one in a queue: a soft edge
 *     lock    -> lease     a holder
 *     lease   -> request   it is not released while that request waits
 *
 * A node is stuck while `need` of its edges lead to stuck nodes: one, or on a semaphore, one for
 * each slot. All nodes start stuck, and those that lack such edges are freed in turn. What remains
 * can never go on by itself.
 *
 * The search takes that remainder one strongly connected component at a time, each after all that
 * it waits for (Tarjan's order). So nothing pays for a cycle that it merely waits behind. Within a
 * component, a request that holds up others and has only soft edges left may pass. Once there is no
 * such request, the hard edges form a cycle, whose youngest request has to go.
 *
 * The search works to a budget, and the table changes meanwhile. That is safe because a wait or a
 * lease that ends frees its node at once, and nothing is reported until the effects have spread.
 */
#ifndef LOCKS_WAIT_GRAPH_H
#define LOCKS_WAIT_GRAPH_H

#include "base/types.h"

enum node_kind {
    NODE_REQUEST,
    NODE_LOCK,
    NODE_LEASE,
};

struct graph_node {
    enum node_kind kind;
    bool stuck;
    void *subject; /* valid only while it is stuck */
    uint32_t need;
    lease_time arrival; /* of a request; `serial` orders those that came together */
    uint64_t serial;
    struct graph_node *next;      /* in the order of their addition */
    struct graph_node *successor; /* on a cycle that was reported */

    /* The search's own. */
    uint32_t stuck_edges;
    uint32_t stuck_hard_edges;
    uint32_t index;
    uint32_t low_index;
    uint32_t component;
    uint32_t walk;
    struct graph_edge *out;
    struct graph_edge *in;
    struct graph_edge *cursor;
    struct graph_node *parent;
    struct graph_node *next_member;
    struct graph_node *next_freed;
    struct graph_node *next_candidate;
};

enum graph_finding {
    GRAPH_UNFINISHED, /* the budget is used up */
    GRAPH_FINISHED,
    GRAPH_LET_PASS,
    GRAPH_DEADLOCK,
};

struct wait_graph;

struct wait_graph *graph_new(void);
void graph_free(struct wait_graph *graph);

/* Nodes and edges are added only before the search begins. */
struct graph_node *graph_add_node(struct wait_graph *graph, enum node_kind kind, void *subject);
void graph_add_edge(struct wait_graph *graph, struct graph_node *from, struct graph_node *to);
struct graph_node *graph_first_node(const struct wait_graph *graph);

/* Its subject has ended, or is no longer stuck. Allowed at any time. */
void graph_free_node(struct wait_graph *graph, struct graph_node *node);

/* Takes a step for each unit of `work`. Free the `request` that it finds before the next call. */
enum graph_finding graph_search(struct wait_graph *graph, long *work, struct graph_node **request);

#endif
