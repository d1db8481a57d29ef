/*
 * An authenticated, encrypted stream between two daemons, which notices silence.
 *
 * Each end sends LINK_GREETING and a nonce, and derives one key for each direction from both nonces
 * and the leader's secret. All that follows is in frames: two bytes of length, the bytes sealed
 * with ChaCha20-Poly1305, and the tag. The count of frames is their nonce, so none can be dropped,
 * moved or played again. An end's first frame is empty and proves that it has the secret. Later
 * empty frames are heartbeats.
 */
#ifndef LINK_CHANNEL_H
#define LINK_CHANNEL_H

#include "base/buffer.h"
#include "store/host.h"

#define CHANNEL_NONCE_SIZE 24
#define CHANNEL_KEY_SIZE 32

/* The longest that the other end may take to prove itself, and then to send anything. */
#define CHANNEL_TIMEOUT (2 * SECOND)

struct channel_setup {
    bool dialled; /* by this end */
    unsigned char secret[LINK_SECRET_SIZE];
    unsigned char nonce[CHANNEL_NONCE_SIZE];
};

struct channel_direction {
    unsigned char key[CHANNEL_KEY_SIZE];
    uint64_t frames;
    mono_time used_at;
    struct buffer plain;
    struct buffer wire;
};

struct channel {
    struct channel_setup setup;
    struct channel_direction in;  /* its owner consumes `plain` */
    struct channel_direction out; /* its owner adds to `plain`, and sends `wire` */
    bool has_keys;
    const char *closed; /* NULL, or why it takes and makes no more frames */
};

/* Makes a nonce that no other pair of `own_secret` and `serial` gives. */
void channel_make_nonce(struct channel_setup *setup,
                        const unsigned char own_secret[LINK_SECRET_SIZE], uint64_t serial);

void channel_init(struct channel *channel, const struct channel_setup *setup, mono_time now);
void channel_free(struct channel *channel);

void channel_receive(struct channel *channel, struct text bytes, mono_time now);

static inline bool channel_is_authenticated(const struct channel *channel)
{
    return channel->in.frames > 0;
}

static inline size_t channel_backlog(const struct channel *channel)
{
    return buffer_size(&channel->out.plain) + buffer_size(&channel->out.wire);
}

/* Seals what has been added, or a heartbeat. Returns when it next has work. */
mono_time channel_tick(struct channel *channel, mono_time now);

void channel_sent(struct channel *channel, size_t size);

/* What has been added is still sent. `why` must be a constant. */
void channel_finish(struct channel *channel, const char *why);

/* Nothing more is sent. */
void channel_fail(struct channel *channel, const char *why);

#endif
