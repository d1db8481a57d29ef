#include "discovery/single.h"

#include <stdlib.h>

#include "base/memory.h"
#include "discovery/probe.h"

struct single {
    struct strategy strategy;
    struct probe probe;
    char run_id[REDIS_ID_SIZE]; /* of the process that the probe reached */
};

static enum check_result confirm(struct strategy *strategy, struct check *check, mono_time now)
{
    (void)strategy;
    (void)check;
    (void)now;
    return CHECK_CONFIRMED;
}

static void free_private(struct strategy *strategy)
{
    free(strategy);
}

struct strategy *private_strategy(void)
{
    struct strategy *strategy = must_allocate(sizeof *strategy);

    *strategy = (struct strategy){.kind = REDIS_PRIVATE, .judge = confirm, .free = free_private};
    return strategy;
}

static struct single *single_of(struct strategy *strategy)
{
    return CONTAINER_OF(strategy, struct single, strategy);
}

static void on_heard(struct probe *probe, const struct answer *answer, mono_time now)
{
    struct single *single = CONTAINER_OF(probe, struct single, probe);

    (void)now;
    if (answer != NULL)
        memcpy(single->run_id, answer->facts.primary.run_id, sizeof single->run_id);
    probe_hang_up(probe);
}

static void begin(struct strategy *strategy, const struct check *check)
{
    struct probe *probe = &single_of(strategy)->probe;

    probe_hang_up(probe);
    probe_begin_round(probe);
    probe_ask(probe, ASK_SERVER, check->began_at);
}

static enum check_result judge(struct strategy *strategy, struct check *check, mono_time now)
{
    const struct single *single = single_of(strategy);

    (void)now;
    if (!single->probe.fresh)
        return CHECK_PENDING;
    if (single->probe.state == PROBE_SILENT)
        return check_conclude(check, CHECK_UNCONFIRMED, "a new connection to it failed: %s",
                              single->probe.cause);
    if (strcmp(single->run_id, check->facts.primary.run_id) != 0)
        return check_conclude(check, CHECK_CONTRADICTED,
                              "the address now leads to another Redis process");
    return CHECK_CONFIRMED;
}

static void free_single(struct strategy *strategy)
{
    probe_hang_up(&single_of(strategy)->probe);
    free(single_of(strategy));
}

struct strategy *single_strategy(const struct discovery_host *host, const struct endpoint *url)
{
    struct single *single = must_allocate(sizeof *single);

    single->strategy = (struct strategy){
        .kind = REDIS_SINGLE, .begin = begin, .judge = judge, .free = free_single};
    single->probe.host = host;
    single->probe.endpoint = *url;
    single->probe.heard = on_heard;
    return &single->strategy;
}
