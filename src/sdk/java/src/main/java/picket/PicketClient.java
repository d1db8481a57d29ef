package picket;

import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.function.Consumer;

/**
 * One connection to Picket, which any number of threads may share. It reconnects, retries, and
 * renews and reclaims its locks, by the rules in picket-protocol(7).
 *
 * <pre>{@code
 * try (var picket = new PicketClient(); var lease = picket.acquire("stock:88231")) {
 *     sell(lease.token());
 * }
 * }</pre>
 *
 * <p>Every failure is a {@link PicketException}. Futures complete, and listeners run, on threads of
 * the library's that may block.
 */
public final class PicketClient implements AutoCloseable {
    private static final LockOptions DEFAULTS = new LockOptions();

    private final Session session;
    private final Locker locker;
    private final ThreadLocal<Map<String, PicketLock.Hold>> holds =
        ThreadLocal.withInitial(HashMap::new);

    private record LockPair(PicketLock readLock, PicketLock writeLock) implements ReadWriteLock {}

    /** Goes by PICKET_SERVER and the other variables. */
    public PicketClient() {
        this(new PicketConfig());
    }

    /** Takes a list as {@link PicketConfig#servers} does. */
    public PicketClient(String servers) {
        this(new PicketConfig().servers(servers));
    }

    /** Checks the configuration and reads its files. The first request connects. */
    public PicketClient(PicketConfig config) {
        session = new Session(new Route(new Loop(), config.settings()));
        locker = new Locker(session);
    }

    /** Waits for a lock for as long as it takes. */
    public Lease acquire(String name) throws InterruptedException {
        return acquire(name, DEFAULTS);
    }

    /**
     * Waits for a lock. An interruption leaves no lock behind. Each call asks for a lease of its
     * own: for re-entry, see {@link #getLock}.
     *
     * @throws BusyException if the options limit the wait, and it ends
     * @throws DeadlockException if the wait could never end
     */
    public Lease acquire(String name, LockOptions options) throws InterruptedException {
        return locker.acquire(name, options.terms(), Loop.FOREVER);
    }

    /** Takes a lock if it is free. */
    public Optional<Lease> tryAcquire(String name) throws InterruptedException {
        return tryAcquire(name, DEFAULTS);
    }

    /** Takes a lock if it is free, or comes free within the wait that the options give. */
    public Optional<Lease> tryAcquire(String name, LockOptions options)
        throws InterruptedException {
        try {
            return Optional.of(locker.acquire(name, options.terms(), 0));
        } catch (BusyException e) {
            return Optional.empty();
        }
    }

    /** Is {@link #acquire(String)} without blocking. */
    public CompletableFuture<Lease> acquireAsync(String name) {
        return acquireAsync(name, DEFAULTS);
    }

    /**
     * Is {@link #acquire(String, LockOptions)} without blocking. Cancelling this very future, or
     * its orTimeout, leaves no lock behind. Java tells it nothing of the futures that depend on it.
     */
    public CompletableFuture<Lease> acquireAsync(String name, LockOptions options) {
        return locker.acquireAsync(name, options.terms());
    }

    /** Returns a re-entrant lock. This does no I/O. */
    public PicketLock getLock(String name) {
        return getLock(name, DEFAULTS);
    }

    /** Returns a re-entrant lock of any kind. This does no I/O. */
    public PicketLock getLock(String name, LockOptions options) {
        return new PicketLock(locker, holds, name, options);
    }

    /** Returns two {@link PicketLock}s. A thread cannot hold both at once. */
    public ReadWriteLock getReadWriteLock(String name) {
        return new LockPair(getLock(name, DEFAULTS.shared()), getLock(name));
    }

    /** Returns who holds a lock now. */
    public LockStatus status(String name) throws InterruptedException {
        Reply reply = new Query(session, name, "STATUS " + Words.quote(name), false).await();
        return LockStatus.of(Json.parse(reply.rest()));
    }

    /**
     * Calls the listener at once, and again whenever the holders or their labels have changed. It
     * goes on through outages until the future is cancelled, or fails as the listener did.
     */
    public CompletableFuture<Void> watch(String name, Consumer<LockStatus> listener) {
        return new Watch(session, name, listener).start();
    }

    /** Extends any lease, such as a detached one, with a TTL, owner or pin. It never reclaims. */
    public void renew(String name, long token, LockOptions changes) throws InterruptedException {
        byToken("RENEW", name, token, changes.terms().spellRenewal());
    }

    /** Throws {@link LostException} unless this token holds this name. */
    public void check(String name, long token) throws InterruptedException {
        byToken("CHECK", name, token, "");
    }

    /** Ends any lease, such as a detached one. */
    public void release(String name, long token) throws InterruptedException {
        byToken("RELEASE", name, token, "");
    }

    /**
     * Ends every call, and releases the locks that remain: they are lost, as "closed". It spends at
     * most a second on that.
     */
    @Override
    public void close() {
        Futures.join(session.loop().get(session::close));
    }

    private void byToken(String verb, String name, long token, String rest)
        throws InterruptedException {
        new Query(session, name, Words.aboutLease(verb, name, token) + rest, false).await();
    }
}
