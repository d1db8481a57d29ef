/* Lets the host treat a client's connection, one that speaks HTTP and a link alike. */
#include <stdlib.h>

#include "base/memory.h"
#include "service/state.h"

/* It has one of the three. */
struct client {
    struct front_client *front;
    struct link *link;
    struct web_client *web;
};

static struct client *wrap(struct front_client *front, struct link *link)
{
    struct client *client = must_allocate(sizeof *client);

    *client = (struct client){front, link, NULL};
    return client;
}

struct client *client_new(struct service *service, void *handle, const char *peer, mono_time now)
{
    return wrap(front_client_new(service->front, handle, peer, now), NULL);
}

struct client *client_new_web(struct service *service, void *handle, const char *peer,
                              mono_time now)
{
    struct client *client = wrap(NULL, NULL);

    client->web = web_client_new(service->web, handle, peer, now);
    return client;
}

struct client *client_new_downlink(struct service *service, void *handle, const char *peer,
                                   mono_time now)
{
    (void)peer;
    return wrap(NULL, links_add_downlink(&service->links, handle, now));
}

struct client *client_new_uplink(struct service *service, void *handle, mono_time now)
{
    return wrap(NULL, links_add_uplink(&service->links, handle, now));
}

void client_free(struct client *client, mono_time now)
{
    if (client->link != NULL)
        link_free(client->link, now);
    else if (client->web != NULL)
        web_client_free(client->web, now);
    else
        front_client_free(client->front, now);
    free(client);
}

void client_receive(struct client *client, struct text bytes, mono_time now)
{
    if (client->link != NULL)
        link_receive(client->link, bytes, now);
    else if (client->web != NULL)
        web_client_receive(client->web, bytes, now);
    else
        front_client_receive(client->front, bytes, now);
}

bool client_wants_input(const struct client *client)
{
    if (client->web != NULL)
        return web_client_wants_input(client->web);
    return client->link != NULL ? link_tunnel(client->link)->closed == NULL
                                : front_client_wants_input(client->front);
}

void client_hang_up(struct client *client, mono_time now)
{
    if (client->web != NULL)
        web_client_hang_up(client->web, now);
    else if (client->link == NULL)
        front_client_hang_up(client->front, now);
}

void client_end_input(struct client *client, mono_time now)
{
    if (client->link != NULL)
        link_end_input(client->link, now);
    else if (client->web != NULL)
        web_client_end_input(client->web, now);
    else
        front_client_end_input(client->front, now);
}

struct text client_output(const struct client *client)
{
    if (client->web != NULL)
        return web_client_output(client->web);
    return client->link != NULL ? buffer_text(&link_tunnel(client->link)->out.wire)
                                : front_client_output(client->front);
}

void client_sent(struct client *client, size_t size, mono_time now)
{
    if (client->link != NULL)
        link_sent(client->link, size, now);
    else if (client->web != NULL)
        web_client_sent(client->web, size, now);
    else
        front_client_sent(client->front, size, now);
}

bool client_finished(const struct client *client)
{
    if (client->web != NULL)
        return web_client_finished(client->web);
    return client->link != NULL ? link_tunnel(client->link)->closed != NULL
                                : front_client_finished(client->front);
}

bool client_is_authenticated_link(const struct client *client)
{
    return client->link != NULL && tunnel_is_authenticated(link_tunnel(client->link));
}
