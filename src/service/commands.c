/* The table of verbs, and the checks between a request and its command. */
#include "service/commands.h"

#include "service/answer.h"
#include "service/state.h"

enum trait {
    PUBLIC = 1 << 0, /* allowed before AUTH */
    ADMIN = 1 << 1,
    STORED = 1 << 2,   /* needs a leader, and its reply waits for a commit */
    COSTLY = 1 << 3,   /* waits for a later pass if this one has had its share */
    RESUMES = 1 << 4,  /* asks the store to serve before waiting for it */
    UNLISTED = 1 << 5, /* only there for Redis client libraries */
    NO_GRACE = 1 << 6, /* refused during a grace period */
};

struct command {
    const char *verb;
    void (*run)(struct request *request);
    unsigned traits;
    struct syntax syntax;
};

static void command_help(struct request *request);
static void command_resume(struct request *request);
static void command_init(struct request *request);

/* The busiest come first. */
static const struct command commands[] = {
    {"ACQUIRE",
     command_acquire,
     STORED | NO_GRACE,
     {TAKES_NAME,
      OPTION_TTL | OPTION_WAIT | OPTION_OWNER | OPTION_ID | OPTION_KEEP | OPTION_MAX_HOLD |
          OPTION_SHARED | OPTION_LIMIT | OPTION_AND,
      "ACQUIRE name [ttl=30s] [wait=5s|forever] [owner=label] [id=random] [keep=5m] [max_hold=1h] "
      "[shared=yes] [limit=N] [and=name]..."}},
    {"RELEASE", command_release, STORED, {TAKES_NAME_AND_TOKEN, 0, "RELEASE name token"}},
    {"RENEW",
     command_renew,
     STORED,
     {TAKES_NAME_AND_TOKEN, OPTION_TTL | OPTION_KEEP, "RENEW name token [ttl=30s] [keep=5m]"}},
    {"CHECK",
     command_check,
     STORED,
     {TAKES_NAME_AND_TOKEN, OPTION_WAIT, "CHECK name token [wait=5s|forever]"}},
    {"RECLAIM",
     command_reclaim,
     STORED,
     {TAKES_NAME_AND_TOKEN,
      OPTION_OLD_TTL | OPTION_OWNER | OPTION_ID | OPTION_KEEP | OPTION_MAX_HOLD | OPTION_SHARED |
          OPTION_LIMIT | OPTION_SLOT | OPTION_AND,
      "RECLAIM name token [the options of its ACQUIRE, without wait] [slot=N]"}},
    {"CANCEL", command_cancel, COSTLY, {TAKES_WORDS, 0, "CANCEL tag"}},
    {"STATUS", command_status, STORED | COSTLY, {TAKES_NAME, 0, "STATUS name"}},
    {"LIST",
     command_list,
     STORED | COSTLY,
     {TAKES_NOTHING, OPTION_PREFIX | OPTION_CURSOR | OPTION_COUNT,
      "LIST [prefix=text] [cursor=N] [count=N]"}},
    {"TOP", command_top, STORED | COSTLY, {TAKES_NOTHING, OPTION_CURSOR, "TOP [cursor=N]"}},
    {"HISTORY", command_history, STORED | COSTLY, {TAKES_NAME, 0, "HISTORY name"}},
    {"REVOKE",
     command_revoke,
     STORED | ADMIN | COSTLY,
     {TAKES_NAME, OPTION_TOKEN | OPTION_NOW, "REVOKE name [token=N] [now=yes]"}},
    {"RESUME", command_resume, STORED | NO_GRACE | ADMIN | RESUMES, {TAKES_NOTHING, 0, "RESUME"}},
    {"INIT", command_init, STORED | ADMIN, {TAKES_NOTHING, 0, "INIT"}},
    {"STATS", command_stats, COSTLY, {TAKES_NOTHING, 0, "STATS"}},
    {"AUTH", command_auth, PUBLIC, {TAKES_WORDS, 0, "AUTH user secret"}},
    {"PING", command_ping, PUBLIC, {TAKES_WORDS, 0, "PING"}},
    {"HELP", command_help, PUBLIC, {TAKES_WORDS, 0, "HELP [verb]"}},
    {"QUIT", command_quit, PUBLIC, {TAKES_NOTHING, 0, "QUIT"}},
    {"HELLO", command_hello, PUBLIC | UNLISTED, {TAKES_WORDS, 0, "HELLO [2|3 [AUTH user secret]]"}},
    {"CLIENT", command_client, PUBLIC | UNLISTED, {TAKES_WORDS, 0, "CLIENT SETNAME|SETINFO ..."}},
    {"SELECT", command_select, PUBLIC | UNLISTED, {TAKES_WORDS, 0, "SELECT 0"}},
    {"INFO", command_info, PUBLIC | UNLISTED, {TAKES_WORDS, 0, "INFO"}},
};

/* What people who know other lock services try first. */
static const struct {
    const char *tried;
    const char *verb;
} synonyms[] = {
    {"LOCK", "ACQUIRE"},   {"AQUIRE", "ACQUIRE"}, {"SET", "ACQUIRE"},  {"SETNX", "ACQUIRE"},
    {"UNLOCK", "RELEASE"}, {"DEL", "RELEASE"},    {"EXTEND", "RENEW"}, {"REFRESH", "RENEW"},
    {"EXPIRE", "RENEW"},   {"PEXPIRE", "RENEW"},  {"GET", "STATUS"},   {"KEYS", "LIST"},
    {"SCAN", "LIST"},      {"EXIT", "QUIT"},
};

static const struct command *find_command(struct text verb)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (word_is(verb, commands[i].verb))
            return &commands[i];
    }
    return NULL;
}

static void refuse_verb(struct reply *reply, struct text verb)
{
    for (size_t i = 0; i < COUNT_OF(synonyms); i++) {
        if (word_is(verb, synonyms[i].tried)) {
            answer_error(reply, ERROR_SYNTAX, "unknown verb \"%.*s\": did you mean %s?",
                         EXCERPT(verb), synonyms[i].verb);
            return;
        }
    }
    answer_error(reply, ERROR_SYNTAX, "unknown verb \"%.*s\": HELP lists the verbs", EXCERPT(verb));
}

static void command_help(struct request *request)
{
    const struct command *only = request->word_count > 0 ? find_command(request->words[0]) : NULL;
    struct buffer help = {0};

    if (request->word_count > 0 && only == NULL) {
        refuse_verb(request->reply, request->words[0]);
        return;
    }
    for (const struct command *command = commands; command < commands + COUNT_OF(commands);
         command++) {
        if (only != NULL ? command == only : !(command->traits & UNLISTED))
            buffer_printf(&help, "%s; ", command->syntax.usage);
    }
    buffer_add(&help, TEXT("see picket-protocol(7)"));
    answer_ok(request->reply, 1);
    answer_field(request->reply, buffer_text(&help));
    buffer_free(&help);
}

static void command_resume(struct request *request)
{
    answer_simply(request->reply, TEXT("OK"));
}

/* A first start ends through a new claim, so the request waits, and is then run again. */
static void command_init(struct request *request)
{
    struct service *service = request->service;
    struct client *client = request->client;
    const char *objection = request->in_grace ? store_init(service->store, service->now) : NULL;

    if (objection != NULL) {
        answer_error(request->reply, ERROR_CONFLICT,
                     "this namespace is not new: %s; wait for the grace period to end", objection);
    } else if (request->in_grace) {
        service_log(service, LEVEL_INFO, "INIT came from %s, user \"%.*s\"", client->peer,
                    TEXT_ARGS(client->account->name));
        client_block(client, OBSTACLE_TURN, FOREVER);
    } else {
        answer_simply(request->reply, TEXT("OK"));
    }
}

static bool is_allowed(const struct request *request, const struct command *command)
{
    const struct account *account = request->client->account;

    if ((command->traits & ADMIN) && !account->admin)
        return answer_error(request->reply, ERROR_DENIED, "%s needs a user with admin: true",
                            command->verb);
    for (size_t i = 0; i < request->name_count; i++) {
        if (!account_allows(account, request->names[i]))
            return answer_error(request->reply, ERROR_DENIED,
                                "\"%.*s\" is outside the prefixes of user %.*s",
                                EXCERPT(request->names[i]), TEXT_ARGS(account->name));
    }
    return true;
}

static void redirect(struct request *request)
{
    struct store_status status;

    store_status(request->service->store, &status, request->service->now);
    answer_error(request->reply, ERROR_NOTLEADER, "%s is the leader; this daemon is a standby",
                 status.leader);
    /* Redis client libraries cannot follow it, but they do reconnect. */
    if (request->reply->framing == FRAMING_RESP)
        client_close_input(request->client, INPUT_DISCARDED);
}

/*
 * Requests that are read ahead share the first one's timeout. If the input overflowed, the rest of
 * the batch has waited just as long in the socket, so for a while nothing waits again.
 */
static void wait_for_store(struct request *request)
{
    struct client *client = request->client;
    mono_time now = request->service->now;

    if (client->store_deadline == 0 || now >= client->store_deadline + STORE_TIMEOUT) {
        client->store_deadline = now + STORE_TIMEOUT;
        client->overflowed = false;
    }
    if (now < client->store_deadline)
        client_block(client, OBSTACLE_STORE, client->store_deadline);
    else
        answer_unavailable(request->reply);
}

static void ask_to_resume(struct request *request)
{
    struct client *client = request->client;
    struct service *service = request->service;

    if (client->begun || service->stopping || !store_resume(service->store, service->now))
        return;
    client->begun = true;
    service_log(service, LEVEL_INFO, "RESUME came from %s, user \"%.*s\"", client->peer,
                TEXT_ARGS(client->account->name));
}

/* Returns false, having answered or blocked, unless the command can run on the table now. */
static bool reaches_table(struct request *request, const struct command *command)
{
    struct service *service = request->service;
    enum store_state state = service->stopping ? STORE_STOPPED : store_state(service->store);

    if (state == STORE_WAITING) {
        wait_for_store(request);
        return false;
    }
    request->client->store_deadline = 0;
    request->in_grace = state == STORE_GRACE;
    request->now = service_clock(service);
    if (request->in_grace && request->token != 0)
        store_note_trace(service->store);
    if (state == STORE_SERVING || (request->in_grace && !(command->traits & NO_GRACE)))
        return true;
    if (state == STORE_STANDBY)
        redirect(request);
    else
        answer_unavailable(request->reply);
    return false;
}

/* A web page can make a browser post lines to this port, so none of them may be run. */
static bool is_http(const struct frame *frame)
{
    return (frame->word_count == 3 && text_starts_with(frame->words[2], TEXT("HTTP/"))) ||
           (frame->word_count > 0 && word_is(frame->words[0], "Host:"));
}

/* Returns NULL, having written the error, if there is no such command for this client. */
static const struct command *choose_command(struct reply *reply, const struct frame *frame)
{
    const struct command *command = frame->word_count > 0 ? find_command(frame->words[0]) : NULL;

    if (command == NULL && is_http(frame)) {
        answer_error(reply, ERROR_SYNTAX,
                     "this port speaks picket-protocol(7), not HTTP; the http setting opens one "
                     "for metrics");
        client_close_input(reply->client, INPUT_DISCARDED);
    } else if (frame->fault != NULL) {
        answer_error(reply, ERROR_SYNTAX, "%s", frame->fault);
    } else if (frame->word_count == 0) {
        answer_error(reply, ERROR_SYNTAX, "a verb must follow the tag");
    } else if (command == NULL) {
        refuse_verb(reply, frame->words[0]);
    } else if (reply->client->account == NULL && !(command->traits & PUBLIC)) {
        answer_error(reply, ERROR_AUTH, "this daemon has users: send AUTH user secret first");
    } else {
        return command;
    }
    return NULL;
}

/* Returns true if the reply depends on the lock table. */
static bool dispatch(struct reply *reply, const struct command *command, const struct frame *frame)
{
    struct text names[LEASE_NAMES_MAX];
    struct request request = {.service = reply->client->service,
                              .client = reply->client,
                              .reply = reply,
                              .syntax = &command->syntax,
                              .words = frame->words + 1,
                              .word_count = frame->word_count - 1,
                              .names = names};

    if (!request_parse(&request) || !is_allowed(&request, command))
        return false;
    if (command->traits & RESUMES)
        ask_to_resume(&request);
    if ((command->traits & STORED) && !reaches_table(&request, command))
        return false;
    if ((command->traits & COSTLY) && request.service->extra_work >= TURN_WORK) {
        client_block(request.client, OBSTACLE_TURN, FOREVER);
        return false;
    }
    command->run(&request);
    return (command->traits & STORED) != 0;
}

void command_run(struct client *client, const struct frame *frame)
{
    if (frame->word_count == 0 && frame->tag.size == 0 && frame->fault == NULL)
        return;

    struct reply *reply = reply_open(client, frame->framing, frame->tag);
    const struct command *command = choose_command(reply, frame);
    bool needs_commit = command != NULL && dispatch(reply, command, frame);

    if (reply->state != REPLY_OPEN)
        return;
    if (client->obstacle != OBSTACLE_NONE)
        reply_discard(reply);
    else if (needs_commit)
        reply_hold(reply);
    else
        reply_send(reply);
}
