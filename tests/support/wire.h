/*
 * A blocking client, for tests that read as conversations. A reply comes without its line end and
 * lasts until the next one on the same wire.
 *
 * A pattern matches a reply that starts with its words: "LOST" matches "LOST reason=expired", and
 * "OK 12" does not match "OK 123". A star skips any text, as in "ERR SYNTAX*ttl=10s".
 */
#ifndef SUPPORT_WIRE_H
#define SUPPORT_WIRE_H

#include <jansson.h>

#include "support/child.h"

struct wire;

struct wire_tls {
    const char *ca_file; /* NULL: no TLS */
    const char *cert_file;
    const char *key_file;
};

/* `address` is 127.0.0.1:port, [::1]:port or unix:/path. */
struct wire *wire_connect(const char *address);

/* Returns NULL if the connection or the handshake is refused. `tls` may be NULL. */
struct wire *wire_try_connect(const char *address, const struct wire_tls *tls);

/* Starts a child whose standard input and output are the other end of the wire. */
struct wire *wire_to_child(struct child_options options, struct child **child);

/*
 * From now on, the words of each request (double quotes group them) go out as a RESP array, and
 * each reply is flattened to its strings with blanks between them. Returns `wire`.
 */
struct wire *wire_use_resp(struct wire *wire);

/* The first byte of the last RESP reply: '*', '-', '+' and so on. */
char wire_resp_type(const struct wire *wire);

/* Optional. */
void wire_close(struct wire *wire);

/* Ends our side of the stream; replies can still be read. */
void wire_end_input(struct wire *wire);

int wire_socket(const struct wire *wire);

/* Sends bytes as they are. Returns false if the peer has closed. */
bool wire_send(struct wire *wire, struct text bytes);

/* The next reply, or NULL if the peer closes or `limit` passes first. */
const char *wire_receive(struct wire *wire, duration limit);

/* Everything until the peer closes, such as an HTTP response. */
const char *wire_receive_all(struct wire *wire);

/* Sends a request; reads a reply; does both. */
void say(struct wire *wire, const char *format, ...) FORMAT_AT(2);
const char *hear(struct wire *wire);
const char *ask(struct wire *wire, const char *format, ...) FORMAT_AT(2);

/* Like ask() and hear(), but the reply must match. */
const char *expect(struct wire *wire, const char *pattern, const char *format, ...) FORMAT_AT(3);
const char *expect_reply(struct wire *wire, const char *pattern);

/* The connection stays open and says nothing for this long. */
void expect_silence(struct wire *wire, duration time);

/* The peer closes, with no further reply. */
void expect_closed(struct wire *wire);

/* Sends ACQUIRE with these arguments, which must be granted. */
token acquire(struct wire *wire, const char *format, ...) FORMAT_AT(2);

/* The JSON of an OK reply. It lasts until the next ask_json() on this wire. */
json_t *ask_json(struct wire *wire, const char *format, ...) FORMAT_AT(2);

/* Asks for STATUS until exactly `count` requests wait for the lock. */
void await_waiters(struct wire *wire, const char *name, size_t count);

bool reply_matches(const char *reply, const char *pattern);

/* The token of "[@tag] OK token ...", and the number in "key=number". Each must be there. */
token reply_token(const char *reply);
int64_t reply_number(const char *reply, const char *key);

#endif
