package slotwheel.flink;

import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.TimeUnit;
import org.apache.flink.runtime.concurrent.ComponentMainThreadExecutor;

/** A timer on a job's main thread that goes off at the earliest of the times that it is set to. */
final class Alarm {
    private final ComponentMainThreadExecutor mainThread;
    private final Runnable action;
    private ScheduledFuture<?> pending;
    /** Flink's futures do not count their delay down. */
    private long dueAt;

    Alarm(ComponentMainThreadExecutor mainThread, Runnable action) {
        this.mainThread = mainThread;
        this.action = action;
    }

    void setBy(long millis) {
        long at = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(millis);
        if (pending == null || at - dueAt < 0) {
            cancel();
            dueAt = at;
            pending = mainThread.schedule(this::goOff, millis, TimeUnit.MILLISECONDS);
        }
    }

    void cancel() {
        if (pending != null) {
            pending.cancel(false);
            pending = null;
        }
    }

    private void goOff() {
        cancel();
        action.run();
    }
}
