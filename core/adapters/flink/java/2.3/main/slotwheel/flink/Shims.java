package slotwheel.flink;

import java.time.Duration;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.JobManagerOptions;
import org.apache.flink.runtime.clusterframework.types.AllocationID;
import org.apache.flink.runtime.concurrent.ComponentMainThreadExecutor;
import org.apache.flink.runtime.jobmaster.JobMasterId;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPool;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPoolFactory;
import org.apache.flink.runtime.jobmaster.slotpool.FreeSlotTracker;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlot;
import org.apache.flink.runtime.jobmaster.slotpool.SlotPoolService;
import org.apache.flink.runtime.rest.ApplicationRestEndpointFactory;
import org.apache.flink.runtime.rest.RestEndpointFactory;
import org.apache.flink.runtime.slots.ResourceRequirement;

/** What the rest of the adapter needs to know of Flink 2.3, behind names that all releases have. */
final class Shims {
    static final String RELEASE = "2.3";
    static final RestEndpointFactory<?> APPLICATION_REST = ApplicationRestEndpointFactory.INSTANCE;
    static final ConfigOption<Duration> RESOURCE_WAIT_TIMEOUT =
            JobManagerOptions.SCHEDULER_SUBMISSION_RESOURCE_WAIT_TIMEOUT;

    private Shims() {}

    static Duration time(Duration time) {
        return time;
    }

    /** The cooldown of an adaptive job, if after that it waits for a checkpoint to rescale. */
    static Optional<Duration> cooldownBeforeCheckpoint(Configuration configuration) {
        return Optional.of(
                configuration.get(JobManagerOptions.SCHEDULER_EXECUTING_COOLDOWN_AFTER_RESCALING));
    }

    interface Pools extends DeclarativeSlotPoolFactory {
        KernelSlotPool open(
                JobID job, DemandAnnouncer announcer, Duration idleTimeout, Duration rpcTimeout);

        @Override
        default DeclarativeSlotPool create(JobID job,
                Consumer<? super Collection<ResourceRequirement>> resourceManager,
                Duration idleTimeout, Duration rpcTimeout, Duration quietPeriod,
                ComponentMainThreadExecutor mainThread) {
            return open(job, new DemandAnnouncer(resourceManager, quietPeriod, mainThread),
                    idleTimeout, rpcTimeout);
        }
    }

    interface Pool extends DeclarativeSlotPool {
        FreeSlotView freeSlots();

        DemandAnnouncer announcer();

        @Override
        default FreeSlotTracker getFreeSlotTracker() {
            return freeSlots();
        }

        @Override
        default boolean isResourceRequestStable() {
            return announcer().isStable();
        }

        @Override
        default void registerResourceRequestStableListener(
                DeclarativeSlotPool.ResourceRequestStableListener listener) {
            announcer().setListener(() -> listener.notifyResourceRequestStable());
        }
    }

    interface Tracker extends FreeSlotTracker {
        List<Slot> list();

        Tracker without(Set<AllocationID> blocked);

        @Override
        default Collection<PhysicalSlot> getFreeSlotsInformation() {
            return Collections.unmodifiableList(list());
        }

        @Override
        default FreeSlotTracker createNewFreeSlotTrackerWithoutBlockedSlots(
                Set<AllocationID> blocked) {
            return without(blocked);
        }
    }

    interface Service extends SlotPoolService {
        SlotPoolService flinks();

        void onStart();

        @Override
        default void start(JobMasterId leader, String address) throws Exception {
            flinks().start(leader, address);
            onStart();
        }
    }
}
