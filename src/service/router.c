#include "service/router.h"

#include <sodium/utils.h>
#include <stdio.h>

#define DIAL_TIMEOUT SECOND

/* A new leader's record can be read a moment before that daemon knows that it leads. */
#define EAGER_TIME (100 * MILLISECOND)
#define EAGER_REDIAL (5 * MILLISECOND)
#define REDIAL (100 * MILLISECOND)

/* Longer than a takeover, and shorter than a request waits for the store. */
#define REDIRECT_AFTER (1500 * MILLISECOND)

static const char *address_of(const struct router *router)
{
    const struct leader_record *record = store_leader(router->store);

    return router->uses_spare && record->spare_address[0] != '\0' ? record->spare_address
                                                                  : record->address;
}

static void use_own_core(struct router *router, mono_time now)
{
    core_set_redirecting(router->core, false);
    front_switch(router->front, core_backend(router->core), now);
}

static void drop_uplink(struct router *router, const char *why, mono_time now)
{
    if (router->uplink != NULL)
        tunnel_finish(&router->uplink->tunnel, why);
    if (router->linked) {
        router->unlinked_since = now;
        use_own_core(router, now);
    }
    router->uplink = NULL;
    router->linked = false;
}

static void note_failure(struct router *router, const char *why, mono_time now)
{
    snprintf(router->failure, sizeof router->failure, "%s", why);
    router->dialling = false;
    router->just_lost = false;
    router->uses_spare = !router->uses_spare;
    router->next_dial = now + (now - router->unlinked_since < EAGER_TIME ? EAGER_REDIAL : REDIAL);
}

static void lose_uplink(struct router *router, mono_time now)
{
    const char *why = router->uplink->tunnel.closed;
    bool was_linked = router->linked;

    drop_uplink(router, why, now);
    if (!was_linked) {
        /* A process that is being killed can close its listener last, so this proves nothing. */
        bool just_lost = router->just_lost && now - router->unlinked_since < EAGER_TIME;

        note_failure(router, why, now);
        router->just_lost = just_lost;
        router->uses_spare ^= just_lost;
        return;
    }
    host_log(router->host.log, LEVEL_INFO, "the link to the leader has ended: %s", why);
    store_expect_takeover(router->store, 0, now);
    router->just_lost = true;
    router->next_dial = time_max(router->next_dial, now);
}

void router_dial_failed(struct router *router, bool refused, const char *why, mono_time now)
{
    if (!router->dialling)
        return;
    if (refused && router->just_lost)
        store_expect_takeover(router->store, router->leader, now);
    note_failure(router, why, now);
}

static bool read_secret(const struct router *router, unsigned char secret[LINK_SECRET_SIZE])
{
    const struct leader_record *record = store_leader(router->store);
    size_t size = 0;

    return record->process == router->leader &&
           sodium_hex2bin(secret, LINK_SECRET_SIZE, record->link_secret,
                          strlen(record->link_secret), NULL, &size, NULL) == 0 &&
           size == LINK_SECRET_SIZE;
}

bool router_take_connection(struct router *router, unsigned char secret[LINK_SECRET_SIZE])
{
    bool is_wanted = router->dialling && read_secret(router, secret);

    router->dialling = false;
    return is_wanted;
}

void router_add_uplink(struct router *router, struct uplink *uplink)
{
    router->uplink = uplink;
}

void router_remove_uplink(struct router *router, const struct uplink *uplink, mono_time now)
{
    if (router->uplink == uplink)
        lose_uplink(router, now);
}

/* While Redis has no record, the last leader is still the best guess. */
static process_id leader_to_link_to(const struct router *router)
{
    process_id named = store_leader(router->store)->process;

    if (router->leading || named == store_process(router->store))
        return 0;
    return named != 0 ? named : router->leader;
}

static void follow_store(struct router *router, mono_time now)
{
    bool has_lost_lead = router->leading && !store_is_leading(router->store);
    bool has_won_lead = !router->leading && store_is_leading(router->store);

    router->leading = store_is_leading(router->store);

    process_id leader = leader_to_link_to(router);

    if (leader != router->leader) {
        drop_uplink(router, "another daemon leads", now);
        router->leader = leader;
        router->unlinked_since = router->next_dial = now;
        router->dialling = router->uses_spare = router->just_lost = router->has_warned = false;
    }
    if (has_won_lead)
        front_note_lead(router->front, now);

    /* Takes back the requests that its own core has just given up on. */
    if (has_lost_lead)
        use_own_core(router, now);
}

static void use_uplink(struct router *router, mono_time now)
{
    router->linked = true;
    router->just_lost = router->has_warned = false;
    router->next_dial = now + REDIAL;
    front_switch(router->front, &router->uplink->backend, now);
    host_log(router->host.log, LEVEL_INFO, "passing requests on to the leader at %s",
             address_of(router));
}

static mono_time dial(struct router *router, mono_time now)
{
    const struct leader_record *record = store_leader(router->store);

    if (router->uplink != NULL || router->stopped || router->leader == 0 || record->resigned ||
        record->link_secret[0] == '\0')
        return FOREVER;
    if (now < router->next_dial)
        return router->next_dial;
    if (router->dialling) {
        note_failure(router, "no answer in a second", now);
        return router->next_dial;
    }
    router->dialling = true;
    router->next_dial = now + DIAL_TIMEOUT;
    router->host.dial(router->host.context, address_of(router));
    return router->next_dial;
}

static mono_time redirect_if_need_be(struct router *router, mono_time now)
{
    const struct leader_record *record = store_leader(router->store);
    bool is_unlinked = !router->linked && store_state(router->store) == STORE_STANDBY;
    bool takes_links = record->link_secret[0] != '\0';
    mono_time at = router->unlinked_since + REDIRECT_AFTER;
    bool redirects = is_unlinked && (!takes_links || now >= at);

    core_set_redirecting(router->core, redirects);
    if (redirects && takes_links && !router->has_warned && !router->stopped) {
        router->has_warned = true;
        host_log(router->host.log, LEVEL_WARNING,
                 "cannot link to the leader at %s (%s), so clients get NOTLEADER; check its "
                 "advertise setting and the firewall",
                 record->address, router->failure[0] != '\0' ? router->failure : "no answer");
    }
    return is_unlinked && !redirects ? at : FOREVER;
}

mono_time router_tick(struct router *router, mono_time now)
{
    follow_store(router, now);
    if (router->uplink != NULL && router->uplink->tunnel.closed != NULL)
        lose_uplink(router, now);
    if (router->uplink != NULL && !router->linked &&
        tunnel_is_authenticated(&router->uplink->tunnel))
        use_uplink(router, now);
    if (router->linked && !front_is_replaying(router->front))
        uplink_report_synced(router->uplink);
    if (router->stopped && front_is_empty(router->front))
        drop_uplink(router, "this daemon is stopping", now);
    return time_min(dial(router, now), redirect_if_need_be(router, now));
}

void router_stop(struct router *router)
{
    router->stopped = true;
    router->dialling = false;
}
