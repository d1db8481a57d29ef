package picket;

import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import picket.PicketException.Kind;

/**
 * A lock that was granted. It is held until it is closed, or until it is lost, which is final. Any
 * thread may use it.
 */
public final class Lease implements AutoCloseable {
    private final Session session;
    private final Session.Activity activity = this::windUp;
    private final Loop loop;
    private final Watchdog.Grant grant;
    private final Watchdog watchdog;
    private final Thread taker; // null if it was taken asynchronously
    private final Map<Long, Lease> takersLeases;
    private final CompletableFuture<LostException> loss = new CompletableFuture<>();
    private CompletableFuture<Void> verdict; // once the program has given it up
    private boolean lost;

    /** Belongs in a step of the loop. */
    Lease(Session session, Watchdog.Grant grant, Thread taker, Map<Long, Lease> takersLeases) {
        this.session = session;
        this.loop = session.loop();
        this.grant = grant;
        this.taker = taker;
        this.takersLeases = takersLeases;
        watchdog = new Watchdog(session.route(), session.watches(), grant, this::ended);
        session.begin(activity);
        if (taker != null) {
            takersLeases.put(token(), this);
        }
    }

    /** Returns the lock's first name. */
    public String name() {
        return grant.name();
    }

    /** Returns the fencing token. Send it with every write: see picket-fencing(7). */
    public long token() {
        return grant.token();
    }

    /** Returns a semaphore's slot, counted from 0. */
    public int slot() {
        return (int) grant.reply().number("slot");
    }

    /** Does no I/O, and is false from the deadline on whatever the network is doing. */
    public boolean isHeld() {
        return loop.get(watchdog::end) == null;
    }

    /** Throws {@link LostException} unless {@link #isHeld}. */
    public void ensureHeld() {
        String reason = loop.get(watchdog::end);
        if (reason != null) {
            throw new LostException(name(), reason);
        }
    }

    /** Returns for how long the lease is sure to last without another renewal. */
    public Duration remaining() {
        long until = loop.get(() -> watchdog.end() == null ? watchdog.safeUntil() : 0);
        return Duration.ofNanos(Math.max(until - Loop.now(), 0));
    }

    /** Returns a future that completes if the lock is lost before it is given up. */
    public CompletableFuture<LostException> whenLost() {
        return Futures.publish(loss);
    }

    /** Extends the lease now, which only a fixed one needs. */
    public void renew() throws InterruptedException {
        renew(new LockOptions());
    }

    /**
     * Extends the lease now, with another TTL, owner or pin. If that fails as UNAVAILABLE, it goes
     * on in the background until the deadline.
     */
    public void renew(LockOptions changes) throws InterruptedException {
        Futures.await(startRenewal(changes));
    }

    /** Is {@link #renew(LockOptions)} without blocking. */
    public CompletableFuture<Void> renewAsync(LockOptions changes) {
        return Futures.publish(startRenewal(changes));
    }

    /**
     * Releases the lock, even on an interrupted thread. If no daemon answers within the client's
     * timeout, the release goes on in the background.
     *
     * @throws LostException if the lock was not held to the end
     */
    @Override
    public void close() {
        Futures.join(loop.get(this::release));
    }

    /** Is {@link #close} without blocking. */
    public CompletableFuture<Void> closeAsync() {
        return Futures.publish(loop.get(this::release));
    }

    /**
     * Stops looking after the lock, and leaves its lease to its TTL or its pin. The client can
     * still renew and release it by its token. Closing it then does nothing.
     *
     * @throws LostException if the lock was not held until now
     */
    public void detach() {
        Futures.join(loop.get(() -> {
            if (leave("detached")) {
                unbind();
                session.end(activity);
                conclude(null);
            }
            return verdict;
        }));
    }

    /** A fixed lease ends by itself, so waiting for it is no deadlock. */
    boolean isRenewedBy(Session other) {
        return session == other && !grant.terms().fixed && isHeld();
    }

    /** Belongs in a step of the loop. A lost lease is released too: it may still block others. */
    CompletableFuture<Void> release() {
        if (leave("released")) {
            Request request =
                new Request(session.route(), Words.aboutLease("RELEASE", name(), token()));
            request.start(
                0, session.timeout(), (reply, failure) -> released(request, reply, failure));
        }
        return verdict;
    }

    private CompletableFuture<Void> startRenewal(LockOptions changes) {
        Terms asked = changes.terms();
        asked.spellRenewal(); // refuses what a renewal does not take
        CompletableFuture<Void> result = new CompletableFuture<>();
        loop.run(() -> {
            Loop.Timer timer = loop.at(Loop.now() + session.timeout(),
                ()
                    -> loop.settle(result, null,
                        new PicketException(Kind.UNAVAILABLE,
                            "the renewal of \"" + name() + "\" was not confirmed in time")));
            watchdog.renew(asked, failure -> {
                loop.cancel(timer);
                loop.settle(result, null, failure);
            });
        });
        return result;
    }

    /** Ends keep, which would otherwise go on for as long as the client's connection. */
    private void unbind() {
        if (grant.terms().keep > 0) {
            new Request(session.route(), Words.aboutLease("RENEW", name(), token()) + " keep=0")
                .start(0, session.timeout(), (reply, failure) -> {});
        }
    }

    /** Returns false if the program had given it up before. */
    private boolean leave(String reason) {
        if (verdict != null) {
            return false;
        }
        watchdog.end(); // a deadline that has passed comes first
        verdict = new CompletableFuture<>();
        watchdog.stop(reason);
        return true;
    }

    private void released(Request request, Reply reply, PicketException failure) {
        if (failure != null && failure.kind() == Kind.UNAVAILABLE) {
            request.start(
                0, watchdog.goneBy() - Loop.now(), (answer, trouble) -> session.end(activity));
            conclude(null);
            return;
        }
        if (failure != null) {
            conclude(failure.kind() == Kind.CLOSED ? null : failure);
        } else {
            conclude(request.releasedItself(reply) ? null : reply.failure(name()));
        }
        session.end(activity);
    }

    private void conclude(PicketException failure) {
        loop.settle(verdict, null, lost ? new LostException(name(), watchdog.end()) : failure);
    }

    private void ended(String reason) {
        if (taker != null) {
            takersLeases.remove(token());
        }
        lost = verdict == null;
        if (!lost) {
            return;
        }
        loop.settle(loss, new LostException(name(), reason), null);
        // Within the step, so that it cannot hit what the thread does after closing the lease.
        if (grant.terms().interrupts) {
            taker.interrupt();
        }
    }

    private void windUp() {
        watchdog.stop("closed");
        release();
    }
}
