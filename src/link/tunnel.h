/*
 * An authenticated, encrypted stream between two daemons, which notices silence.
 *
 * Each end sends LINK_GREETING and a nonce, and derives one key for each direction from both nonces
 * and the leader's secret. All that follows is in frames: two bytes of length, the bytes sealed
 * with ChaCha20-Poly1305, and the tag. The count of frames is their nonce, so none can be dropped,
 * moved or played again. An end's first frame is empty and proves that it has the secret. Later
 * empty frames are heartbeats.
 */
#ifndef LINK_TUNNEL_H
#define LINK_TUNNEL_H

#include "base/buffer.h"
#include "store/host.h"

#define TUNNEL_NONCE_SIZE 24
#define TUNNEL_KEY_SIZE 32

/* The longest that the other end may take to prove itself, and then to send anything. */
#define TUNNEL_TIMEOUT (2 * SECOND)

struct tunnel_setup {
    bool dialled; /* by this end */
    unsigned char secret[LINK_SECRET_SIZE];
    unsigned char nonce[TUNNEL_NONCE_SIZE];
};

struct tunnel_direction {
    unsigned char key[TUNNEL_KEY_SIZE];
    uint64_t frames;
    mono_time used_at;
    struct buffer plain;
    struct buffer wire;
};

struct tunnel {
    struct tunnel_setup setup;
    struct tunnel_direction in;  /* its owner consumes `plain` */
    struct tunnel_direction out; /* its owner adds to `plain`, and sends `wire` */
    bool has_keys;
    const char *closed; /* NULL, or why it takes and makes no more frames */
};

/* Makes a nonce that no other pair of `own_secret` and `serial` gives. */
void tunnel_make_nonce(struct tunnel_setup *setup, const unsigned char own_secret[LINK_SECRET_SIZE],
                       uint64_t serial);

void tunnel_init(struct tunnel *tunnel, const struct tunnel_setup *setup, mono_time now);
void tunnel_free(struct tunnel *tunnel);

void tunnel_receive(struct tunnel *tunnel, struct text bytes, mono_time now);

static inline bool tunnel_is_authenticated(const struct tunnel *tunnel)
{
    return tunnel->in.frames > 0;
}

static inline size_t tunnel_backlog(const struct tunnel *tunnel)
{
    return buffer_size(&tunnel->out.plain) + buffer_size(&tunnel->out.wire);
}

/* Seals what has been added, or a heartbeat. Returns when it next has work. */
mono_time tunnel_tick(struct tunnel *tunnel, mono_time now);

void tunnel_sent(struct tunnel *tunnel, size_t size);

/* What has been added is still sent. `why` must be a constant. */
void tunnel_finish(struct tunnel *tunnel, const char *why);

/* Nothing more is sent. */
void tunnel_fail(struct tunnel *tunnel, const char *why);

#endif
