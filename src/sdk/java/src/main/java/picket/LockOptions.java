package picket;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/**
 * Describes a lock. It is immutable: each method returns a changed copy.
 *
 * <pre>{@code new LockOptions().ttl(Duration.ofSeconds(10)).waitUpTo(Duration.ofSeconds(2))}</pre>
 */
public final class LockOptions {
    private final Terms terms;

    /** An exclusive lock with the daemon's default TTL, renewed until it is released. */
    public LockOptions() {
        this(new Terms());
    }

    private LockOptions(Terms terms) {
        this.terms = terms;
    }

    /** How long the lock outlasts a holder that dies. */
    public LockOptions ttl(Duration ttl) {
        return with(t -> t.ttl = Words.nanos("the TTL", ttl));
    }

    /** Turns the watchdog off, so that only {@link Lease#renew} extends the lease. */
    public LockOptions fixed() {
        return with(t -> t.fixed = true);
    }

    /** How long to queue. The default is for ever, but not at all for the methods that try. */
    public LockOptions waitUpTo(Duration wait) {
        return with(t -> t.wait = Words.waitNanos(wait));
    }

    /** Labels the lock for people, and for those who watch it. */
    public LockOptions owner(String label) {
        return with(t -> t.owner = Words.checkOwner(label));
    }

    /** Takes further names, all or nothing, under the one token. */
    public LockOptions and(String... names) {
        List<String> all = new ArrayList<>(terms.and);
        for (String name : names) {
            all.add(Words.checkName(name));
        }
        if (all.size() >= Terms.MAX_NAMES) {
            throw PicketException.invalid("a lock can have at most " + Terms.MAX_NAMES + " names");
        }
        return with(t -> t.and = all);
    }

    /** Makes it a read lock. */
    public LockOptions shared() {
        return with(t -> t.shared = true);
    }

    /** Makes it a semaphore with so many slots. */
    public LockOptions limit(int slots) {
        if (slots < 1) {
            throw PicketException.invalid("a semaphore's limit must be at least 1");
        }
        return with(t -> t.limit = slots);
    }

    /** Has the daemon keep others out for this long after each renewal, while connected. */
    public LockOptions keep(Duration time) {
        return with(t -> t.keep = Words.nanos("keep", time));
    }

    /** Ends the lease this long after the grant, however it is renewed. */
    public LockOptions maxHold(Duration time) {
        return with(t -> t.maxHold = Words.nanos("maxHold", time));
    }

    /** Keeps others out until this long after the grant, even if the lock is released. */
    public LockOptions minHold(Duration time) {
        return with(t -> t.minHold = time.isZero() ? 0 : Words.nanos("minHold", time));
    }

    /** Makes the lease last this long without renewal, as once detached. Zero unpins. */
    public LockOptions pin(Duration time) {
        return with(t -> t.pin = time.isZero() ? 0 : Words.nanos("the pin", time));
    }

    /**
     * Names the leases that will not be released during the wait, so that a deadlock is found. By
     * default a call that blocks names those that its thread took. Give none if that thread has
     * handed its leases to others.
     */
    public LockOptions holding(Lease... leases) {
        return with(t -> t.holding = List.of(leases));
    }

    /** Interrupts the thread that took the lock if it is lost. Not for asynchronous calls. */
    public LockOptions interruptOnLoss() {
        return with(t -> t.interrupts = true);
    }

    /** Returns a copy, for the caller to change. */
    Terms terms() {
        return terms.copy();
    }

    private LockOptions with(Consumer<Terms> change) {
        Terms changed = terms();
        change.accept(changed);
        return new LockOptions(changed);
    }
}
