#include "link/tunnel.h"

#include <sodium/crypto_aead_chacha20poly1305.h>
#include <sodium/crypto_generichash.h>

#include "base/memory.h"
#include "link/greeting.h"

#define HEARTBEAT (TUNNEL_TIMEOUT / 4)

#define GREETING_SIZE (sizeof LINK_GREETING - 1)
#define LENGTH_SIZE 2
#define TAG_SIZE crypto_aead_chacha20poly1305_ietf_ABYTES
#define FRAME_NONCE_SIZE crypto_aead_chacha20poly1305_ietf_NPUBBYTES
#define FRAME_CONTENT_MAX 65535

/* An empty buffer larger than this is given back. */
#define IDLE_CAPACITY ((size_t)256 * 1024)

static void store_number(unsigned char *bytes, uint64_t number)
{
    for (size_t i = 0; i < sizeof number; i++)
        bytes[i] = (unsigned char)(number >> (8 * i));
}

void tunnel_make_nonce(struct tunnel_setup *setup, const unsigned char own_secret[LINK_SECRET_SIZE],
                       uint64_t serial)
{
    unsigned char input[sizeof serial];

    store_number(input, serial);
    crypto_generichash(setup->nonce, sizeof setup->nonce, input, sizeof input, own_secret,
                       LINK_SECRET_SIZE);
}

static unsigned char *room_in(struct buffer *buffer, size_t size)
{
    char *room = buffer_reserve(buffer, size + 1);

    if (room == NULL)
        out_of_memory();
    buffer->end += size;
    return (unsigned char *)room;
}

static void trim(struct buffer *buffer)
{
    if (buffer_size(buffer) == 0 && buffer->capacity > IDLE_CAPACITY)
        buffer_free(buffer);
}

static void greet(struct tunnel *tunnel)
{
    unsigned char *room = room_in(&tunnel->out.wire, GREETING_SIZE + TUNNEL_NONCE_SIZE);

    memcpy(room, LINK_GREETING, GREETING_SIZE);
    memcpy(room + GREETING_SIZE, tunnel->setup.nonce, TUNNEL_NONCE_SIZE);
}

void tunnel_init(struct tunnel *tunnel, const struct tunnel_setup *setup, mono_time now)
{
    *tunnel = (struct tunnel){.setup = *setup, .in.used_at = now, .out.used_at = now};
    if (setup->dialled)
        greet(tunnel);
}

void tunnel_free(struct tunnel *tunnel)
{
    buffer_free(&tunnel->in.plain);
    buffer_free(&tunnel->in.wire);
    buffer_free(&tunnel->out.plain);
    buffer_free(&tunnel->out.wire);
}

static void seal_frame(struct tunnel_direction *out, struct text content)
{
    unsigned char nonce[FRAME_NONCE_SIZE] = {0};
    unsigned char *frame = room_in(&out->wire, LENGTH_SIZE + content.size + TAG_SIZE);

    store_number(nonce, out->frames++);
    frame[0] = (unsigned char)(content.size >> 8);
    frame[1] = (unsigned char)content.size;
    crypto_aead_chacha20poly1305_ietf_encrypt(frame + LENGTH_SIZE, NULL,
                                              (const unsigned char *)content.data, content.size,
                                              NULL, 0, NULL, nonce, out->key);
}

static void seal_all(struct tunnel *tunnel)
{
    struct buffer *plain = &tunnel->out.plain;

    if (plain->failed)
        out_of_memory();
    while (buffer_size(plain) > 0) {
        struct text content = buffer_text(plain);

        if (content.size > FRAME_CONTENT_MAX)
            content.size = FRAME_CONTENT_MAX;
        seal_frame(&tunnel->out, content);
        buffer_consume(plain, content.size);
    }
    trim(plain);
}

/* The role is part of it, so that an end's own frames cannot be played back to it. */
static void derive_key(unsigned char *key, const unsigned char *secret, bool sender_dialled,
                       const void *sender_nonce, const void *receiver_nonce)
{
    unsigned char input[1 + 2 * TUNNEL_NONCE_SIZE] = {sender_dialled};

    memcpy(input + 1, sender_nonce, TUNNEL_NONCE_SIZE);
    memcpy(input + 1 + TUNNEL_NONCE_SIZE, receiver_nonce, TUNNEL_NONCE_SIZE);
    crypto_generichash(key, TUNNEL_KEY_SIZE, input, sizeof input, secret, LINK_SECRET_SIZE);
}

/* These two return how much of `input` they have taken, which is zero if they need more. */
static size_t take_greeting(struct tunnel *tunnel, struct text input)
{
    const struct tunnel_setup *setup = &tunnel->setup;

    if (memcmp(input.data, LINK_GREETING,
               input.size < GREETING_SIZE ? input.size : GREETING_SIZE) != 0) {
        tunnel_fail(tunnel, "the other end does not speak the link's protocol");
        return 0;
    }
    if (input.size < GREETING_SIZE + TUNNEL_NONCE_SIZE)
        return 0;

    const char *nonce = input.data + GREETING_SIZE;

    derive_key(tunnel->out.key, setup->secret, setup->dialled, setup->nonce, nonce);
    derive_key(tunnel->in.key, setup->secret, !setup->dialled, nonce, setup->nonce);
    tunnel->has_keys = true;
    if (!setup->dialled)
        greet(tunnel);
    seal_frame(&tunnel->out, TEXT(""));
    return GREETING_SIZE + TUNNEL_NONCE_SIZE;
}

static size_t take_frame(struct tunnel *tunnel, struct text input, mono_time now)
{
    struct tunnel_direction *in = &tunnel->in;
    const unsigned char *frame = (const unsigned char *)input.data;
    unsigned char nonce[FRAME_NONCE_SIZE] = {0};

    if (input.size < LENGTH_SIZE)
        return 0;

    size_t size = (size_t)frame[0] << 8 | frame[1];
    bool is_plausible = size == 0 || tunnel_is_authenticated(tunnel);

    if (is_plausible && input.size < LENGTH_SIZE + size + TAG_SIZE)
        return 0;
    store_number(nonce, in->frames);
    if (!is_plausible || crypto_aead_chacha20poly1305_ietf_decrypt(
                             room_in(&in->plain, size), NULL, NULL, frame + LENGTH_SIZE,
                             size + TAG_SIZE, NULL, 0, nonce, in->key) != 0) {
        tunnel_fail(tunnel, tunnel_is_authenticated(tunnel)
                                ? "it carried damaged data"
                                : "the other end has another secret: is it the right daemon?");
        return 0;
    }
    in->frames++;
    in->used_at = now;
    return LENGTH_SIZE + size + TAG_SIZE;
}

void tunnel_receive(struct tunnel *tunnel, struct text bytes, mono_time now)
{
    struct buffer *wire = &tunnel->in.wire;

    if (tunnel->closed != NULL)
        return;
    trim(&tunnel->in.plain);
    memcpy(room_in(wire, bytes.size), bytes.data, bytes.size);
    for (size_t taken = 1; taken > 0; buffer_consume(wire, taken))
        taken = tunnel->has_keys ? take_frame(tunnel, buffer_text(wire), now)
                                 : take_greeting(tunnel, buffer_text(wire));
}

mono_time tunnel_tick(struct tunnel *tunnel, mono_time now)
{
    mono_time deadline = tunnel->in.used_at + TUNNEL_TIMEOUT;

    if (now >= deadline) {
        tunnel_fail(tunnel, "the other end was silent for two seconds");
        return FOREVER;
    }
    if (tunnel->closed != NULL || !tunnel_is_authenticated(tunnel))
        return deadline;
    if (buffer_size(&tunnel->out.plain) > 0) {
        seal_all(tunnel);
        tunnel->out.used_at = now;
    } else if (now >= tunnel->out.used_at + HEARTBEAT) {
        seal_frame(&tunnel->out, TEXT(""));
        tunnel->out.used_at = now;
    }
    return time_min(deadline, tunnel->out.used_at + HEARTBEAT);
}

void tunnel_sent(struct tunnel *tunnel, size_t size)
{
    buffer_consume(&tunnel->out.wire, size);
    trim(&tunnel->out.wire);
}

void tunnel_finish(struct tunnel *tunnel, const char *why)
{
    if (tunnel->closed != NULL)
        return;
    if (tunnel_is_authenticated(tunnel))
        seal_all(tunnel);
    tunnel->closed = why;
}

void tunnel_fail(struct tunnel *tunnel, const char *why)
{
    buffer_clear(&tunnel->out.wire);
    if (tunnel->closed == NULL)
        tunnel->closed = why;
}
