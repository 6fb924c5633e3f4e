package slotwheel.flink;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.metrics.groups.UnregisteredMetricsGroup;
import org.apache.flink.runtime.clusterframework.types.AllocationID;
import org.apache.flink.runtime.clusterframework.types.ResourceID;
import org.apache.flink.runtime.clusterframework.types.ResourceProfile;
import org.apache.flink.runtime.jobgraph.JobType;
import org.apache.flink.runtime.jobmanager.slots.TaskManagerGateway;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPool;
import org.apache.flink.runtime.jobmaster.slotpool.DefaultDeclarativeSlotPoolFactory;
import org.apache.flink.runtime.taskexecutor.slot.SlotOffer;
import org.apache.flink.runtime.taskmanager.TaskManagerLocation;
import org.apache.flink.runtime.util.ResourceCounter;

/** Native memory, closing, and input that the pool must refuse. */
final class LifeCycleTests {
    private static final TaskManagerLocation WORKER = Fixtures.worker(0);
    private static final TaskManagerGateway GATEWAY = Fixtures.gateway(id -> {});

    private LifeCycleTests() {}

    static void run(Suite suite) {
        suite.test("a closed pool is freed, and every call on it throws", LifeCycleTests::closed);
        suite.test("a pool that is never closed is freed with its object", LifeCycleTests::dropped);
        suite.test(
                "a job whose scheduler cannot be made frees its pool", LifeCycleTests::stillborn);
        suite.test("bad offers and reservations change nothing", LifeCycleTests::badInput);
    }

    private static KernelSlotPool open() {
        var time = new VirtualTime();
        var pools = new PoolFactory(new DefaultDeclarativeSlotPoolFactory(), time.clock);
        TestShims.create(
                pools, demand -> {}, Duration.ofSeconds(50), Duration.ZERO, time.mainThread);
        return pools.created();
    }

    private static void closed() throws Exception {
        KernelSlotPool pool = open();
        List<SlotOffer> offers = Fixtures.offers(2);
        AllocationID id = offers.get(0).getAllocationId();
        pool.registerSlots(offers, WORKER, GATEWAY, 0);
        pool.reserveFreeSlot(id, ResourceProfile.UNKNOWN);
        var tracker = TestShims.tracker(pool);
        Expect.equal(1, Kernel.openPools(), "open pools");
        pool.close();
        pool.close();
        Expect.equal(0, Kernel.openPools(), "open pools");

        Map<Class<?>, Object> samples = Map.of(AllocationID.class, id, ResourceID.class,
                WORKER.getResourceID(), ResourceCounter.class, Fixtures.anySlots(1),
                ResourceProfile.class, Fixtures.SMALL, Collection.class, offers, long.class, 0L);
        for (Method method : DeclarativeSlotPool.class.getMethods()) {
            Object[] arguments = Stream.of(method.getParameterTypes()).map(samples::get).toArray();
            Expect.refusal("the slot pool is closed", () -> invoke(method, pool, arguments));
        }
        Expect.refusal("the slot pool is closed", tracker::getFreeSlotsInformation);
    }

    private static void invoke(Method method, Object target, Object[] arguments) throws Exception {
        try {
            method.invoke(target, arguments);
        } catch (InvocationTargetException e) {
            throw (Exception) e.getCause();
        }
    }

    private static void dropped() throws Exception {
        open();
        Expect.eventually("the cleaner", () -> {
            System.gc();
            return Kernel.openPools() == 0;
        });
    }

    private static void stillborn() throws Exception {
        var time = new VirtualTime();
        var service = new PoolService(new JobID(), null, open());
        var job = new JobContext(new JobID(), JobType.BATCH, new Configuration(),
                new Configuration(), 0, time.mainThread, new UnregisteredMetricsGroup());
        Expect.equal(1, Kernel.openPools(), "open pools");
        Expect.refusal("no savepoint", () -> service.adopt(job, Sharing.OFF, () -> {
            throw new IllegalStateException("no savepoint");
        }));
        Expect.equal(0, Kernel.openPools(), "open pools");
    }

    private static void badInput() throws Exception {
        try (KernelSlotPool pool = open()) {
            SlotOffer offer = Fixtures.offers(1).get(0);
            AllocationID id = offer.getAllocationId();
            Expect.refusal("slot " + id + ": the slot is not in the pool",
                    () -> pool.reserveFreeSlot(id, Fixtures.SMALL));

            var shapeless = new SlotOffer(new AllocationID(), 1, ResourceProfile.UNKNOWN);
            var accepted = pool.registerSlots(List.of(offer, offer, shapeless), WORKER, GATEWAY, 0);
            Expect.equal(List.of(offer, offer), accepted, "the accepted offers");
            Expect.refusal("does not fit",
                    () -> pool.reserveFreeSlot(id, ResourceProfile.fromResources(2, 1)));

            List<SlotOffer> motley = IntStream.range(1, 2000)
                                             .mapToObj(i
                                                     -> new SlotOffer(new AllocationID(), i,
                                                             ResourceProfile.fromResources(i, 1)))
                                             .toList();
            Expect.refusal("more than 1024 profiles",
                    () -> pool.registerSlots(motley, WORKER, GATEWAY, 0));

            Expect.equal(1, pool.getAllSlotsInformation().size(), "the slots");
            Expect.equal(
                    id, pool.reserveFreeSlot(id, Fixtures.SMALL).getAllocationId(), "the slot");
        }
    }
}
