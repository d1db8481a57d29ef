/*
 * Any bytes as the start of a connection. However they are split into packets the outcome is the
 * same, and only a trusted proxy can name a client.
 */
#include "server/opening.h"
#include "fuzz.h"
#include "os/address.h"

/* Reads from a copy of the exact size, so that the sanitizer sees a read past the end. */
static struct opening read_part(struct text input, size_t size, bool from_proxy, bool ended)
{
    char *copy = malloc(size);
    struct opening opening;

    REQUIRE(copy != NULL);
    memcpy(copy, input.data, size);
    opening_read(&opening, (struct text){copy, size}, from_proxy, ended);
    free(copy);
    return opening;
}

static void check(struct text input, bool from_proxy)
{
    struct opening whole = read_part(input, input.size, from_proxy, false);
    struct address client;

    REQUIRE(whole.kind != (from_proxy ? OPENING_CLIENT : OPENING_HEADER));
    REQUIRE(whole.kind != OPENING_UNDECIDED || input.size < OPENING_MAX);
    REQUIRE(whole.kind != OPENING_FORBIDDEN || whole.why != NULL);
    REQUIRE(read_part(input, input.size, from_proxy, true).kind != OPENING_UNDECIDED);
    if (whole.kind == OPENING_HEADER) {
        REQUIRE(whole.header.size > 0 && whole.header.size <= input.size);
        REQUIRE(whole.header.client[0] == '\0' ||
                address_parse(&client, text_of(whole.header.client), PORT_REQUIRED) == NULL);
    }
    for (size_t size = 1; size < input.size; size += 1 + size / 32) {
        struct opening part = read_part(input, size, from_proxy, false);

        REQUIRE(part.kind == OPENING_UNDECIDED || part.kind == whole.kind);
        REQUIRE(part.kind != OPENING_HEADER ||
                (part.header.size == whole.header.size &&
                 strcmp(part.header.client, whole.header.client) == 0));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size > 0) {
        check((struct text){(const char *)data, size}, true);
        check((struct text){(const char *)data, size}, false);
    }
    return 0;
}
