package picket;

import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.NavigableMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.stream.Collectors;

/** Takes locks for a client's callers, and remembers which thread took which. */
final class Locker {
    private static final int MAX_HOLDING = 256;

    private final Session session;
    private final ThreadLocal<NavigableMap<Long, Lease>> taken =
        ThreadLocal.withInitial(() -> new ConcurrentSkipListMap<>(Comparator.reverseOrder()));

    Locker(Session session) {
        this.session = session;
    }

    /** Each of these waits as the terms say, or else for the default. */
    Lease acquire(String name, Terms terms, long defaultWait) throws InterruptedException {
        if (Thread.interrupted()) {
            throw new InterruptedException();
        }
        Acquisition acquisition = start(name, terms, defaultWait, Thread.currentThread());
        try {
            return Futures.await(acquisition.result());
        } catch (InterruptedException e) {
            acquisition.abandon();
            throw e;
        }
    }

    Lease acquireUninterruptibly(String name, Terms terms, long defaultWait) {
        return Futures.join(start(name, terms, defaultWait, Thread.currentThread()).result());
    }

    CompletableFuture<Lease> acquireAsync(String name, Terms terms) {
        if (terms.interrupts) {
            throw PicketException.invalid("an asynchronous lock has no thread to interrupt");
        }
        Acquisition acquisition = start(name, terms, Loop.FOREVER, null);
        CompletableFuture<Lease> result = Futures.publish(acquisition.result());
        result.whenComplete((lease, failure) -> {
            CompletableFuture<Lease> own = acquisition.result();
            if (lease == null || own.isCompletedExceptionally() || lease != own.getNow(null)) {
                acquisition.abandon();
            }
        });
        return result;
    }

    private Acquisition start(String name, Terms terms, long defaultWait, Thread taker) {
        Words.checkName(name);
        terms.wait = terms.wait == Terms.UNSET ? defaultWait : terms.wait;
        terms.owner = terms.owner == null ? session.route().settings().owner() : terms.owner;
        NavigableMap<Long, Lease> leases = taker == null ? null : taken.get();
        Collection<Lease> held = leases == null ? List.of() : leases.values();
        if (terms.holding != null) {
            held = terms.holding.stream().sorted(Comparator.comparing(l -> - l.token())).toList();
        }
        return new Acquisition(session, name, terms, terms.wait > 0 ? spellHolding(held) : "",
            grant -> new Lease(session, grant, taker, leases));
    }

    private String spellHolding(Collection<Lease> newestFirst) {
        if (newestFirst.isEmpty()) {
            return "";
        }
        String tokens = newestFirst.stream()
                            .filter(lease -> lease.isRenewedBy(session))
                            .limit(MAX_HOLDING)
                            .map(lease -> Long.toString(lease.token()))
                            .collect(Collectors.joining(","));
        return tokens.isEmpty() ? "" : " holding=" + tokens;
    }
}
