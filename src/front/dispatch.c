#include "front/dispatch.h"

#include "front/commands.h"
#include "front/local_verbs.h"

/* A web page can make a browser post lines to this port, so none of them may be run. */
static bool is_http(const struct frame *frame)
{
    return (frame->word_count == 3 && text_starts_with(frame->words[2], TEXT("HTTP/"))) ||
           (frame->word_count > 0 && word_is(frame->words[0], "Host:"));
}

/* Returns NULL, with the error in `result`, if there is no such command for this client. */
static const struct command_type *choose_command(struct front_client *client,
                                                 const struct frame *frame, struct result *result)
{
    const struct command_type *command =
        frame->word_count > 0 ? commands_find(frame->words[0]) : NULL;

    if (command == NULL && is_http(frame)) {
        /* Without this head, curl and browsers would not show the error. */
        buffer_add(&client->replies.output,
                   TEXT("HTTP/1.0 400 Bad Request\r\nContent-Type: text/plain\r\n\r\n"));
        result_error(result, ERROR_SYNTAX,
                     "this port speaks picket-protocol(7), not HTTP; the setting web opens one for "
                     "the API and the page, and http one for metrics");
        client_close_input(client, INPUT_DISCARDED);
    } else if (frame->fault != NULL) {
        result_error(result, ERROR_SYNTAX, "%s", frame->fault);
    } else if (frame->word_count == 0) {
        result_error(result, ERROR_SYNTAX, "a verb must follow the tag");
    } else if (command == NULL) {
        commands_refuse(frame->words[0], result);
    } else if (client->account == NULL && !(command->traits & PUBLIC)) {
        result_error(result, ERROR_AUTH, "this daemon has users: send AUTH user secret first");
    } else {
        return command;
    }
    return NULL;
}

static bool is_allowed(const struct account *account, const struct command_type *command,
                       const struct parse *parse)
{
    if ((command->traits & ADMIN) && !account->admin)
        return result_error(parse->error, ERROR_DENIED, "%s needs a user with admin: true",
                            command->name);
    for (size_t i = 0; i < parse->name_count; i++) {
        if (!account_allows(account, parse->names[i]))
            return result_error(parse->error, ERROR_DENIED,
                                "\"%.*s\" is outside the prefixes of user %.*s",
                                EXCERPT(parse->names[i]), TEXT_ARGS(account->name));
    }
    return true;
}

static void send_to_core(struct front_client *client, struct call *call,
                         const struct command_type *command, const struct parse *parse)
{
    struct job *job = &call->relayed.job;
    struct request *request = &job->request;
    char names[LEASE_NAMES_MAX * (LOCK_NAME_MAX + 1)];

    request->verb = command->verb;
    request->names = parse_join_names(parse, names);
    if (client->default_owner != NULL && command->verb != VERB_RENEW &&
        (command->syntax.options & ~parse->given & OPTION_OWNER))
        request->owner = text_of(client->default_owner);
    request_keep_texts(request, &job->texts);
    client_submit(client, call);
}

void dispatch_frame(struct front_client *client, const struct frame *frame)
{
    if (frame->word_count == 0 && frame->tag.size == 0 && frame->fault == NULL)
        return;

    struct call *call = replies_open(&client->replies, frame->framing, frame->tag);
    struct job *job = &call->relayed.job;
    const struct command_type *command = choose_command(client, frame, &job->result);

    if (command == NULL) {
        client_answer(client, call);
        return;
    }

    struct text names[LEASE_NAMES_MAX];
    struct parse parse = {.syntax = &command->syntax,
                          .words = frame->words + 1,
                          .word_count = frame->word_count - 1,
                          .request = &job->request,
                          .error = &job->result,
                          .names = names};

    if (!parse_request(&parse) || !is_allowed(client->account, command, &parse))
        client_answer(client, call);
    else if (command->local != LOCAL_NONE)
        local_verbs_answer(client, call, command->local, &parse);
    else
        send_to_core(client, call, command, &parse);
}

bool dispatch_is_of_holder(const struct frame *frame)
{
    const struct command_type *command =
        frame->word_count > 0 ? commands_find(frame->words[0]) : NULL;

    return command != NULL && command->local == LOCAL_NONE && verb_keeps_a_lease(command->verb);
}
