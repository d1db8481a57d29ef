package picket;

import java.util.ArrayList;
import java.util.List;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;

/**
 * One client's mutex, timers and threads.
 *
 * <p>All of a client's state changes in short steps under this one mutex, on whichever thread has
 * the news: a caller's, the connection's reader, or the timers'. No step blocks or calls the
 * program, so a deadline is noticed on time whatever the network and the program are doing. The
 * mutex is no monitor, which would pin a virtual thread.
 */
final class Loop {
    static final long MILLISECOND = 1_000_000;
    static final long SECOND = 1000 * MILLISECOND;

    /** Longer than any program runs, and short enough to add to. */
    static final long FOREVER = TimeUnit.DAYS.toNanos(100 * 365);

    /** For whatever may block: connecting, and the program's callbacks. */
    static final Executor POOL = new ThreadPoolExecutor(0, Integer.MAX_VALUE, 5, TimeUnit.SECONDS,
        new SynchronousQueue<>(), task -> daemon("picket-worker", task));

    private static final long ORIGIN = System.nanoTime();

    private final ReentrantLock mutex = new ReentrantLock();
    private final TreeSet<Timer> timers = new TreeSet<>();
    private List<Runnable> deferred;
    private long serial;
    private Thread timekeeper; // only while there are timers
    private volatile long wakeAt;

    /** A step that is due at some time. */
    final class Timer implements Comparable<Timer> {
        private final long time;
        private final long order = ++serial;
        private final Runnable step;

        private Timer(long time, Runnable step) {
            this.time = time;
            this.step = step;
        }

        @Override
        public int compareTo(Timer other) {
            int byTime = Long.compare(time, other.time);
            return byTime != 0 ? byTime : Long.compare(order, other.order);
        }
    }

    /** Returns nanoseconds on a monotonic clock. */
    static long now() {
        return System.nanoTime() - ORIGIN;
    }

    static Thread daemon(String name, Runnable task) {
        Thread thread = new Thread(null, task, name, 0, false);
        thread.setDaemon(true);
        return thread;
    }

    /** Takes a step. Steps do not nest. */
    void run(Runnable step) {
        mutex.lock();
        try {
            step.run();
        } finally {
            unlock();
        }
    }

    <T> T get(Supplier<T> step) {
        mutex.lock();
        try {
            return step.get();
        } finally {
            unlock();
        }
    }

    private void unlock() {
        List<Runnable> tasks = deferred;
        deferred = null;
        mutex.unlock();
        if (tasks != null) {
            tasks.forEach(Runnable::run);
        }
    }

    /** Runs a task after this step, so that a thread that it wakes finds the mutex free. */
    void afterwards(Runnable task) {
        if (deferred == null) {
            deferred = new ArrayList<>();
        }
        deferred.add(task);
    }

    /** Completes a future after this step. The program must not be able to chain to it. */
    <T> void settle(CompletableFuture<T> future, T value, PicketException failure) {
        afterwards(() -> Futures.complete(future, value, failure));
    }

    /** Most timers are cancelled within moments, so neither this nor cancel wakes a thread. */
    Timer at(long time, Runnable step) {
        Timer timer = new Timer(time, step);
        timers.add(timer);
        if (timekeeper == null) {
            wakeAt = time;
            Thread thread = daemon("picket-timer", this::keepTime);
            thread.start();
            timekeeper = thread;
        } else if (time < wakeAt) {
            wakeAt = time;
            LockSupport.unpark(timekeeper);
        }
        return timer;
    }

    void cancel(Timer timer) {
        if (timer != null) {
            timers.remove(timer);
        }
    }

    private void keepTime() {
        do {
            while (now() < wakeAt) {
                LockSupport.parkNanos(wakeAt - now());
            }
        } while (get(this::runDueTimers));
    }

    private boolean runDueTimers() {
        long now = now();
        while (!timers.isEmpty() && timers.first().time <= now) {
            timers.pollFirst().step.run();
        }
        if (timers.isEmpty()) {
            timekeeper = null;
            return false;
        }
        wakeAt = Math.min(timers.first().time, now + 10 * SECOND);
        return true;
    }
}
