package picket;

/** A lease has ended, or cannot be counted on. */
public final class LostException extends PicketException {
    private static final long serialVersionUID = 1;

    private final String name;
    private final String reason;

    LostException(String name, String reason) {
        super(Kind.LOST, "the lock \"" + name + "\" was lost: " + reason);
        this.name = name;
        this.reason = reason;
    }

    /** Returns the lock's name. */
    public String name() {
        return name;
    }

    /**
     * Returns the daemon's reason: expired, released, revoked, max_hold, displaced or unknown. Or
     * the client's: deadline, if no renewal was confirmed in time; closed; or detached.
     */
    public String reason() {
        return reason;
    }

    @Override
    PicketException copy() {
        return new LostException(name, reason);
    }
}
