#include "web/request.h"

#include "base/memory.h"
#include "protocol/words.h"

/* A buffer larger than this is given back between requests. */
#define IDLE_CAPACITY 512

#define GO_ON 0
#define STOP (-1)

static const char *const header_names[PART_COUNT] = {
    [PART_HOST] = "Host",
    [PART_ORIGIN] = "Origin",
    [PART_FETCH_SITE] = "Sec-Fetch-Site",
    [PART_AUTHORIZATION] = "Authorization",
    [PART_EXPECT] = "Expect",
};

static struct web_request *request_of(http_parser *parser)
{
    return CONTAINER_OF(parser, struct web_request, parser);
}

/* The pieces of a part come one after the other. */
static int add_piece(struct web_request *request, enum part part, const char *data, size_t size)
{
    struct span *span = &request->parts[part];

    if (span->size == 0)
        span->start = (uint32_t)buffer_size(&request->bytes);
    span->size += (uint32_t)size;
    buffer_add(&request->bytes, (struct text){data, size});
    if (request->bytes.failed)
        out_of_memory();
    return GO_ON;
}

static int on_begin(http_parser *parser)
{
    request_of(parser)->has_begun = true;
    return GO_ON;
}

static int on_target(http_parser *parser, const char *data, size_t size)
{
    return add_piece(request_of(parser), PART_TARGET, data, size);
}

static int on_header_name(http_parser *parser, const char *data, size_t size)
{
    struct web_request *request = request_of(parser);

    if (request->is_in_value)
        request->name_size = 0;
    request->is_in_value = false;
    if (request->name_size + size <= sizeof request->name)
        memcpy(request->name + request->name_size, data, size);
    request->name_size += size;
    return GO_ON;
}

static enum part find_header(const struct web_request *request)
{
    if ((request->parser.flags & F_TRAILING) || request->name_size > sizeof request->name)
        return PART_COUNT;
    for (enum part part = PART_HOST; part < PART_COUNT; part++) {
        if (word_is((struct text){request->name, request->name_size}, header_names[part]))
            return part;
    }
    return PART_COUNT;
}

static int on_header_value(http_parser *parser, const char *data, size_t size)
{
    struct web_request *request = request_of(parser);

    if (!request->is_in_value) {
        request->is_in_value = true;
        request->part = find_header(request);
        if (request->part != PART_COUNT && request->parts[request->part].size > 0) {
            response_refuse(request->refusal, HTTP_STATUS_BAD_REQUEST, ERROR_SYNTAX,
                            "the header %s is given twice", header_names[request->part]);
            request->state = REQUEST_REFUSED;
            return STOP;
        }
    }
    return request->part != PART_COUNT ? add_piece(request, request->part, data, size) : GO_ON;
}

static int refuse_body(struct web_request *request)
{
    response_refuse(request->refusal, HTTP_STATUS_PAYLOAD_TOO_LARGE, ERROR_LIMIT,
                    "a request's body is at most %d bytes", WEB_BODY_MAX);
    request->state = REQUEST_REFUSED;
    return STOP;
}

static int on_head_end(http_parser *parser)
{
    struct web_request *request = request_of(parser);

    if ((parser->flags & F_CONTENTLENGTH) && parser->content_length > WEB_BODY_MAX)
        return refuse_body(request);
    if (word_is(web_request_part(request, PART_EXPECT), "100-continue"))
        request->state = REQUEST_AWAITS_CONTINUE;
    return GO_ON;
}

static int on_body(http_parser *parser, const char *data, size_t size)
{
    struct web_request *request = request_of(parser);

    if (request->parts[PART_BODY].size + size > WEB_BODY_MAX)
        return refuse_body(request);
    return add_piece(request, PART_BODY, data, size);
}

static int on_end(http_parser *parser)
{
    request_of(parser)->state = REQUEST_COMPLETE;
    request_of(parser)->keep_alive = http_should_keep_alive(parser) != 0;
    http_parser_pause(parser, 1);
    return GO_ON;
}

static void explain_error(enum http_errno error, bool looks_like_tls, struct web_response *refusal)
{
    if (error == HPE_HEADER_OVERFLOW)
        response_refuse(refusal, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE, ERROR_LIMIT,
                        "a request's address and headers are at most %d bytes", WEB_HEAD_MAX);
    else if (looks_like_tls)
        response_refuse(refusal, HTTP_STATUS_BAD_REQUEST, ERROR_SYNTAX,
                        "this looks like TLS, but the daemon has no tls section");
    else
        response_refuse(refusal, HTTP_STATUS_BAD_REQUEST, ERROR_SYNTAX,
                        "this port speaks HTTP/1.1, as in picket-http(7), and this is not that: %s",
                        http_errno_description(error));
}

enum request_state web_request_read(struct web_request *request, struct text *input,
                                    struct web_response *refusal)
{
    static const http_parser_settings callbacks = {.on_message_begin = on_begin,
                                                   .on_url = on_target,
                                                   .on_header_field = on_header_name,
                                                   .on_header_value = on_header_value,
                                                   .on_headers_complete = on_head_end,
                                                   .on_body = on_body,
                                                   .on_message_complete = on_end};

    request->state = REQUEST_PARTIAL;
    request->refusal = refusal;

    size_t taken = http_parser_execute(&request->parser, &callbacks, input->data, input->size);
    enum http_errno error = HTTP_PARSER_ERRNO(&request->parser);

    if (error != HPE_OK && error != HPE_PAUSED && request->state != REQUEST_REFUSED) {
        explain_error(error, text_starts_with(*input, TEXT("\x16\x03")), refusal);
        request->state = REQUEST_REFUSED;
    }
    *input = (struct text){input->data + taken, input->size - taken};
    return request->state;
}

void web_request_reset(struct web_request *request)
{
    struct buffer bytes = request->bytes;

    if (bytes.capacity > IDLE_CAPACITY)
        buffer_free(&bytes);
    buffer_clear(&bytes);
    *request = (struct web_request){.bytes = bytes};
    http_parser_init(&request->parser, HTTP_REQUEST);
    http_parser_set_max_header_size(WEB_HEAD_MAX);
}

void web_request_free(struct web_request *request)
{
    buffer_free(&request->bytes);
}

struct text web_request_part(const struct web_request *request, enum part part)
{
    struct span span = request->parts[part];
    struct text text = {buffer_text(&request->bytes).data + span.start, span.size};

    while (part >= PART_HOST && text.size > 0 &&
           (text.data[text.size - 1] == ' ' || text.data[text.size - 1] == '\t'))
        text.size--;
    return text;
}

static struct text piece_of_target(const struct web_request *request,
                                   enum http_parser_url_fields field)
{
    struct text target = web_request_part(request, PART_TARGET);
    struct http_parser_url url;

    http_parser_url_init(&url);
    if (http_parser_parse_url(target.data, target.size, 0, &url) != 0)
        return TEXT("");
    return (struct text){target.data + url.field_data[field].off, url.field_data[field].len};
}

struct text web_request_path(const struct web_request *request)
{
    return piece_of_target(request, UF_PATH);
}

struct text web_request_query(const struct web_request *request)
{
    return piece_of_target(request, UF_QUERY);
}
