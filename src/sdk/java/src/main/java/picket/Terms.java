package picket;

import java.util.List;

/** The values in {@link LockOptions}. Times are in nanoseconds. */
final class Terms implements Cloneable {
    static final int MAX_NAMES = 32;
    static final long UNSET = -1;

    long ttl;
    long wait = UNSET;
    long keep;
    long maxHold;
    long minHold;
    long pin = UNSET;
    String owner;
    List<String> and = List.of();
    boolean shared;
    int limit;
    boolean fixed;
    boolean interrupts;
    List<Lease> holding;

    Terms copy() {
        try {
            return (Terms) clone();
        } catch (CloneNotSupportedException e) {
            throw new AssertionError(e);
        }
    }

    /** Spells what ACQUIRE and RECLAIM have in common. */
    String spell() {
        StringBuilder line = new StringBuilder(" owner=").append(Words.quote(owner));
        line.append(Words.duration("ttl", ttl)).append(Words.duration("keep", keep));
        line.append(Words.duration("max_hold", maxHold));
        line.append(Words.duration("min_hold", minHold)).append(Words.duration("pin", pin));
        line.append(shared ? " shared=yes" : "").append(limit > 0 ? " limit=" + limit : "");
        for (String name : and) {
            line.append(" and=").append(Words.quote(name));
        }
        return line.toString();
    }

    String spellRenewal() {
        if (wait != UNSET || keep + maxHold + minHold + limit > 0 || !and.isEmpty() || shared
            || fixed || interrupts || holding != null) {
            throw PicketException.invalid("a renewal takes only a TTL, an owner and a pin");
        }
        return Words.duration("ttl", ttl) + (pin == 0 ? " pin=0" : Words.duration("pin", pin))
            + (owner == null ? "" : " owner=" + Words.quote(owner));
    }
}
