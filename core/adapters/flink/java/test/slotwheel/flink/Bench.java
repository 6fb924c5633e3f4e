package slotwheel.flink;

import java.util.List;
import java.util.Locale;
import java.util.function.Consumer;
import java.util.function.ToDoubleFunction;

/** Times Flink's pool and ours in turns, in one JVM. The argument is the number of slots. */
final class Bench {
    private static final int SAMPLES = 9;
    private static final int WARM_UP_SLOTS = 10_000;

    /** A target of zero is none. */
    private record Workload(String name, int target, ToDoubleFunction<BenchedPool> nanos) {}

    private static final List<Workload> WORKLOADS =
            List.of(new Workload("idle check, 1% due", 0, BenchedPool::idleCheckWithOnePercentDue),
                    new Workload("idle check, none due", 1000, BenchedPool::idleCheckWithNoneDue),
                    new Workload("pick and reserve", 1000, pool -> pool.pickAndReserve(List.of())),
                    new Workload("pick and reserve, worker preferred", 1000,
                            pool -> pool.pickAndReserve(List.of(pool.lastWorker()))),
                    new Workload("reserve and free, by id", 1, BenchedPool::reserveAndFree),
                    new Workload("report on one worker", 0, BenchedPool::reportOnOneWorker));

    private Bench() {}

    public static void main(String[] args) throws Exception {
        int slots = Integer.parseInt(args[0]);
        measure(WARM_UP_SLOTS, row -> {});
        System.out.printf(
                Locale.ROOT, "%,d slots; medians of %d samples, in nanoseconds%n", slots, SAMPLES);
        System.out.print(Table.heading("target at 1,000,000 slots"));
        measure(slots, System.out::print);
    }

    private static void measure(int slots, Consumer<String> rows) throws Exception {
        try (var stock = new BenchedPool(false, slots, SAMPLES);
                var ours = new BenchedPool(true, slots, SAMPLES)) {
            for (Workload workload : WORKLOADS) {
                System.gc();
                double[] stockNanos = new double[SAMPLES];
                double[] ourNanos = new double[SAMPLES];
                for (int sample = 0; sample < SAMPLES; sample++) {
                    stockNanos[sample] = workload.nanos().applyAsDouble(stock);
                    ourNanos[sample] = workload.nanos().applyAsDouble(ours);
                }
                rows.accept(Table.ratio(workload.name(), Table.median(stockNanos),
                        Table.median(ourNanos), workload.target()));
            }
        }
    }
}
