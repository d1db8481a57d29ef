#include "network.h"

static duration usual_delay;
static int cuts[HOST_COUNT][HOST_COUNT];

void network_begin(duration latency)
{
    usual_delay = latency;
    memset(cuts, 0, sizeof cuts);
}

duration network_delay(void)
{
    return random_between(usual_delay / 2, network_longest_delay());
}

duration network_longest_delay(void)
{
    return usual_delay + usual_delay / 2;
}

bool network_joins(host a, host b)
{
    return cuts[a][b] == 0 && cuts[b][a] == 0;
}

static void add_cuts(host_set these, host_set those, int change)
{
    for (host a = 0; a < HOST_COUNT; a++)
        for (host b = 0; b < HOST_COUNT; b++)
            if (a != b && (these >> a & 1) && (those >> b & 1))
                cuts[a][b] += change;
}

void network_cut(host_set these, host_set those)
{
    add_cuts(these, those, 1);
}

void network_mend(host_set these, host_set those)
{
    add_cuts(these, those, -1);
}
