/*
 * Either end of a link, against a real service that also has an ordinary client.
 *
 * The first byte chooses whether the service leads or stands by, and whether the peer has the
 * secret. Steps follow: a byte for the action and the time that passes after it, a byte of length,
 * and that many bytes.
 */
#include "fuzz.h"
#include "link/messages.h"
#include "link/tunnel.h"
#include "rig.h"

#define JOBS_MAX 64

enum mode {
    MODE_STANDBY = 1 << 0,
    MODE_KEYED = 1 << 1,
};

enum action {
    ACTION_RAW,     /* the bytes go on the wire as they are */
    ACTION_SEALED,  /* they go into the tunnel */
    ACTION_MESSAGE, /* they are a kind, a subject and a value, a byte each, and the message's rest
                     */
    ACTION_CLIENT,  /* the ordinary client sends them; without any, it connects afresh */
    ACTION_COUNT,
};

static struct {
    unsigned mode;
    struct service *service;
    struct client *link; /* NULL once the service has finished with it */
    struct client *client;
    struct tunnel peer;

    /* A standby's, which a small subject stands for, since no fuzzer would guess one. */
    uint64_t jobs[JOBS_MAX];
    size_t job_count;
} test;

/* Whatever it is told, a daemon writes only what another can read. */
static void read_messages(void)
{
    struct buffer *plain = &test.peer.in.plain;
    struct message message;

    for (; message_read(buffer_text(plain), &message); buffer_consume(plain, message.size)) {
        struct request request;
        struct result result = {0};

        REQUIRE(!message.damaged);
        REQUIRE((message.kind >= MESSAGE_WAITING) == !(test.mode & MODE_STANDBY));
        if (message.kind == MESSAGE_RESULT)
            REQUIRE(message_read_result(&message, &result));
        if (message.kind == MESSAGE_REQUEST)
            REQUIRE(message_read_request(&message, &request));
        if (message.kind == MESSAGE_REQUEST && test.job_count < JOBS_MAX)
            test.jobs[test.job_count++] = message.subject;
        buffer_free(&result.text);
    }
}

static void send_raw(struct text bytes)
{
    if (test.link != NULL && bytes.size > 0 && client_wants_input(test.link))
        client_receive(test.link, bytes, rig_now());
}

static void speak_as_peer(void)
{
    tunnel_tick(&test.peer, rig_now());

    struct text wire = buffer_text(&test.peer.out.wire);

    send_raw(wire);
    tunnel_sent(&test.peer, wire.size);
}

static void listen_as_peer(void)
{
    struct text output = client_output(test.link);

    if (output.size > 0 && (test.mode & MODE_KEYED)) {
        tunnel_receive(&test.peer, output, rig_now());
        read_messages();
    }
    client_sent(test.link, output.size, rig_now());
    REQUIRE((test.mode & MODE_KEYED) || !client_is_authenticated_link(test.link));
    if (client_finished(test.link)) {
        client_free(test.link, rig_now());
        test.link = NULL;
    }
}

static void let_pass(duration time)
{
    if (test.mode & MODE_KEYED)
        speak_as_peer();
    rig_run(time);
    if (test.link != NULL)
        listen_as_peer();

    struct text output = client_output(test.client);

    REQUIRE(output.size == 0 || output.data[output.size - 1] == '\n');
    client_sent(test.client, output.size, rig_now());
}

static void add_message(struct text bytes)
{
    const unsigned char *head = (const unsigned char *)bytes.data;
    struct buffer *plain = &test.peer.out.plain;
    size_t start = buffer_size(plain);

    if (bytes.size < 3)
        return;
    message_write(plain, (enum message_kind)head[0],
                  head[1] < test.job_count ? test.jobs[head[1]] : head[1], head[2]);
    buffer_add(plain, (struct text){bytes.data + 3, bytes.size - 3});

    size_t length = buffer_size(plain) - start - sizeof(uint32_t);

    plain->data[plain->start + start] = (char)length;
    plain->data[plain->start + start + 1] = (char)(length >> 8);
}

static void connect_client(void)
{
    test.client = client_new(test.service, &test.client, "127.0.0.1:50000", rig_now());
}

static void act(enum action action, struct text bytes)
{
    if (action == ACTION_CLIENT && bytes.size == 0) {
        client_free(test.client, rig_now());
        connect_client();
    } else if (action == ACTION_CLIENT) {
        if (client_wants_input(test.client))
            client_receive(test.client, bytes, rig_now());
    } else if (action == ACTION_RAW || !(test.mode & MODE_KEYED)) {
        send_raw(bytes);
    } else if (action == ACTION_SEALED) {
        buffer_add(&test.peer.out.plain, bytes);
    } else {
        add_message(bytes);
    }
}

static void connect_peer(struct service *service)
{
    struct tunnel_setup setup = {.dialled = !(test.mode & MODE_STANDBY)};

    memset(setup.secret, RIG_SECRET_BYTE, sizeof setup.secret);
    tunnel_init(&test.peer, &setup, rig_now());
    test.service = service;
    connect_client();
    test.link = setup.dialled
                    ? client_new_downlink(service, &test.link, "127.0.0.1:50001", rig_now())
                    : client_new_uplink(service, &test.link, rig_now());
    for (int flight = 0; flight < 3; flight++)
        let_pass(100);
    REQUIRE(client_is_authenticated_link(test.link) == ((test.mode & MODE_KEYED) != 0));
    REQUIRE(service_is_linked(service) == (test.mode == (MODE_STANDBY | MODE_KEYED)));
}

/* Once the link and the client's input have ended, the client is answered and let go. */
static void finish(void)
{
    if (test.link != NULL)
        client_free(test.link, rig_now());
    test.link = NULL;
    client_end_input(test.client, rig_now());
    for (int round = 0; !client_finished(test.client); round++) {
        REQUIRE(round < 10000);
        let_pass(100 * MILLISECOND);
    }
    client_free(test.client, rig_now());
    tunnel_free(&test.peer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;

    struct service_policy policy = {.limits = {.leases = 20, .waiters = 10, .max_pin = 24 * HOUR}};
    struct service *service = rig_open(&empty_dataset, TEXT(""), &policy);

    memset(&test, 0, sizeof test);
    test.mode = data[0] & (MODE_STANDBY | MODE_KEYED);
    if (test.mode & MODE_STANDBY)
        service = rig_stand_by();
    connect_peer(service);
    for (size_t at = 1; at + 2 <= size; at += 2 + (size_t)data[at + 1]) {
        size_t length = data[at + 1] < size - at - 2 ? data[at + 1] : size - at - 2;

        act(data[at] % ACTION_COUNT, (struct text){(const char *)data + at + 2, length});
        let_pass(100 + data[at] / ACTION_COUNT * 5 * MILLISECOND);
    }
    finish();
    if (!(test.mode & MODE_STANDBY))
        REQUIRE(store_state(service_store(rig_restart())) == STORE_SERVING);
    rig_close();
    return 0;
}
