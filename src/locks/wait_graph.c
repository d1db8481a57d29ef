#include "locks/wait_graph.h"

#include <stdlib.h>

#include "base/memory.h"

/* Nodes and edges come from blocks, so that a large graph is never copied, and is quick to free. */
#define BLOCK_SIZE ((size_t)64 * 1024)

struct graph_edge {
    struct graph_node *from;
    struct graph_node *to;
    struct graph_edge *next_out;
    struct graph_edge *next_in;
};

struct block {
    struct block *previous;
    size_t used;
    char room[];
};

struct wait_graph {
    struct block *block;
    struct graph_node *first;
    struct graph_node *last;
    struct graph_node *freed; /* their edges have yet to be followed back */

    enum {
        BUILDING,
        PRUNING,    /* frees the nodes that never had enough edges */
        DESCENDING, /* Tarjan's search, until it completes a component */
        GATHERING,  /* takes that component off the stack */
        MENDING,    /* until none of its `members` is stuck */
    } stage;
    struct graph_node *scan; /* the next to prune, or to descend from */
    struct graph_node *current;
    struct graph_node *stack;
    uint32_t index;

    uint32_t component;
    struct graph_node *members;
    struct graph_node *candidates; /* requests that have only soft edges left */

    /* A walk follows hard edges until it meets itself, and then goes round once more. */
    uint32_t walk;
    struct graph_node *walker;
    struct graph_node *cycle_start;
    struct graph_node *youngest;
};

struct wait_graph *graph_new(void)
{
    struct wait_graph *graph = must_allocate(sizeof *graph);

    graph->walk = 1;
    return graph;
}

void graph_free(struct wait_graph *graph)
{
    for (struct block *block = graph->block, *previous; block != NULL; block = previous) {
        previous = block->previous;
        free(block);
    }
    free(graph);
}

static void *take_room(struct wait_graph *graph, size_t size)
{
    if (graph->block == NULL || sizeof(struct block) + graph->block->used + size > BLOCK_SIZE) {
        struct block *block = must_resize(NULL, 1, BLOCK_SIZE);

        *block = (struct block){.previous = graph->block};
        graph->block = block;
    }
    graph->block->used += size;
    return graph->block->room + graph->block->used - size;
}

struct graph_node *graph_add_node(struct wait_graph *graph, enum node_kind kind, void *subject)
{
    struct graph_node *node = take_room(graph, sizeof *node);

    *node = (struct graph_node){.kind = kind, .stuck = true, .subject = subject, .need = 1};
    *(graph->last != NULL ? &graph->last->next : &graph->first) = node;
    graph->last = node;
    return node;
}

static bool is_hard(const struct graph_edge *edge)
{
    return edge->from->kind != edge->to->kind;
}

void graph_add_edge(struct wait_graph *graph, struct graph_node *from, struct graph_node *to)
{
    struct graph_edge *edge = take_room(graph, sizeof *edge);

    *edge = (struct graph_edge){from, to, from->out, to->in};
    from->out = to->in = edge;
    from->stuck_edges++;
    from->stuck_hard_edges += is_hard(edge);
}

struct graph_node *graph_first_node(const struct wait_graph *graph)
{
    return graph->first;
}

static void end_walk(struct wait_graph *graph)
{
    graph->walk++;
    graph->walker = graph->cycle_start = graph->youngest = NULL;
}

void graph_free_node(struct wait_graph *graph, struct graph_node *node)
{
    if (!node->stuck)
        return;
    node->stuck = false;
    node->next_freed = graph->freed;
    graph->freed = node;
    if (node->walk == graph->walk || node == graph->walker)
        end_walk(graph);
}

static void consider_passing(struct wait_graph *graph, struct graph_node *node)
{
    if (node->kind != NODE_REQUEST || node->stuck_hard_edges > 0 || node->component == 0)
        return;
    node->next_candidate = graph->candidates;
    graph->candidates = node;
}

static void spread_freedom(struct wait_graph *graph)
{
    struct graph_node *freed = graph->freed;
    const struct graph_edge *edge = freed->in;

    if (edge == NULL) {
        graph->freed = freed->next_freed;
        return;
    }
    freed->in = edge->next_in;

    struct graph_node *from = edge->from;

    from->stuck_edges--;
    from->stuck_hard_edges -= is_hard(edge);
    if (from->stuck_edges < from->need)
        graph_free_node(graph, from);
    else if (is_hard(edge))
        consider_passing(graph, from);
}

static void prune(struct wait_graph *graph)
{
    struct graph_node *node = graph->scan;

    if (node == NULL) {
        graph->stage = DESCENDING;
        graph->scan = graph->first;
        return;
    }
    graph->scan = node->next;
    if (node->stuck_edges < node->need)
        graph_free_node(graph, node);
}

static void enter(struct wait_graph *graph, struct graph_node *node)
{
    node->index = node->low_index = ++graph->index;
    node->cursor = node->out;
    node->parent = graph->current;
    node->next_member = graph->stack;
    graph->current = graph->stack = node;
}

static void lower_index(struct graph_node *node, uint32_t index)
{
    if (index < node->low_index)
        node->low_index = index;
}

static void descend(struct wait_graph *graph)
{
    struct graph_node *node = graph->current;

    if (node == NULL) {
        if (graph->scan->stuck && graph->scan->index == 0)
            enter(graph, graph->scan);
        graph->scan = graph->scan->next;
    } else if (node->cursor != NULL) {
        struct graph_node *to = node->cursor->to;

        node->cursor = node->cursor->next_out;
        if (to->stuck && to->index == 0)
            enter(graph, to);
        else if (to->stuck && to->component == 0)
            lower_index(node, to->index);
    } else if (node->low_index < node->index) {
        lower_index(node->parent, node->low_index);
        graph->current = node->parent;
    } else {
        graph->stage = GATHERING;
        graph->component++;
    }
}

static void gather(struct wait_graph *graph)
{
    struct graph_node *node = graph->stack;

    graph->stack = node->next_member;
    node->next_member = graph->members;
    graph->members = node;
    node->component = graph->component;
    node->cursor = node->out;
    consider_passing(graph, node);
    if (node == graph->current) {
        graph->current = node->parent;
        graph->stage = MENDING;
    }
}

/* Whether the component waits for a lease of this request's sender, and not just for its turn. */
static bool holds_up_others(const struct graph_node *request)
{
    for (const struct graph_edge *edge = request->in; edge != NULL; edge = edge->next_in) {
        if (is_hard(edge) && edge->from->stuck && edge->from->component == request->component)
            return true;
    }
    return false;
}

static void walk_on(struct wait_graph *graph)
{
    struct graph_node *node = graph->walker;
    const struct graph_edge *edge = node->cursor;

    if (node->walk == graph->walk) {
        graph->cycle_start = node;
    } else if (edge == NULL) {
        /* The table has changed under the search. The next one will see what is left. */
        graph_free_node(graph, node);
    } else if (!is_hard(edge) || !edge->to->stuck) {
        node->cursor = edge->next_out;
    } else {
        node->walk = graph->walk;
        graph->walker = node->successor = edge->to;
    }
}

static bool is_younger(const struct graph_node *a, const struct graph_node *b)
{
    return a->arrival != b->arrival ? a->arrival > b->arrival : a->serial > b->serial;
}

/* Returns true once it has been all the way round. */
static bool go_round(struct wait_graph *graph)
{
    struct graph_node *node = graph->walker;

    if (node->kind == NODE_REQUEST &&
        (graph->youngest == NULL || is_younger(node, graph->youngest)))
        graph->youngest = node;
    graph->walker = node->successor;
    return graph->walker == graph->cycle_start;
}

static enum graph_finding mend(struct wait_graph *graph, struct graph_node **request)
{
    struct graph_node *member = graph->members;

    if (graph->candidates != NULL) {
        *request = graph->candidates;
        graph->candidates = (*request)->next_candidate;
        if ((*request)->stuck && holds_up_others(*request))
            return GRAPH_LET_PASS;
    } else if (graph->cycle_start != NULL) {
        if (go_round(graph)) {
            *request = graph->youngest;
            return GRAPH_DEADLOCK;
        }
    } else if (graph->walker != NULL) {
        walk_on(graph);
    } else if (member == NULL) {
        graph->stage = DESCENDING;
    } else if (member->stuck && member->kind == NODE_LEASE) {
        graph->walker = member;
    } else {
        graph->members = member->next_member;
    }
    return GRAPH_UNFINISHED;
}

enum graph_finding graph_search(struct wait_graph *graph, long *work, struct graph_node **request)
{
    enum graph_finding finding = GRAPH_UNFINISHED;

    if (graph->stage == BUILDING) {
        graph->stage = PRUNING;
        graph->scan = graph->first;
    }
    for (; *work > 0 && finding == GRAPH_UNFINISHED; --*work) {
        if (graph->freed != NULL)
            spread_freedom(graph);
        else if (graph->stage == PRUNING)
            prune(graph);
        else if (graph->stage == GATHERING)
            gather(graph);
        else if (graph->stage == MENDING)
            finding = mend(graph, request);
        else if (graph->current != NULL || graph->scan != NULL)
            descend(graph);
        else
            finding = GRAPH_FINISHED;
    }
    return finding;
}
