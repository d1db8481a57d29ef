/* Collects one HTTP request from a stream, within fixed limits. http-parser knows the syntax. */
#ifndef WEB_REQUEST_H
#define WEB_REQUEST_H

#include "web/response.h"

#define WEB_HEAD_MAX 16384
#define WEB_BODY_MAX 65536

/* What is kept of a request. One that is absent is empty. */
enum part {
    PART_TARGET,
    PART_BODY,
    PART_HOST,
    PART_ORIGIN,
    PART_FETCH_SITE,
    PART_AUTHORIZATION,
    PART_EXPECT,
    PART_COUNT,
};

enum request_state {
    REQUEST_PARTIAL,
    REQUEST_AWAITS_CONTINUE, /* partial, and its sender wants "100 Continue" first */
    REQUEST_COMPLETE,
    REQUEST_REFUSED, /* the start of the next one cannot be known */
};

struct web_request {
    http_parser parser;
    enum request_state state;
    bool has_begun;
    bool keep_alive;
    struct web_response *refusal; /* during a read */

    /* The header in hand, whose name and value may each come in pieces. */
    char name[16];
    size_t name_size;
    bool is_in_value;
    enum part part; /* PART_COUNT if it is of no interest */

    struct buffer bytes;
    struct span {
        uint32_t start;
        uint32_t size;
    } parts[PART_COUNT];
};

/* Makes it ready for the next request. The first time, it must be zeroed. */
void web_request_reset(struct web_request *request);
void web_request_free(struct web_request *request);

/* Takes bytes off `input`, which is not empty, up to the request's end. */
enum request_state web_request_read(struct web_request *request, struct text *input,
                                    struct web_response *refusal);

/* These last until the request next changes. */
struct text web_request_part(const struct web_request *request, enum part part);
struct text web_request_path(const struct web_request *request);
struct text web_request_query(const struct web_request *request);

static inline enum http_method web_request_method(const struct web_request *request)
{
    return (enum http_method)request->parser.method;
}

#endif
