/*
 * Spells an HTTP request as a line of picket-protocol(7). It knows which fields are positionals;
 * every other becomes an option as it stands, for the front to judge.
 *
 * Each function returns false with the refusal.
 */
#ifndef WEB_TO_LINE_H
#define WEB_TO_LINE_H

#include "front/commands.h"
#include "web/request.h"

struct line {
    struct buffer text; /* with its newline */
    bool has_wait;
};

/* The fields are those of the query and of the body, which is JSON or a form. */
bool line_from_request(struct line *line, const struct command_type *command,
                       const struct web_request *request, struct web_response *refusal);

/* An AUTH, from the value of an Authorization header. */
bool line_from_credentials(struct line *line, struct text header, struct web_response *refusal);

#endif
