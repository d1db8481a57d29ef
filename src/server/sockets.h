/* Listening sockets, and the options and names of the connections that they accept. */
#ifndef SERVER_SOCKETS_H
#define SERVER_SOCKETS_H

#include "os/address.h"

struct listening_socket {
    int fd;                 /* non-blocking, and closed on exec */
    struct address address; /* as bound, so never with port 0 */
    bool inherited;
};

/* Zeroed, it is empty. */
struct socket_set {
    struct listening_socket *items;
    size_t count;
};

/* Listens on `address`, or on each address of a host name. Returns false, having logged why. */
bool sockets_listen(struct socket_set *set, const struct address *address);

/* Takes over a socket that a service manager opened. Returns false, having logged why. */
bool sockets_inherit(struct socket_set *set, int fd);

/* Empties the set. An inherited socket goes on queueing connections for the next process. */
void sockets_close(struct socket_set *set);

/* Writes this host's first address beyond loopback that a wildcard socket takes, if it has one. */
void sockets_name_outer_address(const struct socket_set *set, uint16_t port,
                                char name[ADDRESS_TEXT_MAX]);

/* Sends small replies at once, and notices within half a minute that the peer's host is gone. */
void socket_tune_tcp(int fd);

/* A TCP peer's address, or the process and user at the other end of a unix socket. */
void socket_name_peer(int fd, const struct sockaddr_storage *peer, socklen_t size,
                      char name[ADDRESS_TEXT_MAX]);

#endif
