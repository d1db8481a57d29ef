import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.io.BufferedReader;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.URI;
import java.time.Duration;
import java.util.UUID;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A Picket lock on plain sockets, with renewal and a loss callback. See picket-redisson(7).
 * It talks to one address: that of any daemon, or of a load balancer in front of them all.
 *
 * <p>Try it: java PicketLock.java NAME TTL_MS. It holds the lock until its input ends.
 */
public final class PicketLock implements AutoCloseable {
    private static final Duration REPLY_TIME = Duration.ofSeconds(5);
    private static final long RETRY_NANOS = Duration.ofMillis(100).toNanos();

    private final InetSocketAddress server;
    private final String name;
    private final long token;
    private final CountDownLatch closed = new CountDownLatch(1);
    private volatile long safeUntil; // on the clock of System.nanoTime()

    /** Throws TimeoutException if others hold the lock for the whole wait. */
    public static PicketLock acquire(InetSocketAddress server, String name, Duration ttl,
            Duration wait, Consumer<String> onLoss) throws IOException, TimeoutException {
        long sent = System.nanoTime();
        String reply = ask(server, sent + wait.plus(REPLY_TIME).toNanos(),
                "ACQUIRE " + quote(name) + " ttl=" + ttl.toMillis() + "ms wait=" + wait.toMillis()
                + "ms id=" + UUID.randomUUID());
        if (reply.startsWith("BUSY")) throw new TimeoutException(reply);
        if (!reply.startsWith("OK ")) throw new IOException(reply);

        PicketLock lock = new PicketLock(server, name, Long.parseLong(reply.split(" ")[1]));
        lock.safeUntil = sent + nanos(reply, "waited_ms") + nanos(reply, "ttl_ms");
        Thread watchdog = new Thread(() -> lock.watch(ttl.toNanos() / 3, onLoss), "picket");
        watchdog.setDaemon(true);
        watchdog.start();
        return lock;
    }

    private PicketLock(InetSocketAddress server, String name, long token) {
        this.server = server;
        this.name = name;
        this.token = token;
    }

    /** Send this with every write: only the store can stop a holder that was paused. */
    public long token() {
        return token;
    }

    public boolean isHeld() {
        return closed.getCount() > 0 && safeUntil - System.nanoTime() > 0;
    }

    @Override
    public void close() {
        closed.countDown();
        send("RELEASE", System.nanoTime() + REPLY_TIME.toNanos()); // failing that, the TTL ends it
    }

    /** No step waits beyond safeUntil, so a loss is reported on time even if the network hangs. */
    private void watch(long interval, Consumer<String> onLoss) {
        String reply = "OK";
        while (isHeld()) {
            long pause = reply.startsWith("OK") ? interval : RETRY_NANOS;
            if (closesWithin(Math.min(pause, safeUntil - System.nanoTime())) || !isHeld()) break;
            long sent = System.nanoTime();
            reply = send("RENEW", sent + Math.min(interval, safeUntil - sent));
            if (reply.startsWith("OK ") && isHeld()) safeUntil = sent + nanos(reply, "ttl_ms");
            if (reply.startsWith("LOST")) safeUntil = sent;
        }
        if (closed.getCount() > 0) onLoss.accept(reply.startsWith("LOST") ? reply : "not renewed");
    }

    private boolean closesWithin(long nanos) {
        try {
            return closed.await(nanos, NANOSECONDS);
        } catch (InterruptedException e) {
            return false;
        }
    }

    private String send(String verb, long deadline) {
        try {
            return ask(server, deadline, verb + " " + quote(name) + " " + token);
        } catch (IOException e) {
            return "ERR " + e;
        }
    }

    /** One connection a request: a lease belongs to its token, and no reply can come late. */
    private static String ask(InetSocketAddress server, long deadline, String request)
            throws IOException {
        try (Socket socket = new Socket()) {
            socket.connect(server, millisUntil(deadline));
            socket.getOutputStream().write((request + "\n").getBytes(UTF_8));
            socket.setSoTimeout(millisUntil(deadline));
            InputStreamReader input = new InputStreamReader(socket.getInputStream(), UTF_8);
            String reply = new BufferedReader(input).readLine();
            if (reply == null) throw new EOFException("the daemon closed the connection");
            return reply;
        }
    }

    /** At least 1, since 0 means no timeout. */
    private static int millisUntil(long deadline) {
        long millis = NANOSECONDS.toMillis(deadline - System.nanoTime());
        return (int) Math.max(1, Math.min(millis, Integer.MAX_VALUE));
    }

    private static long nanos(String reply, String key) {
        Matcher field = Pattern.compile(" " + key + "=(\\d+)").matcher(reply);
        return field.find() ? Duration.ofMillis(Long.parseLong(field.group(1))).toNanos() : 0;
    }

    private static String quote(String name) {
        if (name.chars().anyMatch(Character::isISOControl)) {
            throw new IllegalArgumentException("a lock's name has no control characters");
        }
        return '"' + name.replace("\\", "\\\\").replace("\"", "\\\"") + '"';
    }

    public static void main(String[] args) throws IOException, TimeoutException {
        String hostAndPort = System.getenv().getOrDefault("PICKET_SERVER", "127.0.0.1:7440");
        URI address = URI.create("//" + hostAndPort);
        InetSocketAddress server = new InetSocketAddress(address.getHost(), address.getPort());
        Duration ttl = Duration.ofMillis(Long.parseLong(args[1]));

        try (PicketLock lock = acquire(server, args[0], ttl, Duration.ofSeconds(30),
                why -> System.out.println("lost: " + why))) {
            System.out.println("holding " + lock.token());
            System.in.readAllBytes();
            System.out.println(lock.isHeld() ? "done" : "too late");
        }
    }
}
