package picket;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;

/**
 * What one client has under way, so that closing it can end all of that and wait for the releases.
 * Its methods belong in steps of the {@link Loop}.
 */
final class Session {
    private static final long CLOSE_TIME = Loop.SECOND;

    private final Route route;
    private final AtomicInteger watches = new AtomicInteger();
    private final Set<Activity> activities = new HashSet<>();
    private final CompletableFuture<Void> closed = new CompletableFuture<>();
    private final String idPrefix = UUID.randomUUID() + "-";
    private final AtomicLong idSerial = new AtomicLong();
    private boolean closing;

    /** Anything that goes on for a while. */
    interface Activity {
        /** The client is closing: it should end soon. */
        void windUp();
    }

    Session(Route route) {
        this.route = route;
    }

    Route route() {
        return route;
    }

    Loop loop() {
        return route.loop();
    }

    long timeout() {
        return route.settings().timeout();
    }

    /** Counts the leases that listen for their revocation. */
    AtomicInteger watches() {
        return watches;
    }

    /** For any thread. SecureRandom is slow and has a monitor, so a client asks it only once. */
    String newId() {
        return idPrefix + idSerial.incrementAndGet();
    }

    boolean isClosing() {
        return closing;
    }

    void begin(Activity activity) {
        activities.add(activity);
    }

    void end(Activity activity) {
        if (activities.remove(activity) && closing && activities.isEmpty()) {
            finish();
        }
    }

    CompletableFuture<Void> close() {
        if (!closing) {
            closing = true;
            loop().at(Loop.now() + (activities.isEmpty() ? 0 : CLOSE_TIME), this::finish);
            List.copyOf(activities).forEach(Activity::windUp);
        }
        return closed;
    }

    private void finish() {
        route.close();
        loop().settle(closed, null, null);
    }
}
