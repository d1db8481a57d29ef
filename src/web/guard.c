#include "web/guard.h"

#include <strings.h>

#include "protocol/words.h"

static bool equal_in_any_case(struct text a, struct text b)
{
    return a.size == b.size && strncasecmp(a.data, b.data, a.size) == 0;
}

/* Either scheme will do, since a proxy may have taken TLS off. */
static bool is_origin_of(struct text origin, struct text host)
{
    struct text scheme =
        text_starts_with(origin, TEXT("https")) ? TEXT("https://") : TEXT("http://");

    return text_starts_with(origin, scheme) &&
           equal_in_any_case((struct text){origin.data + scheme.size, origin.size - scheme.size},
                             host);
}

/* The browser's own verdict comes first, since a proxy may have changed Host. */
bool guard_origin(const struct web_request *request, struct web_response *refusal)
{
    struct text site = web_request_part(request, PART_FETCH_SITE);
    struct text origin = web_request_part(request, PART_ORIGIN);

    if (word_is(site, "same-origin"))
        return true;
    if ((site.size == 0 || word_is(site, "none")) &&
        (origin.size == 0 || is_origin_of(origin, web_request_part(request, PART_HOST))))
        return true;
    return response_refuse(refusal, HTTP_STATUS_FORBIDDEN, ERROR_DENIED,
                           "this request comes from another web site, which may not use the API");
}

/* No name in DNS looks like either kind. */
static bool is_ip_address(struct text name)
{
    if (text_starts_with(name, TEXT("[")))
        return true;
    for (size_t i = 0; i < name.size; i++) {
        if (name.data[i] != '.' && (name.data[i] < '0' || name.data[i] > '9'))
            return false;
    }
    return true;
}

bool guard_host(const struct web_request *request, struct text hosts, struct web_response *refusal)
{
    struct text port = web_request_part(request, PART_HOST);
    struct text name = text_cut(&port, ':');

    /* That includes none at all, which is no browser's way. */
    if (is_ip_address(name) || word_is(name, "localhost"))
        return true;
    while (hosts.size > 0) {
        if (equal_in_any_case(name, text_cut(&hosts, '\0')))
            return true;
    }
    return response_refuse(refusal, HTTP_STATUS_FORBIDDEN, ERROR_DENIED,
                           "this daemon asks for no secret, so it answers only to names that it "
                           "knows: use its IP address, or add \"%.*s\" to web_hosts",
                           TEXT_ARGS(name));
}
