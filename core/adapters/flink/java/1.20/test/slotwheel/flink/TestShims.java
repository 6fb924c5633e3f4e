package slotwheel.flink;

import java.time.Duration;
import java.util.Collection;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.time.Time;
import org.apache.flink.runtime.clusterframework.types.AllocationID;
import org.apache.flink.runtime.clusterframework.types.SlotProfile;
import org.apache.flink.runtime.concurrent.ComponentMainThreadExecutor;
import org.apache.flink.runtime.io.network.partition.ResultPartitionType;
import org.apache.flink.runtime.jobgraph.DistributionPattern;
import org.apache.flink.runtime.jobgraph.JobVertex;
import org.apache.flink.runtime.jobmaster.JobMasterId;
import org.apache.flink.runtime.jobmaster.SlotRequestId;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPool;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPoolBridge;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPoolFactory;
import org.apache.flink.runtime.jobmaster.slotpool.FreeSlotInfoTracker;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlot;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlotRequest;
import org.apache.flink.runtime.jobmaster.slotpool.SimpleRequestSlotMatchingStrategy;
import org.apache.flink.runtime.jobmaster.slotpool.SlotPool;
import org.apache.flink.runtime.jobmaster.slotpool.SlotPoolService;
import org.apache.flink.runtime.slots.ResourceRequirement;
import org.apache.flink.util.clock.Clock;

/** What the tests need to know of Flink 1.20. */
@SuppressWarnings("deprecation") // Its interfaces take Time.
final class TestShims {
    static final boolean HAS_QUIET_PERIOD = false;

    private TestShims() {}

    static DeclarativeSlotPool create(DeclarativeSlotPoolFactory pools,
            Consumer<Collection<ResourceRequirement>> resourceManager, Duration idleTimeout,
            Duration quietPeriod, ComponentMainThreadExecutor mainThread) {
        return pools.create(new JobID(), resourceManager, Shims.time(idleTimeout),
                Shims.time(Fixtures.RPC_TIMEOUT));
    }

    /** What the default scheduler puts between itself and a pool. */
    static DeclarativeSlotPoolBridge bridge(DeclarativeSlotPoolFactory pools, Duration idleTimeout,
            Clock clock, ComponentMainThreadExecutor mainThread) {
        return new DeclarativeSlotPoolBridge(new JobID(), pools, clock,
                Shims.time(Fixtures.RPC_TIMEOUT), Shims.time(idleTimeout), Time.minutes(5),
                SimpleRequestSlotMatchingStrategy.INSTANCE);
    }

    static void start(SlotPoolService service, ComponentMainThreadExecutor mainThread)
            throws Exception {
        service.start(JobMasterId.generate(), "test", mainThread);
    }

    static PhysicalSlotRequest request(SlotProfile profile) {
        return new PhysicalSlotRequest(new SlotRequestId(), profile, true);
    }

    static Optional<PhysicalSlot> allocate(
            SlotPool bridge, AllocationID id, PhysicalSlotRequest request) {
        return bridge.allocateAvailableSlot(request.getSlotRequestId(), id,
                request.getSlotProfile().getPhysicalSlotResourceProfile());
    }

    static FreeSlotInfoTracker tracker(DeclarativeSlotPool pool) {
        return pool.getFreeSlotInfoTracker();
    }

    static FreeSlotInfoTracker without(FreeSlotInfoTracker tracker, Set<AllocationID> blocked) {
        return tracker.createNewFreeSlotInfoTrackerWithoutBlockedSlots(blocked);
    }

    static ObservedPool.TrackerView view(FreeSlotInfoTracker tracker) {
        return new ObservedPool.TrackerView(tracker.getAvailableSlots(), tracker::getSlotInfo,
                tracker::getTaskExecutorUtilization, tracker.getFreeSlotsInformation());
    }

    static boolean isStable(DeclarativeSlotPool pool) {
        return true;
    }

    static void onStable(DeclarativeSlotPool pool, Runnable listener) {}

    static void connect(JobVertex producer, JobVertex consumer) {
        consumer.connectNewDataSetAsInput(
                producer, DistributionPattern.ALL_TO_ALL, ResultPartitionType.PIPELINED_BOUNDED);
    }
}
