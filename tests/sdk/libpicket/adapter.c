/*
 * Drives libpicket as ../README.md describes. The variables of picket(1) are the command line's
 * business and not the library's, so they are read here.
 */
#include <jansson.h>
#include <picket.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORDS_MAX 64
#define COMMANDS_MAX 1024

struct command {
    char *words[WORDS_MAX]; /* the id, the verb, and the rest */
    size_t count;
    struct picket *client;
    struct picket_canceller *canceller;

    /* For an acquire. Its thread stays, for nested acquires and the release. */
    struct picket_lock *lock;
    sem_t lost;
    sem_t has_mail;
    struct command *mail;
};

static struct command commands[COMMANDS_MAX];
static _Atomic size_t command_count;

static void translate(char *text, const char *from, const char *to)
{
    for (; (text = strpbrk(text, from)) != NULL; text++)
        *text = to[strchr(from, *text) - from];
}

static const char *option(const struct command *command, const char *key, const char *fallback)
{
    size_t size = strlen(key);

    for (size_t i = 2; i < command->count; i++)
        if (strncmp(command->words[i], key, size) == 0 && command->words[i][size] == '=')
            return command->words[i] + size + 1;
    return fallback;
}

static int64_t number(const struct command *command, const char *key)
{
    const char *text = option(command, key, "0");

    return strcmp(text, "forever") == 0 ? PICKET_FOREVER : atoll(text);
}

static bool is(const struct command *command, const char *verb)
{
    return strcmp(command->words[1], verb) == 0;
}

static struct command *find(const char *id)
{
    for (size_t i = command_count; i-- > 0;)
        if (strcmp(commands[i].words[0], id) == 0 &&
            (is(&commands[i], "acquire") || is(&commands[i], "watch")))
            return &commands[i];
    abort();
}

static void answer(const struct command *command, enum picket_result result)
{
    static const char *const names[] = {
        [PICKET_BUSY] = "busy",           [PICKET_LOST] = "lost",
        [PICKET_CANCELLED] = "cancelled", [PICKET_UNAVAILABLE] = "unavailable",
        [PICKET_DENIED] = "denied",       [PICKET_INVALID] = "invalid",
        [PICKET_CONFLICT] = "conflict",   [PICKET_LIMIT] = "limit",
        [PICKET_SYSTEM] = "system",       [PICKET_DEADLOCK] = "deadlock",
    };
    const struct picket_failure *failure = picket_last_failure();
    char details[2048];

    if (result == PICKET_OK) {
        printf("%s ok\n", command->words[0]);
        return;
    }
    snprintf(details, sizeof details, "owner=%s\twaiters=%d\tcycle=%s\treason=%s\tmessage=%s",
             failure->owner, (int)failure->waiters, failure->cycle, failure->reason,
             failure->message);
    translate(details, " \n\t", "~^ ");
    printf("%s %s %s\n", command->words[0], names[result], details);
}

static struct picket *open_client(const struct command *command)
{
    const char *variable = getenv("PICKET_SERVER_TIMEOUT"); /* the suite gives it in ms */
    const char *tls = option(command, "tls", getenv("PICKET_TLS"));
    bool has_secret = option(command, "secret", option(command, "secret_file", NULL)) != NULL;
    struct picket_options options = {
        .servers = option(command, "servers", getenv("PICKET_SERVER")),
        .timeout_ms = atoll(option(command, "timeout_ms", variable != NULL ? variable : "0")),
        .user = option(command, "user", getenv("PICKET_USER")),
        .secret = option(command, "secret", has_secret ? NULL : getenv("PICKET_SECRET")),
        .secret_file =
            option(command, "secret_file", has_secret ? NULL : getenv("PICKET_SECRET_FILE")),
        .tls = tls != NULL && strcmp(tls, "yes") == 0,
        .ca_file = option(command, "ca_file", getenv("PICKET_CA_FILE")),
        .cert_file = option(command, "cert_file", getenv("PICKET_CERT_FILE")),
        .key_file = option(command, "key_file", getenv("PICKET_KEY_FILE")),
    };
    struct picket *client = NULL;

    answer(command, picket_open(&options, &client));
    return client;
}

static void note_loss(struct picket_lock *lock, void *command)
{
    (void)lock;
    sem_post(&((struct command *)command)->lost);
}

static void acquire(struct command *command)
{
    const char *more_names[WORDS_MAX];
    struct picket_acquire_options options = {
        .ttl_ms = number(command, "ttl_ms"),
        .wait_ms = number(command, "wait_ms"),
        .owner = option(command, "owner", NULL),
        .and_names = more_names,
        .shared = option(command, "shared", NULL) != NULL,
        .no_watchdog = option(command, "watchdog", NULL) != NULL,
        .limit = (uint32_t)number(command, "limit"),
        .max_hold_ms = number(command, "max_hold_ms"),
        .keep_ms = number(command, "keep_ms"),
        .min_hold_ms = number(command, "min_hold_ms"),
        .pin_ms = number(command, "pin_ms"),
        .canceller = command->canceller,
        .on_loss = note_loss,
        .context = command,
    };

    for (size_t i = 3; i < command->count; i++)
        if (strncmp(command->words[i], "and=", 4) == 0)
            more_names[options.and_count++] = command->words[i] + 4;

    enum picket_result result =
        picket_acquire(command->client, command->words[2], &options, &command->lock);

    if (result != PICKET_OK) {
        answer(command, result);
        return;
    }
    printf(picket_lock_slot(command->lock) < 0 ? "%s ok token=%lld\n"
                                               : "%s ok token=%lld slot=%d\n",
           command->words[0], (long long)picket_lock_token(command->lock),
           picket_lock_slot(command->lock));
    while (sem_wait(&command->has_mail) == 0 && is(command->mail, "acquire"))
        acquire(command->mail);
    answer(command->mail, picket_release(command->lock, 0));
}

static void watch(struct command *command)
{
    struct picket_watch_options options = {.wait_ms = PICKET_FOREVER,
                                           .canceller = command->canceller};
    struct picket_watch_state state = {0};
    enum picket_result result;
    char *text;

    while ((result = picket_watch(command->client, command->words[2], &state, &options, &text)) ==
           PICKET_OK) {
        json_t *status = json_loads(text, 0, NULL), *holders = json_object_get(status, "holders");
        char owners[2048] = "", *end = owners;

        for (size_t i = 0; i < json_array_size(holders); i++)
            end += sprintf(end, "%s%s", i > 0 ? "," : "",
                           json_string_value(json_object_get(json_array_get(holders, i), "owner")));
        translate(owners, " ", "~");
        printf("%s ok owners=%s\n", command->words[0], owners);
        json_decref(status);
        free(text);
    }
    answer(command, result);
}

static void renew(const struct command *command, struct picket_lock *lock)
{
    struct picket_renew_options options = {
        .ttl_ms = number(command, "ttl_ms"),
        .owner = option(command, "owner", NULL),
        .pin_ms = number(command, "pin_ms"),
        .unpin = strcmp(option(command, "pin_ms", ""), "0") == 0,
    };

    answer(command, picket_renew_with(lock, &options));
}

static void use_lock(const struct command *command, struct command *taker)
{
    if (is(command, "await"))
        sem_wait(&taker->lost);
    if (is(command, "renew")) {
        renew(command, taker->lock);
    } else if (is(command, "detach")) {
        picket_detach(taker->lock);
        answer(command, PICKET_OK);
    } else if (is(command, "cancel")) {
        picket_cancel(taker->canceller);
        answer(command, PICKET_OK);
    } else if (picket_held(taker->lock)) {
        answer(command, PICKET_OK);
    } else {
        printf("%s lost reason=%s\n", command->words[0], picket_loss_reason(taker->lock));
    }
}

static void *run(void *argument)
{
    struct command *command = argument;

    if (is(command, "acquire"))
        acquire(command);
    else if (is(command, "watch"))
        watch(command);
    else
        use_lock(command, find(command->words[2]));
    return NULL;
}

static void dispatch(struct command *command)
{
    const char *block =
        option(command, "inside", is(command, "release") ? command->words[2] : NULL);
    pthread_t thread;

    command->canceller = picket_canceller_new(command->client);
    if (block != NULL) {
        find(block)->mail = command;
        sem_post(&find(block)->has_mail);
    } else if (pthread_create(&thread, NULL, run, command) != 0) {
        abort();
    }
}

static struct command *read_command(void)
{
    struct command *command = &commands[command_count];
    char *line = NULL;
    size_t size = 0;

    if (command_count == COMMANDS_MAX || getline(&line, &size, stdin) < 0)
        return NULL;
    line[strcspn(line, "\n")] = '\0';
    while (line != NULL && command->count < WORDS_MAX)
        translate(command->words[command->count++] = strsep(&line, " "), "~^", " \n");
    sem_init(&command->lost, 0, 0);
    sem_init(&command->has_mail, 0, 0);
    command_count++;
    return command;
}

/* The client is left open at the end of input: no call may be running when it closes. */
int main(void)
{
    struct picket *client = NULL;

    setlinebuf(stdout);
    for (struct command *command; (command = read_command()) != NULL;) {
        command->client = client;
        if (is(command, "open")) {
            client = open_client(command);
        } else if (is(command, "close")) {
            picket_close(client);
            answer(command, PICKET_OK);
        } else {
            dispatch(command);
        }
    }
    _exit(EXIT_SUCCESS);
}
