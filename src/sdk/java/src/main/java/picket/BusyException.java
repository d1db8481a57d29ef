package picket;

import java.time.Duration;

/** Others held the lock for the whole wait. */
public final class BusyException extends PicketException {
    private static final long serialVersionUID = 1;

    private final String name;
    private final String owner;
    private final Duration ttl;
    private final int waiters;

    BusyException(String name, String owner, Duration ttl, int waiters) {
        super(Kind.BUSY,
            "\"" + name + "\" is busy: held by \"" + owner + "\", with " + waiters + " waiting");
        this.name = name;
        this.owner = owner;
        this.ttl = ttl;
        this.waiters = waiters;
    }

    /** Returns the lock's name. */
    public String name() {
        return name;
    }

    /** Returns the label of the oldest holder, which may be empty. */
    public String owner() {
        return owner;
    }

    /** Returns how long that holder's lease was sure to last. */
    public Duration ttl() {
        return ttl;
    }

    /** Returns how many others were waiting. */
    public int waiters() {
        return waiters;
    }

    @Override
    PicketException copy() {
        return new BusyException(name, owner, ttl, waiters);
    }
}
