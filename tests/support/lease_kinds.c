#include "support/lease_kinds.h"

#include <inttypes.h>

#include "support/internal.h"
#include "support/ledger.h"

static const struct {
    const char *name;
    const char *options;
    const char *status; /* a pattern for STATUS */
} kinds[] = {
    {"plain", "owner=\"ops team\"", "OK*\"ops team\""},
    {"report", "shared=yes", "OK*\"shared\""},
    {"report", "shared=yes", "OK*\"shared\"*\"shared\""},
    {"pool", "limit=3", "OK*\"semaphore\""},
    {"pool", "limit=3", "OK*\"semaphore\"*\"semaphore\""},
    {"from", "and=to and=fee", "OK*\"names\"*\"fee\""},
    {"kept", "keep=1h", "OK*\"exclusive\""},
    {"bounded", "max_hold=50s", "OK*\"max_hold_ms\""},
    {"größe=+1\\", "owner=and=x", "OK*\"and=x\""},
};

struct lease_kinds {
    const char *grants[COUNT_OF(kinds)];
    token revoked;
};

static const char *request_of_kind(size_t kind)
{
    return formatted("ACQUIRE %s ttl=60s id=request-number-%zu %s", kinds[kind].name, kind,
                     kinds[kind].options);
}

struct lease_kinds *lease_kinds_take(struct picketd *daemon)
{
    struct lease_kinds *taken = fixture_allocate(sizeof *taken);
    struct wire *wire = picketd_connect(daemon);

    /* The first slot is left free, so that slots which were handed out anew would differ. */
    token in_first_slot = acquire(wire, "pool limit=3");

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        taken->grants[i] = formatted("%s", expect(wire, "OK", "%s", request_of_kind(i)));
    expect(wire, "OK", "RELEASE pool %" PRIu64, in_first_slot);
    taken->revoked = acquire(wire, "revoked ttl=60s");
    expect(wire, "OK", "REVOKE revoked");
    return taken;
}

static bool is_same_lease(const char *grant, const char *again)
{
    return reply_token(again) == reply_token(grant) &&
           reply_number(again, "ttl_ms") <= reply_number(grant, "ttl_ms") &&
           (strstr(grant, "slot=") == NULL ||
            reply_number(again, "slot") == reply_number(grant, "slot"));
}

void lease_kinds_verify(const struct lease_kinds *taken, struct picketd *daemon)
{
    /* A repeated id answers with the lease as it is now. */
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const char *again = await_reply(daemon, "OK", request_of_kind(i));

        if (!is_same_lease(taken->grants[i], again))
            fixture_fail("%s was \"%s\", and is \"%s\"", kinds[i].name, taken->grants[i], again);
    }

    struct wire *wire = picketd_connect(daemon);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        expect(wire, kinds[i].status, "STATUS %s", kinds[i].name);
    expect(wire, "BUSY", "ACQUIRE plain shared=yes");
    expect(wire, "BUSY", "ACQUIRE report");
    expect(wire, "BUSY", "ACQUIRE fee");
    expect(wire, "ERR CONFLICT", "ACQUIRE pool limit=4");
    expect(wire, "LOST reason=revoked", "CHECK revoked %" PRIu64, taken->revoked);
    expect(wire, "BUSY", "ACQUIRE revoked");

    token in_first_slot = reply_token(expect(wire, "OK*slot=0", "ACQUIRE pool limit=3"));
    expect(wire, "OK", "RELEASE pool %" PRIu64, in_first_slot);
    wire_close(wire);
}
