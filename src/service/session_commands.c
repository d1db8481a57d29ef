/* The verbs about the connection itself, including those that Redis client libraries open with. */
#include "service/answer.h"
#include "service/commands.h"
#include "service/state.h"

#define AUTH_PENALTY (250 * MILLISECOND)

/* A failure first blocks the client, and is answered when the request is run again. */
static bool log_in(const struct request *request, struct text user, struct text secret)
{
    struct service *service = request->service;
    struct client *client = request->client;

    if (!accounts_have_users(service->accounts))
        return answer_error(request->reply, ERROR_AUTH, "this daemon has no users: leave out AUTH");
    if (client->begun)
        return answer_error(request->reply, ERROR_AUTH, "wrong user or secret");

    const struct account *account = accounts_log_in(service->accounts, user, secret);

    if (account != NULL) {
        client_set_account(client, account);
        return true;
    }
    /* The name is left out, since people mix it up with the secret. */
    if (throttle_allows(&service->auth_warnings, service->now))
        service_log(service, LEVEL_WARNING, "wrong user or secret from %s", client->peer);
    service->metrics.auth_failures++;
    client->begun = true;
    client_block(client, OBSTACLE_PENALTY, service->now + AUTH_PENALTY);
    return false;
}

void command_auth(struct request *request)
{
    size_t count = request->word_count;

    if (count < 1 || count > 2)
        request_misused(request, "give a user and a secret, in double quotes if it has spaces");
    else if (log_in(request, count == 2 ? request->words[0] : TEXT("default"),
                    request->words[count - 1]))
        answer_simply(request->reply, TEXT("OK"));
}

static void answer_hello(struct reply *reply, char version)
{
    static const char *const facts[] = {"server", "picket",     "version", PICKET_VERSION,
                                        "mode",   "standalone", "role",    "master"};

    buffer_add(&reply->bytes, version == '3' ? TEXT("%7\r\n") : TEXT("*14\r\n"));
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        answer_field(reply, text_of(facts[i]));
    buffer_printf(&reply->bytes, "$5\r\nproto\r\n:%c\r\n$2\r\nid\r\n:0\r\n$7\r\nmodules\r\n*0\r\n",
                  version);
}

void command_hello(struct request *request)
{
    const struct text *words = request->words;
    size_t count = request->word_count;
    struct text version = count > 0 ? words[0] : TEXT("2");
    const struct text *credentials = NULL;

    if (!word_is(version, "2") && !word_is(version, "3")) {
        request_misused(request, "unsupported protocol version");
        return;
    }
    for (size_t i = 1; i < count; i += 2) {
        if (word_is(words[i], "AUTH") && i + 2 < count) {
            credentials = &words[++i];
        } else if (!word_is(words[i], "SETNAME") || i + 1 == count) {
            request_misused(request, "unknown or incomplete option");
            return;
        }
    }
    if (credentials != NULL && !log_in(request, credentials[0], credentials[1]))
        return;
    if (request->reply->framing == FRAMING_RESP)
        answer_hello(request->reply, version.data[0]);
    else
        answer_simply(request->reply, TEXT("OK"));
}

void command_ping(struct request *request)
{
    if (request->word_count == 1 && request->reply->framing == FRAMING_RESP)
        answer_field(request->reply, request->words[0]);
    else
        answer_simply(request->reply, TEXT("PONG"));
}

void command_quit(struct request *request)
{
    answer_simply(request->reply, TEXT("OK"));
    client_close_input(request->client, INPUT_DISCARDED);
}

/* These only label or tune a connection, so there is nothing to do. */
void command_client(struct request *request)
{
    static const char *const harmless[] = {"SETNAME", "SETINFO", "NO-EVICT", "NO-TOUCH",
                                           "MAINT_NOTIFICATIONS"};

    for (size_t i = 0; request->word_count > 0 && i < COUNT_OF(harmless); i++) {
        if (word_is(request->words[0], harmless[i])) {
            answer_simply(request->reply, TEXT("OK"));
            return;
        }
    }
    request_misused(request, "unknown subcommand");
}

void command_select(struct request *request)
{
    if (request->word_count == 1 && word_is(request->words[0], "0"))
        answer_simply(request->reply, TEXT("OK"));
    else
        request_misused(request, "there is only database 0");
}

void command_info(struct request *request)
{
    if (request->reply->framing == FRAMING_RESP)
        answer_field(request->reply, TEXT("# Server\r\npicket_version:" PICKET_VERSION "\r\n"
                                          "redis_mode:standalone\r\nloading:0\r\nrole:master\r\n"));
    else
        answer_simply(request->reply, TEXT("OK"));
}
