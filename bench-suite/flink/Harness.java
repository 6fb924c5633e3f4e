import java.lang.management.ManagementFactory;
import java.lang.reflect.Proxy;
import java.util.function.Supplier;

/** Stopwatches, checks and stand-ins that the workloads share. */
final class Harness {
    private Harness() {}

    /** Times {@code work} once, after collecting the garbage of the set-up. */
    static double nanosOnce(Runnable work) {
        System.gc();
        long start = System.nanoTime();
        work.run();
        return System.nanoTime() - start;
    }

    /** Repeats {@code work} for at least the period, and returns its mean time. */
    static double meanNanos(long periodNanos, Runnable work) {
        System.gc();
        long start = System.nanoTime();
        long done = 0;
        long elapsed;
        do {
            work.run();
            done++;
            elapsed = System.nanoTime() - start;
        } while (elapsed < periodNanos);
        return elapsed / (double) done;
    }

    /** The bytes of heap that are reachable. */
    static long liveHeap() {
        // Three full collections in four may leave dead space rather than compact it.
        long least = Long.MAX_VALUE;
        for (int round = 0; round < 4; round++) {
            System.gc();
            long used = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
            least = Math.min(least, used);
        }
        return least;
    }

    static void expectCount(String what, long expected, long found) {
        if (expected != found) {
            throw new IllegalStateException("expected " + expected + " " + what + ", not " + found);
        }
    }

    /** An implementation of {@code type} whose every method returns what {@code answer} gives. */
    static <T> T standIn(Class<T> type, Supplier<Object> answer) {
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type},
                (proxy, method, arguments) -> answer.get()));
    }

    static <T> T standIn(Class<T> type) {
        return standIn(type, () -> null);
    }
}
