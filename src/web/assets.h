/* The page's files and the OpenAPI description, which are built into the program. */
#ifndef WEB_ASSETS_H
#define WEB_ASSETS_H

#include "web/response.h"

/* Returns false, with `response` untouched, if no file has that path. */
bool assets_serve(struct text path, struct web_response *response);

#endif
