package slotwheel.flink;

import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Times the whole restart of a wide job in stock Flink's JobMaster and in ours, in one JVM. */
final class RestartBench {
    private static final int SLOTS = 10_000;
    private static final int WARM_UP_SLOTS = 1000;
    private static final int SAMPLES = 3;

    /** A target of zero is none. */
    private record
            Workload(String name, int target, boolean hasState, Map<String, String> settings) {}

    private static final List<Workload> WORKLOADS =
            List.of(new Workload("with state", 10, true, Map.of()),
                    new Workload("with state and local recovery", 0, true,
                            Map.of("execution.state-recovery.from-local", "true")),
                    new Workload("without state", 0, false, Map.of()));

    private RestartBench() {}

    public static void main(String[] args) throws Exception {
        System.out.printf(Locale.ROOT,
                "Restarting a job of %,d slots; medians of %d samples, in milliseconds%n", SLOTS,
                SAMPLES);
        System.out.print(Table.heading("target"));
        for (Workload workload : WORKLOADS) {
            millis(workload, false, WARM_UP_SLOTS);
            millis(workload, true, WARM_UP_SLOTS);
            System.out.print(Table.ratio(workload.name(), millis(workload, false, SLOTS),
                    millis(workload, true, SLOTS), workload.target()));
        }
    }

    private static double millis(Workload workload, boolean isOurs, int slots) throws Exception {
        try (var job = new StandInJob(isOurs, slots, workload.settings())) {
            if (workload.hasState()) {
                job.checkpoint();
            }
            double[] samples = new double[SAMPLES];
            for (int sample = 0; sample < SAMPLES; sample++) {
                System.gc();
                long start = System.nanoTime();
                job.restart();
                samples[sample] = (System.nanoTime() - start) / 1e6;
            }
            return Table.median(samples);
        }
    }
}
