package slotwheel.flink;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.flink.runtime.clusterframework.types.AllocationID;
import org.apache.flink.runtime.clusterframework.types.ResourceProfile;
import org.apache.flink.runtime.clusterframework.types.SlotProfile;
import org.apache.flink.runtime.jobmaster.SlotRequestId;
import org.apache.flink.runtime.jobmaster.slotpool.DefaultDeclarativeSlotPoolFactory;
import org.apache.flink.runtime.jobmaster.slotpool.LocationPreferenceSlotSelectionStrategy;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlotProvider;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlotProviderImpl;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlotRequest;
import org.apache.flink.runtime.jobmaster.slotpool.PreviousAllocationSlotSelectionStrategy;
import org.apache.flink.runtime.jobmaster.slotpool.SlotSelectionStrategy;
import org.apache.flink.runtime.taskexecutor.slot.SlotOffer;
import org.apache.flink.runtime.taskmanager.TaskManagerLocation;

/** The kernel's picks, beside those of Flink's strategies. */
final class PickingTests {
    private static final int WORKERS = 12;
    private static final List<ResourceProfile> SIZES =
            List.of(Fixtures.SMALL, ResourceProfile.fromResources(2, 2048));

    private final Random random;
    private final boolean spreads;
    private final KernelSlotPool pool;
    private final SlotSelectionStrategy flinks;
    private final PhysicalSlotProvider provider;
    private final List<AllocationID> ids = new ArrayList<>();
    private final List<SlotRequestId> served = new ArrayList<>();

    private PickingTests(int seed) throws Exception {
        random = new Random(seed);
        spreads = seed % 2 == 1;
        var time = new VirtualTime();
        var pools = new PoolFactory(new DefaultDeclarativeSlotPoolFactory(), time.clock);
        var bridge = TestShims.bridge(pools, Duration.ofDays(1), time.clock, time.mainThread);
        Fixtures.started(bridge, time.mainThread);
        pool = pools.created();
        SlotSelectionStrategy byLocation = spreads
                ? LocationPreferenceSlotSelectionStrategy.createEvenlySpreadOut()
                : LocationPreferenceSlotSelectionStrategy.createDefault();
        flinks = seed % 4 < 2 ? byLocation
                              : PreviousAllocationSlotSelectionStrategy.create(byLocation);
        provider = SlotPicker.install(new PhysicalSlotProviderImpl(flinks, bridge), pool);
        for (int worker = 0; worker < WORKERS; worker++) {
            List<SlotOffer> offers = IntStream.range(0, 1 + random.nextInt(4))
                                             .mapToObj(index
                                                     -> new SlotOffer(new AllocationID(), index,
                                                             SIZES.get(random.nextInt(2))))
                                             .toList();
            pool.registerSlots(offers, Fixtures.worker(worker), Fixtures.gateway(id -> {}), 0);
            offers.forEach(offer -> ids.add(offer.getAllocationId()));
        }
        if (spreads) {
            pool.spread();
        }
    }

    static void run(Suite suite) {
        suite.test("the kernel picks a slot that Flink scores as high as its own pick", () -> {
            for (int seed = 0; seed < 40; seed++) {
                var run = new PickingTests(seed);
                try (run.pool) {
                    for (int step = 0; step < 200; step++) {
                        run.step("the score at step " + step + " of seed " + seed);
                    }
                }
            }
        });
        suite.test("a JobMaster restarts a job on the workers that have its state",
                () -> expectReturn(Map.of()));
        suite.test("and with local recovery in the same slots",
                () -> expectReturn(Map.of("execution.state-recovery.from-local", "true")));
    }

    private static void expectReturn(Map<String, String> settings) throws Exception {
        try (var job = new StandInJob(true, 200, settings)) {
            job.checkpoint();
            var before = job.places(!settings.isEmpty());
            job.restart();
            Expect.equal(before, job.places(!settings.isEmpty()), "the tasks' places");
        }
    }

    private void step(String what) {
        if (random.nextInt(5) < 2 && !served.isEmpty()) {
            provider.cancelSlotRequest(served.remove(random.nextInt(served.size())), null);
            return;
        }
        ResourceProfile size =
                random.nextBoolean() ? ResourceProfile.UNKNOWN : SIZES.get(random.nextInt(2));
        // Some of these are not in the pool.
        var preferred =
                random.ints(random.nextInt(5), 0, WORKERS + 2).mapToObj(Fixtures::worker).toList();
        List<AllocationID> previous = size.equals(ResourceProfile.UNKNOWN) ? someIds(2) : List.of();
        var profile = SlotProfile.priorAllocation(
                size, size, preferred, previous, Set.copyOf(someIds(10)));

        Map<AllocationID, Object> scores = new HashMap<>();
        pool.freeSlots().list().forEach(
                slot -> scores.put(slot.getAllocationId(), score(slot, profile)));
        var expected = flinks.selectBestSlotForProfile(pool.freeSlots(), profile)
                               .map(found -> scores.get(found.getSlotInfo().getAllocationId()));
        PhysicalSlotRequest request = TestShims.request(profile);
        var result = Optional.ofNullable(provider.allocatePhysicalSlots(List.of(request))
                        .get(request.getSlotRequestId())
                        .getNow(null));
        Expect.equal(expected,
                result.map(found -> scores.get(found.getPhysicalSlot().getAllocationId())), what);
        if (result.isPresent()) {
            served.add(request.getSlotRequestId());
        } else {
            provider.cancelSlotRequest(request.getSlotRequestId(), null);
        }
    }

    /** Equal for two slots just if Flink's strategy does not mind which it takes. */
    private Object score(Slot slot, SlotProfile profile) {
        boolean recoversLocally = flinks instanceof PreviousAllocationSlotSelectionStrategy;
        if (recoversLocally && profile.getPreferredAllocations().contains(slot.getAllocationId())) {
            return "previous";
        }
        TaskManagerLocation own = slot.getTaskManagerLocation();
        int weight = 0;
        for (TaskManagerLocation other : profile.getPreferredLocations()) {
            weight += other.getResourceID().equals(own.getResourceID()) ? 10 : 0;
            weight += other.getFQDNHostname().equals(own.getFQDNHostname()) ? 1 : 0;
        }
        boolean isKept = recoversLocally
                && profile.getReservedAllocations().contains(slot.getAllocationId());
        return List.of(
                isKept, weight, spreads ? pool.freeSlots().getTaskExecutorUtilization(slot) : 0);
    }

    private List<AllocationID> someIds(int bound) {
        return random.ints(random.nextInt(bound), 0, ids.size()).mapToObj(ids::get).toList();
    }
}
