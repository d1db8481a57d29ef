package picket;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;

/**
 * Keeps one lease's deadline, and pushes it back: renews, reclaims, and listens for a revocation.
 * Its methods belong in steps of the {@link Loop}.
 */
final class Watchdog {
    private static final int RENEWALS_PER_TTL = 6;
    private static final int MAX_WATCHES = 4096; // a daemon bounds the waits of a connection

    /** A shorter hold costs no watch: its release tells of a loss soon enough. */
    private static final long WATCH_DELAY = 40 * Loop.MILLISECOND;

    private final Route route;
    private final Loop loop;
    private final AtomicInteger watches; // of the whole client
    private final Grant grant;
    private final Terms terms;
    private final Consumer<String> onEnd;
    private final Runnable rebind = this::renewSoon;
    private final List<Renewal> renewals = new ArrayList<>(0);
    private final long grantedAt;
    private long safeUntil;
    private long renewAt;
    private long retryAt;
    private long watchAt;
    private long keptUntil;
    private long pinUntil;
    private boolean urgent; // it needs a renewal, even if it is fixed
    private Request watch;
    private Connection reclaimedOn;
    private Loop.Timer timer;
    private String end; // why it is not held

    /** An OK to an ACQUIRE that was sent at this time. */
    record Grant(String name, long token, String id, Terms terms, Reply reply, long sentAt) {}

    Watchdog(Route route, AtomicInteger watches, Grant grant, Consumer<String> onEnd) {
        this.route = route;
        this.loop = route.loop();
        this.watches = watches;
        this.grant = grant;
        this.terms = grant.terms();
        this.onEnd = onEnd;
        terms.ttl = terms.ttl > 0 ? terms.ttl : grant.reply().nanos("ttl_ms");
        grantedAt = grant.sentAt() + grant.reply().nanos("waited_ms");
        keptUntil = grantedAt + terms.keep;
        watchAt = Loop.now() + WATCH_DELAY;
        extend(grant.reply(), grant.sentAt());
    }

    long safeUntil() {
        return safeUntil;
    }

    /** Returns when the daemon must have ended the lease, if nobody renews it. */
    long goneBy() {
        return Math.max(Math.max(safeUntil, pinUntil), Loop.now()) + terms.ttl + terms.keep
            + Loop.SECOND;
    }

    /** Returns null while it is held. It reads the clock, because timers run late after a pause. */
    String end() {
        if (end == null && Loop.now() >= safeUntil) {
            long nearly = terms.maxHold - terms.maxHold / 100 - terms.ttl / 10;
            finish(terms.maxHold > 0 && safeUntil - grantedAt >= nearly ? "max_hold" : "deadline");
        }
        return end;
    }

    /** Does nothing if the lease has ended already. */
    void stop(String reason) {
        if (end() == null) {
            finish(reason);
        }
    }

    /** Tries until the deadline, and then tells the listener of the failure, or null. */
    void renew(Terms asked, Consumer<PicketException> listener) {
        if (end() != null) {
            listener.accept(new LostException(grant.name(), end));
        } else {
            new Renewal(asked, listener).begin();
        }
    }

    private void finish(String reason) {
        end = reason;
        loop.cancel(timer);
        route.breakListeners().remove(rebind);
        if (watch != null) {
            watch.stop();
            watches.decrementAndGet();
        }
        boolean reclaiming = false;
        for (Renewal renewal : List.copyOf(renewals)) {
            reclaiming |= renewal.reclaims;
            renewal.finish(new LostException(grant.name(), reason));
        }
        // The daemon must not get round to a RECLAIM that nobody stands behind.
        if (reclaimedOn != null && (reclaiming || reason.equals("deadline"))) {
            reclaimedOn.fail("a lock was not reclaimed in time");
        }
        onEnd.accept(reason);
    }

    /** A lease never gets shorter, so an earlier promise stands. */
    private void extend(Reply reply, long sentAt) {
        long from = sentAt + reply.nanos("waited_ms");
        long ttl = reply.nanos("ttl_ms");
        long promised = reply.safeUntil(sentAt);
        if (terms.maxHold > 0) {
            // The daemon counts what remained of max_hold from when it got round to a RECLAIM.
            promised = Math.min(promised, grantedAt + terms.maxHold);
            // As that nears, replies promise less and less. That is no reason to hurry.
            ttl = Math.max(ttl, terms.ttl / RENEWALS_PER_TTL);
        }
        safeUntil = Math.max(safeUntil, promised);
        renewAt = terms.fixed ? Loop.FOREVER : from + ttl / RENEWALS_PER_TTL;
        pinUntil = from + reply.nanos("pin_ms");
        urgent = false;
        if (terms.keep > 0) {
            route.breakListeners().add(rebind);
        }
        schedule();
    }

    private long renewalTime() {
        return renewals.isEmpty() ? Math.max(urgent ? 0 : renewAt, retryAt) : Loop.FOREVER;
    }

    private void schedule() {
        loop.cancel(timer);
        if (end == null) {
            timer = loop.at(Math.min(safeUntil, Math.min(renewalTime(), watchAt)), this::tend);
        }
    }

    private void renewSoon() {
        urgent = true;
        schedule();
    }

    private void tend() {
        if (end() == null && Loop.now() >= renewalTime()) {
            new Renewal(new Terms(), failure -> {}).begin();
        }
        if (end == null && Loop.now() >= watchAt) {
            listen();
        }
        schedule();
    }

    /** Hears of a revocation, or of a grace period, the moment that it happens. */
    private void listen() {
        watchAt = Loop.now() + Loop.SECOND;
        if (watches.get() >= MAX_WATCHES) {
            return;
        }
        watchAt = Loop.FOREVER;
        watches.incrementAndGet();
        watch = new Request(route, about("CHECK")).stoppingAtGrace().persistent();
        watch.start(Loop.FOREVER, route.settings().timeout(), (reply, failure) -> {
            watch = null;
            watches.decrementAndGet();
            watchAt = Loop.now() + Loop.SECOND;
            if (reply != null && reply.is("LOST")) {
                stop(reply.lossReason());
            }
            // The grace period outlasts a fixed lease.
            urgent |= reply != null && reply.inGrace() && !terms.fixed;
            schedule();
        });
    }

    private String about(String verb) {
        return Words.aboutLease(verb, grant.name(), grant.token());
    }

    /** Past the deadline this ends the lease, which stops the request. */
    private String spellReclaim(Connection connection) {
        if (end() != null) {
            return null;
        }
        reclaimedOn = connection;
        long now = Loop.now();
        Terms left = terms.copy();
        left.keep = keptUntil - now;
        left.pin = pinUntil - now;
        left.minHold = grantedAt + terms.minHold - now;
        left.maxHold = terms.maxHold > 0 ? Math.max(grantedAt + terms.maxHold - now, 1) : 0;
        return about("RECLAIM") + " id=" + grant.id() + left.spell()
            + (terms.limit > 0 ? " slot=" + grant.reply().number("slot") : "");
    }

    /**
     * A RENEW. If a daemon in a grace period cannot vouch for the lease, a RECLAIM follows, and
     * then the RENEW again if it asks for what RECLAIM cannot carry.
     */
    private final class Renewal {
        private final Terms asked;
        private final Consumer<PicketException> listener;
        private Request request;
        private boolean reclaims;

        Renewal(Terms asked, Consumer<PicketException> listener) {
            this.asked = asked;
            this.listener = listener;
        }

        void begin() {
            renewals.add(this);
            send(false);
        }

        private void send(boolean reclaim) {
            reclaims = reclaim;
            String line =
                about("RENEW") + asked.spellRenewal() + Words.duration("keep", terms.keep);
            request = reclaim ? new Request(route, Watchdog.this::spellReclaim)
                              : new Request(route, line);
            request.stoppingAtGrace().start(0, safeUntil - Loop.now(), this::take);
        }

        private void take(Reply reply, PicketException failure) {
            if (end() != null) {
                return;
            }
            if (failure != null) {
                finish(failure);
            } else if (reply.is("LOST")) {
                reclaims = false;
                stop(reply.lossReason());
            } else if (reply.inGrace() && !reclaims) {
                send(true);
            } else if (!reply.is("OK")) {
                finish(reply.failure(grant.name()));
            } else {
                confirmed(reply);
            }
        }

        private void confirmed(Reply reply) {
            extend(reply, request.sentAt());
            if (!reclaims) {
                keptUntil = request.sentAt() + terms.keep;
                terms.owner = asked.owner != null ? asked.owner : terms.owner;
            }
            if (reclaims && !asked.spellRenewal().isEmpty()) {
                send(false);
            } else {
                finish(null);
            }
        }

        void finish(PicketException failure) {
            request.stop();
            renewals.remove(this);
            retryAt = failure == null ? 0 : Loop.now() + Math.min(terms.ttl / 10, Loop.SECOND);
            schedule();
            listener.accept(failure);
        }
    }
}
