package picket;

import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import picket.PicketException.Kind;

/** One try for a lock. If it is given up, it releases whatever it may have got. */
final class Acquisition implements Session.Activity {
    private static final int MAX_STALE_GRANTS = 3;

    /** How long to chase a grant whose TTL the daemon chose. */
    private static final long UNKNOWN_TTL = 60 * Loop.SECOND;

    private final Session session;
    private final String name;
    private final Terms terms;
    private final Function<Watchdog.Grant, Lease> leaseMaker;
    private final String id;
    private final Request request;
    private final CompletableFuture<Lease> result = new CompletableFuture<>();
    private String line;
    private int staleGrants;
    private boolean inDoubt;
    private boolean decided;
    private Lease lease;

    /** Starts at once. */
    Acquisition(Session session, String name, Terms terms, String holding,
        Function<Watchdog.Grant, Lease> leaseMaker) {
        this.session = session;
        this.name = name;
        this.terms = terms;
        this.leaseMaker = leaseMaker;
        id = session.newId();
        line = spell() + holding;
        request = new Request(session.route(), connection -> line);
        session.loop().run(this::start);
    }

    CompletableFuture<Lease> result() {
        return result;
    }

    /** For a caller that will not take the result, whether or not there is one by now. */
    void abandon() {
        session.loop().run(() -> {
            if (lease != null) {
                lease.release();
            } else {
                windUp();
            }
        });
    }

    @Override
    public void windUp() {
        if (!decided) {
            request.stop();
            fail(PicketException.closed());
        }
    }

    private String spell() {
        return "ACQUIRE " + Words.quote(name) + " id=" + id + terms.spell();
    }

    private void start() {
        if (session.isClosing()) {
            windUp();
        } else {
            session.begin(this);
            request.start(terms.wait, session.timeout(), this::take);
        }
    }

    private void take(Reply reply, PicketException failure) {
        if (failure != null) {
            fail(failure);
        } else if (reply.is("OK")) {
            granted(reply);
        } else if (reply.is("BUSY") && reply.field("reason").equals("cancelled")) {
            inDoubt = true; // a delayed copy, from an earlier connection, has taken its place
            request.again(this::take);
        } else {
            fail(reply.failure(name));
        }
    }

    /** If a grant was slow to arrive, asking again with the same id tells how much is left. */
    private void granted(Reply reply) {
        long left = reply.safeUntil(request.sentAt()) - Loop.now();
        if (left > (staleGrants == 0 ? reply.nanos("ttl_ms") / 2 : 0)) {
            decided = true;
            lease = leaseMaker.apply(
                new Watchdog.Grant(name, reply.token(), id, terms, reply, request.sentAt()));
            session.end(this);
            session.loop().settle(result, lease, null);
            return;
        }
        inDoubt = true;
        if (++staleGrants < MAX_STALE_GRANTS) {
            request.again(this::take);
        } else {
            fail(new PicketException(
                Kind.UNAVAILABLE, "each grant ran out before it arrived: ask for a longer TTL"));
        }
    }

    private void fail(PicketException failure) {
        decided = true;
        session.loop().settle(result, null, failure);
        boolean refused = failure.kind() == Kind.BUSY || failure.kind() == Kind.DEADLOCK;
        if (request.isPending() || (inDoubt || request.isInDoubt()) && !refused) {
            undo();
        } else {
            session.end(this);
        }
    }

    /** Sent again, with its id and without its wait, the request returns any lease that it got. */
    private void undo() {
        long time = session.timeout() + (terms.ttl > 0 ? terms.ttl : UNKNOWN_TTL) + terms.keep
            + Math.max(terms.pin, 0);
        // If the request never arrived, this copy takes the lock, and must not block it for long.
        terms.minHold = 0;
        terms.pin = 0;
        line = spell();
        request.start(0, time, (reply, failure) -> {
            if (reply != null && reply.is("OK")) {
                new Request(session.route(), Words.aboutLease("RELEASE", name, reply.token()))
                    .start(0, time, (answer, trouble) -> session.end(this));
            } else {
                session.end(this);
            }
        });
    }
}
