#include "client/renewer.h"

#include "client/cleanup.h"
#include "client/driver.h"
#include "client/hold.h"
#include "client/notifier.h"
#include "os/clock.h"

static void take_turn(struct picket *client, mono_time now)
{
    mono_time drive_at = client->called_at + DRIVER_LINGER;
    bool unattended = !client->driven && client->resuming == 0 && TAILQ_EMPTY(&client->followers) &&
                      !exchange_is_idle(&client->exchange);

    client->renewer_until = client->tend_at;
    if (unattended && now >= drive_at) {
        client->renewer_drives = true;
        driver_step(client, client->renewer_until);
        client->renewer_drives = false;
    } else {
        if (unattended)
            client->renewer_until = time_min(client->renewer_until, drive_at);
        thread_wait(&client->renewer.wake, &client->mutex, client->renewer_until);
    }
    client->renewer_until = 0;
}

static void *keep(void *argument)
{
    struct picket *client = argument;

    (void)pthread_mutex_lock(&client->mutex);
    while (!client->closing) {
        mono_time now = clock_now();

        if (now >= client->tend_at) {
            client->tend_at = time_min(holds_tend(client, now), cleanups_tend(client, now));
            notifier_wake(client);
        }
        driver_hand_over(client);
        take_turn(client, now);
    }
    (void)pthread_mutex_unlock(&client->mutex);
    return NULL;
}

int renewer_start(struct picket *client)
{
    int error = client->renewer.started ? 0 : thread_start(&client->renewer.thread, keep, client);

    client->renewer.started = error == 0;
    return error;
}
