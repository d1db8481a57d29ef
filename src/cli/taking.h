/* Waiting for a lock, as `run` and `acquire` both do, or attaching to the one that --token names.
 */
#ifndef CLI_TAKING_H
#define CLI_TAKING_H

#include <signal.h>

#include "cli/options.h"

struct taking {
    bool watchdog;
    picket_loss_callback *on_loss;
    void *context;
    sigset_t block; /* these are blocked from the grant on */
};

/*
 * On a terminal, it says whom it waits for. A signal that ends processes ends this one too, but
 * only after a grant that crossed with it has been given back.
 */
enum picket_result take_lock(const struct options *options, struct picket *client,
                             const struct taking *taking, struct picket_lock **lock);

#endif
