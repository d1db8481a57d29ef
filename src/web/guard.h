/*
 * Keeps other web sites from using the daemon through a visitor's browser. They have two ways:
 *
 * - A request across sites. Browsers mark each one that could change anything, with Origin, and
 *   nearly all others, with Sec-Fetch-Site. What remains is a GET, whose response they withhold.
 * - DNS rebinding: the site points its own name at the daemon, so the browser sees no other site.
 *   Only Host gives that away. It matters only where no secret is needed, since the site has none.
 *
 * Each check returns false with the refusal.
 */
#ifndef WEB_GUARD_H
#define WEB_GUARD_H

#include "web/request.h"

bool guard_origin(const struct web_request *request, struct web_response *refusal);

/* Passes an IP address, localhost, and the host names in `hosts`, of which each ends with a NUL. */
bool guard_host(const struct web_request *request, struct text hosts, struct web_response *refusal);

#endif
