#include "client/route.h"

#include <stdlib.h>

#include "client/failure.h"
#include "os/random.h"

#define DEFAULT_PORT 7440
#define FIRST_PAUSE (10 * MILLISECOND)
#define PAUSE_DOUBLINGS 4

static struct text trim(struct text text)
{
    while (text.size > 0 && text.data[0] == ' ')
        text = (struct text){text.data + 1, text.size - 1};
    while (text.size > 0 && text.data[text.size - 1] == ' ')
        text.size--;
    return text;
}

bool route_parse(struct route *route, const char *list)
{
    struct text rest = text_of(list);

    *route = (struct route){.count = 1};
    for (size_t i = 0; i < rest.size; i++)
        route->count += list[i] == ',';
    if (route->count > SERVERS_MAX) {
        (void)failure_set(PICKET_INVALID, "at most %d servers can be listed", SERVERS_MAX);
        return false;
    }
    route->servers = calloc(route->count, sizeof *route->servers);
    if (route->servers == NULL) {
        (void)failure_no_memory();
        return false;
    }
    for (size_t i = 0; i < route->count; i++) {
        struct text item = trim(text_cut(&rest, ','));
        const char *fault = address_parse(&route->servers[i].address, item, DEFAULT_PORT);

        /* A URL may hold a secret, so it is not repeated. */
        if (fault != NULL && strchr(list, '@') != NULL) {
            (void)failure_set(PICKET_INVALID, "bad server: give host:port or unix:path, and a "
                                              "user and a secret separately");
            return false;
        }
        if (fault != NULL) {
            (void)failure_set(PICKET_INVALID, "bad server \"%.*s\": %s", TEXT_ARGS(item), fault);
            return false;
        }
    }
    return true;
}

void route_free(struct route *route)
{
    free(route->servers);
}

struct route_entry *route_current(struct route *route)
{
    return route->redirected ? &route->leader : &route->servers[route->index];
}

bool route_has_choice(const struct route *route)
{
    return route->count > 1 || route->redirected;
}

duration route_move_on(struct route *route, const struct address *leader)
{
    struct route_entry *left = route_current(route);

    left->turn++;
    /* Following one redirection at most, so that two stale standbys cannot trap the client. */
    route->redirected = leader != NULL && !route->redirected;
    if (route->redirected) {
        route->leader.address = *leader;
    } else {
        route->index = (route->index + 1) % route->count;
        if (address_equal(&route->servers[route->index].address, &left->address))
            route->index = (route->index + 1) % route->count;
    }
    return ++route->failures % (route->count + 1) == 0 ? route_pause(route) : 0;
}

duration route_pause(struct route *route)
{
    duration longest = FIRST_PAUSE << route->pauses;
    uint32_t jitter = 0;

    if (route->pauses < PAUSE_DOUBLINGS)
        route->pauses++;
    return random_fill(&jitter, sizeof jitter) ? longest - jitter % (longest / 2) : longest;
}

void route_served(struct route *route)
{
    route->failures = 0;
    route->pauses = 0;
}
