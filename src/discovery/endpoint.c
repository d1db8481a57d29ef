#include "discovery/endpoint.h"

#include <stdio.h>
#include <strings.h>

#include "base/host_port.h"

bool is_one_word(struct text text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] <= ' ' || text.data[i] > '~')
            return false;
    return true;
}

bool endpoint_equal(const struct endpoint *a, const struct endpoint *b)
{
    return a->port == b->port &&
           (a->port == 0 ? strcmp(a->host, b->host) : strcasecmp(a->host, b->host)) == 0;
}

bool endpoint_set(struct endpoint *endpoint, struct text host, struct text port)
{
    uint64_t number;

    if (!text_to_number(port, &number) || number == 0 || number > UINT16_MAX)
        return false;
    if (host.size == 0
            ? endpoint->port == 0
            : host.size > ENDPOINT_HOST_MAX || !is_one_word(host) || text_equal(host, TEXT("?")))
        return false;
    if (host.size > 0)
        (void)text_copy(endpoint->host, sizeof endpoint->host, host);
    endpoint->port = (uint16_t)number;
    return true;
}

bool endpoint_parse(struct endpoint *endpoint, struct text text)
{
    const char *colon = text.size > 0 ? memrchr(text.data, ':', text.size) : NULL;

    if (colon == NULL)
        return false;

    size_t host_size = (size_t)(colon - text.data);
    return endpoint_set(endpoint, (struct text){text.data, host_size},
                        (struct text){colon + 1, text.size - host_size - 1});
}

const char *endpoint_format(const struct endpoint *endpoint, char space[ADDRESS_TEXT_MAX])
{
    if (endpoint->port == 0)
        (void)snprintf(space, ADDRESS_TEXT_MAX, "unix:%s", endpoint->host);
    else
        host_port_format(endpoint->host, endpoint->port, space);
    return space;
}

void endpoint_spell(const struct endpoint *endpoint, char text[ADDRESS_TEXT_MAX + 1])
{
    if (endpoint->port == 0)
        (void)endpoint_format(endpoint, text);
    else
        (void)snprintf(text, ADDRESS_TEXT_MAX + 1, "%s:%u", endpoint->host, endpoint->port);
    for (; *text != '\0'; text++)
        if (!is_one_word((struct text){text, 1}))
            *text = '_';
}
