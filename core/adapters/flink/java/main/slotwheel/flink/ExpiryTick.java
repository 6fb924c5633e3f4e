package slotwheel.flink;

import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.TimeUnit;
import org.apache.flink.runtime.concurrent.ComponentMainThreadExecutor;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Turns the pool's timer wheel on the JobMaster's main thread, whenever the pool asks. */
final class ExpiryTick implements Runnable {
    private static final Logger LOG = LoggerFactory.getLogger(ExpiryTick.class);

    /** The slots that one turn looks at, before the main thread gets to its other messages. */
    private static final int BUDGET = 4096;

    private final KernelSlotPool pool;
    private final ComponentMainThreadExecutor mainThread;
    private ScheduledFuture<?> next;

    ExpiryTick(KernelSlotPool pool, ComponentMainThreadExecutor mainThread) {
        this.pool = pool;
        this.mainThread = mainThread;
    }

    @Override
    public void run() {
        try {
            pool.expire(BUDGET);
        } catch (RuntimeException e) {
            // The executor would drop it unseen.
            LOG.error("Could not return the idle slots.", e);
        }
        next = mainThread.schedule(this, pool.millisToNextExpiry(), TimeUnit.MILLISECONDS);
    }

    void stop() {
        if (next != null) {
            next.cancel(false);
        }
    }
}
