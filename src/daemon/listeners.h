/* The daemon's listening sockets: those that systemd passed, or else those it is configured with.
 */
#ifndef DAEMON_LISTENERS_H
#define DAEMON_LISTENERS_H

#include "config/config.h"
#include "server/sockets.h"

struct listeners {
    struct socket_set clients;
    struct socket_set http;
    struct socket_set web;
    char advertised[ADDRESS_TEXT_MAX];

    /* An IP address, if `advertised` has this host's name, which others may not know; or empty. */
    char spare[ADDRESS_TEXT_MAX];
};

/* Starts from a zeroed struct. Returns false, having logged why; close it either way. */
bool listeners_open(struct listeners *listeners, const struct config *config);
void listeners_close(struct listeners *listeners);

/* Whether `config` allows every socket that is open. If not, it logs why after `preamble`. */
bool listeners_allowed(const struct listeners *listeners, const struct config *config,
                       const char *preamble);

/* Logs one line for each, with the address that it really has. */
void listeners_announce(const struct listeners *listeners, bool tls);

#endif
