#include "client/keeper.h"

#include "client/driver.h"
#include "client/errand.h"
#include "client/hold.h"
#include "client/notifier.h"
#include "os/clock.h"

static void take_turn(struct picket *client, mono_time now)
{
    mono_time drive_at = client->called_at + DRIVER_LINGER;
    bool unattended = !client->driven && client->resuming == 0 && TAILQ_EMPTY(&client->followers) &&
                      !exchange_is_idle(&client->exchange);

    client->keeper_until = client->tend_at;
    if (unattended && now >= drive_at) {
        client->keeper_drives = true;
        driver_step(client, client->keeper_until);
        client->keeper_drives = false;
    } else {
        if (unattended)
            client->keeper_until = time_min(client->keeper_until, drive_at);
        thread_wait(&client->keeper.wake, &client->mutex, client->keeper_until);
    }
    client->keeper_until = 0;
}

static void *keep(void *argument)
{
    struct picket *client = argument;

    (void)pthread_mutex_lock(&client->mutex);
    while (!client->closing) {
        mono_time now = clock_now();

        if (now >= client->tend_at) {
            client->tend_at = time_min(holds_tend(client, now), errands_tend(client, now));
            notifier_wake(client);
        }
        driver_hand_over(client);
        take_turn(client, now);
    }
    (void)pthread_mutex_unlock(&client->mutex);
    return NULL;
}

int keeper_start(struct picket *client)
{
    int error = client->keeper.started ? 0 : thread_start(&client->keeper.thread, keep, client);

    client->keeper.started = error == 0;
    return error;
}

void keeper_wake_by(struct picket *client, mono_time when)
{
    if (when >= client->keeper_until)
        return;
    client->keeper_until = when;
    if (!client->keeper_drives)
        (void)pthread_cond_signal(&client->keeper.wake);
    else if (client->driven)
        driver_ring(client);
}

void keeper_tend_by(struct picket *client, mono_time when)
{
    client->tend_at = time_min(client->tend_at, when);
    keeper_wake_by(client, when);
}
