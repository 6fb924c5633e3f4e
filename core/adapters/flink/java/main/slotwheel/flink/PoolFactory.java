package slotwheel.flink;

import java.lang.reflect.Field;
import java.time.Duration;
import java.util.Collection;
import java.util.Objects;
import java.util.function.Consumer;
import org.apache.flink.api.common.JobID;
import org.apache.flink.runtime.blocklist.BlockedTaskManagerChecker;
import org.apache.flink.runtime.concurrent.ComponentMainThreadExecutor;
import org.apache.flink.runtime.jobmaster.slotpool.BlocklistDeclarativeSlotPoolFactory;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPoolFactory;
import org.apache.flink.runtime.slots.ResourceRequirement;
import org.apache.flink.util.clock.Clock;

/** Stands in for one of Flink's pool factories, and takes over its blocklist if it has one. */
final class PoolFactory implements DeclarativeSlotPoolFactory {
    private final BlockedTaskManagerChecker blocklist;
    private final Clock clock;
    private KernelSlotPool created;

    PoolFactory(DeclarativeSlotPoolFactory replaced, Clock clock) {
        this.blocklist = blocklistOf(replaced);
        this.clock = clock;
    }

    @Override
    public KernelSlotPool create(JobID job,
            Consumer<? super Collection<ResourceRequirement>> resourceManager, Duration idleTimeout,
            Duration rpcTimeout, Duration quietPeriod, ComponentMainThreadExecutor mainThread) {
        var announcer = new DemandAnnouncer(resourceManager, quietPeriod, mainThread);
        created = new KernelSlotPool(job, announcer, blocklist, clock, idleTimeout, rpcTimeout);
        return created;
    }

    /** The pool that was made last. */
    KernelSlotPool created() {
        return Objects.requireNonNull(created, "Flink has not asked for a pool");
    }

    private static BlockedTaskManagerChecker blocklistOf(DeclarativeSlotPoolFactory factory) {
        if (!(factory instanceof BlocklistDeclarativeSlotPoolFactory)) {
            return null;
        }
        try {
            Field checker = BlocklistDeclarativeSlotPoolFactory.class.getDeclaredField(
                    "blockedTaskManagerChecker");
            checker.setAccessible(true);
            return (BlockedTaskManagerChecker) checker.get(factory);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException("cannot read Flink's blocklist", e);
        }
    }
}
