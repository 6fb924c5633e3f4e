package slotwheel.flink;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;

/**
 * Runs the same jobs on a stock cluster and on a shared one, with Flink's default timeouts. The
 * arguments are Flink's folder and a scratch folder.
 */
final class SharingBench {
    private static final Duration COOLDOWN = Duration.ofSeconds(30);
    /** Longer than a cooldown and the idle timeout together. */
    private static final Duration LONGEST_WAIT = Duration.ofSeconds(120);

    /** The times are in seconds, and infinite for what did not happen. */
    private record Figures(double secondJob, String weighted, double guest) {}

    private final Path flink;
    private final Path scratch;
    private final boolean isOurs;

    private SharingBench(Path flink, Path scratch, boolean isOurs) {
        this.flink = flink;
        this.scratch = scratch;
        this.isOurs = isOurs;
    }

    public static void main(String[] args) throws Exception {
        Figures stock = new SharingBench(Path.of(args[0]), Path.of(args[1]), false).measure();
        Figures ours = new SharingBench(Path.of(args[0]), Path.of(args[1]), true).measure();
        System.out.println("Jobs that share a cluster of real processes; one run each");
        System.out.print(Table.heading("target"));
        System.out.print(
                times("second adaptive job runs after", stock.secondJob(), ours.secondJob(), 10));
        System.out.print(Table.row("slots of weights 1 and 3", stock.weighted(), ours.weighted(),
                "", Table.verdict("2 and 6", ours.weighted().equals("2 and 6"))));
        System.out.print(
                times("batch job beside idle slots waits", stock.guest(), ours.guest(), 2));
    }

    private static String times(String name, double stock, double ours, int target) {
        String ratio = Double.isFinite(stock + ours) ? Table.format("%.0fx", stock / ours) : "";
        return Table.row(name, seconds(stock), seconds(ours), ratio,
                Table.verdict(target + " s", ours < target));
    }

    private static String seconds(double time) {
        return Double.isFinite(time) ? Table.format("%.1f s", time)
                                     : "over " + LONGEST_WAIT.toSeconds() + " s";
    }

    private Figures measure() throws Exception {
        double secondJob;
        String weighted;
        try (Cluster cluster = start(Map.of(
                     "jobmanager.scheduler", "Adaptive", "taskmanager.numberOfTaskSlots", "4"))) {
            var first = Submission.streaming(cluster, 8, "execution.checkpointing.interval=1 min");
            first.awaitTasks(8);
            Thread.sleep(COOLDOWN.toMillis());
            long start = System.nanoTime();
            var second = Submission.streaming(cluster, 8);
            secondJob = secondsUntil(start, () -> second.running() == 4);
            second.cancel();

            var heavy = Submission.streaming(cluster, 8, "slotwheel.weight=3");
            secondsUntil(System.nanoTime(), () -> first.running() == 2 && heavy.running() == 6);
            weighted = first.running() + " and " + heavy.running();
        }
        try (Cluster cluster = start(Map.of())) {
            var first = Submission.batch(cluster, 4, 0);
            first.awaitTasks(4);
            first.endTasks(IntStream.range(0, 3));
            first.awaitTasks(1);
            long start = System.nanoTime();
            var guest = Submission.batch(cluster, 3, 0);
            return new Figures(
                    secondJob, weighted, secondsUntil(start, () -> guest.running() == 3));
        }
    }

    private Cluster start(Map<String, String> extra) throws Exception {
        var cluster = new Cluster(flink, Files.createTempDirectory(scratch, "cluster"));
        Map<String, String> settings = new HashMap<>(extra);
        // The idle timeout follows this one.
        settings.put("heartbeat.timeout", "50 s");
        settings.put("slotwheel.sharing", "fair");
        cluster.configure(settings);
        cluster.launch("jobmanager", isOurs ? "bin/slotwheel-jobmanager.sh" : "bin/jobmanager.sh",
                "start-foreground");
        cluster.join("jobmanager", 2);
        return cluster;
    }

    private static double secondsUntil(long start, Callable<Boolean> condition) throws Exception {
        while (!condition.call()) {
            if (System.nanoTime() - start > LONGEST_WAIT.toNanos()) {
                return Double.POSITIVE_INFINITY;
            }
            Thread.sleep(100);
        }
        return (System.nanoTime() - start) / 1e9;
    }
}
