import java.lang.reflect.Method;
import java.time.Duration;
import java.util.Arrays;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.resources.CPUResource;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.configuration.TaskManagerOptions.TaskManagerLoadBalanceMode;
import org.apache.flink.runtime.clusterframework.types.AllocationID;
import org.apache.flink.runtime.clusterframework.types.ResourceID;
import org.apache.flink.runtime.clusterframework.types.ResourceProfile;
import org.apache.flink.runtime.instance.InstanceID;
import org.apache.flink.runtime.resourcemanager.registration.TaskExecutorConnection;
import org.apache.flink.runtime.resourcemanager.slotmanager.DefaultResourceAllocationStrategy;
import org.apache.flink.runtime.resourcemanager.slotmanager.FineGrainedTaskManagerTracker;
import org.apache.flink.runtime.slots.ResourceRequirement;
import org.apache.flink.runtime.taskexecutor.TaskExecutorGateway;

/** {@code cut} on Flink's allocation strategy and its tracker of workers, with no RPC. */
final class CutWorkload {
    private static final int SLOTS_PER_WORKER = 10;
    /** A worker has this many units of cpu and of memory, and a shape from 1 to 10 of each. */
    private static final int CAPACITY = 64;
    private static final int SHAPES = 100;
    private static final ResourceProfile WORKER = resources(CAPACITY, CAPACITY);

    private static final Method NOTIFY =
            Arrays.stream(FineGrainedTaskManagerTracker.class.getMethods())
                    .filter(it -> it.getName().equals("notifySlotStatus"))
                    .findAny()
                    .get();

    private record Slot(AllocationID id, InstanceID worker, int shape) {}

    private final FineGrainedTaskManagerTracker tracker = new FineGrainedTaskManagerTracker();
    private final DefaultResourceAllocationStrategy strategy =
            new DefaultResourceAllocationStrategy(WORKER, 1, TaskManagerLoadBalanceMode.NONE,
                    Duration.ofSeconds(30), 0, new CPUResource(0), MemorySize.ZERO);
    private final JobID job = new JobID();
    private final List<ResourceProfile> profiles = new ArrayList<>();
    private final List<Slot> held = new ArrayList<>();
    private final SplittableRandom random = new SplittableRandom(1);
    private int wanted;

    /** Fills one worker after another, since the strategy would take hours to. */
    private CutWorkload(int workers) {
        for (int shape = 0; shape < SHAPES; shape++) {
            profiles.add(resources(cpu(shape), memory(shape)));
        }
        var gateway = Harness.standIn(TaskExecutorGateway.class);
        long allCpu = 0;
        long allMemory = 0;
        for (int number = 0; number < workers; number++) {
            var worker = new TaskExecutorConnection(ResourceID.generate(), gateway);
            tracker.addTaskManager(worker, WORKER, WORKER);
            int cpu = 0;
            int memory = 0;
            for (int tries = 0; tries < SHAPES; tries++) {
                int shape = random.nextInt(SHAPES);
                boolean isFull = Math.max(allCpu, allMemory) >= workers * (CAPACITY * 0.9);
                if (!isFull && Math.max(cpu + cpu(shape), memory + memory(shape)) <= CAPACITY) {
                    hold(worker.getInstanceID(), shape);
                    cpu += cpu(shape);
                    memory += memory(shape);
                    allCpu += cpu(shape);
                    allMemory += memory(shape);
                }
            }
        }
    }

    static double cut(int size, long periodNanos) {
        var cluster = new CutWorkload(size / SLOTS_PER_WORKER);
        int slots = cluster.held.size();
        double nanos = Harness.meanNanos(periodNanos, cluster::step);
        Harness.expectCount("slots", slots, cluster.held.size());
        return nanos;
    }

    private void step() {
        int position = random.nextInt(held.size());
        for (int tries = 0; tries < SHAPES && held.get(position).shape == wanted; tries++) {
            position = random.nextInt(held.size());
        }
        Slot old = held.set(position, held.get(held.size() - 1));
        held.remove(held.size() - 1);
        tell(old, "FREE");
        if (take(wanted)) {
            wanted = old.shape;
        } else {
            take(old.shape);
        }
    }

    /** Says whether there was room. */
    private boolean take(int shape) {
        Collection<ResourceRequirement> one =
                List.of(ResourceRequirement.create(profiles.get(shape), 1));
        var result = strategy.tryFulfillRequirements(Map.of(job, one), tracker, worker -> false);
        var workers = result.getAllocationsOnRegisteredResources().getOrDefault(job, Map.of());
        workers.keySet().forEach(worker -> hold(worker, shape));
        return !workers.isEmpty();
    }

    private void hold(InstanceID worker, int shape) {
        var slot = new Slot(new AllocationID(), worker, shape);
        tell(slot, "ALLOCATED");
        held.add(slot);
    }

    /** By reflection, since the type of a slot's state is not public. */
    private void tell(Slot slot, String state) {
        Object[] states = NOTIFY.getParameterTypes()[4].getEnumConstants();
        Object named =
                Arrays.stream(states).filter(it -> state.equals(it.toString())).findAny().get();
        try {
            NOTIFY.invoke(tracker, slot.id, job, slot.worker, profiles.get(slot.shape), named);
        } catch (ReflectiveOperationException cause) {
            throw new IllegalStateException(cause);
        }
    }

    private static int cpu(int shape) {
        return 1 + shape % 10;
    }

    private static int memory(int shape) {
        return 1 + shape / 10;
    }

    private static ResourceProfile resources(int cpu, int memory) {
        return ResourceProfile.fromResources(cpu / 2.0, memory * 2048);
    }
}
