#include "front/local_verbs.h"

#include <stdlib.h>

#include "base/memory.h"
#include "front/encode.h"
#include "protocol/names.h"

/* In plain requests. */
#define WAITS_PER_WORK 32
#define STATS_WORK 16

struct exchange {
    struct front_client *client;
    struct call *call;
    struct result *result; /* it starts as a plain OK */
    const struct parse *parse;
    const struct text *words;
    size_t count;
};

static bool is_resp(const struct exchange *exchange)
{
    return exchange->call->framing == FRAMING_RESP;
}

/* For a reply that is no result: the caller appends its bytes. */
static struct buffer *spell(const struct exchange *exchange)
{
    exchange->call->is_spelled = true;
    return &exchange->result->text;
}

/*
 * Logins that wait are all due at the same moment, and the first wrong one puts off the others
 * again. So each is due a little later, and the less so the longer it has waited.
 */
static mono_time turn_to_log_in(mono_time allowed_at, duration waited)
{
    return allowed_at + time_max(MILLISECOND - waited / (10 * MILLISECOND), 0);
}

static bool log_in(const struct exchange *exchange, struct text user, struct text secret)
{
    struct front_client *client = exchange->client;
    struct front *front = client->front;

    if (!users_exist(front->users))
        return result_error(exchange->result, ERROR_AUTH,
                            "this daemon has no users: leave out AUTH");

    mono_time allowed_at = logins_allowed_at(&front->logins, client->peer, user);

    if (front->now < allowed_at) {
        if (client->login_waits_since == 0)
            client->login_waits_since = front->now;
        client_block(client, OBSTACLE_PENALTY,
                     turn_to_log_in(allowed_at, front->now - client->login_waits_since));
        return false;
    }
    client->login_waits_since = 0;

    struct account *account = users_log_in(front->users, user, secret);

    if (account != NULL) {
        client_set_account(client, account);
        return true;
    }
    /* The name is left out, since people mix it up with the secret. */
    if (throttle_allows(&front->auth_warnings, front->now))
        host_log(front->host.log, LEVEL_WARNING, "wrong user or secret from %s", client->peer);
    front->totals.auth_failures++;
    logins_note_failure(&front->logins, client->peer, user, secret, front->now);
    client->penalized = exchange->call;
    client_block(client, OBSTACLE_PENALTY, turn_to_log_in(front->now + LOGIN_PENALTY, 0) + 1);
    return result_error(exchange->result, ERROR_AUTH, "wrong user or secret");
}

static void answer_auth(const struct exchange *exchange)
{
    size_t count = exchange->count;

    if (count < 1 || count > 2)
        parse_misused(exchange->parse,
                      "give a user and a secret, in double quotes if it has spaces");
    else
        log_in(exchange, count == 2 ? exchange->words[0] : TEXT("default"),
               exchange->words[count - 1]);
}

/* Libraries give up if this fails, so whatever is not fit for an owner is cut off. */
static void set_name(struct front_client *client, struct text name)
{
    size_t size = 0;
    size_t step;

    while (size < name.size &&
           (step = label_character_size((struct text){name.data + size, name.size - size})) > 0 &&
           size + step <= OWNER_MAX)
        size += step;
    free(client->default_owner);
    client->default_owner = size > 0 ? memcpy(must_allocate(size + 1), name.data, size) : NULL;
}

static void spell_hello(struct buffer *out, char version)
{
    static const char *const facts[] = {"server", "picket",     "version", PICKET_VERSION,
                                        "mode",   "standalone", "role",    "master"};

    buffer_add(out, version == '3' ? TEXT("%7\r\n") : TEXT("*14\r\n"));
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        encode_string(out, text_of(facts[i]));
    buffer_printf(out, "$5\r\nproto\r\n:%c\r\n$2\r\nid\r\n:0\r\n$7\r\nmodules\r\n*0\r\n", version);
}

static void answer_hello(const struct exchange *exchange)
{
    const struct text *words = exchange->words;
    size_t count = exchange->count;
    struct text version = count > 0 ? words[0] : TEXT("2");
    const struct text *credentials = NULL;
    const struct text *name = NULL;

    if (!word_is(version, "2") && !word_is(version, "3")) {
        parse_misused(exchange->parse, "unsupported protocol version");
        return;
    }
    for (size_t i = 1; i < count; i += 2) {
        if (word_is(words[i], "AUTH") && i + 2 < count) {
            credentials = &words[++i];
        } else if (word_is(words[i], "SETNAME") && i + 1 < count) {
            name = &words[i + 1];
        } else {
            parse_misused(exchange->parse, "unknown or incomplete option");
            return;
        }
    }
    if (credentials != NULL && !log_in(exchange, credentials[0], credentials[1]))
        return;
    if (name != NULL)
        set_name(exchange->client, *name);
    if (is_resp(exchange))
        spell_hello(spell(exchange), version.data[0]);
}

static void answer_ping(const struct exchange *exchange)
{
    if (exchange->count == 1 && is_resp(exchange))
        encode_string(spell(exchange), exchange->words[0]);
    else
        encode_word(spell(exchange), exchange->call->framing, TEXT("PONG"));
}

static void answer_echo(const struct exchange *exchange)
{
    if (exchange->count != 1)
        parse_misused(exchange->parse, "give one word, in double quotes if it has spaces");
    else if (is_resp(exchange))
        encode_string(spell(exchange), exchange->words[0]);
    else if (exchange->words[0].size > 0 && label_fault(exchange->words[0]) != NULL)
        parse_misused(exchange->parse, "a line cannot carry those bytes");
    else
        word_write(spell(exchange), exchange->words[0]);
}

static void answer_help(const struct exchange *exchange)
{
    const struct command_type *only =
        exchange->count > 0 ? commands_find(exchange->words[0]) : NULL;

    if (exchange->count > 0 && only == NULL) {
        commands_refuse(exchange->words[0], exchange->result);
        return;
    }
    exchange->result->kind = RESULT_REPORT;
    commands_describe(only, &exchange->result->text);
}

static void answer_quit(const struct exchange *exchange)
{
    client_close_input(exchange->client, INPUT_DISCARDED);
}

static void answer_client(const struct exchange *exchange)
{
    /* These only label or tune a connection, so there is nothing to do. */
    static const char *const harmless[] = {"SETNAME", "SETINFO", "NO-EVICT", "NO-TOUCH",
                                           "MAINT_NOTIFICATIONS"};

    if (exchange->count == 2 && word_is(exchange->words[0], "SETNAME"))
        set_name(exchange->client, exchange->words[1]);
    for (size_t i = 0; exchange->count > 0 && i < COUNT_OF(harmless); i++) {
        if (word_is(exchange->words[0], harmless[i]))
            return;
    }
    parse_misused(exchange->parse, "unknown subcommand");
}

static void answer_select(const struct exchange *exchange)
{
    if (exchange->count != 1 || !word_is(exchange->words[0], "0"))
        parse_misused(exchange->parse, "there is only database 0");
}

static void answer_info(const struct exchange *exchange)
{
    if (is_resp(exchange))
        encode_string(spell(exchange),
                      TEXT("# Server\r\npicket_version:" PICKET_VERSION "\r\n"
                           "redis_mode:standalone\r\nloading:0\r\nrole:master\r\n"));
}

static void answer_cancel(const struct exchange *exchange)
{
    struct text tag = exchange->count == 1 ? exchange->words[0] : TEXT("");

    if (text_starts_with(tag, TEXT("@")))
        tag = (struct text){tag.data + 1, tag.size - 1};
    if (tag.size == 0)
        parse_misused(exchange->parse, "give the one tag whose wait should end");
    else
        exchange->client->work += client_cancel(exchange->client, tag) / WAITS_PER_WORK;
}

static void answer_stats(const struct exchange *exchange)
{
    const struct front *front = exchange->client->front;

    exchange->result->kind = RESULT_REPORT;
    front->host.stats(front->host.stats_context, &exchange->result->text, front->now);
    exchange->client->work += STATS_WORK;
}

static void answer_doctor(const struct exchange *exchange)
{
    const struct front *front = exchange->client->front;

    exchange->result->kind = RESULT_REPORT;
    front->host.doctor(front->host.stats_context, &exchange->result->text, front->now);
    exchange->client->work += 4 * STATS_WORK;
}

void local_verbs_answer(struct front_client *client, struct call *call, enum local_verb local,
                        const struct parse *parse)
{
    static void (*const answers[])(const struct exchange *exchange) = {
        [LOCAL_CANCEL] = answer_cancel, [LOCAL_STATS] = answer_stats,
        [LOCAL_AUTH] = answer_auth,     [LOCAL_PING] = answer_ping,
        [LOCAL_ECHO] = answer_echo,     [LOCAL_HELP] = answer_help,
        [LOCAL_QUIT] = answer_quit,     [LOCAL_HELLO] = answer_hello,
        [LOCAL_CLIENT] = answer_client, [LOCAL_SELECT] = answer_select,
        [LOCAL_INFO] = answer_info,     [LOCAL_DOCTOR] = answer_doctor,
    };
    struct result *result = &call->relayed.job.result;

    result_reset(result, RESULT_DONE);
    answers[local](
        &(struct exchange){client, call, result, parse, parse->words, parse->word_count});
    if (result->text.failed)
        out_of_memory();
    if (client->obstacle != OBSTACLE_PENALTY) {
        client_answer(client, call);
    } else if (client->penalized != call) {
        /* It has not been looked at, and is read again when its time has come. */
        call->state = CALL_READY;
        replies_forget(call);
    }
}
