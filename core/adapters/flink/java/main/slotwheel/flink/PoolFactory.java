package slotwheel.flink;

import java.time.Duration;
import java.util.Objects;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.JobManagerOptions;
import org.apache.flink.configuration.SchedulerExecutionMode;
import org.apache.flink.runtime.blocklist.BlockedTaskManagerChecker;
import org.apache.flink.runtime.jobgraph.JobType;
import org.apache.flink.runtime.jobmaster.DefaultSlotPoolServiceSchedulerFactory;
import org.apache.flink.runtime.jobmaster.SlotPoolServiceSchedulerFactory;
import org.apache.flink.runtime.jobmaster.slotpool.BlocklistDeclarativeSlotPoolFactory;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPoolFactory;
import org.apache.flink.util.Preconditions;
import org.apache.flink.util.clock.Clock;

/** Stands in for one of Flink's pool factories, and takes over its blocklist if it has one. */
final class PoolFactory implements Shims.Pools {
    private final BlockedTaskManagerChecker blocklist;
    private final Clock clock;
    private KernelSlotPool created;

    PoolFactory(DeclarativeSlotPoolFactory replaced, Clock clock) {
        this.blocklist = replaced instanceof BlocklistDeclarativeSlotPoolFactory
                ? Internals.get(
                          replaced, "blockedTaskManagerChecker", BlockedTaskManagerChecker.class)
                : null;
        this.clock = clock;
    }

    /** What Flink would use for such a job. */
    static SlotPoolServiceSchedulerFactory flinks(
            Configuration configuration, JobType type, boolean isDynamic) {
        var factory = DefaultSlotPoolServiceSchedulerFactory.fromConfiguration(
                configuration, type, isDynamic);
        var mode = configuration.get(JobManagerOptions.SCHEDULER_MODE);
        var scheduler = factory.getSchedulerType();
        Preconditions.checkState(mode != SchedulerExecutionMode.REACTIVE
                        || scheduler == JobManagerOptions.SchedulerType.Adaptive,
                "Reactive mode needs the Adaptive scheduler, not %s.", scheduler);
        return factory;
    }

    @Override
    public KernelSlotPool open(
            JobID job, DemandAnnouncer announcer, Duration idleTimeout, Duration rpcTimeout) {
        created = new KernelSlotPool(job, announcer, blocklist, clock, idleTimeout, rpcTimeout);
        return created;
    }

    /** The pool that was made last. */
    KernelSlotPool created() {
        return Objects.requireNonNull(created, "Flink has not asked for a pool");
    }
}
