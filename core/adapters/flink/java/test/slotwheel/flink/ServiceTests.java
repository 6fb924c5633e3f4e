package slotwheel.flink;

import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.flink.runtime.clusterframework.types.AllocationID;
import org.apache.flink.runtime.clusterframework.types.ResourceID;
import org.apache.flink.runtime.jobmanager.slots.TaskManagerGateway;
import org.apache.flink.runtime.jobmaster.AllocatedSlotInfo;
import org.apache.flink.runtime.jobmaster.SlotRequestId;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPool;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPoolBridge;
import org.apache.flink.runtime.jobmaster.slotpool.DefaultDeclarativeSlotPoolFactory;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlotRequest;
import org.apache.flink.runtime.jobmaster.slotpool.SlotPoolService;
import org.apache.flink.runtime.taskexecutor.slot.SlotOffer;
import org.apache.flink.runtime.taskmanager.TaskManagerLocation;

/** The pool inside Flink's slot pool service, on a virtual clock. */
final class ServiceTests implements AutoCloseable {
    private static final long TIMEOUT = 10_000;

    private final VirtualTime time = new VirtualTime();
    private final Map<AllocationID, Long> returnedAt = new HashMap<>();
    private final TaskManagerGateway gateway =
            Fixtures.gateway(id -> returnedAt.put(id, time.now()));
    private final DeclarativeSlotPoolBridge bridge;
    private final SlotPoolService service;
    private final DeclarativeSlotPool pool;

    private ServiceTests(boolean isOurs) throws Exception {
        var flinks = new DefaultDeclarativeSlotPoolFactory();
        var pools = new PoolFactory(flinks, time.clock);
        bridge = TestShims.bridge(
                isOurs ? pools : flinks, Duration.ofMillis(TIMEOUT), time.clock, time.mainThread);
        pool = Fixtures.poolOf(bridge);
        service = Fixtures.started(bridge, time.mainThread);
    }

    static void run(Suite suite) {
        suite.test("a surplus slot goes at the timeout, and in Flink at up to twice it",
                ServiceTests::lateness);
        suite.test(
                "an overdue slot stays while required, and goes soon after", ServiceTests::overdue);
        suite.test("more slots than one tick's budget all go on time", ServiceTests::crowd);
        suite.test("reporting on a worker and emptying it touch only its slots",
                ServiceTests::perWorker);
        suite.test("closing returns the slots and stops the timers", ServiceTests::closing);
    }

    @Override
    public void close() {
        service.close();
    }

    private List<AllocationID> offer(int worker, int count) {
        TaskManagerLocation location = Fixtures.worker(worker);
        service.registerTaskManager(location.getResourceID());
        bridge.setIsJobRestarting(true);
        var accepted = service.offerSlots(location, gateway, Fixtures.offers(count));
        return accepted.stream().map(SlotOffer::getAllocationId).toList();
    }

    private SlotRequestId use(AllocationID id) {
        PhysicalSlotRequest request = Fixtures.request(List.of());
        TestShims.allocate(bridge, id, request).orElseThrow();
        return request.getSlotRequestId();
    }

    private static void lateness() throws Exception {
        long stockWorst = 0;
        for (long busyFor = 1; busyFor < 3 * TIMEOUT; busyFor += 777) {
            Expect.equal(
                    TIMEOUT, idleTime(true, busyFor), "the idle time after " + busyFor + " ms");
            stockWorst = Math.max(stockWorst, idleTime(false, busyFor));
        }
        Expect.equal(2 * TIMEOUT - 1, stockWorst, "the longest idle time in Flink's pool");
    }

    private static long idleTime(boolean isOurs, long busyFor) throws Exception {
        try (var job = new ServiceTests(isOurs)) {
            AllocationID id = job.offer(0, 1).get(0);
            SlotRequestId request = job.use(id);
            job.time.advance(busyFor);
            job.bridge.releaseSlot(request, null);
            job.time.advance(2 * TIMEOUT);
            return job.returnedAt.get(id) - busyFor;
        }
    }

    private static void overdue() throws Exception {
        try (var job = new ServiceTests(true)) {
            job.pool.setResourceRequirements(Fixtures.anySlots(4));
            job.offer(0, 4);
            job.time.advance(3 * TIMEOUT + 1);
            Expect.equal(0, job.returnedAt.size(), "the slots returned");
            job.pool.setResourceRequirements(Fixtures.anySlots(1));
            job.time.advance(TIMEOUT / 20);
            Expect.equal(3, job.returnedAt.size(), "the slots returned");
        }
    }

    private static void crowd() throws Exception {
        try (var job = new ServiceTests(true)) {
            job.time.advance(123);
            IntStream.range(0, 2000).forEach(worker -> job.offer(worker, 8));
            Expect.equal(16_000, TestShims.tracker(job.pool).getFreeSlotsInformation().size(),
                    "the free slots");
            job.time.advance(TIMEOUT);
            Expect.equal(16_000, job.returnedAt.size(), "the slots returned");
            Expect.equal(
                    Set.of(123 + TIMEOUT), new HashSet<>(job.returnedAt.values()), "the times");
        }
    }

    private static void perWorker() throws Exception {
        for (boolean isOurs : List.of(false, true)) {
            try (var job = new ServiceTests(isOurs)) {
                job.offer(0, 3);
                List<AllocationID> ids = job.offer(1, 3);
                job.use(ids.get(2));
                ResourceID worker = Fixtures.worker(1).getResourceID();
                Expect.equal(Map.of(0, ids.get(0), 1, ids.get(1), 2, ids.get(2)),
                        job.report(worker), "the report");
                job.service.releaseFreeSlotsOnTaskManager(worker, Fixtures.CAUSE);
                Expect.equal(Set.of(ids.get(0), ids.get(1)), job.returnedAt.keySet(),
                        "the slots returned");
                Expect.equal(Map.of(2, ids.get(2)), job.report(worker), "the report");
                Expect.equal(Map.of(), job.report(new ResourceID("stranger")), "the report");
            }
        }
    }

    private Map<Integer, AllocationID> report(ResourceID worker) {
        var slots = service.createAllocatedSlotReport(worker).getAllocatedSlotInfos().stream();
        return slots.collect(Collectors.toMap(
                AllocatedSlotInfo::getSlotIndex, AllocatedSlotInfo::getAllocationId));
    }

    private static void closing() throws Exception {
        var job = new ServiceTests(true);
        job.use(job.offer(0, 3).get(0));
        int open = Kernel.openPools();
        job.close();
        Expect.equal(3, job.returnedAt.size(), "the slots returned");
        Expect.equal(open - 1, Kernel.openPools(), "open pools");
        // A tick would throw. Flink's own first check comes only at the timeout.
        job.time.advance(TIMEOUT - 1);
    }
}
