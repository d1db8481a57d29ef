package picket;

import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.stream.Collectors;

/**
 * Is sent, to one daemon after another, until it has an answer or runs out of time. Sending twice
 * is harmless, because ACQUIRE carries an id. Its methods belong in steps of the {@link Loop}.
 */
final class Request implements Route.Passenger {
    private static final long MIN_SILENCE = 250 * Loop.MILLISECOND;
    private static final long MAX_SILENCE = Loop.SECOND;

    private final Route route;
    private final Loop loop;
    private final Function<Connection, String> spelling;
    private BiConsumer<Reply, PicketException> listener; // null unless it is running
    private boolean stopsAtGrace;
    private long start;
    private long wait;
    private long timeout;
    private Loop.Timer expiry;
    private Loop.Timer retry;
    private int retries;

    private Connection connection; // of the latest copy
    private long tag;
    private long sentAt;
    private boolean pending; // that copy has no reply yet
    private boolean inDoubt; // an earlier copy may have taken effect
    private boolean reached; // some daemon has been heard from
    private PicketException trouble; // the latest reason why it is not served

    /** The line has no wait=. */
    Request(Route route, String line) {
        this(route, connection -> line);
    }

    /** Spells the line afresh for each copy. The spelling may stop the request instead. */
    Request(Route route, Function<Connection, String> spelling) {
        this.route = route;
        this.loop = route.loop();
        this.spelling = spelling;
    }

    /** Takes a grace period for an answer. */
    Request stoppingAtGrace() {
        stopsAtGrace = true;
        return this;
    }

    /** Waits on even if no daemon answers at first. */
    Request persistent() {
        reached = true;
        return this;
    }

    /**
     * Tells the listener any answer but "try again", or else a failure. A request that has failed
     * or was stopped may be started again, and then takes up the reply to a copy that is pending.
     */
    void start(long waitTime, long timeLimit, BiConsumer<Reply, PicketException> onEnd) {
        start = Loop.now();
        wait = waitTime;
        timeout = timeLimit;
        again(onEnd);
    }

    /** Asks again, within the same time. */
    void again(BiConsumer<Reply, PicketException> onEnd) {
        listener = onEnd;
        expiry = loop.at(start + timeout, this::expire);
        if (!pending) {
            route.board(this);
        }
    }

    /** Ends any wait on the daemon too. The listener is not told. */
    void stop() {
        listener = null;
        loop.cancel(expiry);
        loop.cancel(retry);
        route.leave(this);
        if (pending) {
            connection.cancel(tag);
        }
    }

    Connection connection() {
        return connection;
    }

    long sentAt() {
        return sentAt;
    }

    boolean isPending() {
        return pending;
    }

    boolean isInDoubt() {
        return inDoubt;
    }

    /** Tells whether a LOST may be the doing of an earlier copy of this RELEASE. */
    boolean releasedItself(Reply reply) {
        return inDoubt && reply.is("LOST") && !reply.lossReason().matches("revoked|displaced");
    }

    /** Leaves an urgent request time for another daemon. */
    @Override
    public long silence() {
        return Math.max(MIN_SILENCE, Math.min(timeout / 3, MAX_SILENCE));
    }

    @Override
    public void connected(Connection to) {
        String line = listener == null ? null : spelling.apply(to);
        if (listener == null) {
            return;
        }
        connection = to;
        sentAt = Loop.now();
        long left = start + wait - sentAt;
        pending = true;
        tag =
            to.send(line + (wait >= Loop.FOREVER ? " wait=forever" : Words.duration("wait", left)),
                left > 0, silence(), this::take);
    }

    @Override
    public void notConnected(PicketException failure, boolean isFinal) {
        if (isFinal) {
            end(null, failure);
        } else if (trouble == null || !reached) {
            // A daemon's own account of its trouble is worth more than a failure to connect.
            trouble = failure;
        }
    }

    private void take(Reply reply) {
        pending = false;
        reached |= connection.heardAt() > start;
        if (listener == null) {
            return;
        }
        if (!needsRetry(reply)) {
            route.served();
            end(reply, null);
        } else if (listener != null && connection.failure() != null) {
            route.board(this);
        } else if (listener != null) {
            retry = loop.at(Loop.now() + Route.backOff(retries++), () -> route.board(this));
        }
    }

    private boolean needsRetry(Reply reply) {
        if (reply == Reply.BROKEN) {
            inDoubt = true;
            trouble = trouble != null ? trouble : connection.failure();
            return true;
        }
        if (reply.is("AUTH") && route.settings().login() != null) {
            // A reload has signed this connection out. A new one shows whether that still stands.
            connection.close(reply.failure(""));
            return true;
        }
        if (!reply.is("UNAVAILABLE") && !reply.is("NOTLEADER")) {
            return false;
        }
        trouble = PicketException.unavailable(connection.server(), reply.rest());
        if (reply.inGrace()) {
            return !stopsAtGrace && (wait == 0 || Loop.now() < start + wait);
        }
        inDoubt = true;
        // With nowhere else to go, the connection is worth keeping: it may bind leases.
        if (reply.is("NOTLEADER") || route.settings().servers().size() > 1) {
            connection.close(trouble);
        }
        return true;
    }

    private void expire() {
        long end = start + wait + timeout;
        reached |= connection != null && connection.heardAt() > start;
        if (reached && Loop.now() < end) {
            expiry = loop.at(end, this::expire);
        } else if (trouble != null) {
            end(null, trouble);
        } else {
            var servers = route.settings().servers().stream().map(Server::toString);
            end(null,
                PicketException.unavailable(
                    servers.collect(Collectors.joining(",")), "no answer in time"));
        }
    }

    private void end(Reply reply, PicketException failure) {
        BiConsumer<Reply, PicketException> told = listener;
        stop();
        if (told != null) {
            told.accept(reply, failure);
        }
    }
}
