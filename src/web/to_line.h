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
    size_t name_size;   /* of the lock's name as it is spelled there, after the verb and a blank */
    bool has_wait;
    bool has_id;
};

/* The fields are those of the query and of the body, which is JSON or a form. */
bool line_from_request(struct line *line, const struct command_type *command,
                       const struct web_request *request, struct web_response *refusal);

/* An AUTH, from the value of an Authorization header. */
bool line_from_credentials(struct line *line, struct text header, struct web_response *refusal);

#endif
