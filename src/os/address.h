/* Where to listen or connect: host:port, [::1]:port or unix:/path. Nothing here asks DNS. */
#ifndef OS_ADDRESS_H
#define OS_ADDRESS_H

#include <sys/socket.h>

#include "base/limits.h"
#include "base/text.h"

#define ADDRESS_HOST_MAX 253
#define ADDRESS_PATH_MAX 107

/* As the default port of address_parse(): the text must have one of its own. */
#define PORT_REQUIRED (-1)

struct address {
    bool is_unix;
    char host[ADDRESS_HOST_MAX + 1]; /* a name, or an IP address without brackets */
    uint16_t port;
    char path[ADDRESS_PATH_MAX + 1]; /* if is_unix */
};

/* Returns NULL, or a static message that says what is wrong. Port 0 is accepted. */
const char *address_parse(struct address *address, struct text text, int default_port);

/* Writes the form that address_parse() reads, and returns `space`. */
const char *address_format(const struct address *address, char space[ADDRESS_TEXT_MAX]);

bool address_equal(const struct address *a, const struct address *b);

/* True if only this host can reach it: a unix socket, 127.0.0.0/8, ::1 or "localhost". */
bool address_is_loopback(const struct address *address);

/* True for 0.0.0.0 and [::]. */
bool address_is_wildcard(const struct address *address);

/* Converts a unix path or an IP address, and returns its size. Returns 0 for a host name. */
socklen_t address_to_socket(const struct address *address, struct sockaddr_storage *socket);

/* Converts the result of accept() or getsockname(). An unnamed unix socket has an empty path. */
bool address_from_socket(struct address *address, const struct sockaddr *socket, socklen_t size);

#endif
