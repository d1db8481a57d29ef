#include "cli/taking.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/display.h"
#include "cli/events.h"
#include "cli/holdings.h"
#include "cli/session.h"
#include "protocol/names.h"

/* Enough for a standby to take over, or for a new namespace to start. */
#define SERVER_TIMEOUT_MIN_MS 1500

#define ENCLOSING_MAX 256

static const int ending_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};

static struct picket_canceller *canceller;
static volatile sig_atomic_t caught;

static void cancel_wait(int number)
{
    caught = number;
    picket_cancel(canceller);
}

static void set_handlers(void (*handler)(int))
{
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++) {
        struct sigaction action;

        sigaction(ending_signals[i], NULL, &action);
        if (action.sa_handler != SIG_IGN)
            sigaction(ending_signals[i], &(struct sigaction){.sa_handler = handler}, NULL);
    }
}

/* "backup.sh@web-1:4711" names the program, the host and the process that an operator can signal.
 */
static const char *default_owner(const struct options *options, char label[OWNER_MAX + 1])
{
    const char *program = options->shell_command;
    char host[65] = "";
    char word[41];

    if (program == NULL)
        program = options->program != NULL ? basename(options->program[0]) : "shell";
    if (!text_copy(word, sizeof word, (struct text){program, strcspn(program, " \t\n;")}) ||
        word[0] == '\0' || label_fault(text_of(word)) != NULL)
        strcpy(word, "picket");
    gethostname(host, sizeof host - 1);
    (void)snprintf(label, OWNER_MAX + 1, "%s@%s:%d", word, host,
                   options->program != NULL ? getpid() : getppid());
    return owner_fault(text_of(label)) == NULL ? label : NULL;
}

/* A daemon that cannot serve still answers STATS, on a connection where nothing else is waiting. */
static bool announce_outage(const struct options *options)
{
    struct picket *client = session_open(options);
    char *stats;
    bool is_there = picket_stats(client, SERVER_TIMEOUT_MIN_MS, &stats) == PICKET_OK;

    if (is_there)
        complain("waiting for %s: %s", options->names[0], picket_last_failure()->message);
    free(stats);
    picket_close(client);
    return is_there;
}

/* Returns false if the failure is not one that waiting could cure. */
static bool announce_wait(const struct options *options)
{
    const char *name = options->names[0];
    const struct picket_failure *failure = picket_last_failure();
    char queue[64] = "";

    if (strcmp(failure->reason, "grace") == 0) {
        complain("waiting for %s: the server is in a grace period for another %s: %s", name,
                 spell_ms(failure->retry_ms).text, grace_advice(failure));
        return true;
    }
    if (failure->result == PICKET_UNAVAILABLE)
        return announce_outage(options);
    if (failure->result != PICKET_BUSY)
        return false;
    if (failure->waiters > 0)
        (void)snprintf(queue, sizeof queue, ", with %s ahead in the queue",
                       spell_count(failure->waiters).text);
    complain("waiting for %s%s%s%s", name, failure->owner[0] != '\0' ? ", held by " : "",
             failure->owner, queue);
    return true;
}

static enum picket_result acquire_aloud(const struct options *options, struct picket *client,
                                        struct picket_acquire_options *request,
                                        struct picket_lock **lock)
{
    int64_t wait_ms = options->wait_ms;

    if (wait_ms > 0 && !options->quiet && isatty(STDERR_FILENO)) {
        mono_time start = picket_now();
        enum picket_result result = picket_acquire(client, options->names[0], request, lock);

        if (result == PICKET_OK || !announce_wait(options))
            return result;
        if (wait_ms != PICKET_FOREVER)
            wait_ms = time_max(wait_ms - (picket_now() - start) / MILLISECOND, 1);
    }
    request->wait_ms = wait_ms;
    return picket_acquire(client, options->names[0], request, lock);
}

/* Whoever gives -n or a short -w does not mean to wait long for an absent server either. */
static int64_t server_timeout_ms(const struct options *options)
{
    if (options->server.timeout_ms > 0 || (options->wait_ms == 0 && !options->no_wait))
        return 0;
    return time_min(time_max(options->wait_ms, SERVER_TIMEOUT_MIN_MS), PICKET_DEFAULT_TIMEOUT_MS);
}

enum picket_result take_lock(const struct options *options, struct picket *client,
                             const struct taking *taking, struct picket_lock **lock)
{
    picket_token enclosing[ENCLOSING_MAX];
    char label[OWNER_MAX + 1];

    canceller = picket_canceller_new(client);
    if (canceller == NULL)
        out_of_memory();
    struct picket_acquire_options request = {
        .ttl_ms = options->ttl_ms,
        .timeout_ms = server_timeout_ms(options),
        .owner = options->owner != NULL || options->token != 0 ? options->owner
                                                               : default_owner(options, label),
        .and_names = options->names + 1,
        .and_count = options->name_count - 1,
        .shared = options->shared,
        .no_watchdog = !taking->watchdog,
        .limit = (uint32_t)options->limit,
        .max_hold_ms = options->max_hold_ms,
        .keep_ms = options->keep_ms,
        .canceller = canceller,
        .on_loss = taking->on_loss,
        .context = taking->context,
        .pin_ms = time_max(options->pin_ms, 0),
        .min_hold_ms = options->min_hold_ms,
        .holding = enclosing,
        .holding_count = holdings_tokens(enclosing, COUNT_OF(enclosing)),
    };

    mono_time start = picket_now();

    set_handlers(cancel_wait);
    enum picket_result result =
        options->token != 0
            ? picket_attach(client, options->names[0], options->token, &request, lock)
            : acquire_aloud(options, client, &request, lock);

    pthread_sigmask(SIG_BLOCK, &taking->block, NULL);
    set_handlers(SIG_DFL);
    picket_canceller_free(canceller);
    if (caught != 0) {
        if (result == PICKET_OK && options->token != 0)
            picket_detach(*lock);
        picket_close(client);
        raise_default(caught);
        exit(128 + caught); /* a container's first process is immune */
    }
    if (result == PICKET_OK && options->verbose)
        complain("getting %s took %s", options->names[0],
                 spell_ms((picket_now() - start) / MILLISECOND).text);
    return result;
}
