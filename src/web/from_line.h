/* Spells a reply of picket-protocol(7) as an HTTP response. Its fields pass under their own names.
 */
#ifndef WEB_FROM_LINE_H
#define WEB_FROM_LINE_H

#include "web/response.h"

/* `reply` has no newline. */
void response_from_line(struct web_response *response, struct text reply);

#endif
