/* Shared by the fixtures, and not for tests. */
#ifndef SUPPORT_INTERNAL_H
#define SUPPORT_INTERNAL_H

#include <hiredis/hiredis.h>
#include <jansson.h>
#include <netinet/in.h>
#include <stdarg.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "support/fixture.h"

/* Zeroed memory that lasts until exit. */
void *fixture_allocate(size_t size) __attribute__((returns_nonnull));

/* The caller frees the result. */
char *format_arguments(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0), returns_nonnull));

/* Sets `result` to the formatted "..." that follows `format`. The caller frees it. */
#define FORMAT_REST(result, format)                                                                \
    do {                                                                                           \
        va_list rest_;                                                                             \
        va_start(rest_, format);                                                                   \
        (result) = format_arguments(format, rest_);                                                \
        va_end(rest_);                                                                             \
    } while (0)

/* The buffer's content as a C string, until the buffer next changes. */
const char *string_in(struct buffer *buffer);

/* Replaces the buffer's content with the file's, and returns it. A missing file is empty. */
const char *load_file(struct buffer *buffer, const char *path);

/* The directory that holds the scratch directory of each process. */
const char *scratch_root(void);
void remove_tree(const char *path);

struct sockaddr_in loopback_address(int port);

/* Returns false if `limit` passes first. */
bool await_readable(int fd, duration limit);

/* Adds the strings and numbers of a reply, however nested. */
void flatten_reply(struct buffer *into, const redisReply *reply, struct text separator);

/* Whether the peer is known to have closed the connection. */
struct wire;
bool wire_is_closed(const struct wire *wire);

/* Sends one request in the wire's framing. Returns false if the peer has closed. */
bool wire_request(struct wire *wire, const char *request);

/* Parses the JSON that ends an OK reply, and keeps it until the next call. */
json_t *wire_keep_json(struct wire *wire, const char *reply);

/* Waits until every thread of the process has stopped or died. */
void pid_freeze(pid_t pid);
void pid_kill_tree(pid_t pid);

#endif
