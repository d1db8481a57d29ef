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
            servers.add(parse(item.strip()));
        }
        return List.copyOf(servers);
    }

    private static Server parse(String text) {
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
