#include "server/sockets.h"

#include <errno.h>
#include <event2/util.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "os/log.h"

#define BACKLOG INT_MAX /* the kernel lowers it to net.core.somaxconn */
#define UNIX_SOCKET_MODE 0660
#define KEEPALIVE_IDLE_SECONDS 10
#define KEEPALIVE_INTERVAL_SECONDS 5
#define UNACKNOWLEDGED_MILLISECONDS 25000

/* Else the kernel would take megabytes for each client that does not read. */
#define UNSENT_BYTES 32768

static void set_option(int fd, int level, int option, int value)
{
    (void)setsockopt(fd, level, option, &value, sizeof value);
}

static bool add(struct socket_set *set, int fd, bool inherited)
{
    struct listening_socket item = {.fd = fd, .inherited = inherited};
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;

    if (getsockname(fd, (struct sockaddr *)&bound, &size) != 0 ||
        !address_from_socket(&item.address, (struct sockaddr *)&bound, size))
        return false;
    set->items = must_resize(set->items, set->count + 1, sizeof *set->items);
    set->items[set->count++] = item;
    return true;
}

/* Removes the socket file that a killed process left, and never anything else. */
static void remove_dead_socket(const char *path, const struct sockaddr *name, socklen_t size)
{
    struct stat file;

    if (lstat(path, &file) != 0 || !S_ISSOCK(file.st_mode))
        return;

    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return;
    if (connect(probe, name, size) != 0 && errno == ECONNREFUSED)
        (void)unlink(path);
    (void)close(probe);
}

/* Returns 0 or an error number. `path` is NULL for TCP. */
static int listen_at(struct socket_set *set, const struct sockaddr *name, socklen_t size,
                     const char *path)
{
    int fd = socket(name->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return errno;
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (name->sa_family == AF_INET6)
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);
    if (bind(fd, name, size) == 0 && (path == NULL || chmod(path, UNIX_SOCKET_MODE) == 0) &&
        listen(fd, BACKLOG) == 0 && add(set, fd, false))
        return 0;

    int error = errno;
    (void)close(fd);
    return error;
}

static const char *listen_unix(struct socket_set *set, const struct address *address)
{
    struct sockaddr_storage name;
    socklen_t size = address_to_socket(address, &name);

    remove_dead_socket(address->path, (struct sockaddr *)&name, size);

    int error = listen_at(set, (struct sockaddr *)&name, size, address->path);
    return error != 0 ? strerror(error) : NULL;
}

static bool is_repeated(const struct addrinfo *first, const struct addrinfo *entry)
{
    for (; first != entry; first = first->ai_next)
        if (first->ai_addrlen == entry->ai_addrlen &&
            memcmp(first->ai_addr, entry->ai_addr, entry->ai_addrlen) == 0)
            return true;
    return false;
}

static void set_port(struct sockaddr *name, uint16_t port)
{
    if (name->sa_family == AF_INET6)
        ((struct sockaddr_in6 *)(void *)name)->sin6_port = htons(port);
    else
        ((struct sockaddr_in *)(void *)name)->sin_port = htons(port);
}

static const char *listen_tcp(struct socket_set *set, const struct address *address)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    int error = getaddrinfo(address->host, NULL, &hints, &found);

    if (error != 0)
        return gai_strerror(error);

    size_t first = set->count;
    for (const struct addrinfo *entry = found; entry != NULL; entry = entry->ai_next) {
        struct sockaddr_storage name = {0};

        if (is_repeated(found, entry))
            continue;
        memcpy(&name, entry->ai_addr, entry->ai_addrlen);
        set_port((struct sockaddr *)&name,
                 set->count > first ? set->items[first].address.port : address->port);
        error = listen_at(set, (struct sockaddr *)&name, entry->ai_addrlen, NULL);

        /* "localhost" names ::1 even on a host without IPv6. */
        if (error != 0 && error != EADDRNOTAVAIL && error != EAFNOSUPPORT)
            break;
    }
    freeaddrinfo(found);
    if (set->count > first && (error == EADDRNOTAVAIL || error == EAFNOSUPPORT))
        return NULL;
    return error != 0 ? strerror(error) : NULL;
}

bool sockets_listen(struct socket_set *set, const struct address *address)
{
    const char *problem = address->is_unix ? listen_unix(set, address) : listen_tcp(set, address);
    char text[ADDRESS_TEXT_MAX];

    if (problem != NULL)
        log_error("cannot listen on %s: %s", address_format(address, text), problem);
    return problem == NULL;
}

static int get_option(int fd, int level, int option)
{
    int value = 0;
    socklen_t size = sizeof value;

    (void)getsockopt(fd, level, option, &value, &size);
    return value;
}

bool sockets_inherit(struct socket_set *set, int fd)
{
    if (get_option(fd, SOL_SOCKET, SO_TYPE) == SOCK_STREAM &&
        get_option(fd, SOL_SOCKET, SO_ACCEPTCONN) != 0 && evutil_make_socket_nonblocking(fd) == 0 &&
        evutil_make_socket_closeonexec(fd) == 0 && add(set, fd, true))
        return true;
    log_error("inherited descriptor %d is not a listening TCP or unix socket: use ListenStream= "
              "with Accept=no",
              fd);
    return false;
}

void sockets_close(struct socket_set *set)
{
    for (size_t i = 0; i < set->count; i++) {
        const struct listening_socket *item = &set->items[i];

        if (item->address.is_unix && !item->inherited)
            (void)unlink(item->address.path);
        (void)close(item->fd);
    }
    free(set->items);
    *set = (struct socket_set){0};
}

static bool has_wildcard(const struct socket_set *set, int family, uint16_t port)
{
    for (size_t i = 0; i < set->count; i++) {
        const struct listening_socket *item = &set->items[i];

        /* An IPv6 socket from systemd can take IPv4 too. */
        if (address_is_wildcard(&item->address) && item->address.port == port &&
            (get_option(item->fd, SOL_SOCKET, SO_DOMAIN) == family ||
             (family == AF_INET && get_option(item->fd, IPPROTO_IPV6, IPV6_V6ONLY) == 0)))
            return true;
    }
    return false;
}

/* A link-local address means nothing without the name of the other host's interface. */
static bool read_outer_address(const struct ifaddrs *entry, struct address *address)
{
    const struct sockaddr *name = entry->ifa_addr;

    if (name == NULL || (entry->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) != IFF_RUNNING)
        return false;
    if (name->sa_family == AF_INET)
        return address_from_socket(address, name, sizeof(struct sockaddr_in));
    return name->sa_family == AF_INET6 &&
           !IN6_IS_ADDR_LINKLOCAL(&((const struct sockaddr_in6 *)(const void *)name)->sin6_addr) &&
           address_from_socket(address, name, sizeof(struct sockaddr_in6));
}

void sockets_name_outer_address(const struct socket_set *set, uint16_t port,
                                char name[ADDRESS_TEXT_MAX])
{
    struct ifaddrs *all;
    struct address address;

    if (getifaddrs(&all) != 0) {
        log_warning("cannot list this host's addresses, so standbys must resolve its name: %s",
                    strerror(errno));
        return;
    }
    for (const struct ifaddrs *entry = all; entry != NULL; entry = entry->ifa_next) {
        if (read_outer_address(entry, &address) &&
            has_wildcard(set, entry->ifa_addr->sa_family, port)) {
            address.port = port;
            address_format(&address, name);
            break;
        }
    }
    freeifaddrs(all);
}

void socket_tune_tcp(int fd)
{
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_SECONDS);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_SECONDS);
    set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, UNACKNOWLEDGED_MILLISECONDS);
    set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, UNSENT_BYTES);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

void socket_name_peer(int fd, const struct sockaddr_storage *peer, socklen_t size,
                      char name[ADDRESS_TEXT_MAX])
{
    struct address address;
    struct ucred process;
    socklen_t process_size = sizeof process;

    if (peer->ss_family != AF_UNIX &&
        address_from_socket(&address, (const struct sockaddr *)peer, size))
        address_format(&address, name);
    else if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &process, &process_size) == 0)
        (void)snprintf(name, ADDRESS_TEXT_MAX, "unix:pid=%d,uid=%u", process.pid, process.uid);
    else
        (void)snprintf(name, ADDRESS_TEXT_MAX, "unknown");
}
