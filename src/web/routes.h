/* What a request's path and method ask for. */
#ifndef WEB_ROUTES_H
#define WEB_ROUTES_H

#include "front/commands.h"
#include "web/request.h"

/* Returns the verb to run; or NULL, with the response: one of the page's files, or a refusal. */
const struct command_type *routes_choose(const struct web_request *request,
                                         struct web_response *response);

#endif
