/*
 * What a front and a core tell each other over a tunnel: the calls of core/backend.h, and its
 * events.
 *
 * A message is four bytes of length, then its kind, its subject, its value and whatever else the
 * kind has. Numbers take seven bits to a byte, and a text follows its length. A later release may
 * add to the end of a message.
 */
#ifndef LINK_MESSAGES_H
#define LINK_MESSAGES_H

#include "core/account.h"
#include "core/request.h"

#define MESSAGE_SIZE_MAX ((size_t)4 * 1024 * 1024)

enum message_kind {
    /* From the front. */
    MESSAGE_HELLO,   /* its process, and how many links that has had; always the first */
    MESSAGE_ACCOUNT, /* an account, for every OPEN and UPDATE until the next */
    MESSAGE_OPEN,    /* a session; its peer follows */
    MESSAGE_UPDATE,  /* a session, and whether it drops its keeps */
    MESSAGE_PAUSE,   /* a session, and whether it is paused */
    MESSAGE_CLOSE,   /* a session */
    MESSAGE_REQUEST, /* a job, and its session; the request follows */
    MESSAGE_CANCEL,  /* a job, and its cancellation */
    MESSAGE_SYNCED,  /* every request that was open before this link has been sent */
    MESSAGE_FULL,    /* the bytes that its daemon has for a table, and whether they are used up */

    /* From the core. */
    MESSAGE_WAITING, /* a job, and its wait; its mark follows */
    MESSAGE_RESULT,  /* a job; the result follows */
};

struct message {
    uint64_t kind;
    uint64_t subject;
    uint64_t value;
    struct text rest; /* points into the input */
    size_t size;      /* of all of it */
    bool damaged;
};

void message_write(struct buffer *out, enum message_kind kind, uint64_t subject, uint64_t value);
void message_write_account(struct buffer *out, const struct account *account);
void message_write_open(struct buffer *out, uint64_t session, const char *peer);
void message_write_request(struct buffer *out, uint64_t job, uint64_t session,
                           const struct request *request);
void message_write_waiting(struct buffer *out, uint64_t job, const struct request *request);
void message_write_result(struct buffer *out, uint64_t job, const struct result *result);

/* Returns false if `input` does not yet begin with a whole message, or a damaged one. */
bool message_read(struct text input, struct message *message);

/* These read the rest. Each returns false or NULL for what no daemon would have written. */
struct account *message_read_account(struct message *message);
bool message_read_peer(struct message *message, struct text *peer);
bool message_read_request(struct message *message, struct request *request);
bool message_read_waiting(struct message *message, struct request *request);
bool message_read_result(struct message *message, struct result *result);

#endif
