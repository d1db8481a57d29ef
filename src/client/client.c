/* Opening and closing a client, and what becomes of it in a forked child. */
#include "client/client.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "client/binding.h"
#include "client/cleanup.h"
#include "client/failure.h"
#include "client/reentry.h"
#include "client/renewer.h"
#include "client/request.h"
#include "client/wakeup.h"
#include "os/clock.h"
#include "os/files.h"
#include "protocol/names.h"
#include "protocol/words.h"

#define CLOSE_TIMEOUT SECOND

static pthread_mutex_t clients_mutex = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, picket) clients;

const char *picket_version(void)
{
    return PICKET_VERSION;
}

picket_time picket_now(void)
{
    return clock_now();
}

static void set_default_owner(struct picket *client)
{
    char host[65] = "";

    (void)gethostname(host, sizeof host - 1);
    (void)snprintf(client->default_owner, sizeof client->default_owner, "%.40s@%s:%d",
                   program_invocation_short_name, host, getpid());
    make_printable(client->default_owner);
}

/* Sets up all that belongs to threads, of which there are none yet. */
static void init_threads(struct picket *client)
{
    client->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    client->driven = false;
    client->resuming = 0;
    TAILQ_INIT(&client->followers);
    client->renewer = (struct background_thread){.wake = PTHREAD_COND_INITIALIZER};
    client->renewer_drives = false;
    client->renewer_until = 0;
    client->notifier = (struct background_thread){.wake = PTHREAD_COND_INITIALIZER};
    client->notifying = NULL;
    client->notified = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    client->renewal_ended = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    TAILQ_INIT(&client->losses);
}

static void before_fork(void)
{
    struct picket *client;

    (void)pthread_mutex_lock(&clients_mutex);
    LIST_FOREACH (client, &clients, in_process)
        (void)pthread_mutex_lock(&client->mutex);
}

static void after_fork(void)
{
    struct picket *client;

    LIST_FOREACH (client, &clients, in_process)
        (void)pthread_mutex_unlock(&client->mutex);
    (void)pthread_mutex_unlock(&clients_mutex);
}

/* The connection and the locks stay the parent's. The child connects anew if it makes a call. */
static void reset_in_child(struct picket *client)
{
    struct picket_lock *lock;

    exchange_reset(&client->exchange);
    cleanups_drop(client);
    client->watch_count = 0;
    LIST_FOREACH (lock, &client->locks, among_locks) {
        lock->loss = REASON_FORKED;
        lock->awaits_callback = false;
        binding_drop(client, &lock->binding);
        reentry_remove(lock);
    }
    (void)close(client->doorbell);
    init_threads(client);
    set_default_owner(client);
}

static void after_fork_in_child(void)
{
    struct picket *client;

    LIST_FOREACH (client, &clients, in_process)
        reset_in_child(client);
    after_fork();
}

static bool enlist(struct picket *client)
{
    static bool handles_fork;
    bool enlisted;

    (void)pthread_mutex_lock(&clients_mutex);
    if (!handles_fork)
        handles_fork = pthread_atfork(before_fork, after_fork, after_fork_in_child) == 0;
    enlisted = handles_fork;
    if (enlisted)
        LIST_INSERT_HEAD(&clients, client, in_process);
    (void)pthread_mutex_unlock(&clients_mutex);
    return enlisted;
}

static enum picket_result write_login(struct buffer *login, const char *user, const char *secret)
{
    if (!argument_accept("the user's name", lock_name_fault(text_of(user))))
        return PICKET_INVALID;
    if (secret[0] == '\0' || strlen(secret) > SECRET_MAX || strpbrk(secret, "\r\n") != NULL)
        return failure_set(PICKET_INVALID, "a secret is one line of 1 to %d bytes", SECRET_MAX);
    /* With room for all of it, growing leaves no copy behind in freed memory. */
    (void)buffer_reserve(login, 2 * (strlen(user) + strlen(secret)) + sizeof "AUTH \"\" \"\"\n");
    request_start(login, "AUTH", user, 0);
    buffer_add(login, TEXT(" "));
    word_write(login, text_of(secret));
    buffer_add(login, TEXT("\n"));
    return login->failed ? failure_no_memory() : PICKET_OK;
}

static enum picket_result set_login(struct buffer *login, const struct picket_options *options)
{
    int secrets = (options->secret != NULL) + (options->secret_file != NULL);
    enum picket_result result;
    const char *fault;
    char *secret;

    if (options->user == NULL)
        return secrets == 0 ? PICKET_OK : failure_set(PICKET_INVALID, "a secret needs a user");
    if (secrets != 1)
        return failure_set(PICKET_INVALID, "a user needs either a secret or a secret file");
    if (options->secret != NULL)
        return write_login(login, options->user, options->secret);
    if ((secret = secret_read(options->secret_file, &fault)) == NULL)
        return failure_set(PICKET_INVALID, "cannot read the secret from %s: %s",
                           options->secret_file, fault);
    result = write_login(login, options->user, secret);
    secret_free(secret);
    return result;
}

static enum picket_result set_tls(SSL_CTX **context, const struct picket_options *options)
{
    const struct tls_files files = {.cert_file = options->cert_file,
                                    .key_file = options->key_file,
                                    .ca_file = options->ca_file};
    char error[TLS_ERROR_MAX];

    if (!options->tls && files.cert_file == NULL && files.key_file == NULL && files.ca_file == NULL)
        return PICKET_OK;
    /* The renewer may still be renewing while exit() runs its handlers. */
    (void)OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL);
    *context = tls_client_context(&files, error);
    return *context != NULL ? PICKET_OK : failure_set(PICKET_INVALID, "%s", error);
}

static enum picket_result set_up(struct picket *client, const struct picket_options *options)
{
    struct exchange *exchange = &client->exchange;
    int64_t timeout_ms = options->timeout_ms != 0 ? options->timeout_ms : PICKET_DEFAULT_TIMEOUT_MS;
    enum picket_result result;

    client->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    client->tend_at = FOREVER;
    init_threads(client);
    set_default_owner(client);
    if (client->doorbell < 0)
        return failure_set(PICKET_SYSTEM, "cannot create an eventfd: %m");
    if (!argument_wait("timeout_ms", timeout_ms, &client->timeout) ||
        !route_parse(&exchange->route,
                     options->servers != NULL ? options->servers : PICKET_DEFAULT_SERVER))
        return picket_last_failure()->result;
    if ((result = set_login(&exchange->login, options)) != PICKET_OK ||
        (result = set_tls(&exchange->tls, options)) != PICKET_OK)
        return result;
    return exchange_init(exchange) && enlist(client) ? PICKET_OK : failure_no_memory();
}

static void destroy(struct picket *client)
{
    exchange_free(&client->exchange);
    if (client->doorbell >= 0)
        (void)close(client->doorbell);
    (void)pthread_mutex_destroy(&client->mutex);
    free(client);
}

enum picket_result picket_open_sized(const struct picket_options *given, size_t size,
                                     struct picket **client)
{
    struct picket_options options;
    enum picket_result result;

    *client = NULL;
    if (!argument_options(&options, sizeof options, given, size))
        return PICKET_INVALID;
    if ((*client = calloc(1, sizeof **client)) == NULL)
        return failure_no_memory();
    result = set_up(*client, &options);
    if (result != PICKET_OK) {
        destroy(*client);
        *client = NULL;
    }
    return result;
}

static void join(struct picket *client, struct background_thread *background)
{
    if (!background->started)
        return;
    (void)pthread_cond_signal(&background->wake);
    (void)pthread_mutex_unlock(&client->mutex);
    (void)pthread_join(background->thread, NULL);
    (void)pthread_mutex_lock(&client->mutex);
}

static void release_everything(struct picket *client)
{
    const struct route *route = &client->exchange.route;
    mono_time deadline = clock_now() + time_min(client->timeout, CLOSE_TIMEOUT);
    size_t failures_max = route->failures + route->count + 1;
    struct picket_lock *lock;

    while ((lock = LIST_FIRST(&client->locks)) != NULL) {
        hold_end(lock, false);
        if (lock->loss != REASON_FORKED)
            cleanup_release(client, hold_name(lock), lock->token, deadline);
        hold_free(lock);
    }
    while (!LIST_EMPTY(&client->cleanups) && route->failures <= failures_max &&
           clock_now() < deadline)
        driver_step(client, deadline);
    exchange_reset(&client->exchange);
    cleanups_drop(client);
}

void picket_close(struct picket *client)
{
    if (client == NULL)
        return;

    int entry = client_enter(client);

    client->closing = true;
    wake_renewer_by(client, 0);
    join(client, &client->renewer);
    driver_hand_over(client); /* to a callback that may be in a call */
    join(client, &client->notifier);
    release_everything(client);
    client_leave(client, entry);

    (void)pthread_mutex_lock(&clients_mutex);
    LIST_REMOVE(client, in_process);
    (void)pthread_mutex_unlock(&clients_mutex);
    destroy(client);
}
