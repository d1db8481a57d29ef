/* Ranges of IP addresses, such as 10.0.0.0/24 or fd00::/8. */
#ifndef OS_NETWORK_H
#define OS_NETWORK_H

#include <netinet/in.h>
#include <sys/socket.h>

#include "base/text.h"

struct network {
    struct in6_addr first; /* IPv4 is mapped into IPv6 */
    unsigned bits;         /* of all 128 */
};

struct network_list {
    const struct network *items;
    size_t count;
};

/* Reads a range or a single address. Returns NULL, or a static message that says what is wrong. */
const char *network_parse(struct network *network, struct text text);

/* No IPv6 range holds an IPv4 peer, and no range holds the peer of a unix socket. */
bool networks_contain(struct network_list networks, const struct sockaddr_storage *peer);

#endif
