package picket;

import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;

/**
 * One connection, shared through tags. It never retries: when it breaks, each call on it gets
 * {@link Reply#BROKEN}. Its methods belong in steps of the {@link Loop}.
 *
 * <p>Callers only add to a buffer, so a network that hangs blocks none of them, an interruption
 * closes no socket, and the requests that gather meanwhile leave in one write. Silence is counted
 * in ticks of a timer and not by the clock, so that a pause of this JVM is not blamed on the
 * daemon.
 */
final class Connection {
    private static final long TICK = 100 * Loop.MILLISECOND;
    private static final long IDLE_PROBE = Loop.SECOND; // while all calls wait, silence is normal

    private final Loop loop;
    private final Transport transport;
    private final long slack; // what a slow network adds to the silence that calls put up with
    private final Runnable onBreak;
    private final Thread writer = Loop.daemon("picket-writer", this::write);
    private final Runnable wakeWriter = () -> LockSupport.unpark(writer);
    private final StringBuilder output = new StringBuilder();
    private final Map<Long, Call> calls = new LinkedHashMap<>();
    private volatile PicketException failure;
    private long lastTag;
    private long heardAt = Loop.now();
    private long quiet; // since then, while calls were under way
    private long pingedAt; // the value of quiet when PING was sent, or zero
    private boolean asked; // something was sent since heardAt
    private boolean ticking;

    /**
     * One copy of a request.
     *
     * @param waits whether the daemon may take its time
     * @param silence for how long it puts up with an unanswered PING
     */
    private record Call(boolean waits, long silence, Consumer<Reply> onReply) {}

    /** Tells onBreak before it tells the calls. */
    Connection(Loop loop, Transport.Greeting greeting, Runnable onBreak) {
        this.loop = loop;
        this.transport = greeting.transport();
        this.slack = 2 * greeting.roundTrip();
        this.onBreak = onBreak;
        writer.start();
        Loop.daemon("picket-reader", this::read).start();
    }

    String server() {
        return transport.server().toString();
    }

    long heardAt() {
        return heardAt;
    }

    /** Returns null while the connection works. */
    PicketException failure() {
        return failure;
    }

    /** Returns the tag. */
    long send(String line, boolean waits, long silence, Consumer<Reply> onReply) {
        calls.put(enqueue(line), new Call(waits, silence, onReply));
        asked = true;
        if (!ticking) {
            ticking = true;
            loop.at(Loop.now() + TICK, this::tick);
        }
        return lastTag;
    }

    /** Ends a call's wait. Its reply still comes, and may be a grant. */
    void cancel(long tag) {
        Call call = calls.get(tag);
        if (call != null && call.waits()) {
            calls.put(tag, new Call(false, call.silence(), call.onReply()));
            enqueue("CANCEL " + tag);
        }
    }

    void fail(String cause) {
        close(PicketException.unavailable(server(), cause));
    }

    void close(PicketException cause) {
        if (failure != null) {
            return;
        }
        failure = cause;
        loop.afterwards(transport::close);
        loop.afterwards(wakeWriter);
        List<Call> broken = new ArrayList<>(calls.values());
        calls.clear();
        onBreak.run();
        broken.forEach(call -> call.onReply().accept(Reply.BROKEN));
    }

    private long enqueue(String line) {
        if (output.length() == 0) {
            loop.afterwards(wakeWriter);
        }
        output.append('@').append(++lastTag).append(' ').append(line).append('\n');
        return lastTag;
    }

    private void write() {
        try {
            while (failure == null) {
                LockSupport.park();
                Thread.yield(); // callers that are ready to run join this write
                for (String batch = loop.get(this::takeOutput); !batch.isEmpty();
                     batch = loop.get(this::takeOutput)) {
                    transport.write(batch);
                }
            }
        } catch (IOException e) {
            return; // the reader reports it: what the daemon last said may explain it
        }
    }

    private String takeOutput() {
        String batch = failure == null ? output.toString() : "";
        output.setLength(0);
        return batch;
    }

    private void read() {
        try {
            while (failure == null) {
                List<Reply> replies = transport.read();
                loop.run(() -> deliver(replies));
            }
        } catch (IOException | PicketException e) {
            loop.run(() -> close(Transport.explain(transport.server(), e)));
        }
    }

    private void deliver(List<Reply> replies) {
        heardAt = Loop.now();
        quiet = 0;
        pingedAt = 0;
        asked = false;
        for (Reply reply : replies) {
            Call call = calls.remove(reply.tag());
            if (call != null) {
                call.onReply().accept(reply);
            } else if (reply.tag() == 0) {
                fail(reply.rest());
            }
        }
    }

    /** Sends PING to a daemon that is quiet, and leaves one that stays so. */
    private void tick() {
        ticking = !calls.isEmpty();
        if (!ticking) {
            return;
        }
        loop.at(Loop.now() + TICK, this::tick);
        quiet += TICK;
        long limit = Loop.FOREVER;
        boolean due = asked || quiet >= IDLE_PROBE;
        for (Call call : calls.values()) {
            due |= !call.waits() && quiet > TICK;
            limit = Math.min(limit, call.silence());
        }
        if (pingedAt == 0 && due) {
            pingedAt = quiet;
            enqueue("PING");
        } else if (pingedAt != 0 && quiet - pingedAt >= limit + slack) {
            fail("no answer in time");
        }
    }
}
