#include "discovery/url_list.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "discovery/peers.h"

struct url_list {
    struct strategy strategy;
    const struct endpoint *urls;
    size_t count;
    struct peers peers;
};

static struct url_list *list_of(struct strategy *strategy)
{
    return CONTAINER_OF(strategy, struct url_list, strategy);
}

static void begin(struct strategy *strategy, const struct check *check)
{
    struct url_list *list = list_of(strategy);

    peers_ask(&list->peers, list->urls, list->count, check->began_at);
}

/* A promotion starts a new history, so no replica can agree with two primaries. */
static bool agrees(const struct peer *peer, const struct redis_node *primary)
{
    if (peer->probe.state != PROBE_ANSWERING)
        return false;
    if (peer->is_primary)
        return strcmp(peer->node.run_id, primary->run_id) == 0;
    return primary->replid[0] != '\0' && strcmp(peer->node.replid, primary->replid) == 0;
}

/* An answer from an earlier round counts too, or a slow node could never object. */
static const struct peer *find_rival(const struct url_list *list, const struct redis_node *primary)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct peer *peer = list->peers.items[i];

        if (peer->probe.state == PROBE_ANSWERING && peer->is_primary && !agrees(peer, primary))
            return peer;
    }
    return NULL;
}

/* Each URL stands for a node, unless it is seen to lead to the same process as an earlier one. */
static size_t count_nodes(const struct url_list *list)
{
    struct peer *const *peers = list->peers.items;
    size_t nodes = 0;

    for (size_t i = 0; i < list->count; i++) {
        const char *run_id = peers[i]->node.run_id;
        size_t first = 0;

        while (strcmp(peers[first]->node.run_id, run_id) != 0)
            first++;
        nodes += first == i || run_id[0] == '\0';
    }
    return nodes;
}

static enum check_result contradict(struct check *check, const struct peer *rival)
{
    char address[ADDRESS_TEXT_MAX];

    if (endpoint_equal(&rival->probe.endpoint, check->target))
        return check_conclude(check, CHECK_CONTRADICTED,
                              "the address now leads to another Redis process");
    return check_conclude(check, CHECK_CONTRADICTED,
                          "%s in redis.url is a primary too: make one a replica of the other",
                          endpoint_format(&rival->probe.endpoint, address));
}

static enum check_result lack_majority(const struct url_list *list, struct check *check,
                                       const struct peer *dissenter)
{
    char address[ADDRESS_TEXT_MAX];
    char problem[PROBLEM_MAX];

    if (dissenter->probe.state == PROBE_SILENT)
        (void)probe_problem(&dissenter->probe, problem);
    else
        (void)snprintf(problem, sizeof problem, "Redis at %s has not synchronised with it",
                       endpoint_format(&dissenter->probe.endpoint, address));
    return check_conclude(check, CHECK_UNCONFIRMED,
                          "no majority of redis.url (%zu of %zu) agrees on it; %s",
                          list->count / 2 + 1, list->count, problem);
}

static enum check_result judge(struct strategy *strategy, struct check *check, mono_time now)
{
    const struct url_list *list = list_of(strategy);
    const struct peer *dissenter = NULL;
    size_t votes = 0;
    size_t awaited = 0;

    if (now < peers_round_ends(&list->peers)) {
        check->judge_at = peers_round_ends(&list->peers);
        return CHECK_PENDING;
    }
    for (size_t i = 0; i < list->count; i++) {
        const struct peer *peer = list->peers.items[i];

        if (!peer->probe.fresh)
            awaited++;
        else if (agrees(peer, &check->facts.primary))
            votes++;
        else if (dissenter == NULL)
            dissenter = peer;
    }

    bool has_majority = 2 * votes > list->count;
    const struct peer *rival = find_rival(list, &check->facts.primary);

    if (!has_majority && 2 * (votes + awaited) > list->count)
        return CHECK_PENDING;
    if (rival != NULL)
        return contradict(check, rival);
    check->facts.named_nodes = count_nodes(list);
    return has_majority || dissenter == NULL ? CHECK_CONFIRMED
                                             : lack_majority(list, check, dissenter);
}

static void free_list(struct strategy *strategy)
{
    peers_free(&list_of(strategy)->peers);
    free(list_of(strategy));
}

struct strategy *url_list_strategy(const struct discovery_host *host, const struct endpoint *urls,
                                   size_t count)
{
    struct url_list *list = must_allocate(sizeof *list);

    *list = (struct url_list){
        .strategy = {.kind = REDIS_URL_LIST, .begin = begin, .judge = judge, .free = free_list},
        .urls = urls,
        .count = count,
        .peers = {.host = host, .questions = ASK_SERVER | ASK_REPLICATION, .reconnects = true},
    };
    return &list->strategy;
}
