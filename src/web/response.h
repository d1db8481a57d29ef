/* An HTTP response, and its bytes. Every one forbids framing, sniffing and use by other sites. */
#ifndef WEB_RESPONSE_H
#define WEB_RESPONSE_H

#include <http_parser.h>

#include "base/buffer.h"
#include "protocol/errors.h"

#define JSON_TYPE "application/json"

struct web_response {
    enum http_status status;
    const char *type;
    const char *allow; /* the methods to use instead, or NULL */
    bool is_for_page;  /* which asks for a secret itself, so the browser must not */
    struct buffer body;
};

/* Empties it for a new body, which is JSON unless `type` is changed. */
void response_start(struct web_response *response, enum http_status status);

/* Starts it with "error" and "message", and leaves the object open. */
void response_start_error(struct web_response *response, enum http_status status, struct text error,
                          struct text message);

/* Makes it a whole error. The message may hold any bytes from the request. Always returns false. */
bool response_refuse(struct web_response *response, enum http_status status, enum error_code code,
                     const char *format, ...) __attribute__((format(printf, 4, 5)));

void response_write(const struct web_response *response, bool keep_alive, bool with_body,
                    struct buffer *out);

#endif
