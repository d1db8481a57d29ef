package picket;

/** Any failure of this library. */
public class PicketException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** What went wrong. */
    public enum Kind {
        /** Others held the lock for the whole wait. See {@link BusyException}. */
        BUSY,
        /** The wait could never have ended. See {@link DeadlockException}. */
        DEADLOCK,
        /** The lease has ended, or cannot be counted on. See {@link LostException}. */
        LOST,
        /** No daemon served in time. The request may have taken effect. */
        UNAVAILABLE,
        /** Wrong credentials, no permission, or a refused certificate. */
        DENIED,
        /** A bad name, option, address or file, or daemons of different stores. */
        INVALID,
        /** The lock is held as another kind. */
        CONFLICT,
        /** The request is past one of the daemon's limits. */
        LIMIT,
        /** The client has been closed. */
        CLOSED
    }

    private final Kind kind;

    PicketException(Kind kind, String message) {
        super(message);
        this.kind = kind;
    }

    /** Returns what went wrong. */
    public Kind kind() {
        return kind;
    }

    /** Returns the same failure with this thread's stack. */
    PicketException copy() {
        return new PicketException(kind, getMessage());
    }

    static PicketException invalid(String message) {
        return new PicketException(Kind.INVALID, message);
    }

    static PicketException unavailable(String server, String cause) {
        return new PicketException(Kind.UNAVAILABLE, server + ": " + cause);
    }

    static PicketException closed() {
        return new PicketException(Kind.CLOSED, "the client is closed");
    }
}
