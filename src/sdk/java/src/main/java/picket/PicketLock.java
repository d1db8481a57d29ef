package picket;

import java.time.Duration;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;

/**
 * A re-entrant lock that belongs to a thread. A thread that holds it gets the same lease again,
 * from any of a client's objects with the same names and kind, and unlocks it as many times.
 *
 * <p>Unlocking or re-entering a lock that was lost throws {@link LostException}.
 */
public final class PicketLock implements Lock {
    private final Locker locker;
    private final ThreadLocal<Map<String, Hold>> holds; // of the whole client
    private final String name;
    private final LockOptions options;
    private final String key;

    /** A thread's lease, and how often it has locked it. */
    static final class Hold {
        private final Lease lease;
        private int count = 1;

        private Hold(Lease lease) {
            this.lease = lease;
        }
    }

    PicketLock(
        Locker locker, ThreadLocal<Map<String, Hold>> holds, String name, LockOptions options) {
        this.locker = locker;
        this.holds = holds;
        this.name = Words.checkName(name);
        this.options = options;
        Terms terms = options.terms();
        Set<String> names = new TreeSet<>(terms.and);
        names.add(name);
        key = terms.shared + "\n" + terms.limit + "\n" + String.join("\n", names);
    }

    /** Waits for ever, unless the options limit the wait: then it throws BusyException. */
    @Override
    public void lock() {
        lock(options);
    }

    /** Takes a fixed lease, which is not renewed. */
    public void lock(long leaseTime, TimeUnit unit) {
        lock(fixed(leaseTime, unit));
    }

    @Override
    public void lockInterruptibly() throws InterruptedException {
        lockInterruptibly(options);
    }

    @Override
    public boolean tryLock() {
        try {
            lock(options.waitUpTo(Duration.ZERO));
            return true;
        } catch (BusyException e) {
            return false;
        }
    }

    @Override
    public boolean tryLock(long waitTime, TimeUnit unit) throws InterruptedException {
        return tryLock(options, unit.toNanos(waitTime));
    }

    /** Takes a fixed lease, which is not renewed. */
    public boolean tryLock(long waitTime, long leaseTime, TimeUnit unit)
        throws InterruptedException {
        return tryLock(fixed(leaseTime, unit), unit.toNanos(waitTime));
    }

    /** Throws IllegalMonitorStateException if this thread has not locked it. */
    @Override
    public void unlock() {
        Hold hold = hold();
        if (--hold.count > 0) {
            hold.lease.ensureHeld();
        } else {
            holds.get().remove(key);
            hold.lease.close();
        }
    }

    /** Is not supported. */
    @Override
    public Condition newCondition() {
        throw new UnsupportedOperationException("a distributed lock has no conditions");
    }

    /** Returns this thread's lease. Give it up with {@link #unlock}, not by closing it. */
    public Lease lease() {
        return hold().lease;
    }

    /** Returns the fencing token of this thread's lease. */
    public long token() {
        return lease().token();
    }

    /** Does no I/O. A lock that was lost is not held, but must still be unlocked. */
    public boolean isHeldByCurrentThread() {
        return getHoldCount() > 0 && lease().isHeld();
    }

    /** Returns how many unlocks this thread owes. */
    public int getHoldCount() {
        Hold hold = holds.get().get(key);
        return hold == null ? 0 : hold.count;
    }

    /** Redisson's -1 asks for the watchdog. */
    private LockOptions fixed(long leaseTime, TimeUnit unit) {
        return leaseTime <= 0 ? options
                              : options.ttl(Duration.ofNanos(unit.toNanos(leaseTime))).fixed();
    }

    private void lock(LockOptions how) {
        if (!reenter()) {
            enter(locker.acquireUninterruptibly(name, how.terms(), Loop.FOREVER));
        }
    }

    private void lockInterruptibly(LockOptions how) throws InterruptedException {
        if (Thread.interrupted()) {
            throw new InterruptedException();
        }
        if (!reenter()) {
            enter(locker.acquire(name, how.terms(), Loop.FOREVER));
        }
    }

    private boolean tryLock(LockOptions how, long wait) throws InterruptedException {
        try {
            lockInterruptibly(how.waitUpTo(Duration.ofNanos(Math.max(wait, 0))));
            return true;
        } catch (BusyException e) {
            return false;
        }
    }

    private void enter(Lease lease) {
        holds.get().put(key, new Hold(lease));
    }

    private boolean reenter() {
        Hold hold = holds.get().get(key);
        if (hold != null) {
            hold.lease.ensureHeld();
            hold.count++;
        }
        return hold != null;
    }

    private Hold hold() {
        Hold hold = holds.get().get(key);
        if (hold == null) {
            throw new IllegalMonitorStateException("this thread has not locked \"" + name + "\"");
        }
        return hold;
    }
}
