#include "client/wakeup.h"

#include <errno.h>
#include <sys/eventfd.h>

void wake_driver(struct picket *client)
{
    int error = errno;

    (void)eventfd_write(client->doorbell, 1);
    client->rung = true;
    errno = error;
}

void wake_renewer_by(struct picket *client, mono_time when)
{
    if (when >= client->renewer_until)
        return;
    client->renewer_until = when;
    if (!client->renewer_drives)
        (void)pthread_cond_signal(&client->renewer.wake);
    else if (client->driven)
        wake_driver(client);
}

void wake_to_tend_by(struct picket *client, mono_time when)
{
    client->tend_at = time_min(client->tend_at, when);
    wake_renewer_by(client, when);
}
