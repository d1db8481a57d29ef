/*
 * The page and the HTTP API, without I/O.
 *
 * An HTTP connection is one client of the front, to which it speaks picket-protocol(7): a request
 * becomes a line, and the line that answers becomes the response. So verbs, options, users, limits
 * and the replay of requests after a takeover exist only once, and nothing here knows a lock.
 *
 * A connection has one request in hand at a time. A proxy may mix several people's requests on it,
 * so each is judged by its own Authorization header: when that changes, the front gets a new
 * client.
 */
#ifndef WEB_WEB_H
#define WEB_WEB_H

#include "front/front.h"
#include "protocol/errors.h"

struct web;
struct web_client;

/* `wake` is the front's. */
struct web *web_new(struct front *front, void (*wake)(void *context, void *handle), void *context);

/* Free every client first. */
void web_free(struct web *web);

/* The host names to answer to when no secret is needed. It copies them. */
void web_set_hosts(struct web *web, const char *const *hosts, size_t count);

/* Ends connections that are idle or too slow. Returns when it next has work. */
mono_time web_tick(struct web *web, mono_time now);

/* Appends a last response for a connection that is not let in, because of LIMIT or AUTH. */
void web_turn_away(enum error_code code, const char *message, struct buffer *out);

/* These mean what their namesakes in service/service.h do. */
struct web_client *web_client_new(struct web *web, void *handle, const char *peer, mono_time now);
void web_client_free(struct web_client *client, mono_time now);
void web_client_receive(struct web_client *client, struct text bytes, mono_time now);
bool web_client_wants_input(const struct web_client *client);
void web_client_hang_up(struct web_client *client, mono_time now);
void web_client_end_input(struct web_client *client, mono_time now);
struct text web_client_output(struct web_client *client);
void web_client_sent(struct web_client *client, size_t size, mono_time now);
bool web_client_finished(const struct web_client *client);

#endif
