package slotwheel.flink;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.flink.runtime.clusterframework.types.AllocationID;
import org.apache.flink.runtime.clusterframework.types.ResourceID;
import org.apache.flink.runtime.clusterframework.types.ResourceProfile;
import org.apache.flink.runtime.jobmaster.slotpool.BlocklistDeclarativeSlotPoolFactory;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPool;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPoolFactory;
import org.apache.flink.runtime.jobmaster.slotpool.DefaultDeclarativeSlotPoolFactory;
import org.apache.flink.runtime.taskexecutor.slot.SlotOffer;
import org.apache.flink.runtime.taskmanager.TaskManagerLocation;
import org.apache.flink.runtime.util.ResourceCounter;

/** Applies one random sequence to Flink's pool and to ours, and compares all after each step. */
final class DifferentialTests {
    private static final int SEEDS = 50;
    private static final int STEPS = 300;
    private static final Duration TIMEOUT = Duration.ofMillis(100);
    /** The last two differ by less than the kernel's own unit of cpu. */
    private static final List<ResourceProfile> CONCRETE =
            List.of(ResourceProfile.fromResources(4, 4096), Fixtures.SMALL,
                    ResourceProfile.fromResources(1.0001, 1024));

    private final Random random;
    private final Set<String> reached;
    private final Set<ResourceID> blocked = new HashSet<>();
    private final List<TaskManagerLocation> workers =
            IntStream.range(0, 4).mapToObj(Fixtures::worker).toList();
    private final List<AllocationID> ids = new ArrayList<>();
    private final ObservedPool stock;
    private final ObservedPool ours;

    private DifferentialTests(int seed, boolean hasBlocklist, Set<String> reached) {
        this.random = new Random(seed);
        this.reached = reached;
        while (ids.size() < 16) {
            ids.add(new AllocationID(random.nextLong(), random.nextLong()));
        }
        DeclarativeSlotPoolFactory flinks = hasBlocklist
                ? new BlocklistDeclarativeSlotPoolFactory(blocked::contains)
                : new DefaultDeclarativeSlotPoolFactory();
        Duration quietPeriod = Duration.ofMillis(TestShims.HAS_QUIET_PERIOD ? seed % 2 * 20 : 0);
        stock = new ObservedPool(clock -> flinks, TIMEOUT, quietPeriod);
        ours = new ObservedPool(clock -> new PoolFactory(flinks, clock), TIMEOUT, quietPeriod);
    }

    static void run(Suite suite) {
        suite.test("random sequences give the results of Flink's pool", () -> compare(false));
        suite.test(
                "random sequences give the results of Flink's blocklist pool", () -> compare(true));
    }

    private static void compare(boolean hasBlocklist) throws Exception {
        Set<String> reached = new TreeSet<>();
        for (int seed = 0; seed < SEEDS; seed++) {
            var run = new DifferentialTests(seed, hasBlocklist, reached);
            for (int step = 0; step < STEPS; step++) {
                try {
                    run.step();
                } catch (AssertionError | RuntimeException e) {
                    throw new AssertionError("seed " + seed + ", step " + step, e);
                }
            }
            ((KernelSlotPool) run.ours.pool).close();
        }
        var hardCases = Set.of("any slot", "mismatch", "rebooking", "expiry", "other choice");
        Expect.equal(hardCases, reached, "the cases reached");
    }

    private void step() throws Exception {
        long millis = random.nextInt(4) * 5;
        stock.time.advance(millis);
        ours.time.advance(millis);
        AllocationID id = pick(ids);
        ResourceID worker = pick(workers).getResourceID();
        switch (random.nextInt(20)) {
            case 0, 1 -> changeDemand(DeclarativeSlotPool::increaseResourceRequirementsBy);
            case 2, 3 -> changeDemand(DeclarativeSlotPool::decreaseResourceRequirementsBy);
            case 4 -> changeDemand(DeclarativeSlotPool::setResourceRequirements);
            case 5, 6, 7 -> offer();
            case 8, 9, 10, 11 -> reserve(id);
            case 12, 13, 14 -> both(side -> side.pool.freeReservedSlot(id, null, side.time.now()));
            case 15 -> both(side -> side.pool.releaseSlot(id, Fixtures.CAUSE));
            case 16 -> loseOrBlock(worker);
            default -> expire();
        }
        Map<String, Object> found = ours.observe(ids, workers);
        stock.observe(ids, workers)
                .forEach((what, expected) -> Expect.equal(expected, found.get(what), what));
    }

    private void both(Function<ObservedPool, Object> call) {
        Expect.equal(outcome(stock, call), outcome(ours, call), "the result");
    }

    private Object outcome(ObservedPool side, Function<ObservedPool, Object> call) {
        try {
            return call.apply(side);
        } catch (IllegalStateException e) {
            return "refused";
        } catch (NullPointerException e) {
            // This is how Flink refuses to reserve a slot that it does not have.
            Expect.that(side == stock, "the adapter threw " + e);
            return "refused";
        }
    }

    private void changeDemand(BiConsumer<DeclarativeSlotPool, ResourceCounter> change) {
        ResourceCounter counter = ResourceCounter.empty();
        for (int profiles = random.nextInt(3); profiles > 0; profiles--) {
            counter = counter.add(requirement(), 1 + random.nextInt(3));
        }
        change.accept(stock.pool, counter);
        change.accept(ours.pool, counter);
    }

    private void offer() {
        // Flink's pool is corrupted by an offer that names a new id twice, so these are distinct.
        List<AllocationID> shuffled = new ArrayList<>(ids);
        Collections.shuffle(shuffled, random);
        List<SlotOffer> offers = new ArrayList<>();
        for (AllocationID id : shuffled.subList(0, random.nextInt(5))) {
            // Among several unmet profiles, Flink books an "any" slot by hash order.
            boolean isAny = random.nextInt(4) == 0 && stock.unmet().getResources().size() <= 1;
            note(isAny, "any slot");
            ResourceProfile profile = isAny ? ResourceProfile.ANY : pick(CONCRETE);
            offers.add(new SlotOffer(id, random.nextInt(8), profile));
        }
        TaskManagerLocation worker = pick(workers);
        if (random.nextInt(4) == 0) {
            both(side
                    -> List.copyOf(side.pool.registerSlots(
                            offers, worker, side.gateway, side.time.now())));
        } else {
            both(side
                    -> List.copyOf(
                            side.pool.offerSlots(offers, worker, side.gateway, side.time.now())));
        }
    }

    private void reserve(AllocationID id) {
        ResourceProfile requirement = requirement();
        boolean isIndefinite = random.nextBoolean();
        Long since = stock.freeSince().get(id);
        boolean isMismatch = since != null
                && !TestShims.tracker(stock.pool)
                            .getSlotInfo(id)
                            .getResourceProfile()
                            .isMatching(requirement);
        ResourceCounter booked = stock.booked();
        both(side -> side.occupy(id, requirement, isIndefinite));
        note(!booked.equals(stock.booked()), "rebooking");
        if (note(isMismatch, "mismatch")) {
            undoReservation(id, since);
        }
    }

    /** Flink leaves a slot reserved that it has found not to fit. Ours leaves it free. */
    private void undoReservation(AllocationID id, long since) {
        Set<ResourceID> lifted = Set.copyOf(blocked);
        blocked.clear();
        stock.pool.freeReservedSlot(id, null, since);
        stock.signals.remove(stock.signals.size() - 1);
        blocked.addAll(lifted);
    }

    private void loseOrBlock(ResourceID worker) {
        if (random.nextBoolean()) {
            both(side -> side.pool.releaseSlots(worker, Fixtures.CAUSE));
        } else if (!blocked.remove(worker)) {
            blocked.add(worker);
        }
    }

    /** When more slots are due than can be spared, Flink chooses among them by hash order. */
    private void expire() {
        long now = stock.time.now();
        Map<AllocationID, Long> since = stock.freeSince();
        stock.pool.releaseIdleSlots(now);
        // The wrong clock, as the adaptive scheduler passes it.
        ours.pool.releaseIdleSlots(System.currentTimeMillis());

        Expect.equal(stock.booked(), ours.booked(), "the slots that stay, by booking");
        Expect.equal(stock.returned.size(), ours.returned.size(), "the number returned");
        for (AllocationID id : ours.returned) {
            Expect.that(now - since.get(id) >= TIMEOUT.toMillis(), id + " went early");
        }
        note(!ours.returned.isEmpty(), "expiry");
        note(!stock.returned.containsAll(ours.returned), "other choice");
        List.copyOf(ours.returned).forEach(id -> stock.pool.releaseSlot(id, Fixtures.CAUSE));
        List.copyOf(stock.returned).forEach(id -> ours.pool.releaseSlot(id, Fixtures.CAUSE));
    }

    private ResourceProfile requirement() {
        return random.nextBoolean() ? ResourceProfile.UNKNOWN : pick(CONCRETE);
    }

    private <T> T pick(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }

    private boolean note(boolean isReached, String hardCase) {
        if (isReached) {
            reached.add(hardCase);
        }
        return isReached;
    }
}
