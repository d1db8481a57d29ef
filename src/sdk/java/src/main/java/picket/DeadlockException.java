package picket;

/** The wait could never have ended. Release what this thread holds, and start again. */
public final class DeadlockException extends PicketException {
    private static final long serialVersionUID = 1;

    private final String name;
    private final String cycle;
    private final String owners;

    DeadlockException(String name, String cycle, String owners) {
        super(Kind.DEADLOCK, "waiting for \"" + name + "\" would deadlock: " + cycle);
        this.name = name;
        this.cycle = cycle;
        this.owners = owners;
    }

    /** Returns the lock's name. */
    public String name() {
        return name;
    }

    /** Returns the locks of the cycle, such as {@code a -> b -> a}. */
    public String cycle() {
        return cycle;
    }

    /** Returns the labels of their holders, in the same form. */
    public String owners() {
        return owners;
    }

    @Override
    PicketException copy() {
        return new DeadlockException(name, cycle, owners);
    }
}
