#include "cli/label.h"

#include <stdlib.h>

#include "cli/holders.h"
#include "cli/session.h"

static void *follow_label(void *argument)
{
    const struct label_watch *watch = argument;
    struct picket_watch_options how = {.wait_ms = PICKET_FOREVER, .canceller = watch->canceller};
    struct picket_watch_state state = {0};

    for (;;) {
        char *report;
        enum picket_result result = picket_watch(watch->client, watch->name, &state, &how, &report);

        if (result == PICKET_UNAVAILABLE)
            continue;
        if (result != PICKET_OK)
            return NULL;
        json_t *status = json_loads(report, 0, NULL);
        const json_t *holder = holder_in(status, picket_lock_token(watch->lock));

        if (holder != NULL)
            picket_note_owner(watch->lock, field_text(holder, "owner"));
        json_decref(status);
        free(report);
    }
}

void label_watch_start(struct label_watch *watch, struct picket *client, struct picket_lock *lock,
                       const char *name)
{
    *watch = (struct label_watch){
        .client = client, .lock = lock, .name = name, .canceller = picket_canceller_new(client)};
    watch->started =
        watch->canceller != NULL && pthread_create(&watch->thread, NULL, follow_label, watch) == 0;
}

void label_watch_stop(struct label_watch *watch)
{
    if (watch->started) {
        picket_cancel(watch->canceller);
        pthread_join(watch->thread, NULL);
    }
    picket_canceller_free(watch->canceller);
    *watch = (struct label_watch){0};
}
