#include "server/proxy_header.h"

#include <arpa/inet.h>

#include "os/address.h"

#define V1_SIGNATURE "PROXY "
#define V1_LINE_MAX 107

#define V2_SIGNATURE "\r\n\r\n\0\r\nQUIT\n"
#define V2_FIXED_SIZE 16
#define V2_LOCAL 0x20
#define V2_PROXY 0x21
#define V2_TCP4 0x11
#define V2_TCP6 0x21
#define V2_LAST_FAMILY 3
#define V2_LAST_TRANSPORT 2
#define PORT_SIZE ((size_t)2)

static enum proxy_header_state broken(struct proxy_header *header, const char *fault)
{
    header->fault = fault;
    return PROXY_HEADER_BROKEN;
}

static void name_client(struct proxy_header *header, int family, const void *ip, uint16_t port)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    struct address address;

    if (family == AF_INET) {
        memcpy(&v4.sin_addr, ip, sizeof v4.sin_addr);
        (void)address_from_socket(&address, (struct sockaddr *)&v4, sizeof v4);
    } else {
        memcpy(&v6.sin6_addr, ip, sizeof v6.sin6_addr);
        (void)address_from_socket(&address, (struct sockaddr *)&v6, sizeof v6);
    }
    address_format(&address, header->client);
}

static bool read_ip(struct text word, int family, struct in6_addr *ip)
{
    char string[INET6_ADDRSTRLEN];

    return text_copy(string, sizeof string, word) && strlen(string) == word.size &&
           inet_pton(family, string, ip) == 1;
}

static bool read_port(struct text word, uint64_t *port)
{
    return text_to_number(word, port) && *port <= UINT16_MAX;
}

/* `words` are those between the signature and the line's end. */
static enum proxy_header_state read_words(struct proxy_header *header, struct text words)
{
    struct text protocol = text_cut(&words, ' ');
    int family = text_equal(protocol, TEXT("TCP4")) ? AF_INET : AF_INET6;
    struct in6_addr source;
    struct in6_addr destination;
    uint64_t source_port;
    uint64_t destination_port;

    if (text_equal(protocol, TEXT("UNKNOWN")))
        return PROXY_HEADER_COMPLETE;
    if (family != AF_INET && !text_equal(protocol, TEXT("TCP6")))
        return broken(header, "its protocol is not TCP4, TCP6 or UNKNOWN");
    if (!read_ip(text_cut(&words, ' '), family, &source) ||
        !read_ip(text_cut(&words, ' '), family, &destination))
        return broken(header, "it lacks two addresses of its protocol");
    if (!read_port(text_cut(&words, ' '), &source_port) || !read_port(words, &destination_port))
        return broken(header, "it does not end in two ports");
    name_client(header, family, &source, (uint16_t)source_port);
    return PROXY_HEADER_COMPLETE;
}

static enum proxy_header_state read_version_1(struct proxy_header *header, struct text input)
{
    const char *words = input.data + strlen(V1_SIGNATURE);
    const char *end = memchr(input.data, '\n', input.size < V1_LINE_MAX ? input.size : V1_LINE_MAX);

    if (end == NULL)
        return input.size < V1_LINE_MAX ? PROXY_HEADER_PARTIAL
                                        : broken(header, "its line is over 107 bytes long");
    if (end[-1] != '\r')
        return broken(header, "its line does not end in CR LF");
    header->size = (size_t)(end + 1 - input.data);
    return read_words(header, (struct text){words, (size_t)(end - 1 - words)});
}

static uint16_t read_16_bits(const uint8_t *bytes)
{
    return (uint16_t)(bytes[0] << 8 | bytes[1]);
}

/* The body has the two addresses, the two ports, and then extensions, which are skipped. */
static enum proxy_header_state read_body(struct proxy_header *header, uint8_t protocol,
                                         const uint8_t *body)
{
    size_t ip_size = protocol == V2_TCP4 ? sizeof(struct in_addr) : sizeof(struct in6_addr);

    if (protocol >> 4 > V2_LAST_FAMILY || (protocol & 0xf) > V2_LAST_TRANSPORT)
        return broken(header, "its protocol is unknown");
    if (protocol != V2_TCP4 && protocol != V2_TCP6)
        return PROXY_HEADER_COMPLETE;
    if (header->size < V2_FIXED_SIZE + 2 * (ip_size + PORT_SIZE))
        return broken(header, "it is too short for its addresses");
    name_client(header, protocol == V2_TCP4 ? AF_INET : AF_INET6, body,
                read_16_bits(body + 2 * ip_size));
    return PROXY_HEADER_COMPLETE;
}

static enum proxy_header_state read_version_2(struct proxy_header *header, struct text input)
{
    if (input.size < V2_FIXED_SIZE)
        return PROXY_HEADER_PARTIAL;

    const uint8_t *fields = (const uint8_t *)input.data + TEXT(V2_SIGNATURE).size;
    uint8_t command = fields[0];
    uint8_t protocol = fields[1];

    header->size = V2_FIXED_SIZE + (size_t)read_16_bits(fields + 2);
    if (command != V2_LOCAL && command != V2_PROXY)
        return broken(header, "its version or command is unknown");
    if (header->size > PROXY_HEADER_MAX)
        return broken(header, "it is over 4096 bytes long");
    if (input.size < header->size)
        return PROXY_HEADER_PARTIAL;
    return command == V2_LOCAL ? PROXY_HEADER_COMPLETE : read_body(header, protocol, fields + 4);
}

enum proxy_header_state proxy_header_read(struct proxy_header *header, struct text input)
{
    *header = (struct proxy_header){0};
    if (text_starts_with(input, TEXT(V1_SIGNATURE)))
        return read_version_1(header, input);
    if (text_starts_with(input, TEXT(V2_SIGNATURE)))
        return read_version_2(header, input);
    if (text_starts_with(TEXT(V1_SIGNATURE), input) || text_starts_with(TEXT(V2_SIGNATURE), input))
        return PROXY_HEADER_UNDECIDED;
    return PROXY_HEADER_ABSENT;
}
