#include "os/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <strings.h>
#include <sys/un.h>

#include "base/host_port.h"

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

union socket_address {
    struct sockaddr_storage storage;
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
};

static const char *parse_path(struct address *address, struct text path)
{
    address->is_unix = true;
    if (text_starts_with(path, TEXT("///")))
        path = (struct text){path.data + 2, path.size - 2};
    if (path.size == 0)
        return "the socket's path is missing: write unix:/path";
    if (!text_copy(address->path, sizeof address->path, path))
        return "a socket's path can be at most 107 bytes long";
    return NULL;
}

static const char *parse_port(struct address *address, struct text rest, int default_port)
{
    uint64_t port = (uint64_t)default_port;

    if (rest.size == 0 && default_port == PORT_REQUIRED)
        return "the port is missing: write host:port";
    if (rest.size > 0 &&
        (rest.data[0] != ':' ||
         !text_to_number((struct text){rest.data + 1, rest.size - 1}, &port) || port > UINT16_MAX))
        return "the port must be a number from 0 to 65535";
    address->port = (uint16_t)port;
    return NULL;
}

static const char *parse_bracketed(struct address *address, struct text text, int default_port)
{
    struct text rest = {text.data + 1, text.size - 1};
    struct text host = text_cut(&rest, ']');
    union socket_address socket;

    if (host.size == text.size - 1 || !text_copy(address->host, sizeof address->host, host) ||
        address_to_socket(address, &socket.storage) == 0 || socket.any.sa_family != AF_INET6)
        return "brackets must hold an IPv6 address, as in [::1]:7440";
    return parse_port(address, rest, default_port);
}

static const char *parse_named(struct address *address, struct text text, int default_port)
{
    struct text rest = text;
    struct text host = text_cut(&rest, ':');
    struct in_addr ip;

    if (text_starts_with(rest, TEXT("//")))
        return "write host:port, not a URL";
    if (memchr(rest.data, ':', rest.size) != NULL)
        return "an IPv6 address needs brackets, as in [::1]:7440";
    if (host.size == 0)
        return "the host is missing: write host:port, as in 127.0.0.1:7440";
    if (host.data[0] == '/')
        return "a socket's path needs a prefix: write unix:/path";
    if (!text_copy(address->host, sizeof address->host, host) ||
        strspn(address->host, HOST_CHARACTERS) != host.size)
        return "the host is neither a name nor an IP address";
    /* The resolver would take a lone port, or 127.1, for an address. */
    if (strspn(address->host, "0123456789.") == host.size &&
        inet_pton(AF_INET, address->host, &ip) != 1)
        return "the host is not a whole IP address: write host:port, as in 127.0.0.1:7440";
    return parse_port(address, (struct text){text.data + host.size, text.size - host.size},
                      default_port);
}

const char *address_parse(struct address *address, struct text text, int default_port)
{
    struct text prefix = TEXT("unix:");

    *address = (struct address){0};
    if (text.size == 0)
        return "the address is empty";
    for (size_t i = 0; i < text.size; i++)
        if ((unsigned char)text.data[i] < ' ' || text.data[i] == '\x7f')
            return "an address cannot hold control characters";
    if (text_starts_with(text, prefix))
        return parse_path(address, (struct text){text.data + prefix.size, text.size - prefix.size});
    if (text.data[0] == '[')
        return parse_bracketed(address, text, default_port);
    return parse_named(address, text, default_port);
}

const char *address_format(const struct address *address, char space[ADDRESS_TEXT_MAX])
{
    if (address->is_unix)
        (void)snprintf(space, ADDRESS_TEXT_MAX, "unix:%s", address->path);
    else
        host_port_format(address->host, address->port, space);
    return space;
}

bool address_equal(const struct address *a, const struct address *b)
{
    if (a->is_unix || b->is_unix)
        return a->is_unix == b->is_unix && strcmp(a->path, b->path) == 0;
    return a->port == b->port && strcasecmp(a->host, b->host) == 0;
}

/* Gives an IP address as IPv6, mapping IPv4 into it. */
static bool to_ip(const struct address *address, struct in6_addr *ip)
{
    union socket_address socket;

    if (address->is_unix || address_to_socket(address, &socket.storage) == 0)
        return false;
    if (socket.any.sa_family == AF_INET6)
        *ip = socket.v6.sin6_addr;
    else
        *ip = (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), socket.v4.sin_addr.s_addr}};
    return true;
}

bool address_is_loopback(const struct address *address)
{
    struct in6_addr ip;

    if (!to_ip(address, &ip))
        return address->is_unix || strcasecmp(address->host, "localhost") == 0;
    return IN6_IS_ADDR_LOOPBACK(&ip) ||
           (IN6_IS_ADDR_V4MAPPED(&ip) && ip.s6_addr[12] == IN_LOOPBACKNET);
}

bool address_is_wildcard(const struct address *address)
{
    struct in6_addr ip;

    return to_ip(address, &ip) &&
           (IN6_IS_ADDR_UNSPECIFIED(&ip) || (IN6_IS_ADDR_V4MAPPED(&ip) && ip.s6_addr32[3] == 0));
}

socklen_t address_to_socket(const struct address *address, struct sockaddr_storage *socket)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    union socket_address result = {0};
    struct addrinfo *found;
    socklen_t size = sizeof result.local;

    if (address->is_unix) {
        result.local.sun_family = AF_UNIX;
        memcpy(result.local.sun_path, address->path, sizeof address->path);
    } else {
        if (getaddrinfo(address->host, NULL, &hints, &found) != 0)
            return 0;
        size = found->ai_addrlen;
        memcpy(&result, found->ai_addr, size);
        freeaddrinfo(found);
        if (result.any.sa_family == AF_INET6)
            result.v6.sin6_port = htons(address->port);
        else
            result.v4.sin_port = htons(address->port);
    }
    *socket = result.storage;
    return size;
}

bool address_from_socket(struct address *address, const struct sockaddr *socket, socklen_t size)
{
    union socket_address given = {0};
    const struct in6_addr *ip = &given.v6.sin6_addr;

    *address = (struct address){0};
    memcpy(&given, socket, size < sizeof given ? size : sizeof given);
    switch (given.any.sa_family) {
    case AF_UNIX:
        address->is_unix = true;
        memcpy(address->path, given.local.sun_path, ADDRESS_PATH_MAX);
        return true;
    case AF_INET:
        address->port = ntohs(given.v4.sin_port);
        return inet_ntop(AF_INET, &given.v4.sin_addr, address->host, sizeof address->host) != NULL;
    case AF_INET6:
        address->port = ntohs(given.v6.sin6_port);
        if (IN6_IS_ADDR_V4MAPPED(ip))
            return inet_ntop(AF_INET, &ip->s6_addr[12], address->host, sizeof address->host) !=
                   NULL;
        return inet_ntop(AF_INET6, ip, address->host, sizeof address->host) != NULL;
    default:
        return false;
    }
}
