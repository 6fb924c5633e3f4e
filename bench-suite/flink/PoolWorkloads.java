import java.lang.ref.Reference;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.common.JobID;
import org.apache.flink.runtime.clusterframework.types.AllocationID;
import org.apache.flink.runtime.clusterframework.types.ResourceID;
import org.apache.flink.runtime.clusterframework.types.ResourceProfile;
import org.apache.flink.runtime.concurrent.ComponentMainThreadExecutor;
import org.apache.flink.runtime.jobmanager.slots.TaskManagerGateway;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPool;
import org.apache.flink.runtime.jobmaster.slotpool.DefaultDeclarativeSlotPoolFactory;
import org.apache.flink.runtime.messages.Acknowledge;
import org.apache.flink.runtime.taskexecutor.slot.SlotOffer;
import org.apache.flink.runtime.taskmanager.TaskManagerLocation;
import org.apache.flink.runtime.util.ResourceCounter;

/** The pool workloads on Flink's declarative slot pool, with logging off and no RPC. */
final class PoolWorkloads {
    private static final int SLOTS_PER_WORKER = 8;
    private static final int BATCH = 2048;
    private static final long IDLE_TIMEOUT = 50_000;
    /** When the slots that are not to expire became free. */
    private static final long RECENTLY = IDLE_TIMEOUT / 2;

    private static final ResourceProfile SLOT = ResourceProfile.fromResources(1, 1024);

    private final AllocationID[] ids;
    private final TaskManagerLocation[] workers;
    private final DeclarativeSlotPool pool;
    private final TaskManagerGateway gateway;
    private final SplittableRandom random = new SplittableRandom(1);
    private int returned;

    /** An empty pool that wants {@code size} slots, and the ids that will be offered to it. */
    private PoolWorkloads(int size) {
        ids = new AllocationID[size];
        for (int slot = 0; slot < size; slot++) {
            ids[slot] = new AllocationID(random.nextLong(), random.nextLong());
        }
        // The address only labels the workers.
        InetAddress address = InetAddress.getLoopbackAddress();
        var hostName = new TaskManagerLocation.IpOnlyHostNameSupplier(address);
        workers = new TaskManagerLocation[(size + SLOTS_PER_WORKER - 1) / SLOTS_PER_WORKER];
        for (int worker = 0; worker < workers.length; worker++) {
            var id = new ResourceID(Integer.toString(worker));
            workers[worker] = new TaskManagerLocation(id, address, 1, hostName, "node");
        }
        var acknowledged = CompletableFuture.completedFuture(Acknowledge.get());
        gateway = Harness.standIn(TaskManagerGateway.class, () -> {
            returned++;
            return acknowledged;
        });
        pool = new DefaultDeclarativeSlotPoolFactory().create(new JobID(),
                requirements
                -> {},
                Duration.ofMillis(IDLE_TIMEOUT), Duration.ofSeconds(10), Duration.ZERO,
                Harness.standIn(ComponentMainThreadExecutor.class));
        demand(size);
    }

    static Map<String, Double> offer(int size) {
        long before = Harness.liveHeap();
        var bench = new PoolWorkloads(size);
        double nanos = Harness.nanosOnce(bench::fill);
        long ownArrays = (long) Integer.BYTES * (size + bench.workers.length);
        double bytes = Harness.liveHeap() - before - ownArrays;
        Reference.reachabilityFence(bench);
        return Map.of("ns_per_op", nanos / size, "bytes_per_slot", bytes / size);
    }

    static double reserve(int size, long periodNanos) {
        var bench = new PoolWorkloads(size);
        bench.fill();
        Runnable batch = () -> {
            for (int i = 0; i < BATCH; i++) {
                bench.use(bench.random.nextInt(size), RECENTLY);
            }
        };
        double nanos = Harness.meanNanos(periodNanos, batch) / BATCH;
        int free = bench.pool.getFreeSlotTracker().getAvailableSlots().size();
        Harness.expectCount("free slots", size, free);
        return nanos;
    }

    static double idleCheck(int size, long periodNanos) {
        var bench = new PoolWorkloads(size);
        bench.fill();
        bench.demand(0);
        double nanos = Harness.meanNanos(periodNanos, bench::checkIdleSlots);
        Harness.expectCount("returned slots", 0, bench.returned);
        return nanos;
    }

    static double expire(int size) {
        var bench = new PoolWorkloads(size);
        bench.fill();
        int due = Math.max(1, size / 100);
        bench.random.ints(0, size).distinct().limit(due).forEach(slot -> bench.use(slot, 0));
        bench.demand(0);
        double nanos = Harness.nanosOnce(bench::checkIdleSlots);
        Harness.expectCount("returned slots", due, bench.returned);
        return nanos;
    }

    private void fill() {
        int accepted = 0;
        for (int first = 0; first < ids.length; first += SLOTS_PER_WORKER) {
            List<SlotOffer> offers = new ArrayList<>(SLOTS_PER_WORKER);
            for (int slot = first; slot < Math.min(first + SLOTS_PER_WORKER, ids.length); slot++) {
                offers.add(new SlotOffer(ids[slot], slot - first, SLOT));
            }
            TaskManagerLocation worker = workers[first / SLOTS_PER_WORKER];
            accepted += pool.offerSlots(offers, worker, gateway, RECENTLY).size();
        }
        Harness.expectCount("accepted slots", ids.length, accepted);
    }

    private void demand(int slots) {
        pool.setResourceRequirements(ResourceCounter.withResource(ResourceProfile.UNKNOWN, slots));
    }

    /** Reserves a slot and frees it at {@code now}. */
    private void use(int slot, long now) {
        pool.reserveFreeSlot(ids[slot], ResourceProfile.UNKNOWN);
        pool.freeReservedSlot(ids[slot], null, now);
    }

    private void checkIdleSlots() {
        pool.releaseIdleSlots(IDLE_TIMEOUT);
    }
}
