package slotwheel.flink;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.apache.flink.runtime.clusterframework.types.AllocationID;
import org.apache.flink.runtime.clusterframework.types.ResourceID;
import org.apache.flink.runtime.clusterframework.types.ResourceProfile;
import org.apache.flink.runtime.jobmanager.slots.TaskManagerGateway;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPool;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPoolFactory;
import org.apache.flink.runtime.jobmaster.slotpool.DefaultDeclarativeSlotPoolFactory;
import org.apache.flink.runtime.jobmaster.slotpool.LocationPreferenceSlotSelectionStrategy;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlotProvider;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlotProviderImpl;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlotRequest;
import org.apache.flink.runtime.jobmaster.slotpool.SlotPoolService;
import org.apache.flink.runtime.taskexecutor.slot.SlotOffer;
import org.apache.flink.runtime.taskmanager.TaskManagerLocation;
import org.apache.flink.runtime.util.ResourceCounter;
import org.apache.flink.util.clock.Clock;

/** A large pool of either kind under the default scheduler's bridge, and the work to time on it. */
final class BenchedPool implements AutoCloseable {
    private static final int SLOTS_PER_WORKER = 8;
    private static final Duration TIMEOUT = Duration.ofDays(1);
    private static final Duration COHORT_GAP = Duration.ofHours(1);
    private static final long SAMPLE_NANOS = 100_000_000;

    private final SkippingClock clock = new SkippingClock();
    private final Random random = new Random(1);
    private final List<AllocationID> ids = new ArrayList<>();
    private final SlotPoolService service;
    private final PhysicalSlotProvider provider;
    private final DeclarativeSlotPool pool;
    private int returned;
    private final TaskManagerGateway gateway = Fixtures.gateway(id -> returned++);
    private final int cohortSize;
    private int workers;
    private int cohortsGone;

    /** Holds {@code slots} free slots, and {@code cohorts} further hundredths that are older. */
    BenchedPool(boolean isOurs, int slots, int cohorts) throws Exception {
        var flinks = new DefaultDeclarativeSlotPoolFactory();
        DeclarativeSlotPoolFactory pools = isOurs ? new PoolFactory(flinks, clock) : flinks;
        // Its timers never run, so each pool does only what is timed.
        var mainThread = new VirtualTime().mainThread;
        var bridge = TestShims.bridge(pools, TIMEOUT, clock, mainThread);
        pool = Fixtures.poolOf(bridge);
        service = Fixtures.started(bridge, mainThread);
        var stock = new PhysicalSlotProviderImpl(
                LocationPreferenceSlotSelectionStrategy.createDefault(), bridge);
        provider = isOurs ? SlotPicker.install(stock, (KernelSlotPool) pool) : stock;

        cohortSize = slots / 100;
        pool.setResourceRequirements(Fixtures.anySlots(slots + cohorts * cohortSize));
        for (int cohort = 0; cohort < cohorts; cohort++) {
            offer(cohortSize);
            clock.skip(COHORT_GAP);
        }
        ids.clear();
        offer(slots);
        pool.setResourceRequirements(ResourceCounter.empty());
        clock.skip(TIMEOUT.minus(COHORT_GAP.multipliedBy(cohorts + 1)));
    }

    /** Uses up one cohort. */
    double idleCheckWithOnePercentDue() {
        clock.skip(COHORT_GAP);
        long start = System.nanoTime();
        pool.releaseIdleSlots(clock.relativeTimeMillis());
        long nanos = System.nanoTime() - start;
        Expect.equal(++cohortsGone * cohortSize, returned, "the slots returned");
        return nanos;
    }

    double idleCheckWithNoneDue() {
        double nanos = meanNanos(() -> pool.releaseIdleSlots(clock.relativeTimeMillis()));
        Expect.equal(cohortsGone * cohortSize, returned, "the slots returned");
        return nanos;
    }

    /** The time includes giving the slot up again. */
    double pickAndReserve(List<TaskManagerLocation> preferred) {
        return meanNanos(() -> {
            PhysicalSlotRequest request = Fixtures.request(preferred);
            var slot = provider.allocatePhysicalSlots(List.of(request))
                               .get(request.getSlotRequestId());
            Expect.that(slot.getNow(null) != null, "a request got no slot");
            provider.cancelSlotRequest(request.getSlotRequestId(), null);
        });
    }

    double reserveAndFree() {
        return meanNanos(() -> {
            AllocationID id = ids.get(random.nextInt(ids.size()));
            pool.reserveFreeSlot(id, ResourceProfile.UNKNOWN);
            var served = pool.freeReservedSlot(id, null, clock.relativeTimeMillis());
            Expect.that(!served.isEmpty(), "the slot was not reserved");
        });
    }

    double reportOnOneWorker() {
        ResourceID worker = lastWorker().getResourceID();
        return meanNanos(() -> {
            var report = service.createAllocatedSlotReport(worker);
            Expect.that(!report.getAllocatedSlotInfos().isEmpty(), "the report is empty");
        });
    }

    TaskManagerLocation lastWorker() {
        return Fixtures.worker(workers - 1);
    }

    @Override
    public void close() {
        service.close();
    }

    private void offer(int slots) {
        for (int left = slots; left > 0; left -= SLOTS_PER_WORKER) {
            List<SlotOffer> offers = Fixtures.offers(Math.min(left, SLOTS_PER_WORKER));
            pool.offerSlots(offers, Fixtures.worker(workers++), gateway, clock.relativeTimeMillis())
                    .forEach(accepted -> ids.add(accepted.getAllocationId()));
        }
    }

    /** The batches double, so that reading the clock does not weigh on short operations. */
    private static double meanNanos(Runnable operation) {
        long start = System.nanoTime();
        long done = 0;
        while (System.nanoTime() - start < SAMPLE_NANOS) {
            for (long left = done + 1; left > 0; left--, done++) {
                operation.run();
            }
        }
        return (System.nanoTime() - start) / (double) done;
    }

    /** The system's clock, which costs what it does in a cluster, but can jump ahead. */
    private static final class SkippingClock extends Clock {
        private long skippedNanos;

        void skip(Duration time) {
            skippedNanos += time.toNanos();
        }

        @Override
        public long absoluteTimeMillis() {
            return System.currentTimeMillis() + skippedNanos / 1_000_000;
        }

        @Override
        public long relativeTimeMillis() {
            return relativeTimeNanos() / 1_000_000;
        }

        @Override
        public long relativeTimeNanos() {
            return System.nanoTime() + skippedNanos;
        }
    }
}
