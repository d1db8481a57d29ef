package picket;

import java.time.Duration;
import picket.PicketException.Kind;

/**
 * One line from a daemon.
 *
 * @param tag zero if it has none
 * @param status OK, PONG, BUSY, LOST, or the code of an ERR
 */
record Reply(long tag, String status, String rest) {
    static final String FOREIGN = "what answers there is not a Picket server";

    /** What the calls on a connection get when it breaks. */
    static final Reply BROKEN = new Reply(0, "", "");

    /** A line that is not Picket's gives an untagged reply that says so. */
    static Reply parse(String line) {
        long tag = line.startsWith("@") ? number(line, 1) : 0;
        String body = tag == 0 ? line : afterWord(line);
        String status = firstWord(body);
        String rest = afterWord(body);
        if (status.equals("ERR") && !rest.isEmpty() && !rest.startsWith("OK")) {
            return new Reply(tag, firstWord(rest), afterWord(rest));
        }
        boolean known = status.equals("OK") || status.equals("PONG") || status.equals("BUSY")
            || status.equals("LOST");
        return known && tag != 0 ? new Reply(tag, status, rest) : new Reply(0, "", FOREIGN);
    }

    private static String firstWord(String text) {
        int end = text.indexOf(' ');
        return end < 0 ? text : text.substring(0, end);
    }

    private static String afterWord(String text) {
        int end = text.indexOf(' ');
        return end < 0 ? "" : text.substring(end + 1);
    }

    private static long number(String text, int from) {
        int end = text.indexOf(' ', from);
        try {
            return Long.parseLong(text, from, end < 0 ? text.length() : end, 10);
        } catch (NumberFormatException e) {
            return 0;
        }
    }

    boolean is(String wanted) {
        return status.equals(wanted);
    }

    /** Returns the value of key=value, or an empty string. */
    String field(String key) {
        boolean quoted = false;
        for (int i = 0; i < rest.length(); i++) {
            char c = rest.charAt(i);
            if (!quoted && (i == 0 || rest.charAt(i - 1) == ' ') && rest.startsWith(key, i)
                && rest.startsWith("=", i + key.length())) {
                return value(i + key.length() + 1);
            }
            quoted ^= c == '"';
            i += quoted && c == '\\' ? 1 : 0;
        }
        return "";
    }

    private String value(int from) {
        if (!rest.startsWith("\"", from)) {
            return firstWord(rest.substring(from));
        }
        StringBuilder value = new StringBuilder();
        for (int i = from + 1; i < rest.length() - 1 && rest.charAt(i) != '"'; i++) {
            value.append(rest.charAt(rest.charAt(i) == '\\' ? ++i : i));
        }
        return value.toString();
    }

    long number(String key) {
        String value = field(key);
        return value.isEmpty() ? 0 : number(value, 0);
    }

    long nanos(String key) {
        return number(key) * Loop.MILLISECOND;
    }

    long token() {
        return number(rest, 0);
    }

    boolean inGrace() {
        return is("UNAVAILABLE") && rest.startsWith("reason=grace");
    }

    /** Returns the deadline that an OK promises, less 0.1% for the drift of clocks. */
    long safeUntil(long sentAt) {
        long promised = nanos("waited_ms") + nanos("ttl_ms");
        return sentAt + promised - promised / 1000;
    }

    String lossReason() {
        String reason = field("reason");
        return reason.isEmpty() ? "unknown" : reason;
    }

    /** Returns null for an OK. The name only goes into the message. */
    PicketException failure(String name) {
        switch (status) {
            case "OK":
                return null;
            case "BUSY":
                return field("reason").equals("deadlock")
                    ? new DeadlockException(name, field("cycle"), field("owners"))
                    : new BusyException(name, field("owner"), Duration.ofMillis(number("ttl_ms")),
                        (int) number("waiters"));
            case "LOST":
                return new LostException(name, lossReason());
            case "AUTH":
            case "DENIED":
                return new PicketException(Kind.DENIED, rest);
            case "CONFLICT":
            case "LIMIT":
            case "UNAVAILABLE":
                return new PicketException(Kind.valueOf(status), rest);
            default:
                return PicketException.invalid(rest);
        }
    }
}
