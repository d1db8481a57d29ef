#include "ballast.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/buffer.h"
#include "worker.h"

#define NAMES 2000
#define BATCH 50
#define PAUSE (40 * MILLISECOND)
#define REPLY_LIMIT (3 * SECOND)
#define DESCRIBED_MAX 20

static struct {
    const char *addresses[DAEMON_COUNT];
    size_t turn;
    struct wire *wire;
    unsigned short dice[3];
    mono_time safe_until[NAMES];
    token highest_token;
    token before_batch; /* not within it: a takeover may grant its first requests last */
    struct ballast_totals totals;
    pthread_t thread;
    atomic_bool stopping;
} ballast;

static void note_grant(size_t name, mono_time sent_at, const char *reply)
{
    token granted = reply_token(reply);
    duration early = ballast.safe_until[name] - picket_now();

    if ((early > 0 || granted <= ballast.before_batch) &&
        ++ballast.totals.violations <= DESCRIBED_MAX)
        (void)printf("VIOLATION: at %.4f ballast %zu got \"%s\", %.3f s before its deadline and "
                     "after token %" PRIu64 "\n",
                     (double)picket_now() / SECOND, name, reply, (double)early / SECOND,
                     ballast.before_batch);
    ballast.totals.grants++;
    ballast.highest_token = granted > ballast.highest_token ? granted : ballast.highest_token;
    ballast.safe_until[name] =
        sent_at + (reply_number(reply, "waited_ms") + reply_number(reply, "ttl_ms")) * MILLISECOND;
}

/* Returns false if this daemon does not serve. */
static bool ask_for_batch(size_t first)
{
    struct buffer requests = {0};
    mono_time sent_at = picket_now();

    ballast.before_batch = ballast.highest_token;
    for (size_t name = first; name < first + BATCH; name++)
        buffer_printf(&requests, "ACQUIRE ballast:%0400zu ttl=%" PRId64 "ms\n", name,
                      roll(ballast.dice, 1000, MAX_TTL_MS + 1));
    (void)wire_send(ballast.wire, buffer_text(&requests));
    buffer_free(&requests);
    for (size_t name = first; name < first + BATCH; name++) {
        const char *reply = wire_receive(ballast.wire, REPLY_LIMIT);

        if (reply == NULL || reply_matches(reply, "ERR"))
            return false;
        if (reply_matches(reply, "OK"))
            note_grant(name, sent_at, reply);
    }
    return true;
}

static void *carry(void *unused)
{
    for (size_t first = 0; !ballast.stopping; first = (first + BATCH) % NAMES) {
        if (ballast.wire == NULL)
            ballast.wire = wire_try_connect(ballast.addresses[ballast.turn++ % DAEMON_COUNT], NULL);
        if (ballast.wire != NULL && !ask_for_batch(first)) {
            wire_close(ballast.wire);
            ballast.wire = NULL;
        }
        fixture_sleep(PAUSE);
    }
    return unused;
}

void ballast_start(const struct stage *stage)
{
    for (size_t i = 0; i < stage->member_count; i++)
        if (stage->members[i].role == ROLE_DAEMON)
            ballast.addresses[stage->members[i].number] = stage->members[i].daemon->address;
    memcpy(ballast.dice, stage->dice, sizeof ballast.dice);
    if (pthread_create(&ballast.thread, NULL, carry, NULL) != 0)
        fixture_fail("cannot start a thread");
}

struct ballast_totals ballast_stop(void)
{
    ballast.stopping = true;
    (void)pthread_join(ballast.thread, NULL);
    return ballast.totals;
}
