package picket;

import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** Tells a listener of each change to a lock, one call at a time, until its future is done. */
final class Watch {
    private final Session session;
    private final String name;
    private final Consumer<LockStatus> listener;
    private final CompletableFuture<Void> done = new CompletableFuture<>();
    private volatile Query query;
    private String version;

    Watch(Session session, String name, Consumer<LockStatus> listener) {
        this.session = session;
        this.name = name;
        this.listener = listener;
    }

    CompletableFuture<Void> start() {
        ask();
        done.whenComplete((nothing, failure) -> query.abandon());
        return done;
    }

    private void ask() {
        String known = version == null ? "" : " version=" + Words.quote(version);
        Query next =
            new Query(session, name, "WATCH " + Words.quote(name) + known, version != null);
        query = next;
        if (done.isDone()) {
            next.abandon();
        }
        next.result().whenCompleteAsync(this::take, Loop.POOL).exceptionally(failure -> {
            done.completeExceptionally(failure.getCause());
            return null;
        });
    }

    private void take(Reply reply, Throwable failure) {
        if (failure != null || done.isDone()) {
            return;
        }
        Json report = Json.parse(reply.rest());
        if (!report.get("version").text().equals(version)) {
            version = report.get("version").text();
            listener.accept(LockStatus.of(report));
        }
        ask();
    }
}
