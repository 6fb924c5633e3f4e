package slotwheel.flink;

import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import org.apache.flink.configuration.TaskManagerOptions;
import org.apache.flink.runtime.clusterframework.types.AllocationID;
import org.apache.flink.runtime.clusterframework.types.SlotProfile;
import org.apache.flink.runtime.jobmanager.scheduler.Locality;
import org.apache.flink.runtime.jobmaster.SlotInfo;
import org.apache.flink.runtime.jobmaster.slotpool.LocationPreferenceSlotSelectionStrategy;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlotProvider;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlotRequest;
import org.apache.flink.runtime.jobmaster.slotpool.PreviousAllocationSlotSelectionStrategy;
import org.apache.flink.runtime.jobmaster.slotpool.SlotSelectionStrategy;
import org.apache.flink.runtime.scheduler.DefaultScheduler;
import org.apache.flink.runtime.scheduler.SchedulerNG;

/**
 * Picks slots for the default and the batch schedulers by Flink's rules, but from the kernel's
 * index. Flink's own strategies look at every free slot for each pick.
 */
final class SlotPicker {
    private final KernelSlotPool pool;
    private final SlotSelectionStrategy flinks;
    private final boolean recoversLocally;

    private SlotPicker(KernelSlotPool pool, SlotSelectionStrategy flinks) {
        this.pool = pool;
        this.flinks = flinks;
        this.recoversLocally = flinks instanceof PreviousAllocationSlotSelectionStrategy;
    }

    /** The adaptive scheduler is left alone, as it assigns all its slots in one pass. */
    static void install(SchedulerNG scheduler, KernelSlotPool pool, JobContext job) {
        if (!(scheduler instanceof DefaultScheduler)) {
            return;
        }
        var mode = job.cluster.get(TaskManagerOptions.TASK_MANAGER_LOAD_BALANCE_MODE);
        if (mode == TaskManagerOptions.TaskManagerLoadBalanceMode.SLOTS) {
            pool.spread();
        }
        wrapProvider(scheduler, provider -> install(provider, pool));
    }

    static PhysicalSlotProvider install(PhysicalSlotProvider provider, KernelSlotPool pool) {
        var flinks = Internals.get(provider, "slotSelectionStrategy", SlotSelectionStrategy.class);
        var picker = new SlotPicker(pool, flinks);
        // Any other strategy picks nothing, so that tasks can be balanced once all slots have come.
        if (picker.recoversLocally || flinks instanceof LocationPreferenceSlotSelectionStrategy) {
            Internals.replace(provider, "slotSelectionStrategy", SlotSelectionStrategy.class,
                    old -> picker.strategy());
        }
        return picker.recoversLocally ? new SlotProvider(provider, picker::returnersFirst)
                                      : provider;
    }

    static void wrapProvider(SchedulerNG scheduler, UnaryOperator<PhysicalSlotProvider> wrap) {
        var allocator = Internals.get(scheduler, "executionSlotAllocator", Object.class);
        Internals.replace(allocator, "slotProvider", PhysicalSlotProvider.class, wrap);
    }

    private SlotSelectionStrategy strategy() {
        return (free, profile) -> {
            Optional<AllocationID> previous = previousSlot(profile);
            if (previous.isPresent()) {
                return Optional.of(found(free.getSlotInfo(previous.get())));
            }
            var slot = pool.pick(
                    profile.getPhysicalSlotResourceProfile(), profile.getPreferredLocations());
            // Only Flink knows which slots are kept for other tasks.
            if (recoversLocally && slot.isPresent()
                    && profile.getReservedAllocations().contains(slot.get().getAllocationId())) {
                return flinks.selectBestSlotForProfile(free, profile);
            }
            return slot.map(SlotPicker::found);
        };
    }

    private Optional<AllocationID> previousSlot(SlotProfile profile) {
        if (!recoversLocally || pool.ration().reservable() == 0) {
            return Optional.empty();
        }
        return profile.getPreferredAllocations()
                .stream()
                .filter(pool::containsFreeSlot)
                .findFirst();
    }

    /** Once those have their old slots, few are left that the others must pass over. */
    private List<Collection<PhysicalSlotRequest>> returnersFirst(
            Collection<PhysicalSlotRequest> requests) {
        var parts = requests.stream().collect(Collectors.partitioningBy(
                request -> previousSlot(request.getSlotProfile()).isPresent()));
        return List.of(parts.get(true), parts.get(false));
    }

    /** Flink makes no use of the locality. */
    private static SlotSelectionStrategy.SlotInfoAndLocality found(SlotInfo slot) {
        return SlotSelectionStrategy.SlotInfoAndLocality.of(slot, Locality.UNKNOWN);
    }
}
