package slotwheel.flink;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Real jobs on a real cluster. */
final class ClusterTests {
    private static final Duration IDLE_TIMEOUT = Duration.ofSeconds(20);
    private static final int SLOTS = 4;
    private static final String TIME = "^(\\S+) (\\S+),(\\d+) .*";

    private final Cluster cluster;

    private ClusterTests(Cluster cluster) {
        this.cluster = cluster;
    }

    static void run(Suite suite, Path flink, Path scratch) {
        try (var cluster = new Cluster(flink, scratch.resolve("default"))) {
            var tests = new ClusterTests(cluster);
            Map<String, Suite.Action> steps = new LinkedHashMap<>();
            steps.put("a cluster starts with the JobManager as a daemon",
                    () -> cluster.start("start", Map.of()));
            steps.put("Default: a streaming job", () -> tests.streaming("Default"));
            steps.put("AdaptiveBatch: a batch job", tests::batch);
            steps.put("Default: the job recovers when a killed TaskManager is replaced",
                    tests::replacement);
            steps.put("the start script stops the JobManager",
                    () -> cluster.stopJobManager("bin/slotwheel-jobmanager.sh"));
            suite.untilOneFails(steps);
        }
        try (var cluster = new Cluster(flink, scratch.resolve("adaptive"))) {
            var tests = new ClusterTests(cluster);
            Map<String, Suite.Action> steps = new LinkedHashMap<>();
            steps.put("a cluster starts with the JobManager in the foreground",
                    () -> cluster.start("start-foreground", adaptiveSettings()));
            steps.put("Adaptive: a streaming job", () -> tests.streaming("Adaptive"));
            steps.put(
                    "Adaptive: surplus slots go back within 10% of the timeout", tests::scaleDown);
            steps.put("AdaptiveBatch: speculation blocks a straggler's node", tests::speculation);
            steps.put("Adaptive: the job shrinks when a TaskManager is killed", tests::shrinking);
            suite.untilOneFails(steps);
        }
    }

    /** A job must start in all slots, or it has too few splits to keep more sources running. */
    private static Map<String, String> adaptiveSettings() {
        return Map.of("jobmanager.scheduler", "Adaptive", ClusterSettings.COOLDOWN, "0 s",
                "jobmanager.adaptive-scheduler.resource-stabilization-timeout", "15 s",
                "jobmanager.adaptive-scheduler.executing.resource-stabilization-timeout", "3 s",
                "slot.idle.timeout", IDLE_TIMEOUT.toSeconds() + " s",
                "execution.batch.speculative.enabled", "true",
                "execution.batch.speculative.block-slow-node-duration", "5 s",
                "slow-task-detector.execution-time.baseline-lower-bound", "3 s");
    }

    private Submission submit(SumJob.Kind kind, String scheduler) throws Exception {
        var job = Submission.sum(cluster, kind, SLOTS);
        // Flink 1.20 does not say.
        Expect.equal(
                scheduler, job.details().path("schedulerType").asText(scheduler), "the scheduler");
        return job;
    }

    private void streaming(String scheduler) throws Exception {
        var job = submit(SumJob.Kind.STREAMING, scheduler);
        job.awaitRunning(SLOTS);
        expectServed(job.finish(), SLOTS, SLOTS);
    }

    private void batch() throws Exception {
        var job = submit(SumJob.Kind.BATCH, "AdaptiveBatch");
        // Batch tasks share no slots, and the job has two vertices.
        expectServed(job.finish(), 1, 2 * SLOTS);
    }

    private void speculation() throws Exception {
        var job = submit(SumJob.Kind.BATCH_WITH_STRAGGLER, "AdaptiveBatch");
        expectServed(job.finish(), 2, 2 * SLOTS + 1);
        cluster.awaitLog("Newly added 1 blocked nodes");
        cluster.awaitLog("StandaloneResourceManager.*Total 0 blocked nodes");
    }

    private void replacement() throws Exception {
        var job = submit(SumJob.Kind.STREAMING, "Default");
        job.awaitRunning(SLOTS);
        cluster.kill("taskmanager1");
        cluster.startTaskManager();
        job.awaitRestore();
        expectServed(job.finish(), SLOTS + 2, 2 * SLOTS);
    }

    private void shrinking() throws Exception {
        var job = submit(SumJob.Kind.STREAMING, "Adaptive");
        job.awaitRunning(SLOTS);
        cluster.kill("taskmanager1");
        job.awaitRunning(2);
        job.awaitRestore();
        expectServed(job.finish(), SLOTS, SLOTS + 2);
    }

    /** The times come from the logs of Flink's own classes, so a slow test cannot distort them. */
    private void scaleDown() throws Exception {
        var job = submit(SumJob.Kind.STREAMING, "Adaptive");
        job.awaitRunning(SLOTS);
        job.scaleTo(1);
        job.awaitRunning(1);
        String freed = "Free slot TaskSlot.*jobId: " + job.id;
        cluster.await("the surplus slots", () -> times("taskmanager", freed).size() >= SLOTS - 1);

        // The old tasks have left their slots somewhere between these two moments.
        List<Instant> cancelled = times("jobmanager", "switched from CANCELING to CANCELED");
        Instant last = cancelled.get(cancelled.size() - 1);
        Instant first = cancelled.get(cancelled.size() - 2 * SLOTS);
        List<Instant> returned = times("taskmanager", freed);
        Duration shortest = Duration.between(first, returned.get(0));
        Duration longest = Duration.between(last, returned.get(returned.size() - 1));
        System.out.println("     the last slot went back " + longest.toMillis()
                + " ms after the last task, at a timeout of " + IDLE_TIMEOUT.toMillis());
        // The logs and the pool each round to a millisecond.
        Expect.that(shortest.plusMillis(2).compareTo(IDLE_TIMEOUT) >= 0,
                "a slot went after " + shortest);
        Expect.that(longest.toMillis() <= 1.1 * IDLE_TIMEOUT.toMillis(),
                "a slot stayed for " + longest);
        Expect.equal(SLOTS - 1, job.finish().expired(), "the slots that the kernel expired");
    }

    private List<Instant> times(String process, String regex) throws IOException {
        return cluster.find(process, TIME + regex)
                .stream()
                .map(line
                        -> Instant.parse(
                                line.group(1) + "T" + line.group(2) + "." + line.group(3) + "Z"))
                .sorted()
                .toList();
    }

    /** A restart on a slow machine may add to these counts, but nothing can lower them. */
    private void expectServed(Submission.Totals totals, int accepted, int reserved)
            throws IOException {
        Expect.that(totals.accepted() >= accepted && totals.reserved() >= reserved,
                "the kernel should have accepted " + accepted + " and reserved " + reserved + ": "
                        + totals);
        Expect.equal(0, totals.poolsOpen(), "the pools still open");
        for (String complaint : List.of("the slot pool is closed", "slotwheel panicked")) {
            Expect.equal(0, cluster.find("jobmanager", complaint).size(),
                    "'" + complaint + "' in the log");
        }
    }
}
