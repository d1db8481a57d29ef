#include "bench/load.h"

#include <errno.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"
#include "bench/bench.h"
#include "bench/exchange.h"

#define READ_SIZE 65536
#define EVENTS_MAX 1024

struct worker {
    size_t step;
    uint64_t number;
    token fence;
    uint64_t answer;
    mono_time began;
    mono_time asked_at;
};

struct connection {
    int socket;
    SSL *tls;
    struct buffer input;
    struct buffer output;

    /* A ring of the workers that await replies, with NULL for a WAIT. */
    struct worker **awaiting;
    size_t settled, answered, asked;
    size_t in_transit; /* the part of the output that is on its way, across a distance */
};

struct parked {
    struct connection *connection;
    struct worker *worker;
};

struct transit {
    struct connection *connection;
    size_t size;
    mono_time arrival;
};

struct run {
    const struct load *load;
    struct form forms[CYCLE_STEPS_MAX];
    size_t step_count;
    struct form wait;
    size_t ring_mask;
    struct worker *workers;
    size_t active;
    uint64_t next_number;
    mono_time now;
    mono_time ends;
    duration longest_request;
    struct tally *tally;
    struct buffer transits;

    /* The recipe on one lock: as in Redisson, one subscriber wakes one caller for each release. */
    struct buffer parked;
    bool has_spare_wake;
};

static void ask_step(struct run *run, struct connection *connection, struct worker *worker)
{
    form_fill(&run->forms[worker->step], &connection->output, worker->number, worker->fence);
    connection->awaiting[connection->asked++ & run->ring_mask] = worker;
    worker->asked_at = run->now;
}

static void begin_cycle(struct run *run, struct connection *connection, struct worker *worker)
{
    if (run->load->count > 0 ? run->next_number == run->load->count : run->now >= run->ends) {
        run->active--;
        return;
    }
    worker->step = 0;
    worker->number = run->next_number++;
    worker->began = run->now;
    ask_step(run, connection, worker);
}

static void park(struct run *run, struct connection *connection, struct worker *worker)
{
    struct parked parked = {connection, worker};

    if (run->has_spare_wake)
        ask_step(run, connection, worker);
    else
        buffer_add(&run->parked, (struct text){(const char *)&parked, sizeof parked});
    run->has_spare_wake = false;
}

static void advance(struct run *run, struct connection *connection, struct worker *worker)
{
    run->longest_request = time_max(run->longest_request, run->now - worker->asked_at);
    if (worker->step == 0 && worker->answer == 0 && run->load->wake_channel != NULL) {
        park(run, connection, worker);
        return;
    }
    if (worker->step == 0 && worker->answer <= worker->fence)
        fixture_fail("a token did not rise");
    if (worker->step > 0 && run->load->dialect == REDIS_RECIPE && worker->answer != 1)
        fixture_fail("the recipe did not release its lock");
    if (worker->step == 0)
        worker->fence = worker->answer;
    if (++worker->step < run->step_count) {
        ask_step(run, connection, worker);
        return;
    }
    tally_cycle(run->tally, (size_t)(worker - run->workers), run->now - worker->began);
    begin_cycle(run, connection, worker);
}

static void take_answer(struct run *run, struct connection *connection, uint64_t number)
{
    struct worker *worker = connection->awaiting[connection->answered++ & run->ring_mask];

    if (worker == NULL && number == 0)
        fixture_fail("no replica acknowledged the recipe's write");
    if (worker != NULL)
        worker->answer = number;
    if (worker != NULL && run->load->waits_for_replica)
        return;
    while (connection->settled < connection->answered) {
        worker = connection->awaiting[connection->settled++ & run->ring_mask];
        if (worker != NULL)
            advance(run, connection, worker);
    }
}

static void send_output(struct connection *connection, size_t size)
{
    while (size > 0) {
        const char *bytes = buffer_text(&connection->output).data;
        ssize_t sent = connection->tls != NULL
                           ? SSL_write(connection->tls, bytes, (int)size)
                           : send(connection->socket, bytes, size, MSG_NOSIGNAL);

        if (sent <= 0)
            fixture_fail("cannot send: %s", strerror(errno));
        buffer_consume(&connection->output, (size_t)sent);
        size -= (size_t)sent;
    }
}

static void flush(struct run *run, struct connection *connection)
{
    if (buffer_size(&connection->output) == connection->in_transit)
        return;
    if (run->load->waits_for_replica) {
        form_fill(&run->wait, &connection->output, 0, 0);
        connection->awaiting[connection->asked++ & run->ring_mask] = NULL;
    }

    struct transit transit = {connection, buffer_size(&connection->output) - connection->in_transit,
                              run->now + run->load->distance};

    if (run->load->distance == 0) {
        send_output(connection, transit.size);
        return;
    }
    connection->in_transit += transit.size;
    buffer_add(&run->transits, (struct text){(const char *)&transit, sizeof transit});
}

/* Sends what has crossed the distance. Returns how long until more has. */
static duration deliver(struct run *run)
{
    struct transit transit;

    for (; buffer_size(&run->transits) > 0; buffer_consume(&run->transits, sizeof transit)) {
        memcpy(&transit, buffer_text(&run->transits).data, sizeof transit);

        duration left = transit.arrival - fixture_now();

        if (left > 0)
            return left;
        transit.connection->in_transit -= transit.size;
        send_output(transit.connection, transit.size);
    }
    return FIXTURE_PATIENCE;
}

static void wake_one(struct run *run)
{
    struct parked parked;

    run->has_spare_wake = buffer_size(&run->parked) == 0;
    if (run->has_spare_wake)
        return;
    memcpy(&parked, buffer_text(&run->parked).data, sizeof parked);
    buffer_consume(&run->parked, sizeof parked);
    ask_step(run, parked.connection, parked.worker);
    flush(run, parked.connection);
}

static void receive(struct connection *connection)
{
    static char bytes[READ_SIZE];
    ssize_t size = connection->tls != NULL ? SSL_read(connection->tls, bytes, READ_SIZE)
                                           : recv(connection->socket, bytes, READ_SIZE, 0);

    if (size > 0)
        buffer_add(&connection->input, (struct text){bytes, (size_t)size});
    else if (connection->tls == NULL ||
             SSL_get_error(connection->tls, (int)size) != SSL_ERROR_WANT_READ)
        fixture_fail("the server closed a connection");
}

static void serve(struct run *run, struct connection *connection)
{
    bool resp = run->load->dialect != PICKET_LINES;
    struct answer answer;
    size_t size;

    receive(connection);
    run->now = fixture_now();
    while ((size = answer_read(buffer_text(&connection->input), resp, &answer)) > 0) {
        if (answer.kind == ANSWER_ERROR)
            fixture_fail("refused: %.*s", (int)size, buffer_text(&connection->input).data);
        if (answer.kind == ANSWER_PUSH)
            wake_one(run);
        else
            take_answer(run, connection, answer.number);
        buffer_consume(&connection->input, size);
    }
    flush(run, connection);
}

/* Also proves that the server has accepted the connection before the clock starts. */
static void exchange(const struct run *run, struct connection *connection, const char *words)
{
    bool resp = run->load->dialect != PICKET_LINES;
    struct form form = form_make(words, resp);
    struct answer answer;

    form_fill(&form, &connection->output, 0, 0);
    send_output(connection, buffer_size(&connection->output));
    while (answer_read(buffer_text(&connection->input), resp, &answer) == 0)
        receive(connection);
    buffer_clear(&connection->input);
    buffer_free(&form.bytes);
}

static void open_connection(struct run *run, struct connection *connection, SSL_CTX *tls)
{
    connection->socket = connect_to(run->load->port);
    connection->awaiting = must_allocate((run->ring_mask + 1) * sizeof(struct worker *));
    if (run->load->tls) {
        connection->tls = SSL_new(tls);
        SSL_clear_mode(connection->tls, SSL_MODE_AUTO_RETRY);
        if (SSL_set_fd(connection->tls, connection->socket) != 1 ||
            SSL_connect(connection->tls) != 1)
            fixture_fail("the TLS handshake failed");
    }
    exchange(run, connection, "PING");
}

static void close_connection(struct connection *connection)
{
    SSL_free(connection->tls);
    close(connection->socket);
    buffer_free(&connection->input);
    buffer_free(&connection->output);
    free((void *)connection->awaiting);
}

static void drive(struct run *run, struct connection *connections, int poller)
{
    const struct load *load = run->load;
    struct epoll_event events[EVENTS_MAX];

    run->now = fixture_now();
    run->ends = run->now + load->time;
    for (size_t i = 0; i < load->connections; i++) {
        for (size_t j = 0; j < load->depth; j++)
            begin_cycle(run, &connections[i], &run->workers[i * load->depth + j]);
        flush(run, &connections[i]);
    }
    while (run->active > 0) {
        duration patience = deliver(run);
        struct timespec timeout = {patience / SECOND, patience % SECOND * 1000};
        int count = epoll_pwait2(poller, events, EVENTS_MAX, &timeout, NULL);

        if (count == 0 && patience == FIXTURE_PATIENCE)
            fixture_fail("the server stopped answering");
        for (int i = 0; i < count; i++)
            serve(run, events[i].data.ptr);
    }
}

struct measure run_load(const struct load *load)
{
    static uint64_t next_number;
    size_t workers = load->connections * load->depth;
    struct run run = {.load = load,
                      .wait = form_make("WAIT 1 5000", true),
                      .ring_mask = 3,
                      .workers = must_allocate(workers * sizeof(struct worker)),
                      .active = workers,
                      .next_number = load->count > 0 ? 0 : next_number};
    size_t count = load->connections + (load->wake_channel != NULL);
    struct connection *connections = must_allocate(count * sizeof *connections);
    SSL_CTX *tls = SSL_CTX_new(TLS_client_method());
    int poller = epoll_create1(EPOLL_CLOEXEC);

    while (run.ring_mask < 4 * load->depth)
        run.ring_mask = 2 * run.ring_mask + 1;
    for (; run.step_count < CYCLE_STEPS_MAX && load->steps[run.step_count] != NULL;
         run.step_count++)
        run.forms[run.step_count] =
            form_make(load->steps[run.step_count], load->dialect != PICKET_LINES);
    for (size_t i = 0; i < count; i++) {
        open_connection(&run, &connections[i], tls);
        epoll_ctl(poller, EPOLL_CTL_ADD, connections[i].socket,
                  &(struct epoll_event){EPOLLIN, {.ptr = &connections[i]}});
    }
    if (load->wake_channel != NULL) {
        exchange(&run, &connections[count - 1], "HELLO 3");
        exchange(&run, &connections[count - 1], formatted("SUBSCRIBE %s", load->wake_channel));
    }
    run.tally = tally_start(workers);
    drive(&run, connections, poller);

    struct measure measure = tally_finish(run.tally);

    measure.longest_request_ms = in_milliseconds(run.longest_request);
    if (load->count == 0)
        next_number = run.next_number;
    for (size_t i = 0; i < count; i++)
        close_connection(&connections[i]);
    for (size_t i = 0; i < run.step_count; i++)
        buffer_free(&run.forms[i].bytes);
    buffer_free(&run.wait.bytes);
    buffer_free(&run.transits);
    buffer_free(&run.parked);
    SSL_CTX_free(tls);
    close(poller);
    free(connections);
    free(run.workers);
    return measure;
}
