#ifndef LINK_GREETING_H
#define LINK_GREETING_H

/*
 * A link uses the clients' port, and begins with these bytes. No request, TLS handshake or PROXY
 * header starts with the first. It has its own encryption, so it takes neither TLS nor a header.
 */
#define LINK_GREETING "\x01picket-link 1\n"

#endif
