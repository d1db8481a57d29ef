package picket;

import java.nio.charset.StandardCharsets;
import java.time.Duration;

/** Checks and spells the words of requests. Times are in nanoseconds. */
final class Words {
    static final int MAX_NAME = 512;
    static final int MAX_OWNER = 128;

    private static final Duration LONGEST = Duration.ofDays(365);

    private Words() {}

    /** Keeps out what would break a request's line, or turn two names into one. */
    static String check(String what, String text, int maxBytes) {
        if (text.isEmpty()) {
            throw PicketException.invalid(what + " is empty");
        }
        if (text.getBytes(StandardCharsets.UTF_8).length > maxBytes) {
            throw PicketException.invalid(what + " is longer than " + maxBytes + " bytes");
        }
        for (int i = 0; i < text.length(); i = text.offsetByCodePoints(i, 1)) {
            int c = text.codePointAt(i);
            if (Character.isISOControl(c)) {
                throw PicketException.invalid(what + " holds a control character");
            }
            if (Character.getType(c) == Character.SURROGATE) {
                throw PicketException.invalid(what + " holds half of a surrogate pair");
            }
        }
        return text;
    }

    static String checkName(String name) {
        return check("a lock's name", name, MAX_NAME);
    }

    static String checkOwner(String owner) {
        return check("the owner", owner, MAX_OWNER);
    }

    /** For a duration that must be positive, and that the protocol can spell. */
    static long nanos(String what, Duration duration) {
        if (duration.isNegative() || duration.isZero() || duration.compareTo(LONGEST) > 0) {
            throw PicketException.invalid(what + " must be above zero and at most 365 days");
        }
        return duration.toNanos();
    }

    static long waitNanos(Duration wait) {
        if (wait.isNegative()) {
            throw PicketException.invalid("the wait is negative");
        }
        return wait.compareTo(LONGEST) > 0 ? Loop.FOREVER : wait.toNanos();
    }

    static String quote(String text) {
        return '"' + text.replace("\\", "\\\\").replace("\"", "\\\"") + '"';
    }

    /** Rounds up, so that a short duration does not become zero. Empty unless it is positive. */
    static String duration(String key, long nanos) {
        return nanos <= 0 ? "" : " " + key + "=" + ((nanos - 1) / Loop.MILLISECOND + 1) + "ms";
    }

    static String aboutLease(String verb, String name, long token) {
        return verb + " " + quote(name) + " " + token;
    }
}
