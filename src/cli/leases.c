/* The commands that take or change one lease. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/display.h"
#include "cli/holders.h"
#include "cli/session.h"
#include "cli/taking.h"
#include "cli/usage.h"

static json_t *lease_json(const char *name, picket_token number, int64_t remaining_ms,
                          int64_t pin_ms)
{
    json_t *lease = json_pack("{ss sI sI}", "name", name, "token", (json_int_t)number, "ttl_ms",
                              (json_int_t)remaining_ms);

    if (pin_ms > 0)
        json_object_set_new(lease, "pin_ms", json_integer(pin_ms));
    return lease;
}

static int64_t ms_until(picket_time time)
{
    return time_max(time - picket_now(), 0) / MILLISECOND;
}

static void print_grant(const struct options *options, const struct picket_lock *lock)
{
    if (!options->json) {
        printf("%" PRIu64 "\n", picket_lock_token(lock));
        return;
    }
    json_t *grant =
        lease_json(options->names[0], picket_lock_token(lock), ms_until(picket_safe_until(lock)),
                   ms_until(picket_pinned_until(lock)));

    if (picket_lock_slot(lock) >= 0)
        json_object_set_new(grant, "slot", json_integer(picket_lock_slot(lock)));
    print_json(grant);
}

int cli_acquire(const struct options *options)
{
    struct picket *client = session_open(options);
    struct taking taking = {.watchdog = false};
    struct picket_lock *lock;

    sigemptyset(&taking.block);
    sigaddset(&taking.block, SIGPIPE);
    enum picket_result result = take_lock(options, client, &taking, &lock);

    if (result == PICKET_OK) {
        print_grant(options, lock);

        /* A token that nobody has read is released with the client. */
        if (fflush(stdout) == 0 && !ferror(stdout))
            picket_detach(lock);
    }
    return session_close(options, client, result);
}

static void print_remaining(const struct options *options, int64_t remaining_ms, int64_t pin_ms)
{
    if (options->json)
        print_json(lease_json(options->names[0], options->token, remaining_ms, pin_ms));
    else if (!options->quiet && pin_ms > remaining_ms)
        print_line("%s is pinned for another %s", options->names[0], spell_ms(pin_ms).text);
    else if (!options->quiet)
        print_line("%s is held for another %s", options->names[0], spell_ms(remaining_ms).text);
}

int cli_renew(const struct options *options)
{
    struct picket *client = session_open(options);
    struct picket_renew_options renewal = {.ttl_ms = options->ttl_ms,
                                           .owner = options->owner,
                                           .pin_ms = time_max(options->pin_ms, 0),
                                           .unpin = options->pin_ms == 0};
    int64_t remaining_ms, pin_ms;
    enum picket_result result = picket_renew_token_with(client, options->names[0], options->token,
                                                        &renewal, &remaining_ms, &pin_ms);

    if (result == PICKET_OK)
        print_remaining(options, remaining_ms, pin_ms);
    return session_close(options, client, result);
}

int cli_check(const struct options *options)
{
    struct picket *client = session_open(options);
    int64_t remaining_ms;
    enum picket_result result = picket_check_token(client, options->names[0], options->token,
                                                   options->wait_ms, 0, &remaining_ms);

    if (result == PICKET_OK && (options->json || !options->quiet)) {
        json_t *status = holders_ask(client, options->names[0], 0);

        print_remaining(options, remaining_ms,
                        field_number(holder_in(status, options->token), "pin_ms"));
        json_decref(status);
    }
    return session_close(options, client, result);
}

int cli_release(const struct options *options)
{
    struct picket *client = session_open(options);
    enum picket_result result = picket_release_token(client, options->names[0], options->token, 0);

    if (result == PICKET_OK && options->json)
        print_json(
            json_pack("{ss sI}", "name", options->names[0], "token", (json_int_t)options->token));
    return session_close(options, client, result);
}

/* Other readers, or a semaphore's other holders, may remain. */
static void print_revoked_lease(const struct options *options, int64_t ends_in_ms)
{
    if (ends_in_ms > 0)
        print_line("lease %" PRIu64
                   " on %s is revoked: it ends when its holder lets go, or else in %s",
                   options->token, options->names[0], spell_ms(ends_in_ms).text);
    else
        print_line("lease %" PRIu64 " on %s is revoked, and has ended", options->token,
                   options->names[0]);
}

int cli_revoke(const struct options *options)
{
    const char *name = options->names[0];
    struct picket *client = session_open(options);
    int64_t free_in_ms;
    enum picket_result result =
        picket_revoke(client, name, options->token, options->now, 0, &free_in_ms);

    if (result != PICKET_OK)
        return session_close(options, client, result);
    if (options->json)
        print_json(json_pack("{ss sI}", "name", name, "free_in_ms", (json_int_t)free_in_ms));
    else if (options->token != 0)
        print_revoked_lease(options, free_in_ms);
    else if (free_in_ms > 0)
        print_line("%s is revoked: it frees when its holder lets go, or else in %s", name,
                   spell_ms(free_in_ms).text);
    else
        print_line(options->now ? "%s is freed of any holder"
                                : "%s is free: it had no holder, and any minimum hold is lifted",
                   name);
    return session_close(options, client, result);
}

static int end_grace(const struct options *options,
                     enum picket_result (*ask)(struct picket *client, int64_t timeout_ms))
{
    struct picket *client = session_open(options);
    enum picket_result result = ask(client, 0);

    if (result == PICKET_OK && options->json)
        print_json(json_object());
    else if (result == PICKET_OK)
        print_line("The server is granting locks.");
    int status = session_close(options, client, result);

    return result == PICKET_CONFLICT ? EXIT_REFUSED : status;
}

int cli_init(const struct options *options)
{
    return end_grace(options, picket_init);
}

int cli_resume(const struct options *options)
{
    if (!options->force)
        usage_error(options, "ending a grace period early can give a lock two holders; if no "
                             "earlier holder or leader is still running, add --force");
    return end_grace(options, picket_resume);
}
