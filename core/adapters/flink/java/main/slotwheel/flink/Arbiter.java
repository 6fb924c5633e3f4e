package slotwheel.flink;

import java.util.HashMap;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.flink.util.clock.Clock;

/**
 * The native arbiter, which divides the cluster's slots between jobs. Any thread may call it.
 *
 * <p>The resource manager and all JobMasters lead in the same process, so they need no messages to
 * reach it. It stores nothing, and a new leader learns all from them.
 */
final class Arbiter implements AutoCloseable {
    /** In the order of the native side. */
    enum Kind { BATCH, FIXED, ADAPTIVE }

    /** So many jobs may be submitted in one millisecond and keep their order. */
    private static final long JOBS_PER_MILLI = 1 << 16;
    /** TaskManagers that start together have registered within this time. */
    private static final long SETTLING_MILLIS = 10_000;

    private final Clock clock;
    private final long origin;
    private final long arbiter;
    private final Map<Long, Runnable> listeners = new HashMap<>();
    private int capacity;
    private long settledAt;

    Arbiter(Map<String, String> settings, Clock clock) {
        NativeLibrary.load();
        this.clock = clock;
        this.origin = clock.relativeTimeMillis();
        this.arbiter = open(wordsOf(settings));
    }

    /** Throws if a value is wrong. */
    static Stream<String> warningsAbout(Map<String, String> settings) {
        NativeLibrary.load();
        return warnings(wordsOf(settings)).lines();
    }

    synchronized void setCapacity(int slots) {
        if (slots == capacity) {
            return;
        }
        boolean hasGrown = slots > capacity;
        capacity = slots;
        settledAt = now() + SETTLING_MILLIS;
        setCapacity(arbiter, slots);
        if (hasGrown) {
            decide(Kernel.NONE);
        } else {
            // Shrinking costs every slot, so losses that come together share one job's next report.
            listeners.values().stream().findAny().ifPresent(Runnable::run);
        }
    }

    /** Until then, more TaskManagers may be about to register. */
    synchronized long millisToSettle() {
        return capacity == 0 ? SETTLING_MILLIS : Math.max(0, settledAt - now());
    }

    /**
     * Gives the job's number. The listener hears of new orders, on any thread, and must not block.
     */
    synchronized long join(
            long submittedAt, Kind kind, Map<String, String> settings, Runnable listener) {
        long job = submittedAt * JOBS_PER_MILLI;
        while (listeners.containsKey(job)) {
            job++;
        }
        join(arbiter, job, kind.ordinal(), wordsOf(settings));
        listeners.put(job, listener);
        return job;
    }

    synchronized void leave(long job) {
        listeners.remove(job);
        leave(arbiter, job);
        decide(job);
    }

    /** {@code ended} counts the slots whose tasks have ended since the job's last report. */
    synchronized Orders report(long job, int least, int most, int held, int reserved, int ended) {
        report(arbiter, job, new long[] {least, most, held, reserved, ended});
        decide(job);
        return new Orders(orders(arbiter, job), now());
    }

    @Override
    public void close() {
        dispose(arbiter);
    }

    private void decide(long caller) {
        for (long job : decide(arbiter, now())) {
            if (job != caller) {
                listeners.get(job).run();
            }
        }
    }

    private long now() {
        return clock.relativeTimeMillis() - origin;
    }

    /** Each key is followed by its value. */
    private static String[] wordsOf(Map<String, String> settings) {
        return settings.entrySet()
                .stream()
                .flatMap(entry -> Stream.of(entry.getKey(), entry.getValue()))
                .toArray(String[] ::new);
    }

    private static native String warnings(String[] settings);

    private static native long open(String[] settings);

    private static native void dispose(long arbiter);

    private static native void setCapacity(long arbiter, int slots);

    private static native void join(long arbiter, long job, int kind, String[] settings);

    private static native void leave(long arbiter, long job);

    private static native void report(long arbiter, long job, long[] counts);

    /** Gives the jobs whose orders have changed. */
    private static native long[] decide(long arbiter, long now);

    private static native long[] orders(long arbiter, long job);
}
