package picket;

import java.util.concurrent.CompletableFuture;

/** A request that concerns no lease of this client's. Its result is an OK, or a failure. */
final class Query implements Session.Activity {
    private final Session session;
    private final String name;
    private final boolean releases;
    private final Request request;
    private final CompletableFuture<Reply> result = new CompletableFuture<>();

    /** Starts at once. One that waits does so for ever, and through any outage. */
    Query(Session session, String name, String line, boolean waits) {
        this.session = session;
        this.name = Words.checkName(name);
        releases = line.startsWith("RELEASE ");
        request = new Request(session.route(), line);
        session.loop().run(() -> {
            if (session.isClosing()) {
                windUp();
                return;
            }
            session.begin(this);
            (waits ? request.persistent() : request)
                .start(waits ? Loop.FOREVER : 0, session.timeout(), this::end);
        });
    }

    CompletableFuture<Reply> result() {
        return result;
    }

    Reply await() throws InterruptedException {
        try {
            return Futures.await(result);
        } catch (InterruptedException e) {
            abandon();
            throw e;
        }
    }

    void abandon() {
        session.loop().run(this::windUp);
    }

    @Override
    public void windUp() {
        request.stop();
        end(null, PicketException.closed());
    }

    private void end(Reply reply, PicketException failure) {
        boolean judged = failure != null || releases && request.releasedItself(reply);
        session.loop().settle(result, reply, judged ? failure : reply.failure(name));
        session.end(this);
    }
}
