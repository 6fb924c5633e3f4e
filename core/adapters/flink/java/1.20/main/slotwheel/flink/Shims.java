package slotwheel.flink;

import java.time.Duration;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.time.Time;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.JobManagerOptions;
import org.apache.flink.runtime.clusterframework.types.AllocationID;
import org.apache.flink.runtime.concurrent.ComponentMainThreadExecutor;
import org.apache.flink.runtime.jobmaster.JobMasterId;
import org.apache.flink.runtime.jobmaster.SlotInfo;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPool;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPoolFactory;
import org.apache.flink.runtime.jobmaster.slotpool.FreeSlotInfoTracker;
import org.apache.flink.runtime.jobmaster.slotpool.SlotPoolService;
import org.apache.flink.runtime.rest.JobRestEndpointFactory;
import org.apache.flink.runtime.rest.RestEndpointFactory;
import org.apache.flink.runtime.slots.ResourceRequirement;

/**
 * What the rest of the adapter needs to know of Flink 1.20, behind names that all releases have.
 */
@SuppressWarnings("deprecation") // Its interfaces take Time.
final class Shims {
    static final String RELEASE = "1.20";
    static final RestEndpointFactory<?> APPLICATION_REST = JobRestEndpointFactory.INSTANCE;
    static final ConfigOption<Duration> RESOURCE_WAIT_TIMEOUT =
            JobManagerOptions.RESOURCE_WAIT_TIMEOUT;

    private Shims() {}

    static Time time(Duration time) {
        return Time.fromDuration(time);
    }

    /** An adaptive job does not wait for a checkpoint to rescale. */
    static Optional<Duration> cooldownBeforeCheckpoint(Configuration configuration) {
        return Optional.empty();
    }

    interface Pools extends DeclarativeSlotPoolFactory {
        KernelSlotPool open(
                JobID job, DemandAnnouncer announcer, Duration idleTimeout, Duration rpcTimeout);

        @Override
        default DeclarativeSlotPool create(JobID job,
                Consumer<? super Collection<ResourceRequirement>> resourceManager, Time idleTimeout,
                Time rpcTimeout) {
            // There is no quiet period, so nothing is scheduled.
            var announcer = new DemandAnnouncer(resourceManager, Duration.ZERO, null);
            return open(job, announcer, idleTimeout.toDuration(), rpcTimeout.toDuration());
        }
    }

    interface Pool extends DeclarativeSlotPool {
        FreeSlotView freeSlots();

        DemandAnnouncer announcer();

        @Override
        default FreeSlotInfoTracker getFreeSlotInfoTracker() {
            return freeSlots();
        }
    }

    interface Tracker extends FreeSlotInfoTracker {
        List<Slot> list();

        Tracker without(Set<AllocationID> blocked);

        @Override
        default Collection<SlotInfo> getFreeSlotsInformation() {
            return Collections.unmodifiableList(list());
        }

        @Override
        default FreeSlotInfoTracker createNewFreeSlotInfoTrackerWithoutBlockedSlots(
                Set<AllocationID> blocked) {
            return without(blocked);
        }
    }

    interface Service extends SlotPoolService {
        SlotPoolService flinks();

        void onStart();

        @Override
        default void start(JobMasterId leader, String address,
                ComponentMainThreadExecutor mainThread) throws Exception {
            flinks().start(leader, address, mainThread);
            onStart();
        }
    }
}
