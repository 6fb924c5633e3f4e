package slotwheel.flink;

import java.time.Duration;
import java.util.Collection;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.flink.api.common.ApplicationID;
import org.apache.flink.api.common.JobID;
import org.apache.flink.runtime.clusterframework.types.AllocationID;
import org.apache.flink.runtime.clusterframework.types.SlotProfile;
import org.apache.flink.runtime.concurrent.ComponentMainThreadExecutor;
import org.apache.flink.runtime.io.network.partition.ResultPartitionType;
import org.apache.flink.runtime.jobgraph.DistributionPattern;
import org.apache.flink.runtime.jobgraph.IntermediateDataSetID;
import org.apache.flink.runtime.jobgraph.JobVertex;
import org.apache.flink.runtime.jobmaster.JobMasterId;
import org.apache.flink.runtime.jobmaster.SlotRequestId;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPool;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPoolBridge;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPoolFactory;
import org.apache.flink.runtime.jobmaster.slotpool.FreeSlotTracker;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlot;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlotRequest;
import org.apache.flink.runtime.jobmaster.slotpool.SimpleRequestSlotMatchingStrategy;
import org.apache.flink.runtime.jobmaster.slotpool.SlotPool;
import org.apache.flink.runtime.jobmaster.slotpool.SlotPoolService;
import org.apache.flink.runtime.scheduler.taskexecload.DefaultTaskExecutionLoad;
import org.apache.flink.runtime.slots.ResourceRequirement;
import org.apache.flink.util.clock.Clock;

/** What the tests need to know of Flink 2.3. */
final class TestShims {
    static final boolean HAS_QUIET_PERIOD = true;

    private TestShims() {}

    static DeclarativeSlotPool create(DeclarativeSlotPoolFactory pools,
            Consumer<Collection<ResourceRequirement>> resourceManager, Duration idleTimeout,
            Duration quietPeriod, ComponentMainThreadExecutor mainThread) {
        return pools.create(new JobID(), resourceManager, idleTimeout, Fixtures.RPC_TIMEOUT,
                quietPeriod, mainThread);
    }

    /** What the default scheduler puts between itself and a pool. */
    static DeclarativeSlotPoolBridge bridge(DeclarativeSlotPoolFactory pools, Duration idleTimeout,
            Clock clock, ComponentMainThreadExecutor mainThread) {
        return new DeclarativeSlotPoolBridge(new JobID(), new ApplicationID(), pools, clock,
                Fixtures.RPC_TIMEOUT, idleTimeout, Duration.ofMinutes(5),
                SimpleRequestSlotMatchingStrategy.INSTANCE, Duration.ZERO, false, mainThread);
    }

    static void start(SlotPoolService service, ComponentMainThreadExecutor mainThread)
            throws Exception {
        service.start(JobMasterId.generate(), "test");
    }

    static PhysicalSlotRequest request(SlotProfile profile) {
        return new PhysicalSlotRequest(
                new SlotRequestId(), profile, DefaultTaskExecutionLoad.EMPTY, true);
    }

    static Optional<PhysicalSlot> allocate(
            SlotPool bridge, AllocationID id, PhysicalSlotRequest request) {
        return bridge.allocateAvailableSlot(id, request);
    }

    static FreeSlotTracker tracker(DeclarativeSlotPool pool) {
        return pool.getFreeSlotTracker();
    }

    static FreeSlotTracker without(FreeSlotTracker tracker, Set<AllocationID> blocked) {
        return tracker.createNewFreeSlotTrackerWithoutBlockedSlots(blocked);
    }

    static ObservedPool.TrackerView view(FreeSlotTracker tracker) {
        return new ObservedPool.TrackerView(tracker.getAvailableSlots(), tracker::getSlotInfo,
                tracker::getTaskExecutorUtilization, tracker.getFreeSlotsInformation());
    }

    static boolean isStable(DeclarativeSlotPool pool) {
        return pool.isResourceRequestStable();
    }

    static void onStable(DeclarativeSlotPool pool, Runnable listener) {
        pool.registerResourceRequestStableListener(listener::run);
    }

    static void connect(JobVertex producer, JobVertex consumer) {
        consumer.connectNewDataSetAsInput(producer, DistributionPattern.ALL_TO_ALL,
                ResultPartitionType.PIPELINED_BOUNDED, new IntermediateDataSetID(), false, false);
    }
}
