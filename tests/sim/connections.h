/*
 * Clients' connections, speaking the line protocol. They have no latency, which is the worst case
 * for every guarantee: a client counts its deadline from the moment the daemon reads its request,
 * and acts on a reply the moment it is written.
 */
#ifndef SIM_CONNECTIONS_H
#define SIM_CONNECTIONS_H

#include "daemons.h"
#include "history.h"

struct listener {
    void (*replied)(struct listener *listener, const struct request *request,
                    const struct reply *reply);
    void (*closed)(struct listener *listener);
};

struct connection {
    LIST_ENTRY(connection) link;
    unsigned number;
    struct daemon *daemon;
    unsigned process;
    true_time closed_at;
    true_time settled_at; /* when, after that, no daemon had more to do for it */
    led_time settled_led;
    struct client *client;     /* NULL until the daemon accepts it */
    struct listener *listener; /* NULL once its client has stopped listening */
    bool keeps;                /* it has asked for a lease to be kept */
    bool is_tenants;           /* of the user with a quota, rather than the admin */
    bool signing_in;

    /* An ACQUIRE with a pin or minimum hold that failed, and has no id to be found by. */
    const struct request *doubt;
    true_time doubt_sent; /* by then its daemon had asked a leader to withdraw it; else FOREVER */

    bool woken;
    bool hung_up;
    bool reset;
    bool closed;
    TAILQ_HEAD(, request) unread;
    TAILQ_HEAD(, request) unanswered;
    TAILQ_HEAD(, request) failed; /* answered with an error, but they may yet take effect */
};

void connections_begin(void);

/* NULL if the daemon is not running. */
struct connection *connection_open(struct daemon *daemon, struct listener *listener);

/* Returns a copy of the request, which lasts as long as the run. */
struct request *connection_send(struct connection *connection, const struct request *wanted);

/* The client goes away. The daemon learns of it after `delay`, by a reset or by end of input. */
void connection_leave(struct connection *connection, duration delay);

/* The daemon's side. */

void connections_read(struct daemon *daemon);

/* Returns whether the daemon needs another pass. */
bool connections_write(struct daemon *daemon, const struct postmark *answerer);
void connections_close_all(struct daemon *daemon);

#endif
