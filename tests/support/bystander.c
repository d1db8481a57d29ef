#include "support/bystander.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "support/internal.h"

#define RENEWAL_PAUSE (5 * MILLISECOND)

struct bystander {
    struct child *job;
    struct wire *wire;
    const char *renewal;
    token token;
    pthread_t thread;
    atomic_bool finishing;
    _Atomic duration worst;
    bool has_failed;
};

static void *renew(void *context)
{
    struct bystander *bystander = context;

    while (!bystander->finishing && !bystander->has_failed) {
        mono_time began = fixture_now();

        wire_send(bystander->wire, text_of(bystander->renewal));

        const char *reply = wire_receive(bystander->wire, FIXTURE_PATIENCE);

        bystander->has_failed = reply == NULL || !reply_matches(reply, "OK");
        bystander->worst = time_max(bystander->worst, fixture_now() - began);
        fixture_sleep(RENEWAL_PAUSE);
    }
    return NULL;
}

struct bystander *bystander_start(struct picketd *daemon, const char *job_ttl)
{
    struct bystander *bystander = fixture_allocate(sizeof *bystander);

    bystander->job = CHILD_START(
        built_path("picket"), "run", "--server", daemon->address, "--ttl", job_ttl, "bystander:job",
        "--", "sh", "-c", "trap 'exit 0' USR1; echo working; while :; do sleep 1 & wait; done");
    child_await(bystander->job, "working");
    bystander->wire = picketd_connect(daemon);
    bystander->token = acquire(bystander->wire, "bystander");
    bystander->renewal = formatted("RENEW bystander %" PRIu64 "\n", bystander->token);
    if (pthread_create(&bystander->thread, NULL, renew, bystander) != 0)
        fixture_fail("cannot start a bystander's thread");
    return bystander;
}

duration bystander_take_worst(struct bystander *bystander)
{
    return atomic_exchange(&bystander->worst, 0);
}

bool bystander_finish(struct bystander *bystander)
{
    bystander->finishing = true;
    pthread_join(bystander->thread, NULL);
    if (bystander->has_failed || !child_running(bystander->job))
        return false;
    expect(bystander->wire, "OK", "RELEASE bystander %" PRIu64, bystander->token);
    child_signal(bystander->job, SIGUSR1);
    return child_wait(bystander->job) == 0;
}

void limit_address_space(void *bytes)
{
    rlim_t limit = *(const size_t *)bytes;

    setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit});
}
