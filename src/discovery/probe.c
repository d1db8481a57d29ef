#include "discovery/probe.h"

#include <stdio.h>

void probe_begin_round(struct probe *probe)
{
    probe->fresh = false;
    probe->asked_this_round = false;
}

void probe_ask(struct probe *probe, unsigned questions, mono_time now)
{
    const struct discovery_host *host = probe->host;

    if (probe->busy)
        return;
    if (probe->channel == NULL)
        probe->channel = host->open(host->context, probe, &probe->endpoint, probe->is_sentinel);
    probe->busy = true;
    probe->asked_at = now;
    probe->asked_this_round = true;
    host->ask(host->context, probe->channel, questions);
}

void probe_hang_up(struct probe *probe)
{
    if (probe->channel != NULL)
        probe->host->close(probe->host->context, probe->channel);
    probe->channel = NULL;
    probe->busy = false;
}

void probe_answered(struct probe *probe, const struct answer *answer, mono_time now)
{
    probe->state = PROBE_ANSWERING;
    probe->fresh = probe->asked_this_round;
    probe->busy = false;
    probe->heard(probe, answer, now);
}

void probe_failed(struct probe *probe, const char *cause, mono_time now)
{
    /* The loss of an idle connection says nothing of how quickly the server answers. */
    if (!probe->busy)
        probe->asked_at = now;
    probe_hang_up(probe);
    probe->state = PROBE_SILENT;
    probe->fresh = true;
    (void)text_copy(probe->cause, sizeof probe->cause,
                    (struct text){cause, strnlen(cause, sizeof probe->cause - 1)});
    probe->heard(probe, NULL, now);
}

const char *probe_problem(const struct probe *probe, char why[PROBLEM_MAX])
{
    char address[ADDRESS_TEXT_MAX];

    (void)snprintf(why, PROBLEM_MAX, "%s at %s: %s", probe->is_sentinel ? "Sentinel" : "Redis",
                   endpoint_format(&probe->endpoint, address), probe->cause);
    return why;
}
