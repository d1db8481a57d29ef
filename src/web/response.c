#include "web/response.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"
#include "core/json_out.h"
#include "protocol/names.h"

#define MESSAGE_SIZE 512

#define COMMON_HEADERS                                                                             \
    "Cache-Control: no-store\r\n"                                                                  \
    "X-Content-Type-Options: nosniff\r\n"                                                          \
    "X-Frame-Options: DENY\r\n"                                                                    \
    "Cross-Origin-Resource-Policy: same-origin\r\n"                                                \
    "Content-Security-Policy: default-src 'none'; frame-ancestors 'none'"

/* With Trusted Types required, the browser itself refuses to make markup of a string. */
#define PAGE_POLICY                                                                                \
    "; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'"   \
    "; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

void response_start(struct web_response *response, enum http_status status)
{
    response->status = status;
    response->type = JSON_TYPE;
    response->allow = NULL;
    buffer_clear(&response->body);
}

void response_start_error(struct web_response *response, enum http_status status, struct text error,
                          struct text message)
{
    response_start(response, status);
    out_begin(&response->body);
    out_text(&response->body, "error", error);
    out_text(&response->body, "message", message);
}

bool response_refuse(struct web_response *response, enum http_status status, enum error_code code,
                     const char *format, ...)
{
    char message[MESSAGE_SIZE];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    make_printable(message);
    response_start_error(response, status, text_of(error_code_name(code)), text_of(message));
    out_end_object(&response->body);
    return false;
}

static void add_advice(const struct web_response *response, struct buffer *out)
{
    if (response->allow != NULL)
        buffer_printf(out, "Allow: %s\r\n", response->allow);
    if (response->status == HTTP_STATUS_UNAUTHORIZED && response->is_for_page)
        buffer_add(out, TEXT("WWW-Authenticate: Form realm=\"Picket\"\r\n"));
    else if (response->status == HTTP_STATUS_UNAUTHORIZED)
        buffer_add(out, TEXT("WWW-Authenticate: Basic realm=\"Picket\", charset=\"UTF-8\"\r\n"));
    if (response->status == HTTP_STATUS_SERVICE_UNAVAILABLE ||
        response->status == HTTP_STATUS_TOO_MANY_REQUESTS)
        buffer_add(out, TEXT("Retry-After: 1\r\n"));
}

void response_write(const struct web_response *response, bool keep_alive, bool with_body,
                    struct buffer *out)
{
    bool is_json = strcmp(response->type, JSON_TYPE) == 0;

    /* So that the prompt after curl has a line of its own. */
    struct text ending = is_json ? TEXT("\n") : TEXT("");

    buffer_add(out, TEXT("HTTP/1.1 "));
    buffer_add_number(out, response->status);
    buffer_add(out, TEXT(" "));
    buffer_add(out, text_of(http_status_str(response->status)));
    buffer_add(out, TEXT("\r\nContent-Type: "));
    buffer_add(out, text_of(response->type));
    buffer_add(out, TEXT("\r\nContent-Length: "));
    buffer_add_number(out, buffer_size(&response->body) + ending.size);
    buffer_add(out, keep_alive ? TEXT("\r\nConnection: keep-alive\r\n")
                               : TEXT("\r\nConnection: close\r\n"));
    add_advice(response, out);
    buffer_add(out, is_json ? TEXT(COMMON_HEADERS "\r\n\r\n")
                            : TEXT(COMMON_HEADERS PAGE_POLICY "\r\n\r\n"));
    if (with_body) {
        buffer_add(out, buffer_text(&response->body));
        buffer_add(out, ending);
    }
    if (out->failed || response->body.failed)
        out_of_memory();
}
