#include "server/opening.h"

#include "service/service.h"

static enum opening_kind forbid(struct opening *opening, const char *why)
{
    opening->why = why;
    return OPENING_FORBIDDEN;
}

static enum opening_kind read_from_proxy(struct opening *opening, struct text input, bool ended)
{
    enum proxy_header_state state = proxy_header_read(&opening->header, input);

    if (state == PROXY_HEADER_COMPLETE)
        return OPENING_HEADER;
    if (state == PROXY_HEADER_BROKEN)
        return forbid(opening, "its PROXY header is not valid: ");
    if (state == PROXY_HEADER_ABSENT || ended)
        return forbid(opening, "it is in trusted_proxies, but sent no PROXY header");
    return OPENING_UNDECIDED;
}

static enum opening_kind read_from_client(struct opening *opening, struct text input, bool ended)
{
    struct proxy_header unwanted;
    enum proxy_header_state state = proxy_header_read(&unwanted, input);

    if (state == PROXY_HEADER_UNDECIDED && !ended)
        return OPENING_UNDECIDED;
    if (state == PROXY_HEADER_UNDECIDED || state == PROXY_HEADER_ABSENT)
        return OPENING_CLIENT;
    return forbid(opening, "it sent a PROXY header, but is not in trusted_proxies");
}

void opening_read(struct opening *opening, struct text input, bool owes_header, bool ended)
{
    *opening = (struct opening){0};
    if (text_starts_with(input, TEXT(LINK_GREETING)))
        opening->kind = OPENING_LINK;
    else if (text_starts_with(TEXT(LINK_GREETING), input) && !ended)
        opening->kind = OPENING_UNDECIDED;
    else if (owes_header)
        opening->kind = read_from_proxy(opening, input, ended);
    else
        opening->kind = read_from_client(opening, input, ended);
}
