package picket;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A value in a daemon's report. The standard library reads no JSON. */
final class Json {
    private static final Json ABSENT = new Json();

    private final Map<String, Json> members = new HashMap<>();
    private final List<Json> elements = new ArrayList<>();
    private final StringBuilder text = new StringBuilder();

    private Json() {}

    static Json parse(String source) {
        Json value = new Json();
        try {
            value.read(source, 0);
        } catch (IndexOutOfBoundsException | NumberFormatException e) {
            throw new PicketException(PicketException.Kind.UNAVAILABLE, "a report is not JSON");
        }
        return value;
    }

    /** An absent member reads as empty, zero and false. */
    Json get(String key) {
        return members.getOrDefault(key, ABSENT);
    }

    List<Json> elements() {
        return elements;
    }

    String text() {
        return text.toString();
    }

    long number() {
        return text.length() == 0 ? 0 : Long.parseLong(text());
    }

    boolean isTrue() {
        return text().equals("true");
    }

    /** Each reader returns the position after what it has read. */
    private int read(String source, int from) {
        int at = skip(source, from);
        char first = source.charAt(at);
        if (first == '"') {
            return readString(source, at + 1);
        }
        if (first == '{' || first == '[') {
            return readItems(source, at + 1, first == '{');
        }
        do {
            text.append(source.charAt(at++));
        } while (",:]} ".indexOf(source.charAt(at)) < 0);
        return at;
    }

    private int readItems(String source, int from, boolean keyed) {
        int at = skip(source, from);
        while (source.charAt(at) != (keyed ? '}' : ']')) {
            Json item = new Json();
            if (keyed) {
                Json key = new Json();
                at = key.read(source, at);
                members.put(key.text(), item);
            } else {
                elements.add(item);
            }
            at = skip(source, item.read(source, at));
        }
        return at + 1;
    }

    private int readString(String source, int from) {
        int at = from;
        for (char c = source.charAt(at++); c != '"'; c = source.charAt(at++)) {
            if (c != '\\') {
                text.append(c);
            } else if (source.charAt(at) == 'u') {
                text.append((char) Integer.parseInt(source, at + 1, at + 5, 16));
                at += 5;
            } else {
                text.append("\"\\/\b\f\n\r\t".charAt("\"\\/bfnrt".indexOf(source.charAt(at++))));
            }
        }
        return at;
    }

    private static int skip(String source, int from) {
        int at = from;
        while (",: ".indexOf(source.charAt(at)) >= 0) {
            at++;
        }
        return at;
    }
}
