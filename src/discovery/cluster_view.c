#include "discovery/cluster_view.h"

/* Each neighbour is asked in every topology check, so a large cluster is only sampled. */
#define OWN_REPLICAS_MAX 4
#define OTHER_PRIMARIES_MAX (CLUSTER_NEIGHBOURS_MAX - OWN_REPLICAS_MAX)

struct node_line {
    struct text id;
    struct text address; /* ip:port@bus_port[,host_name] */
    struct text flags;
    struct text primary_id;
    struct text epoch;
    struct text slots;
};

static struct node_line take_node(struct text *nodes)
{
    struct text line = text_cut(nodes, '\n');
    struct node_line node;

    node.id = text_cut(&line, ' ');
    node.address = text_cut(&line, ' ');
    node.flags = text_cut(&line, ' ');
    node.primary_id = text_cut(&line, ' ');
    (void)text_cut(&line, ' '); /* the last ping */
    (void)text_cut(&line, ' '); /* the last pong */
    node.epoch = text_cut(&line, ' ');
    (void)text_cut(&line, ' '); /* the state of the bus */
    node.slots = line;
    return node;
}

static bool has_flag(const struct node_line *node, const char *flag)
{
    for (struct text rest = node->flags; rest.size > 0;)
        if (text_equal(text_cut(&rest, ','), text_of(flag)))
            return true;
    return false;
}

/* Slots are listed as "7", "7-9", or "[7-<-id]" for one that is being imported. */
static void read_slots(struct cluster_view *view, const struct node_line *node, unsigned slot)
{
    for (struct text rest = node->slots; rest.size > 0;) {
        struct text end = text_cut(&rest, ' ');
        struct text start = text_cut(&end, '-');
        uint64_t first, last;

        if (text_starts_with(start, TEXT("["))) {
            if (text_to_number((struct text){start.data + 1, start.size - 1}, &first) &&
                first == slot && text_starts_with(end, TEXT("<")))
                view->importing = true;
        } else if (text_to_number(start, &first) &&
                   text_to_number(end.size > 0 ? end : start, &last) && first <= slot &&
                   slot <= last && text_to_number(node->epoch, &view->owner.epoch)) {
            (void)text_copy(view->owner.id, sizeof view->owner.id, node->id);
        }
    }
}

static bool add_neighbour(struct cluster_view *view, const struct node_line *node)
{
    struct text rest = node->address;
    struct text ip_and_ports = text_cut(&rest, ',');
    struct text name = text_cut(&rest, ',');
    struct endpoint address = {0};

    if (has_flag(node, "myself") || has_flag(node, "fail") ||
        !endpoint_parse(&address, text_cut(&ip_and_ports, '@')))
        return false;
    /* A node that announces a name is likely to have its certificate for that name. */
    if (name.size > 0 &&
        (!is_one_word(name) || !text_copy(address.host, sizeof address.host, name)))
        return false;
    view->neighbours[view->neighbour_count++] = address;
    return true;
}

/* Adds the nodes that follow `primary_id`, which is "-" for primaries. */
static void add_neighbours(struct cluster_view *view, struct text nodes, const char *primary_id,
                           size_t limit)
{
    while (nodes.size > 0 && limit > 0) {
        struct node_line node = take_node(&nodes);

        if (text_equal(node.primary_id, text_of(primary_id)) && add_neighbour(view, &node))
            limit--;
    }
}

static size_t count_replicas(struct text nodes, const char *primary_id)
{
    size_t count = 0;

    while (nodes.size > 0) {
        struct node_line node = take_node(&nodes);

        /* One without an address has been replaced by a new node at the same place. */
        count += text_equal(node.primary_id, text_of(primary_id)) && !has_flag(&node, "noaddr");
    }
    return count;
}

void cluster_read(struct cluster_view *view, struct text nodes, unsigned slot)
{
    *view = (struct cluster_view){0};
    for (struct text rest = nodes; rest.size > 0;) {
        struct node_line node = take_node(&rest);

        if (has_flag(&node, "myself"))
            (void)text_copy(view->own_id, sizeof view->own_id, node.id);
        read_slots(view, &node, slot);
    }
    view->shard_size = 1 + count_replicas(nodes, view->own_id);
    add_neighbours(view, nodes, view->own_id, OWN_REPLICAS_MAX);
    add_neighbours(view, nodes, "-", OTHER_PRIMARIES_MAX);
}

bool cluster_owns(const struct cluster_view *view)
{
    return view->own_id[0] != '\0' && strcmp(view->owner.id, view->own_id) == 0;
}

bool cluster_is_outdated(const struct cluster_view *view, const struct slot_owner *other)
{
    return other->epoch > view->owner.epoch && strcmp(other->id, view->owner.id) != 0 &&
           strcmp(other->id, view->own_id) != 0;
}
