#include "web/routes.h"

#include "protocol/words.h"
#include "web/assets.h"
#include "web/guard.h"

#define API_PREFIX TEXT("/v1/")

/* Any other verb may change something, which a GET must never do. */
static const char *const readers[] = {"STATUS", "LIST",  "TOP",   "HISTORY", "MEMBERS", "STATS",
                                      "DOCTOR", "WATCH", "CHECK", "PING",    "AUTH"};

static bool only_reads(const struct command_type *command)
{
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        if (strcmp(command->name, readers[i]) == 0)
            return true;
    }
    return false;
}

/* The rest are about a connection, which HTTP does not promise to keep. */
static bool is_offered(const struct command_type *command)
{
    return command->local == LOCAL_PING || command->local == LOCAL_AUTH ||
           (command->syntax.positionals != TAKES_WORDS && !(command->traits & PUBLIC));
}

static bool is_get(const struct web_request *request)
{
    return web_request_method(request) == HTTP_GET || web_request_method(request) == HTTP_HEAD;
}

static void refuse_method(const struct web_request *request, const char *allow,
                          struct web_response *response)
{
    response_refuse(response, HTTP_STATUS_METHOD_NOT_ALLOWED, ERROR_SYNTAX,
                    "this path does not take %s, only %s",
                    http_method_str(web_request_method(request)), allow);
    response->allow = allow;
}

static const struct command_type *choose_verb(const struct web_request *request, struct text verb,
                                              struct web_response *response)
{
    const struct command_type *command = commands_find(verb);

    if (!guard_origin(request, response))
        return NULL;
    if (command == NULL || !is_offered(command)) {
        response_refuse(response, HTTP_STATUS_NOT_FOUND, ERROR_SYNTAX,
                        "the API has no verb \"%.*s\": it has acquire, renew, release and the "
                        "others in /openapi.json",
                        EXCERPT(verb));
        return NULL;
    }
    if (web_request_method(request) == HTTP_POST || (is_get(request) && only_reads(command)))
        return command;
    refuse_method(request, only_reads(command) ? "GET, HEAD, POST" : "POST", response);
    return NULL;
}

const struct command_type *routes_choose(const struct web_request *request,
                                         struct web_response *response)
{
    struct text path = web_request_path(request);

    if (text_starts_with(path, API_PREFIX))
        return choose_verb(request,
                           (struct text){path.data + API_PREFIX.size, path.size - API_PREFIX.size},
                           response);
    if (!assets_serve(path, response))
        response_refuse(response, HTTP_STATUS_NOT_FOUND, ERROR_SYNTAX,
                        "nothing is here: the page is at /, the API at /v1/VERB, and metrics and "
                        "health checks at the address in the http setting");
    else if (!is_get(request))
        refuse_method(request, "GET, HEAD", response);
    return NULL;
}
