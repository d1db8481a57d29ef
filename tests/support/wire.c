/* The connection and its two framings. What tests say over it is in conversation.c. */
#include "support/wire.h"

#include <errno.h>
#include <event2/util.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "support/internal.h"

#define READ_SIZE 16384

struct wire {
    int fd; /* -1 after wire_close() */
    SSL *tls;
    bool closed;       /* by the peer */
    redisReader *resp; /* NULL for lines */
    char resp_type;
    struct buffer input;
    struct buffer reply;
    json_t *json;
};

static int connect_socket(const char *address)
{
    union {
        struct sockaddr any;
        struct sockaddr_un local;
    } peer = {.local.sun_family = AF_UNIX};
    int size = sizeof peer;
    const struct timeval patience = {.tv_sec = FIXTURE_PATIENCE / SECOND};

    if (text_starts_with(text_of(address), TEXT("unix:")))
        text_copy(peer.local.sun_path, sizeof peer.local.sun_path,
                  text_of(strchr(address, ':') + 1));
    else if (evutil_parse_sockaddr_port(address, &peer.any, &size) != 0)
        fixture_fail("\"%s\" is not a numeric address with a port", address);

    int fd = socket(peer.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        fixture_fail("cannot make a socket: %s", strerror(errno));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    if (connect(fd, &peer.any, (socklen_t)size) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

static bool shake_hands(struct wire *wire, const struct wire_tls *files)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());

    if (SSL_CTX_load_verify_locations(context, files->ca_file, NULL) != 1 ||
        (files->cert_file != NULL &&
         (SSL_CTX_use_certificate_chain_file(context, files->cert_file) != 1 ||
          SSL_CTX_use_PrivateKey_file(context, files->key_file, SSL_FILETYPE_PEM) != 1)))
        fixture_fail("cannot load TLS files: %s", ERR_error_string(ERR_get_error(), NULL));
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    /* A session ticket must not make a read block beyond its limit. */
    SSL_CTX_clear_mode(context, SSL_MODE_AUTO_RETRY);
    signal(SIGPIPE, SIG_IGN); /* OpenSSL writes with write(2) */
    wire->tls = SSL_new(context);
    SSL_CTX_free(context);
    SSL_set_fd(wire->tls, wire->fd);
    SSL_set1_host(wire->tls, "localhost");
    return SSL_connect(wire->tls) == 1;
}

void wire_close(struct wire *wire)
{
    if (wire->tls != NULL)
        SSL_free(wire->tls);
    if (wire->fd >= 0)
        close(wire->fd);
    if (wire->resp != NULL)
        redisReaderFree(wire->resp);
    buffer_free(&wire->input);
    buffer_free(&wire->reply);
    json_decref(wire->json);
    *wire = (struct wire){.fd = -1, .closed = true};
}

/*
 * A wire is not closed at exit, since a daemon that is stopped then should meet open connections.
 * Its memory stays reachable, so nothing counts as leaked.
 */
struct wire *wire_try_connect(const char *address, const struct wire_tls *tls)
{
    int fd = connect_socket(address);

    if (fd < 0)
        return NULL;

    struct wire *wire = fixture_allocate(sizeof *wire);
    wire->fd = fd;
    if (tls != NULL && tls->ca_file != NULL && !shake_hands(wire, tls)) {
        wire_close(wire);
        return NULL;
    }
    return wire;
}

struct wire *wire_connect(const char *address)
{
    struct wire *wire = wire_try_connect(address, NULL);

    if (wire == NULL)
        fixture_fail("cannot connect to %s: %s", address, strerror(errno));
    return wire;
}

static void use_as_input_and_output(void *fd)
{
    dup2(*(int *)fd, STDIN_FILENO);
    dup2(*(int *)fd, STDOUT_FILENO);
}

struct wire *wire_to_child(struct child_options options, struct child **child)
{
    struct wire *wire = fixture_allocate(sizeof *wire);
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        fixture_fail("cannot make a socket pair: %s", strerror(errno));
    wire->fd = ends[0];
    options.prepare = use_as_input_and_output;
    options.context = &ends[1];
    *child = child_start(&options);
    close(ends[1]);
    return wire;
}

struct wire *wire_use_resp(struct wire *wire)
{
    wire->resp = redisReaderCreate();
    return wire;
}

char wire_resp_type(const struct wire *wire)
{
    return wire->resp_type;
}

void wire_end_input(struct wire *wire)
{
    if (wire->tls != NULL)
        SSL_shutdown(wire->tls);
    shutdown(wire->fd, SHUT_WR);
}

int wire_socket(const struct wire *wire)
{
    return wire->fd;
}

bool wire_is_closed(const struct wire *wire)
{
    return wire->closed;
}

bool wire_send(struct wire *wire, struct text bytes)
{
    while (bytes.size > 0) {
        errno = 0;
        ssize_t sent = wire->tls != NULL ? SSL_write(wire->tls, bytes.data, (int)bytes.size)
                                         : send(wire->fd, bytes.data, bytes.size, MSG_NOSIGNAL);

        if (sent > 0)
            bytes = (struct text){bytes.data + sent, bytes.size - (size_t)sent};
        else if (errno == EAGAIN)
            fixture_fail("the peer has stopped reading");
        else if (errno != EINTR)
            return false;
    }
    return true;
}

static void add_resp_request(struct buffer *frame, struct text rest)
{
    struct buffer words = {0};
    size_t count = 0;

    while (rest.size > 0) {
        bool quoted = rest.data[0] == '"';

        if (quoted)
            text_cut(&rest, '"');
        struct text word = text_cut(&rest, quoted ? '"' : ' ');
        if (quoted || word.size > 0) {
            buffer_printf(&words, "$%zu\r\n%.*s\r\n", word.size, TEXT_ARGS(word));
            count++;
        }
    }
    buffer_printf(frame, "*%zu\r\n%s", count, string_in(&words));
    buffer_free(&words);
}

bool wire_request(struct wire *wire, const char *request)
{
    struct buffer frame = {0};

    if (wire->resp != NULL)
        add_resp_request(&frame, text_of(request));
    else
        buffer_printf(&frame, "%s\n", request);
    bool sent = wire_send(wire, buffer_text(&frame));
    buffer_free(&frame);
    return sent;
}

/* Returns false once the peer has closed or the deadline has passed. */
static bool read_more(struct wire *wire, mono_time deadline)
{
    char chunk[READ_SIZE]; /* holds a whole TLS record, so OpenSSL keeps nothing back */

    if (wire->closed || !await_readable(wire->fd, deadline - fixture_now()))
        return false;

    ssize_t size = wire->tls != NULL ? SSL_read(wire->tls, chunk, sizeof chunk)
                                     : read(wire->fd, chunk, sizeof chunk);
    if (size > 0)
        buffer_add(&wire->input, (struct text){chunk, (size_t)size});
    else
        wire->closed = wire->tls == NULL || !SSL_want_read(wire->tls) ||
                       SSL_get_error(wire->tls, (int)size) != SSL_ERROR_WANT_READ;
    return !wire->closed;
}

/* Finds the next whole line of input, without its LF. */
static bool find_line(struct wire *wire, struct text *line)
{
    struct text input = buffer_text(&wire->input);
    const char *end = memchr(input.data, '\n', input.size);

    if (end == NULL)
        return false;
    *line = (struct text){input.data, (size_t)(end - input.data)};
    return true;
}

/* hiredis gets one line at a time, so that the first byte of each reply can be seen here. */
static bool completes_resp_reply(struct wire *wire, struct text line, bool first)
{
    void *reply = NULL;

    if (first)
        wire->resp_type = line.data[0];
    redisReaderFeed(wire->resp, line.data, line.size + 1);
    if (redisReaderGetReply(wire->resp, &reply) != REDIS_OK)
        fixture_fail("not RESP: %s", wire->resp->errstr);
    if (reply == NULL)
        return false;
    flatten_reply(&wire->reply, reply, TEXT(" "));
    freeReplyObject(reply);
    return true;
}

const char *wire_receive(struct wire *wire, duration limit)
{
    mono_time deadline = fixture_now() + limit;
    bool complete = false;

    buffer_clear(&wire->reply);
    for (bool first = true; !complete; first = false) {
        struct text line;

        while (!find_line(wire, &line))
            if (!read_more(wire, deadline))
                return NULL;
        if (wire->resp == NULL)
            buffer_add(&wire->reply, line);
        complete = wire->resp == NULL || completes_resp_reply(wire, line, first);
        buffer_consume(&wire->input, line.size + 1);
    }
    return string_in(&wire->reply);
}

const char *wire_receive_all(struct wire *wire)
{
    mono_time deadline = fixture_now() + FIXTURE_PATIENCE;

    while (read_more(wire, deadline))
        continue;
    if (!wire->closed)
        fixture_fail("the connection stays open after: %s", string_in(&wire->input));
    buffer_clear(&wire->reply);
    buffer_add(&wire->reply, buffer_text(&wire->input));
    buffer_clear(&wire->input);
    return string_in(&wire->reply);
}

json_t *wire_keep_json(struct wire *wire, const char *reply)
{
    const char *start = strchr(reply, '{');

    json_decref(wire->json);
    wire->json = start != NULL ? json_loads(start, JSON_REJECT_DUPLICATES, NULL) : NULL;
    if (wire->json == NULL)
        fixture_fail("not JSON: %s", reply);
    return wire->json;
}
