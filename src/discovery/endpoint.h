/* Where a Redis or a Sentinel listens. */
#ifndef DISCOVERY_ENDPOINT_H
#define DISCOVERY_ENDPOINT_H

#include "base/limits.h"
#include "base/text.h"

#define ENDPOINT_HOST_MAX 253

/* The most URLs, or Sentinels, that can be configured. */
#define ENDPOINTS_MAX 16

struct endpoint {
    uint16_t port;                    /* zero for a unix socket */
    char host[ENDPOINT_HOST_MAX + 1]; /* a name, an IP address without brackets, or a path */
};

bool endpoint_equal(const struct endpoint *a, const struct endpoint *b);

/*
 * Reads host:port as Redis spells it, where IPv6 has no brackets. An empty host leaves that of
 * `endpoint` in place. Returns false, having changed nothing, if there is no telling where to
 * connect.
 */
bool endpoint_parse(struct endpoint *endpoint, struct text text);
bool endpoint_set(struct endpoint *endpoint, struct text host, struct text port);

/* Writes it as an operator would, and returns `space`. */
const char *endpoint_format(const struct endpoint *endpoint, char space[ADDRESS_TEXT_MAX]);

/* Writes it as a primary's INFO would list it, in one word. */
void endpoint_spell(const struct endpoint *endpoint, char text[ADDRESS_TEXT_MAX + 1]);

/* Whether it is all printable ASCII, without a blank. */
bool is_one_word(struct text text);

#endif
