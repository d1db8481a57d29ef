package picket;

import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A daemon's address. With no port, the host is the path of a unix socket. */
record Server(String host, int port) {
    private static final int DEFAULT_PORT = 7440;
    private static final Pattern FORM =
        Pattern.compile("unix:([^\\p{Cntrl}]+)|(?:\\[([^]]+)]|([^]\\[:/@\\s]+))(?::(\\d{1,5}))?");

    static List<Server> parseList(String list) {
        List<Server> servers = new ArrayList<>();
        for (String item : list.split(",", -1)) {
            servers.add(parse(item.strip(), list.contains("@")));
        }
        return List.copyOf(servers);
    }

    /** A URL may hold a secret, so it is not repeated. */
    private static Server parse(String text, boolean mayBeSecret) {
        Matcher parts = FORM.matcher(text);
        if (parts.matches()) {
            if (parts.group(1) != null) {
                return new Server(parts.group(1), 0);
            }
            int port = parts.group(4) == null ? DEFAULT_PORT : Integer.parseInt(parts.group(4));
            if (port > 0 && port <= 65535) {
                return new Server(parts.group(parts.group(2) != null ? 2 : 3), port);
            }
        }
        if (mayBeSecret) {
            throw PicketException.invalid(
                "bad server: give host:port or unix:path, and a user and a secret separately");
        }
        throw PicketException.invalid("bad server \"" + text + "\": give host:port or unix:path");
    }

    boolean isUnix() {
        return port == 0;
    }

    @Override
    public String toString() {
        if (isUnix()) {
            return "unix:" + host;
        }
        return (host.contains(":") ? "[" + host + "]" : host) + ":" + port;
    }
}
