/* What the first bytes of an accepted connection make of it. Nothing here does I/O. */
#ifndef SERVER_OPENING_H
#define SERVER_OPENING_H

#include "server/proxy_header.h"

/* This many bytes always decide. */
#define OPENING_MAX PROXY_HEADER_MAX

enum opening_kind {
    OPENING_UNDECIDED,
    OPENING_CLIENT, /* requests, or TLS */
    OPENING_LINK,   /* from a standby, which sends neither a header nor TLS */
    OPENING_HEADER, /* what follows the header is another opening */
    OPENING_FORBIDDEN,
};

struct opening {
    enum opening_kind kind;
    struct proxy_header header;
    const char *why; /* if FORBIDDEN: static, and continued by header.fault if there is one */
};

/* `owes_header`: the peer is a trusted proxy. `ended`: no more input will come, so it must decide.
 */
void opening_read(struct opening *opening, struct text input, bool owes_header, bool ended);

#endif
