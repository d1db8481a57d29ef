package picket;

import java.io.IOException;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.net.ssl.SSLContext;

/** How to reach Picket. What is not set here is read from the variable that its method names. */
public final class PicketConfig {
    private static final int MAX_SECRET = 4096;
    private static final Pattern DURATION = Pattern.compile("(\\d+\\.?\\d*|\\.\\d+)(ms|s|m|h|$)");

    private String servers;
    private Duration timeout;
    private String user;
    private String secret;
    private Path secretFile;
    private Boolean tls;
    private SSLContext sslContext;
    private Path caFile;
    private Path certFile;
    private Path keyFile;
    private String owner;

    /** A configuration that has been completed and checked. The login and the TLS may be null. */
    record Settings(
        List<Server> servers, long timeout, String login, SSLContext tls, String owner) {}

    /** Sets nothing yet. */
    public PicketConfig() {}

    /**
     * A list, separated by commas, of host:port, [::1]:port or unix:path. PICKET_SERVER; the
     * default is 127.0.0.1:7440.
     */
    public PicketConfig servers(String list) {
        servers = list;
        return this;
    }

    /**
     * How long a call tries for an answer, beyond any wait for a lock. PICKET_SERVER_TIMEOUT; the
     * default is 5 seconds.
     */
    public PicketConfig timeout(Duration duration) {
        timeout = duration;
        return this;
    }

    /** Who to sign in as. PICKET_USER. */
    public PicketConfig user(String name) {
        user = name;
        return this;
    }

    /** That user's secret. PICKET_SECRET. */
    public PicketConfig secret(String text) {
        secret = text;
        return this;
    }

    /** A file with the secret, instead. PICKET_SECRET_FILE. */
    public PicketConfig secretFile(Path file) {
        secretFile = file;
        return this;
    }

    /** Turns TLS on, as any of its files does. PICKET_TLS. */
    public PicketConfig tls(boolean on) {
        tls = on;
        return this;
    }

    /** Uses TLS with this context, instead of any files. The host name is always verified. */
    public PicketConfig sslContext(SSLContext context) {
        sslContext = context;
        return this;
    }

    /** The authorities to trust, in PEM. PICKET_CA_FILE; the default is the JVM's. */
    public PicketConfig caFile(Path file) {
        caFile = file;
        return this;
    }

    /** A client certificate, in PEM. PICKET_CERT_FILE. */
    public PicketConfig certFile(Path file) {
        certFile = file;
        return this;
    }

    /** Its private key, in PEM. PICKET_KEY_FILE. */
    public PicketConfig keyFile(Path file) {
        keyFile = file;
        return this;
    }

    /** Labels this client's locks for people. The default is program@host:pid. */
    public PicketConfig owner(String label) {
        owner = label;
        return this;
    }

    Settings settings() {
        String list = orEnv(servers, "PICKET_SERVER");
        return new Settings(Server.parseList(list == null ? "127.0.0.1" : list),
            Words.nanos("the timeout", timeout != null ? timeout : timeoutFromEnv()), login(),
            tlsContext(), owner != null ? Words.checkOwner(owner) : defaultOwner());
    }

    private static String env(String variable) {
        String value = System.getenv(variable);
        return value == null || value.isEmpty() ? null : value;
    }

    private static String orEnv(String value, String variable) {
        return value != null ? value : env(variable);
    }

    private static Path orEnv(Path value, String variable) {
        return value != null || env(variable) == null ? value : Path.of(env(variable));
    }

    private static Duration timeoutFromEnv() {
        String text = env("PICKET_SERVER_TIMEOUT");
        if (text == null) {
            return Duration.ofSeconds(5);
        }
        String spelled = text.strip().toLowerCase(Locale.ROOT);
        Matcher part = DURATION.matcher(spelled);
        double millis = 0;
        for (int at = 0; at < spelled.length(); at = part.end()) {
            if (!part.region(at, spelled.length()).lookingAt()) {
                throw PicketException.invalid(
                    "PICKET_SERVER_TIMEOUT is \"" + text + "\", not a duration such as 5s");
            }
            int unit = List.of("ms", "s", "", "m", "h").indexOf(part.group(2));
            millis +=
                Double.parseDouble(part.group(1)) * new double[] {1, 1e3, 1e3, 6e4, 36e5}[unit];
        }
        return Duration.ofMillis(Math.round(millis));
    }

    private String login() {
        boolean given = secret != null || secretFile != null;
        String name = orEnv(user, "PICKET_USER");
        String text = given ? secret : env("PICKET_SECRET");
        Path file = given ? secretFile : orEnv(secretFile, "PICKET_SECRET_FILE");
        if (name == null) {
            if (text == null && file == null) {
                return null;
            }
            throw PicketException.invalid("a secret needs a user");
        }
        if ((text == null) == (file == null)) {
            throw PicketException.invalid("a user needs either a secret or a secret file");
        }
        text = text != null ? text : readSecret(file);
        if (text.length() > MAX_SECRET || !text.matches("[^\r\n\0]+")) {
            throw PicketException.invalid("a secret is one line of 1 to " + MAX_SECRET + " bytes");
        }
        Words.check("the user", name, Words.MAX_NAME);
        return "AUTH " + Words.quote(name) + " " + Words.quote(text);
    }

    private static String readSecret(Path file) {
        try {
            return Files.readString(file).replaceAll("^\uFEFF|[\r\n]+\\z", "");
        } catch (IOException e) {
            throw PicketException.invalid(
                "cannot read the secret from " + file + ": " + e.getClass().getSimpleName());
        }
    }

    private SSLContext tlsContext() {
        if (sslContext != null) {
            return sslContext;
        }
        Path ca = orEnv(caFile, "PICKET_CA_FILE");
        Path cert = orEnv(certFile, "PICKET_CERT_FILE");
        Path key = orEnv(keyFile, "PICKET_KEY_FILE");
        boolean on = tls != null ? tls : tlsFromEnv();
        return on || ca != null || cert != null || key != null ? Tls.context(ca, cert, key) : null;
    }

    private static boolean tlsFromEnv() {
        String text = env("PICKET_TLS");
        if (text == null || text.matches("(?i)no|false|off|0")) {
            return false;
        }
        if (text.matches("(?i)yes|true|on|1")) {
            return true;
        }
        throw PicketException.invalid("PICKET_TLS is \"" + text + "\", not yes or no");
    }

    private static String defaultOwner() {
        String command = System.getProperty("sun.java.command", "java");
        String program = command.replaceFirst("^jdk\\.compiler/\\S+ ", "")
                             .replaceFirst("(\\.jar|\\.java)?( .*)?$", "")
                             .replaceFirst(".*[/\\\\]", "");
        return tail(program, 40) + "@" + tail(hostName(), 64) + ":" + ProcessHandle.current().pid();
    }

    private static String tail(String text, int length) {
        return text.substring(Math.max(text.length() - length, 0)).replaceAll("[^ -~]", "?");
    }

    /** Java's own way asks the resolver, which can take seconds or fail. */
    private static String hostName() {
        Path file = Path.of("/proc/sys/kernel/hostname");
        try {
            return Files.exists(file) ? Files.readAllLines(file).get(0)
                                      : InetAddress.getLocalHost().getHostName();
        } catch (IOException e) {
            return "unknown";
        }
    }
}
