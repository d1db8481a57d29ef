#include "client/binding.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct binding {
    uint64_t connection;
    int socket;
    size_t shares;
};

static struct binding *binding_new(const struct exchange *exchange)
{
    int socket = fcntl(exchange->channel.transport.fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    struct binding *binding = socket >= 0 ? malloc(sizeof *binding) : NULL;

    if (binding != NULL)
        *binding = (struct binding){exchange->connection, socket, 0};
    else if (socket >= 0)
        (void)close(socket);
    return binding;
}

struct binding *binding_share(struct picket *client)
{
    if (client->binding == NULL || client->binding->connection != client->exchange.connection)
        client->binding = binding_new(&client->exchange);
    if (client->binding != NULL)
        client->binding->shares++;
    return client->binding;
}

void binding_drop(struct picket *client, struct binding **binding)
{
    struct binding *dropped = *binding;

    *binding = NULL;
    if (dropped == NULL || --dropped->shares > 0)
        return;
    if (client->binding == dropped)
        client->binding = NULL;
    (void)close(dropped->socket);
    free(dropped);
}
