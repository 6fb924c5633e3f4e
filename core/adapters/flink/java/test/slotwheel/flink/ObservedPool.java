package slotwheel.flink;

import java.lang.reflect.Method;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import org.apache.flink.runtime.clusterframework.types.AllocationID;
import org.apache.flink.runtime.clusterframework.types.ResourceProfile;
import org.apache.flink.runtime.jobmanager.slots.TaskManagerGateway;
import org.apache.flink.runtime.jobmaster.SlotInfo;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPool;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPoolFactory;
import org.apache.flink.runtime.jobmaster.slotpool.DefaultDeclarativeSlotPool;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlot;
import org.apache.flink.runtime.slots.ResourceRequirement;
import org.apache.flink.runtime.taskmanager.TaskManagerLocation;
import org.apache.flink.runtime.util.ResourceCounter;
import org.apache.flink.util.clock.Clock;

/** A pool of either kind, with all that it tells the outside written down. */
final class ObservedPool {
    /** A tracker of free slots, whose type differs between releases. */
    record TrackerView(Set<AllocationID> available, Function<AllocationID, SlotInfo> slot,
            Function<SlotInfo, Double> utilization, Collection<? extends SlotInfo> free) {}

    final VirtualTime time = new VirtualTime();
    final DeclarativeSlotPool pool;
    final List<AllocationID> returned = new ArrayList<>();
    final TaskManagerGateway gateway = Fixtures.gateway(returned::add);
    final List<String> signals = new ArrayList<>();

    ObservedPool(Function<Clock, DeclarativeSlotPoolFactory> factory, Duration idleTimeout,
            Duration quietPeriod) {
        pool = TestShims.create(factory.apply(time.clock), this::noteDemand, idleTimeout,
                quietPeriod, time.mainThread);
        pool.registerNewSlotsListener(free -> signals.add("free " + describe(free)));
        TestShims.onStable(pool, () -> signals.add("stable"));
    }

    /** Flink 1.20 declares half of a rebooking first. Only the last word counts. */
    private void noteDemand(Collection<ResourceRequirement> demand) {
        signals.removeIf(signal -> signal.startsWith("declared "));
        signals.add("declared " + counterOf(demand));
    }

    /** Reserves a slot and puts a task in it that, like Flink's, calls the pool as it fails. */
    String occupy(AllocationID id, ResourceProfile requirement, boolean isIndefinite) {
        PhysicalSlot slot = pool.reserveFreeSlot(id, requirement);
        var payload = Fixtures.payload(isIndefinite, () -> {
            var served = pool.freeReservedSlot(id, null, time.now());
            signals.add("failed " + id + ", then freed " + served);
        });
        List<Boolean> assigned =
                List.of(slot.tryAssignPayload(payload), slot.tryAssignPayload(payload));
        return describe(List.of(slot)) + " " + assigned;
    }

    Map<AllocationID, Long> freeSince() {
        Map<AllocationID, Long> since = new TreeMap<>();
        for (var slot : TestShims.tracker(pool).getFreeSlotsWithIdleSinceInformation()) {
            since.put(slot.getAllocationId(), slot.getFreeSince());
        }
        return since;
    }

    /** Flink's pool shows this only to its own package. */
    ResourceCounter booked() {
        return pool instanceof KernelSlotPool ours ? ours.booked()
                                                   : hidden("getFulfilledResourceRequirements");
    }

    ResourceCounter unmet() {
        return hidden("calculateUnfulfilledResources");
    }

    /** All that can be asked of the pool, and all that it has said since the last time. */
    Map<String, Object> observe(List<AllocationID> ids, List<TaskManagerLocation> workers) {
        Map<String, Object> seen = new LinkedHashMap<>();
        seen.put("returned", returned.stream().sorted().toList());
        seen.put("signals", signals.stream().sorted().toList());
        forget();
        seen.put("required", counterOf(pool.getResourceRequirements()));
        seen.put("booked", booked());
        seen.put("stable", TestShims.isStable(pool));
        seen.put("slots", describe(pool.getAllSlotsInformation()));
        seen.put("slot count", pool.getAllSlotsInformation().size());
        seen.put("free since", freeSince());
        seen.put("free", ids.stream().filter(pool::containsFreeSlot).toList());
        seen.put("workers",
                workers.stream().filter(w -> pool.containsSlots(w.getResourceID())).toList());

        var tracker = TestShims.tracker(pool);
        seen.put("tracker", describe(TestShims.view(tracker), ids));
        ids.stream().filter(pool::containsFreeSlot).findFirst().ifPresent(tracker::reserveSlot);
        seen.put("tracker after a pick", describe(TestShims.view(tracker), ids));
        Set<AllocationID> setAside = Set.copyOf(ids.subList(0, ids.size() / 2));
        seen.put("narrowed tracker",
                describe(TestShims.view(TestShims.without(tracker, setAside)), ids));
        return seen;
    }

    void forget() {
        returned.clear();
        signals.clear();
    }

    private ResourceCounter hidden(String name) {
        try {
            Method method = DefaultDeclarativeSlotPool.class.getDeclaredMethod(name);
            method.setAccessible(true);
            return (ResourceCounter) method.invoke(pool);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    private static List<Object> describe(TrackerView tracker, List<AllocationID> ids) {
        Set<AllocationID> available = tracker.available();
        Map<AllocationID, Double> utilization = new TreeMap<>();
        for (AllocationID id : available) {
            utilization.put(id, tracker.utilization().apply(tracker.slot().apply(id)));
        }
        List<AllocationID> contained = ids.stream().filter(available::contains).toList();
        return List.of(available.size(), available.isEmpty(), contained, utilization,
                describe(contained.stream().map(tracker.slot()).toList()),
                describe(tracker.free()));
    }

    private static List<String> describe(Collection<? extends SlotInfo> slots) {
        Function<SlotInfo, String> line = slot
                -> String.join(" ", slot.getAllocationId().toString(),
                        slot.getTaskManagerLocation().getResourceID().toString(),
                        "#" + slot.getPhysicalSlotNumber(),
                        "profile " + slot.getResourceProfile().hashCode(),
                        slot.willBeOccupiedIndefinitely() ? "indefinite" : "finite");
        return slots.stream().map(line).sorted().toList();
    }

    private static Map<Integer, Integer> counterOf(Collection<ResourceRequirement> demand) {
        Map<Integer, Integer> counts = new TreeMap<>();
        demand.forEach(
                d -> counts.put(d.getResourceProfile().hashCode(), d.getNumberOfRequiredSlots()));
        return counts;
    }
}
