#include "os/network.h"

#include <arpa/inet.h>

#define IPV4_BITS 32
#define IPV6_BITS 128

static struct in6_addr map_ipv4(struct in_addr ip)
{
    return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), ip.s_addr}};
}

static bool starts_at(const struct network *network, struct in6_addr ip)
{
    for (unsigned bit = network->bits; bit < IPV6_BITS; bit++)
        ip.s6_addr[bit / 8] &= (uint8_t) ~(0x80U >> bit % 8);
    return IN6_ARE_ADDR_EQUAL(&ip, &network->first);
}

/* Returns how many bits an address of its family has, or zero if it is none. */
static unsigned parse_ip(struct in6_addr *ip, struct text text)
{
    char string[INET6_ADDRSTRLEN];
    struct in_addr v4;

    if (!text_copy(string, sizeof string, text))
        return 0;
    if (inet_pton(AF_INET, string, &v4) != 1)
        return inet_pton(AF_INET6, string, ip) == 1 ? IPV6_BITS : 0;
    *ip = map_ipv4(v4);
    return IPV4_BITS;
}

const char *network_parse(struct network *network, struct text text)
{
    struct text length = text;
    struct text host = text_cut(&length, '/');
    unsigned width = parse_ip(&network->first, host);
    uint64_t bits = width;

    if (width == 0)
        return "write an IP address or a range, such as 10.0.0.7, 10.0.0.0/24 or fd00::/8, with no "
               "host name, port or brackets";
    if (host.size < text.size && (!text_to_number(length, &bits) || bits > width))
        return width == IPV4_BITS ? "the number after the slash must be from 0 to 32"
                                  : "the number after the slash must be from 0 to 128";
    network->bits = IPV6_BITS - width + (unsigned)bits;
    if (!starts_at(network, network->first))
        return "a range must start at its first address, as 10.0.0.0/24 does; for one address, "
               "drop the slash and the number";
    return NULL;
}

bool networks_contain(struct network_list networks, const struct sockaddr_storage *peer)
{
    struct in6_addr ip;

    if (peer->ss_family == AF_INET)
        ip = map_ipv4(((const struct sockaddr_in *)peer)->sin_addr);
    else if (peer->ss_family == AF_INET6)
        ip = ((const struct sockaddr_in6 *)peer)->sin6_addr;
    else
        return false;
    for (size_t i = 0; i < networks.count; i++) {
        const struct network *network = &networks.items[i];

        if (IN6_IS_ADDR_V4MAPPED(&ip) == IN6_IS_ADDR_V4MAPPED(&network->first) &&
            starts_at(network, ip))
            return true;
    }
    return false;
}
