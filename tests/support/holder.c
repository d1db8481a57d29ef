#include "support/holder.h"

#include <inttypes.h>

#include "support/ledger.h"

/* A daemon may turn from grace to service when other daemons answer, which takes up to a second. */
#define GRACE_WATCHED (1200 * MILLISECOND)

static void note_deadline(struct holder *holder, mono_time sent_at, const char *reply)
{
    if (reply_matches(reply, "OK"))
        holder->safe_until = sent_at + reply_number(reply, "ttl_ms") * MILLISECOND;
}

struct holder holder_take(struct picketd *daemon, const char *name, const char *terms)
{
    struct holder holder = {.name = name, .terms = terms};
    const char *request = formatted("ACQUIRE %s %s", name, terms);
    const char *reply = NULL;
    mono_time sent_at = 0;

    AWAIT((sent_at = fixture_now(), reply_matches(reply = ask_once(daemon, request), "OK")));
    holder.token = reply_token(reply);
    note_deadline(&holder, sent_at, reply);
    return holder;
}

static void extend(struct holder *holder, struct picketd *daemon, const char *pattern,
                   const char *request)
{
    struct wire *wire = picketd_connect(daemon);
    mono_time sent_at = fixture_now();
    const char *reply = expect(wire, pattern, "%s", request);

    if (reply_matches(reply, "OK") && reply_token(reply) != holder->token)
        fixture_fail("%s: the token changed: %s", request, reply);
    note_deadline(holder, sent_at, reply);
    wire_close(wire);
}

void holder_reclaim(struct holder *holder, struct picketd *daemon, const char *pattern)
{
    extend(holder, daemon, pattern,
           formatted("RECLAIM %s %" PRIu64 " %s", holder->name, holder->token, holder->terms));
}

void holder_renew(struct holder *holder, struct picketd *daemon, const char *pattern)
{
    extend(holder, daemon, pattern, formatted("RENEW %s %" PRIu64, holder->name, holder->token));
}

static void judge_grant(const struct holder *holder, const char *reply)
{
    duration early = holder->safe_until - fixture_now();

    if (early > 0)
        fixture_fail("two holders: %s was granted %" PRId64 " ms before its deadline", holder->name,
                     early / MILLISECOND);
    if (reply_token(reply) <= holder->token)
        fixture_fail("\"%s\" came after token %" PRIu64, reply, holder->token);
}

static bool is_long_enough_grace(const struct holder *holder, const char *reply)
{
    return reply_matches(reply, IN_GRACE) &&
           fixture_now() + reply_number(reply, "retry_ms") * MILLISECOND >= holder->safe_until;
}

void holder_expect_alone(const struct holder *holder, struct picketd *daemon)
{
    const char *request = formatted("ACQUIRE %s", holder->name);
    mono_time start = fixture_now();

    for (mono_time unprotected_at = start; fixture_now() - unprotected_at < GRACE_WATCHED;) {
        const char *reply = ask_once(daemon, request);

        if (reply_matches(reply, "OK"))
            judge_grant(holder, reply);
        if (reply_matches(reply, "OK") || reply_matches(reply, "BUSY"))
            return;

        bool protected = is_long_enough_grace(holder, reply);
        if (!fixture_keep_waiting(start, FIXTURE_PATIENCE))
            fixture_fail("nothing protects %s to its deadline: %s", holder->name, reply);
        if (!protected)
            unprotected_at = fixture_now();
    }
}

void resume_service(struct picketd *daemon)
{
    picketd_await(daemon, "grace");
    await_reply(daemon, "OK", "RESUME");
    picketd_await(daemon, "serving");
}
