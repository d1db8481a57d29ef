import static java.util.concurrent.TimeUnit.MICROSECONDS;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.locks.ReadWriteLock;
import picket.DeadlockException;
import picket.Lease;
import picket.LockOptions;
import picket.LostException;
import picket.PicketClient;
import picket.PicketConfig;
import picket.PicketException;
import picket.PicketLock;

/**
 * What only the Java library has. library.c runs this, with a daemon in PICKET_SERVER. Each public
 * method is a test, with a client and a lock's name of its own.
 */
public final class Idioms {
    private static final LockOptions PLAIN = new LockOptions();

    private final PicketClient client =
        new PicketClient(new PicketConfig().timeout(Duration.ofSeconds(30)));
    private final String name;

    private interface Step {
        void run() throws Exception;
    }

    private Idioms(String name) {
        this.name = name;
    }

    public static void main(String[] args) throws Exception {
        // A virtual thread that waited while it was pinned would stop all the others.
        System.setProperty("jdk.virtualThreadScheduler.parallelism", "1");
        System.setProperty("jdk.virtualThreadScheduler.maxPoolSize", "1");
        for (Method test : Idioms.class.getDeclaredMethods()) {
            if (test.getModifiers() == Modifier.PUBLIC) {
                System.out.println(test.getName());
                Idioms idioms = new Idioms(test.getName());
                test.invoke(idioms);
                idioms.client.close();
            }
        }
        await(()
                  -> Thread.getAllStackTraces().keySet().stream().noneMatch(
                      thread -> thread.getName().matches("picket-(reader|writer)")));
    }

    public void aLockIsReentrantAndBelongsToItsThread() throws Exception {
        PicketLock lock = client.getLock(name);
        lock.lock();
        long token = lock.token();
        check(client.getLock(name).tryLock() && lock.token() == token && lock.getHoldCount() == 2);
        check(!elsewhere(() -> lock.tryLock(20, MILLISECONDS) || lock.isHeldByCurrentThread()));
        elsewhere(() -> thrown(IllegalMonitorStateException.class, lock::unlock));
        lock.unlock();
        check(lock.isHeldByCurrentThread() && !isFree());
        lock.unlock();
        check(!lock.isHeldByCurrentThread() && isFree());
        thrown(IllegalMonitorStateException.class, lock::unlock);
    }

    public void aLostLockIsNotReenteredAndEachUnlockSaysSo() throws Exception {
        PicketLock lock = client.getLock(name);
        check(lock.tryLock(0, 1, SECONDS) && lock.tryLock());
        check(lock.lease().whenLost().get(20, SECONDS).reason().equals("deadline"));
        check(!lock.isHeldByCurrentThread());
        thrown(LostException.class, lock::lock);
        thrown(LostException.class, lock::unlock);
        thrown(LostException.class, lock::unlock);
        check(lock.tryLock(Long.MAX_VALUE, SECONDS));
    }

    public void readersShareAndAReaderThatWouldWriteIsToldOfTheDeadlock() throws Exception {
        ReadWriteLock pair = client.getReadWriteLock(name);
        pair.readLock().lock();
        check(elsewhere(() -> pair.readLock().tryLock() && !pair.writeLock().tryLock()));
        thrown(DeadlockException.class, () -> pair.writeLock().tryLock(20, SECONDS));
    }

    public void lockAndUnlockWorkOnAnInterruptedThread() throws Exception {
        PicketLock lock = client.getLock(name);
        Thread.currentThread().interrupt();
        lock.lock();
        lock.unlock();
        thrown(InterruptedException.class, lock::lockInterruptibly);
        check(isFree());
    }

    public void aLossInterruptsTheHolderThatAskedAndLeavingReportsIt() throws Exception {
        InterruptedException e = thrown(InterruptedException.class, () -> {
            try (Lease lease = client.acquire(name, PLAIN.interruptOnLoss())) {
                elsewhere(() -> releaseByToken(lease));
                Thread.sleep(20_000);
            }
        });
        check(e.getSuppressed()[0] instanceof LostException);

        Lease quiet = client.acquire(name);
        releaseByToken(quiet);
        quiet.whenLost().get(20, SECONDS);
        client.acquire(name, PLAIN.interruptOnLoss()).close();
        check(!Thread.interrupted());
    }

    public void futuresThatAreGivenUpLeaveNoLockBehind() throws Exception {
        List<CompletableFuture<Void>> ends = new ArrayList<>();
        for (int i = 0; i < 200; i++) {
            var future = client.acquireAsync(name, PLAIN.ttl(Duration.ofMinutes(1)));
            ends.add(future.thenCompose(Lease::closeAsync).exceptionally(failure -> null));
            if (i % 3 == 0) {
                future.cancel(false);
            } else {
                future.orTimeout(100 * i, MICROSECONDS);
            }
        }
        ends.forEach(CompletableFuture::join);
        await(this::isFree);
    }

    public void aCallbackThatBlocksHoldsUpNothing() throws Exception {
        CountDownLatch done = new CountDownLatch(1);
        Lease first = client.acquire(name);
        var second = client.acquireAsync(name).thenApply(lease -> {
            try (lease) {
                done.countDown();
                return client.status(name).holders().get(0).token() == lease.token();
            } catch (InterruptedException e) {
                return false;
            }
        });
        first.close();
        check(done.await(20, SECONDS) && second.get(20, SECONDS));
    }

    public void aWatchFailsAsItsListenerDid() throws Exception {
        String label = "a \"b\" \\ \u00e9 \u2028 \ud83d\udd12";
        client.acquire(name, PLAIN.owner(label));
        var watch = client.watch(
            name, status -> { throw new IllegalStateException(status.holders().get(0).owner()); });
        Throwable cause = thrown(ExecutionException.class, () -> watch.get(20, SECONDS)).getCause();
        check(cause.getMessage().equals(label));
    }

    public void aNameThatUtf8CannotSpellIsRefused() throws Exception {
        PicketException e = thrown(PicketException.class, () -> client.acquire("a\ud83d"));
        check(e.kind() == PicketException.Kind.INVALID);
    }

    public void aDetachedLeaseIsKeptNoLonger() throws Exception {
        client.acquire(name, PLAIN.ttl(Duration.ofSeconds(1)).keep(Duration.ofHours(1))).detach();
        check(client.tryAcquire(name, PLAIN.waitUpTo(Duration.ofSeconds(15))).isPresent());
    }

    public void aSecretInAnAddressIsNotRepeated() throws Exception {
        var e = thrown(PicketException.class, () -> new PicketClient("redis://:hush,hush@a:1"));
        check(e.getMessage().contains("host:port") && !e.getMessage().contains("hush"));
    }

    public void manyThreadsTakeTurnsAndVirtualOnesAreNotPinned() throws Exception {
        ExecutorService threads = Runtime.version().feature() < 21
            ? Executors.newCachedThreadPool()
            : (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor")
                  .invoke(null);
        PicketLock lock = client.getLock(name);
        long[] newest = {0};
        Callable<Boolean> turn = () -> {
            lock.lock();
            try {
                boolean inOrder = lock.token() > newest[0];
                newest[0] = lock.token();
                lock.lease().renew();
                return inOrder && newest[0] == lock.token();
            } finally {
                lock.unlock();
            }
        };
        for (Future<Boolean> result :
            threads.invokeAll(Collections.nCopies(100, turn), 25, SECONDS)) {
            check(result.get());
        }
        threads.shutdown();
    }

    private boolean releaseByToken(Lease lease) throws InterruptedException {
        client.release(lease.name(), lease.token());
        return true;
    }

    private boolean isFree() throws InterruptedException {
        var status = client.status(name);
        return status.holderCount() + status.waiterCount() == 0;
    }

    private static void check(boolean condition) {
        if (!condition) {
            throw new AssertionError();
        }
    }

    private static void await(Callable<Boolean> condition) throws Exception {
        for (int tries = 0; !condition.call(); tries++) {
            check(tries < 4000);
            Thread.sleep(5);
        }
    }

    private static <T> T elsewhere(Callable<T> task) throws Exception {
        FutureTask<T> result = new FutureTask<>(task);
        new Thread(result).start();
        return result.get();
    }

    private static <T> T thrown(Class<T> type, Step step) throws Exception {
        try {
            step.run();
        } catch (Exception e) {
            if (!type.isInstance(e)) {
                throw e;
            }
            return type.cast(e);
        }
        throw new AssertionError("no " + type.getName());
    }
}
