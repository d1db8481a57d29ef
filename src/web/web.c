#include "web/web.h"

#include <sodium/utils.h>
#include <stdlib.h>

#include "base/heap.h"
#include "base/memory.h"
#include "core/account.h"
#include "core/json_out.h"
#include "web/from_line.h"
#include "web/guard.h"
#include "web/routes.h"
#include "web/to_line.h"

/* From a request's first byte to its last. */
#define REQUEST_TIME (10 * SECOND)

/* Longer than the minute after which most balancers give up an idle connection themselves. */
#define IDLE_TIME (75 * SECOND)

#define TIMEOUTS_PER_TICK 1024

/* An empty output buffer larger than this is given back. */
#define IDLE_OUTPUT_CAPACITY 1024

struct web {
    struct front *front;
    void (*wake)(void *context, void *handle);
    void *context;
    struct buffer hosts; /* each ends with a NUL */
    struct heap timers;
    mono_time now; /* as of the latest call from outside */

    /* Each is used within one call. */
    struct line line;
    struct web_response response;
};

enum phase {
    PHASE_READING,
    PHASE_SIGNING_IN, /* the front owes the reply to an AUTH */
    PHASE_ASKING,     /* the front owes the reply to the request itself */
    PHASE_RESPONDING,
    PHASE_CLOSING, /* nothing follows what is in the output */
};

struct web_client {
    struct web *web;
    void *handle;
    struct front_client *front;
    struct buffer credentials; /* the Authorization that `front` was signed in with, if any */

    enum phase phase;
    bool has_hung_up;
    bool has_input_ended;
    bool was_dropped;
    struct deadline timer;
    struct buffer input; /* what came after the request in hand */
    struct buffer output;

    struct web_request request;
    const struct command_type *command;
    bool waits_for_grant;

    char peer[];
};

static void wake_host(const struct web_client *client)
{
    client->web->wake(client->web->context, client->handle);
}

static void set_timer(struct web_client *client, duration time)
{
    heap_set(&client->web->timers, &client->timer, client->web->now + time);
}

static size_t memory_in_use(const struct buffer *buffer)
{
    return buffer_size(buffer) > 0 ? buffer->capacity : 0;
}

/* The front bounds all clients' buffers together, by dropping those that sit on the most. */
static void report_buffers(const struct web_client *client)
{
    front_client_count_outside(client->front, memory_in_use(&client->request.bytes) +
                                                  memory_in_use(&client->input) +
                                                  memory_in_use(&client->output));
}

static void tell_front(struct web_client *client, struct text line)
{
    for (size_t done = 0, size; done < line.size; done += size) {
        size = line.size - done < CLIENT_READ_MAX ? line.size - done : CLIENT_READ_MAX;
        front_client_receive(client->front, (struct text){line.data + done, size},
                             client->web->now);
    }
}

/* Sends the web's response. */
static void respond(struct web_client *client, bool may_go_on)
{
    struct web_request *request = &client->request;
    bool goes_on = may_go_on && request->keep_alive && !front_client_finished(client->front);

    client->web->response.is_for_page = web_request_part(request, PART_ORIGIN).size > 0;
    response_write(&client->web->response, goes_on, web_request_method(request) != HTTP_HEAD,
                   &client->output);
    web_request_reset(request);
    client->phase = goes_on ? PHASE_RESPONDING : PHASE_CLOSING;
    set_timer(client, IDLE_TIME);
}

static void describe_caller(const struct web_client *client, struct web_response *response)
{
    const struct account *account = front_client_account(client->front);
    struct buffer *out = &response->body;

    response_start(response, HTTP_STATUS_OK);
    out_begin(out);
    out_text(out, "user", account->name);
    out_bool(out, "admin", account->admin);
    out_array(out, "prefixes");
    for (size_t i = 0; i < account->prefix_count; i++)
        out_text(out, NULL, account->prefixes[i]);
    out_end_array(out);
    out_bool(out, "has_users", users_exist(front_users(client->web->front)));
    out_end_object(out);
}

static void replace_front_client(struct web_client *client)
{
    struct web *web = client->web;

    buffer_free(&client->credentials);
    front_client_free(client->front, web->now);
    client->front = front_client_new(web->front, client->handle, client->peer, web->now);
}

/*
 * A caller that has closed its side is most likely gone. Once the front takes it for gone too, it
 * gives back a grant that was made in the same moment.
 */
static void give_up_wait(struct web_client *client)
{
    struct web_response *response = &client->web->response;

    replace_front_client(client);
    response_start_error(response, HTTP_STATUS_CONFLICT, TEXT("BUSY"),
                         TEXT("the caller closed its side of the connection, which ends a wait"));
    out_word(&response->body, "reason", TEXT("cancelled"));
    out_end_object(&response->body);
    respond(client, false);
}

static void submit(struct web_client *client, const struct line *line)
{
    const struct command_type *command = client->command;

    client->phase = PHASE_ASKING;
    client->waits_for_grant =
        line->has_wait && command->local == LOCAL_NONE && command->verb == VERB_ACQUIRE;
    if (client->has_hung_up && client->waits_for_grant) {
        give_up_wait(client);
        return;
    }
    if (client->has_hung_up)
        front_client_hang_up(client->front, client->web->now);
    tell_front(client, buffer_text(&line->text));
}

/* The front's client is now who the request says that it is. */
static void ask(struct web_client *client)
{
    struct web *web = client->web;
    enum local_verb local = client->command->local;

    if (front_client_account(client->front) == NULL && local != LOCAL_PING) {
        response_refuse(&web->response, HTTP_STATUS_UNAUTHORIZED, ERROR_AUTH,
                        "this daemon has users: send one and its secret, as curl -u does");
    } else if (line_from_request(&web->line, client->command, &client->request, &web->response)) {
        if (local != LOCAL_AUTH) {
            submit(client, &web->line);
            return;
        }
        describe_caller(client, &web->response);
    }
    respond(client, true);
}

/* A reload can sign a client out, which leaves it anonymous or without an account. */
static bool is_signed_in_with(const struct web_client *client, struct text credentials)
{
    const struct account *account = front_client_account(client->front);
    struct text known = buffer_text(&client->credentials);

    return credentials.size == known.size &&
           sodium_memcmp(credentials.data, known.data, known.size) == 0 &&
           (known.size == 0 || (account != NULL && account->name.size > 0));
}

static void sign_in_and_ask(struct web_client *client)
{
    struct web *web = client->web;
    struct text credentials = web_request_part(&client->request, PART_AUTHORIZATION);

    if (buffer_size(&client->credentials) > 0 && !is_signed_in_with(client, credentials))
        replace_front_client(client);
    if (is_signed_in_with(client, credentials)) {
        ask(client);
    } else if (line_from_credentials(&web->line, credentials, &web->response)) {
        client->phase = PHASE_SIGNING_IN;
        tell_front(client, buffer_text(&web->line.text));
    } else {
        respond(client, true);
    }
}

static void handle_request(struct web_client *client)
{
    struct web *web = client->web;
    bool needs_secret = users_anonymous(front_users(web->front)) == NULL;

    heap_remove(&web->timers, &client->timer);
    if ((needs_secret || guard_host(&client->request, buffer_text(&web->hosts), &web->response)) &&
        (client->command = routes_choose(&client->request, &web->response)) != NULL)
        sign_in_and_ask(client);
    else
        respond(client, true);
}

static void take_reply(struct web_client *client, struct text output)
{
    struct web *web = client->web;
    struct text reply = text_cut(&output, '\n');

    response_from_line(&web->response, reply);
    front_client_sent(client->front, reply.size + 1, web->now);
    if (client->phase == PHASE_ASKING || web->response.status != HTTP_STATUS_OK) {
        respond(client, true);
    } else {
        buffer_add(&client->credentials, web_request_part(&client->request, PART_AUTHORIZATION));
        if (client->credentials.failed)
            out_of_memory();
        ask(client);
    }
}

static void refuse_and_close(struct web_client *client)
{
    response_refuse(&client->web->response, HTTP_STATUS_SERVICE_UNAVAILABLE, ERROR_UNAVAILABLE,
                    "this connection is being closed: the daemon is stopping, is short of memory "
                    "(limits.memory), or has waited too long for a secret; try again");
    respond(client, false);
}

/* The front wakes the host, not this module, so its replies are fetched when they are wanted. */
static void collect_replies(struct web_client *client)
{
    while (client->phase == PHASE_SIGNING_IN || client->phase == PHASE_ASKING) {
        struct text output = front_client_output(client->front);

        if (output.size > 0)
            take_reply(client, output);
        else if (front_client_finished(client->front))
            refuse_and_close(client);
        else
            break;
    }
}

/* A caller in the middle of a request is told, unless it has yet to read what came before. */
static void follow_drop(struct web_client *client)
{
    bool is_owed_word = client->request.has_begun && buffer_size(&client->output) == 0;

    client->was_dropped = true;
    client->phase = PHASE_CLOSING;
    buffer_free(&client->input);
    buffer_free(&client->output);
    if (is_owed_word)
        refuse_and_close(client);
    web_request_reset(&client->request);
}

static enum request_state read_request(struct web_client *client, struct text *input)
{
    bool had_begun = client->request.has_begun;
    enum request_state state = web_request_read(&client->request, input, &client->web->response);

    if (client->request.has_begun && !had_begun)
        set_timer(client, REQUEST_TIME);
    return state;
}

/* Takes up to one request off `input`. */
static void take_input(struct web_client *client, struct text *input)
{
    if (client->phase != PHASE_READING || input->size == 0)
        return;
    switch (read_request(client, input)) {
    case REQUEST_PARTIAL:
        return;
    case REQUEST_AWAITS_CONTINUE:
        buffer_add(&client->output, TEXT("HTTP/1.1 100 Continue\r\n\r\n"));
        break;
    case REQUEST_COMPLETE:
        handle_request(client);
        collect_replies(client);
        break;
    case REQUEST_REFUSED:
        respond(client, false);
        break;
    }
    if (client->phase != PHASE_ASKING)
        wake_host(client);
}

static void read_next_request(struct web_client *client)
{
    struct text input = buffer_text(&client->input);

    client->phase = PHASE_READING;
    take_input(client, &input);
    buffer_consume(&client->input, buffer_size(&client->input) - input.size);
    if (buffer_size(&client->input) == 0)
        buffer_free(&client->input);
}

void web_client_receive(struct web_client *client, struct text bytes, mono_time now)
{
    client->web->now = now;
    take_input(client, &bytes);
    if (client->phase != PHASE_CLOSING)
        buffer_add(&client->input, bytes);
    if (client->input.failed)
        out_of_memory();
    report_buffers(client);
}

/* It reads on while it has a request in hand, since that is how a hang-up shows. */
bool web_client_wants_input(const struct web_client *client)
{
    return buffer_size(&client->input) == 0 && client->phase != PHASE_CLOSING &&
           !client->has_input_ended;
}

void web_client_hang_up(struct web_client *client, mono_time now)
{
    client->web->now = now;
    client->has_hung_up = true;
    collect_replies(client);
    if (client->phase == PHASE_ASKING && client->waits_for_grant)
        give_up_wait(client);
    else
        front_client_hang_up(client->front, now);
    wake_host(client);
}

void web_client_end_input(struct web_client *client, mono_time now)
{
    client->has_input_ended = true;
    web_client_hang_up(client, now);
}

struct text web_client_output(struct web_client *client)
{
    if (front_client_is_dropped(client->front) && !client->was_dropped)
        follow_drop(client);
    collect_replies(client);
    report_buffers(client);
    return buffer_text(&client->output);
}

void web_client_sent(struct web_client *client, size_t size, mono_time now)
{
    client->web->now = now;
    buffer_consume(&client->output, size);
    if (buffer_size(&client->output) > 0)
        return;
    if (client->output.capacity > IDLE_OUTPUT_CAPACITY)
        buffer_free(&client->output);
    if (client->phase == PHASE_RESPONDING)
        read_next_request(client);
    report_buffers(client);
}

bool web_client_finished(const struct web_client *client)
{
    return client->phase == PHASE_CLOSING ||
           (client->phase == PHASE_READING &&
            (client->has_input_ended || front_client_finished(client->front)));
}

struct web_client *web_client_new(struct web *web, void *handle, const char *peer, mono_time now)
{
    size_t peer_size = strnlen(peer, ADDRESS_TEXT_MAX);
    struct web_client *client = must_allocate(sizeof *client + peer_size + 1);

    web->now = now;
    client->web = web;
    client->handle = handle;
    memcpy(client->peer, peer, peer_size);
    client->front = front_client_new(web->front, handle, peer, now);
    web_request_reset(&client->request);
    set_timer(client, IDLE_TIME);
    return client;
}

void web_client_free(struct web_client *client, mono_time now)
{
    client->web->now = now;
    front_client_free(client->front, now);
    heap_remove(&client->web->timers, &client->timer);
    web_request_free(&client->request);
    buffer_free(&client->credentials);
    buffer_free(&client->input);
    buffer_free(&client->output);
    free(client);
}

static void time_out(struct web_client *client)
{
    if (client->phase == PHASE_READING && client->request.has_begun) {
        response_refuse(&client->web->response, HTTP_STATUS_REQUEST_TIMEOUT, ERROR_LIMIT,
                        "a request must arrive whole within %d seconds",
                        (int)(REQUEST_TIME / SECOND));
        respond(client, false);
    }
    client->phase = PHASE_CLOSING;
    heap_remove(&client->web->timers, &client->timer);
    wake_host(client);
}

mono_time web_tick(struct web *web, mono_time now)
{
    struct deadline *timer;

    web->now = now;
    for (int i = 0; i < TIMEOUTS_PER_TICK && (timer = heap_due(&web->timers, now)) != NULL; i++)
        time_out(CONTAINER_OF(timer, struct web_client, timer));
    return heap_next(&web->timers);
}

void web_turn_away(enum error_code code, const char *message, struct buffer *out)
{
    struct web_response response = {0};

    response_refuse(&response,
                    code == ERROR_LIMIT ? HTTP_STATUS_TOO_MANY_REQUESTS : HTTP_STATUS_BAD_REQUEST,
                    code, "%s", message);
    response_write(&response, false, true, out);
    buffer_free(&response.body);
}

void web_set_hosts(struct web *web, const char *const *hosts, size_t count)
{
    buffer_clear(&web->hosts);
    for (size_t i = 0; i < count; i++)
        buffer_add(&web->hosts, (struct text){hosts[i], strlen(hosts[i]) + 1});
    if (web->hosts.failed)
        out_of_memory();
}

struct web *web_new(struct front *front, void (*wake)(void *context, void *handle), void *context)
{
    struct web *web = must_allocate(sizeof *web);

    *web = (struct web){.front = front, .wake = wake, .context = context};
    return web;
}

void web_free(struct web *web)
{
    heap_free(&web->timers);
    buffer_free(&web->hosts);
    buffer_free(&web->line.text);
    buffer_free(&web->response.body);
    free(web);
}
