import java.time.Duration;
import java.util.Scanner;
import picket.LockOptions;
import picket.PicketClient;

/** The benchmark's worker for the Java library. See bench.py. */
public final class Worker {
    private static final LockOptions OPTIONS = new LockOptions().ttl(Duration.ofSeconds(30));

    private Worker() {}

    public static void main(String[] args) throws InterruptedException {
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            System.exit(1);
        });
        try (PicketClient client = new PicketClient(args[0]); Scanner in = new Scanner(System.in)) {
            while (in.hasNext()) {
                run(client, in.nextInt(), in.nextInt() == 1, in.nextInt());
            }
        }
    }

    private static void run(PicketClient client, int callers, boolean hot, long millis)
        throws InterruptedException {
        long began = System.nanoTime();
        long[] counts = new long[callers];
        Thread[] threads = new Thread[callers];
        for (int i = 0; i < callers; i++) {
            int caller = i;
            threads[i] = new Thread(
                () -> counts[caller] = call(client, hot ? null : caller, began + millis * 1000000));
            threads[i].start();
        }
        StringBuilder report = new StringBuilder();
        for (int i = 0; i < callers; i++) {
            threads[i].join();
            report.append(' ').append(counts[i]);
        }
        System.out.println(report);
    }

    private static long call(PicketClient client, Integer caller, long end) {
        long count = 0;
        try {
            for (; System.nanoTime() - end < 0; count++) {
                client.acquire(caller == null ? "hot" : "job:" + caller + ":" + count, OPTIONS)
                    .close();
            }
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
        return count;
    }
}
