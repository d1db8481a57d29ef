#include "client/lookup.h"

#include <errno.h>
#include <netdb.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "client/threads.h"

struct lookup {
    atomic_int users;
    atomic_int status; /* of getaddrinfo(); storing it publishes `found` */
    int ended;
    struct address address;
    struct endpoints found;
};

static void *resolve(void *argument)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct lookup *lookup = argument;
    struct endpoints *found = &lookup->found;
    struct addrinfo *list;
    char port[sizeof "65535"];
    int status;

    (void)snprintf(port, sizeof port, "%u", lookup->address.port);
    status = getaddrinfo(lookup->address.host, port, &hints, &list);
    if (status == 0) {
        for (const struct addrinfo *at = list; at != NULL && found->count < ENDPOINTS_MAX;
             at = at->ai_next) {
            memcpy(&found->each[found->count].address, at->ai_addr, at->ai_addrlen);
            found->each[found->count++].size = at->ai_addrlen;
        }
        freeaddrinfo(list);
    }
    lookup->status = status;
    (void)eventfd_write(lookup->ended, 1);
    lookup_free(lookup);
    return NULL;
}

struct lookup *lookup_start(const struct address *address)
{
    struct lookup *lookup = malloc(sizeof *lookup);
    pthread_t thread;
    int error;

    if (lookup == NULL)
        return NULL;
    *lookup = (struct lookup){.users = 2, .status = EAI_AGAIN, .address = *address};
    lookup->ended = eventfd(0, EFD_CLOEXEC);
    if (lookup->ended < 0) {
        error = errno;
    } else if ((error = thread_start(&thread, resolve, lookup)) == 0) {
        (void)pthread_detach(thread);
        return lookup;
    } else {
        (void)close(lookup->ended);
    }
    free(lookup);
    errno = error;
    return NULL;
}

int lookup_descriptor(const struct lookup *lookup)
{
    return lookup->ended;
}

const char *lookup_result(struct lookup *lookup, struct endpoints *found)
{
    int status = lookup->status;

    if (status != 0)
        return gai_strerror(status);
    *found = lookup->found;
    return NULL;
}

void lookup_free(struct lookup *lookup)
{
    if (lookup == NULL || --lookup->users > 0)
        return;
    (void)close(lookup->ended);
    free(lookup);
}
