/*
 * Any bytes on an HTTP connection. The first byte chooses whether it must sign in, and whether it
 * ends with a reset. After that, 0xff ends one read.
 */
#include "fuzz.h"
#include "rig.h"

static const struct user users[] = {{.name = "root", .secret = {"r", 1}, .admin = true}};

static void drain(struct client *client)
{
    for (struct text output; (output = client_output(client)).size > 0;) {
        REQUIRE(text_starts_with(output, TEXT("HTTP/1.1 ")));
        client_sent(client, output.size, rig_now());
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;

    struct service_policy policy = {
        .users = users, .user_count = data[0] % 2, .limits = {.leases = 20, .waiters = 10}};
    struct service *service = rig_open(&empty_dataset, TEXT(""), &policy);
    struct client *client = client_new_web(service, &client, "127.0.0.1:50000", rig_now());
    bool resets = data[0] / 2 % 2 == 1;

    for (struct text input = {(const char *)data + 1, size - 1}; input.size > 0;) {
        struct text bytes = text_cut(&input, '\xff');

        drain(client);
        if (bytes.size <= CLIENT_READ_MAX && client_wants_input(client))
            client_receive(client, bytes, rig_now());
        rig_run(10 * MILLISECOND);
    }
    if (!resets)
        client_end_input(client, rig_now());
    for (int round = 0; !resets && !client_finished(client); round++) {
        REQUIRE(round < 10000);
        rig_run(100 * MILLISECOND);
        drain(client);
    }
    client_free(client, rig_now());
    rig_run(10 * MILLISECOND);
    rig_close();
    return 0;
}
