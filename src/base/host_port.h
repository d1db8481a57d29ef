/* The one spelling of a TCP address, for pure code and for the rest. */
#ifndef BASE_HOST_PORT_H
#define BASE_HOST_PORT_H

#include <stdio.h>
#include <string.h>

#include "base/limits.h"

/* Writes host:port, with an IPv6 address in brackets. */
static inline void host_port_format(const char *host, uint16_t port, char space[ADDRESS_TEXT_MAX])
{
    if (strchr(host, ':') != NULL)
        (void)snprintf(space, ADDRESS_TEXT_MAX, "[%s]:%u", host, port);
    else
        (void)snprintf(space, ADDRESS_TEXT_MAX, "%s:%u", host, port);
}

#endif
