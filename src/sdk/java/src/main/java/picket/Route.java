package picket;

import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import picket.PicketConfig.Settings;
import picket.PicketException.Kind;

/**
 * Keeps one connection open, for as long as requests ask for it, to one daemon after another. Its
 * methods belong in steps of the {@link Loop}.
 */
final class Route {
    private static final long LONGEST_ATTEMPT = 8 * Loop.SECOND;

    private final Loop loop;
    private final Settings settings;
    private final Census census;
    private final Set<Passenger> waiting = new LinkedHashSet<>();
    private final Set<Runnable> breakListeners = new LinkedHashSet<>();
    private Connection connection;
    private boolean connecting;
    private boolean closed;
    private int index;
    private int failures; // since a request was last served
    private int silences; // attempts in a row that ran out of time
    private int refusals;

    /** What needs a connection. */
    interface Passenger {
        /** Returns for how long it puts up with a daemon that does not answer. */
        long silence();

        void connected(Connection connection);

        /** Unless the failure is final, the route goes on trying. */
        void notConnected(PicketException failure, boolean isFinal);
    }

    Route(Loop loop, Settings settings) {
        this.loop = loop;
        this.settings = settings;
        this.census = new Census(settings);
    }

    static long backOff(int round) {
        long longest = 10 * Loop.MILLISECOND << Math.min(round, 4);
        return longest - ThreadLocalRandom.current().nextLong(longest / 2);
    }

    Loop loop() {
        return loop;
    }

    Settings settings() {
        return settings;
    }

    void board(Passenger passenger) {
        if (closed) {
            passenger.notConnected(PicketException.closed(), true);
        } else if (connection != null) {
            passenger.connected(connection);
        } else {
            waiting.add(passenger);
            connect();
        }
    }

    void leave(Passenger passenger) {
        waiting.remove(passenger);
    }

    /** These are told, and forgotten, when the present connection ends. */
    Set<Runnable> breakListeners() {
        return breakListeners;
    }

    void served() {
        failures = 0;
    }

    void close() {
        closed = true;
        if (connection != null) {
            connection.close(PicketException.closed());
        }
        takeWaiting().forEach(this::board);
    }

    private List<Passenger> takeWaiting() {
        List<Passenger> passengers = new ArrayList<>(waiting);
        waiting.clear();
        return passengers;
    }

    private void connect() {
        if (connecting || waiting.isEmpty()) {
            return;
        }
        connecting = true;
        int count = settings.servers().size();
        long pause = failures > 0 && failures % count == 0 ? backOff(failures / count - 1) : 0;
        long silence = waiting.stream().mapToLong(Passenger::silence).min().orElseThrow();
        long time = Math.min(silence << Math.min(silences / count, 5), LONGEST_ATTEMPT);
        Server server = settings.servers().get(index);
        Loop.POOL.execute(() -> attempt(server, pause, time));
    }

    /** This alone runs outside the loop. */
    private void attempt(Server server, long pause, long time) {
        Transport.Greeting greeting = null;
        try {
            TimeUnit.NANOSECONDS.sleep(pause);
            long began = Loop.now();
            greeting = Transport.open(settings, server, time).get();
            census.check(server, greeting.stats(), Loop.now() - began);
        } catch (ExecutionException | InterruptedException | PicketException e) {
            if (greeting != null) {
                greeting.transport().close();
            }
            loop.run(() -> failed(server, e instanceof ExecutionException ? e.getCause() : e));
            return;
        }
        Transport.Greeting made = greeting;
        loop.run(() -> arrived(made));
    }

    private void arrived(Transport.Greeting greeting) {
        connecting = false;
        silences = 0;
        refusals = 0;
        if (closed) {
            greeting.transport().close();
            return;
        }
        connection = new Connection(loop, greeting, this::broke);
        String problem = greeting.stats().get("problem").text();
        for (Passenger passenger : takeWaiting()) {
            if (!problem.isEmpty()) {
                passenger.notConnected(
                    PicketException.unavailable(greeting.transport().server().toString(), problem),
                    false);
            }
            board(passenger);
        }
    }

    private void failed(Server server, Throwable cause) {
        PicketException failure = Transport.explain(server, cause);
        connecting = false;
        silences += cause instanceof TimeoutException ? 1 : 0;
        moveOn();
        // One daemon may be misconfigured, so each gets its turn.
        boolean isFinal = failure.kind() == Kind.INVALID
            || failure.kind() == Kind.DENIED && ++refusals >= settings.servers().size();
        for (Passenger passenger : isFinal ? takeWaiting() : List.copyOf(waiting)) {
            passenger.notConnected(failure, isFinal);
        }
        connect();
    }

    private void broke() {
        connection = null;
        moveOn();
        List<Runnable> listeners = List.copyOf(breakListeners);
        breakListeners.clear();
        listeners.forEach(Runnable::run);
    }

    private void moveOn() {
        index = (index + 1) % settings.servers().size();
        failures++;
    }
}
