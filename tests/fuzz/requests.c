/*
 * Any bytes from two clients, in both framings. The first byte chooses whether they must log in.
 * After that, 0xff ends one read, and the byte that follows it says who speaks next and how much
 * time passes first. Whatever they manage to store must be readable by a successor.
 */
#include "fuzz.h"
#include "rig.h"

#define CLIENTS 2

static const char *const prefixes[] = {"stock:"};
static const struct user users[] = {
    {.name = "shop",
     .secret = {"s", 1},
     .prefixes = prefixes,
     .prefix_count = 1,
     .max_leases = 3,
     .max_waiters = 2},
    {.name = "root", .secret = {"r", 1}, .admin = true},
};

static void drain(struct client *client)
{
    struct text output = client_output(client);

    REQUIRE(output.size == 0 || output.data[output.size - 1] == '\n');
    client_sent(client, output.size, rig_now());
}

static void speak(struct client *clients[CLIENTS], struct text input)
{
    for (unsigned char step = 0; input.size > 0; step = (unsigned char)input.data[-1]) {
        struct client *client = clients[step % CLIENTS];
        struct text bytes = text_cut(&input, '\xff');

        if (bytes.size <= CLIENT_READ_MAX && client_wants_input(client))
            client_receive(client, bytes, rig_now());
        rig_run(MILLISECOND + step / CLIENTS * 5 * MILLISECOND);
        for (size_t i = 0; i < CLIENTS; i++)
            drain(clients[i]);
        if (input.size == 0)
            break;
        input = (struct text){input.data + 1, input.size - 1};
    }
}

/* After the end of its input, every client is answered and let go. */
static void finish(struct client *client)
{
    client_end_input(client, rig_now());
    for (int round = 0; !client_finished(client); round++) {
        REQUIRE(round < 10000);
        rig_run(100 * MILLISECOND);
        drain(client);
    }
    client_free(client, rig_now());
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;

    struct service_policy policy = {.users = users,
                                    .user_count = data[0] % 2 == 1 ? COUNT_OF(users) : 0,
                                    .limits = {.leases = 20, .waiters = 10, .max_pin = 24 * HOUR}};
    struct service *service = rig_open(&empty_dataset, TEXT(""), &policy);
    struct client *clients[CLIENTS];

    REQUIRE(store_state(service_store(service)) == STORE_SERVING);
    for (size_t i = 0; i < CLIENTS; i++)
        clients[i] = client_new(service, &clients[i], "127.0.0.1:50000", rig_now());
    speak(clients, (struct text){(const char *)data + 1, size - 1});
    for (size_t i = 0; i < CLIENTS; i++)
        finish(clients[i]);
    REQUIRE(store_state(service_store(rig_restart())) == STORE_SERVING);
    rig_close();
    return 0;
}
