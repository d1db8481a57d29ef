import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Consumer;
import picket.BusyException;
import picket.DeadlockException;
import picket.Lease;
import picket.LockOptions;
import picket.LockStatus;
import picket.LostException;
import picket.PicketClient;
import picket.PicketConfig;
import picket.PicketException;

/** The Java library's adapter for the conformance suite. See ../README.md. */
public final class Adapter {
    private static final PrintStream OUT =
        new PrintStream(new FileOutputStream(FileDescriptor.out), true, StandardCharsets.UTF_8);
    private static final Map<String, Adapter> COMMANDS = new ConcurrentHashMap<>();
    private static volatile PicketClient client;

    private final String id;
    private final String verb;
    private final String subject;
    private final List<String> pairs = new ArrayList<>();
    private final CompletableFuture<Void> cancelled = new CompletableFuture<>();
    private final ExecutorService thread;
    private volatile Lease lease;

    private Adapter(String line) {
        for (String word : line.split(" ", -1)) {
            pairs.add(word.replace('~', ' ').replace('^', '\n'));
        }
        id = pairs.remove(0);
        verb = pairs.remove(0);
        subject = verb.equals("open") || pairs.isEmpty() ? null : pairs.remove(0);
        List<String> outer = values("inside");
        thread = outer.isEmpty() ? Executors.newSingleThreadExecutor()
                                 : COMMANDS.get(outer.get(0)).thread;
    }

    public static void main(String[] args) throws IOException {
        Thread.setDefaultUncaughtExceptionHandler((where, failure) -> {
            failure.printStackTrace();
            System.exit(1);
        });
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            Adapter command = new Adapter(line);
            COMMANDS.put(command.id, command);
            if (command.verb.equals("open")) {
                command.run();
            } else {
                command.thread.execute(command::run);
            }
            if (!command.verb.equals("acquire")) {
                command.thread.shutdown();
            }
        }
        if (client != null) {
            client.close();
        }
        System.exit(0);
    }

    private List<String> values(String key) {
        List<String> values = new ArrayList<>();
        for (String pair : pairs) {
            if (pair.startsWith(key + "=")) {
                values.add(pair.substring(key.length() + 1));
            }
        }
        return values;
    }

    private void answer(String... words) {
        StringBuilder line = new StringBuilder(id);
        for (String word : words) {
            line.append(' ').append(word.replace(' ', '~').replace('\n', '^'));
        }
        OUT.println(line);
    }

    private void run() {
        try {
            answer(perform());
        } catch (InterruptedException | CancellationException e) {
            answer("cancelled");
        } catch (ExecutionException e) {
            report((PicketException) e.getCause());
        } catch (PicketException e) {
            report(e);
        }
    }

    private void report(PicketException e) {
        String word = e.kind().name().toLowerCase(Locale.ROOT).replace("closed", "cancelled");
        if (e instanceof BusyException) {
            BusyException busy = (BusyException) e;
            answer(word, "owner=" + busy.owner(), "waiters=" + busy.waiters());
        } else if (e instanceof DeadlockException) {
            answer(word, "cycle=" + ((DeadlockException) e).cycle());
        } else if (e instanceof LostException) {
            answer(word, "reason=" + ((LostException) e).reason());
        } else {
            answer(word, "message=" + e.getMessage());
        }
    }

    private String[] perform() throws InterruptedException, ExecutionException {
        Adapter other = subject == null ? null : COMMANDS.get(subject);
        switch (verb) {
            case "open":
                client = new PicketClient(config());
                break;
            case "acquire":
                return acquire();
            case "held":
                other.lease.ensureHeld();
                break;
            case "await":
                throw other.lease.whenLost().get();
            case "renew":
                other.lease.renew(options(new LockOptions()));
                break;
            case "release":
                other.lease.close();
                break;
            case "detach":
                other.lease.detach();
                break;
            case "watch":
                watch();
                break;
            case "cancel":
                other.cancelled.complete(null);
                break;
            case "close":
                client.close();
                break;
            default:
                throw new IllegalArgumentException(verb);
        }
        return new String[] {"ok"};
    }

    private String[] acquire() throws InterruptedException {
        LockOptions options = new LockOptions();
        if (values("wait_ms").isEmpty()) {
            options = options.waitUpTo(Duration.ZERO);
        }
        cancelled.thenRun(Thread.currentThread()::interrupt);
        lease = client.acquire(subject, options(options));
        String token = "token=" + lease.token();
        return values("limit").isEmpty() ? new String[] {"ok", token}
                                         : new String[] {"ok", token, "slot=" + lease.slot()};
    }

    private void watch() throws InterruptedException, ExecutionException {
        Consumer<LockStatus> show = status -> {
            List<String> owners = status.holders().stream().map(LockStatus.Holder::owner).toList();
            answer("ok", "owners=" + String.join(",", owners));
        };
        CompletableFuture<Void> watch = client.watch(subject, show);
        cancelled.thenRun(() -> watch.cancel(false));
        watch.get();
    }

    private static Duration millis(String text) {
        return Duration.ofMillis(Long.parseLong(text));
    }

    private PicketConfig config() {
        PicketConfig config = new PicketConfig();
        values("servers").forEach(config::servers);
        values("timeout_ms").forEach(text -> config.timeout(millis(text)));
        values("user").forEach(config::user);
        values("secret").forEach(config::secret);
        values("secret_file").forEach(text -> config.secretFile(Path.of(text)));
        values("tls").forEach(text -> config.tls(true));
        values("ca_file").forEach(text -> config.caFile(Path.of(text)));
        values("cert_file").forEach(text -> config.certFile(Path.of(text)));
        values("key_file").forEach(text -> config.keyFile(Path.of(text)));
        return config;
    }

    private LockOptions options(LockOptions first) {
        LockOptions options = first;
        for (String pair : pairs) {
            String[] parts = pair.split("=", 2);
            options = with(options, parts[0], parts[1]);
        }
        return options;
    }

    private static LockOptions with(LockOptions options, String key, String value) {
        switch (key) {
            case "ttl_ms":
                return options.ttl(millis(value));
            case "wait_ms":
                return value.equals("forever") ? options : options.waitUpTo(millis(value));
            case "keep_ms":
                return options.keep(millis(value));
            case "max_hold_ms":
                return options.maxHold(millis(value));
            case "min_hold_ms":
                return options.minHold(millis(value));
            case "pin_ms":
                return options.pin(millis(value));
            case "owner":
                return options.owner(value);
            case "and":
                return options.and(value);
            case "shared":
                return options.shared();
            case "limit":
                return options.limit(Integer.parseInt(value));
            case "watchdog":
                return options.fixed();
            default:
                return options;
        }
    }
}
