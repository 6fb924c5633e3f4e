package slotwheel.flink;

import java.time.Duration;
import java.util.Collection;
import java.util.Objects;
import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.apache.flink.runtime.concurrent.ComponentMainThreadExecutor;
import org.apache.flink.runtime.slots.ResourceRequirement;
import org.apache.flink.util.Preconditions;

/** Tells the resource manager of changed demand, once the changes have paused. */
final class DemandAnnouncer {
    private final Consumer<? super Collection<ResourceRequirement>> resourceManager;
    private final long quietMillis;
    private final ComponentMainThreadExecutor mainThread;
    private Runnable listener;
    private ScheduledFuture<?> pending;
    private boolean isStable = true;

    DemandAnnouncer(Consumer<? super Collection<ResourceRequirement>> resourceManager,
            Duration quietPeriod, ComponentMainThreadExecutor mainThread) {
        this.resourceManager = resourceManager;
        this.quietMillis = quietPeriod.toMillis();
        this.mainThread = mainThread;
    }

    boolean isStable() {
        return isStable;
    }

    void setListener(Runnable listener) {
        Preconditions.checkState(this.listener == null, "The pool has a stability listener.");
        this.listener = Objects.requireNonNull(listener);
    }

    void announceNow(Collection<ResourceRequirement> demand) {
        resourceManager.accept(demand);
    }

    /** Only a change that the scheduler has requested bears on stability; a rebooking does not. */
    void announceSoon(Supplier<Collection<ResourceRequirement>> demand, boolean isRequested) {
        if (quietMillis <= 0) {
            announceNow(demand.get());
            return;
        }
        cancel();
        isStable &= !isRequested;
        Runnable announcement = () -> {
            announceNow(demand.get());
            if (isRequested) {
                settle();
            }
        };
        pending = mainThread.schedule(announcement, quietMillis, TimeUnit.MILLISECONDS);
    }

    void cancel() {
        if (pending != null) {
            pending.cancel(false);
        }
    }

    private void settle() {
        isStable = true;
        if (listener != null) {
            listener.run();
        }
    }
}
