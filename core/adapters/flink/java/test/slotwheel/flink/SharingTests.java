package slotwheel.flink;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;

/**
 * Real jobs that share a real cluster. No slot ever expires there, and nothing restarts a job that
 * fails unless a test says so.
 */
final class SharingTests {
    private static final String URGENT = "slotwheel.priority=1";

    private final Cluster cluster;
    /** The job that a test leaves running for the next. */
    private Submission first;

    private SharingTests(Cluster cluster) {
        this.cluster = cluster;
    }

    static void run(Suite suite, Path flink, Path scratch) {
        try (var cluster = new Cluster(flink, scratch.resolve("shared-adaptive"))) {
            var tests = new SharingTests(cluster);
            Map<String, Suite.Action> steps = new LinkedHashMap<>();
            steps.put("a shared cluster of 8 slots starts",
                    ()
                            -> tests.start(Map.of("taskmanager.numberOfTaskSlots", "4",
                                    "jobmanager.scheduler", "Adaptive", ClusterSettings.COOLDOWN,
                                    "1 s")));
            steps.put("weights of 1 and 3 settle at 2 and 6, within the user's bounds",
                    tests::weights);
            steps.put("an adaptive job stops for an urgent one, and ends with the right sums",
                    tests::adaptivePreemption);
            suite.untilOneFails(steps);
        }
        try (var cluster = new Cluster(flink, scratch.resolve("shared-default"))) {
            var tests = new SharingTests(cluster);
            Map<String, Suite.Action> steps = new LinkedHashMap<>();
            steps.put("a shared cluster of 4 slots starts",
                    ()
                            -> tests.start(Map.of("slot.request.timeout", "5 s",
                                    "slotwheel.queues.small.max-slots", "1")));
            steps.put("idle slots go to a job that waits, as far as its queue allows",
                    tests::idleSlots);
            steps.put("a batch job gives up slots as its tasks end", tests::batchJobs);
            steps.put("preempted batch tasks wait past the timeout, and run again",
                    tests::batchPreemption);
            steps.put("a job with a wrong key fails, and names it", tests::wrongKey);
            steps.put("fixed jobs are admitted whole and in order, and keep their place",
                    tests::fixedJobs);
            steps.put("a fixed job is preempted whole, and ends with the right sums",
                    tests::fixedPreemption);
            suite.untilOneFails(steps);
        }
    }

    private void start(Map<String, String> extra) throws Exception {
        Map<String, String> settings = new HashMap<>(extra);
        settings.putAll(Map.of("slotwheel.sharing", "fair", "slotwheel.preemption.grace", "2 s",
                "slot.idle.timeout", "1 h", "restart-strategy.type", "none"));
        cluster.start("start-foreground", settings);
    }

    private void weights() throws Exception {
        // So it rescales only if a checkpoint is asked for.
        first = Submission.streaming(cluster, 8, "execution.checkpointing.interval=1 h",
                "execution.checkpointing.min-pause=1 h");
        first.awaitTasks(8);
        var heavy = Submission.streaming(cluster, 8, "slotwheel.weight=3");
        heavy.awaitTasks(6);
        first.awaitTasks(2);
        first.awaitMetric("share", 2);
        heavy.awaitMetric("heldSlots", 6);
        Expect.equal(Set.of(8), first.upperBounds(), "the bounds that the user sees");

        heavy.scaleTo(3);
        heavy.awaitTasks(3);
        first.awaitTasks(5);
        Expect.equal(Set.of(3), heavy.upperBounds(), "the bounds that the user sees");
        first.scaleTo(-1);
        heavy.cancel();
        first.awaitTasks(8);
        Expect.equal(0, first.failures() + heavy.failures(), "the failures");
        first.cancel();
    }

    private void adaptivePreemption() throws Exception {
        first = Submission.streaming(cluster, 4);
        first.awaitRunning(4);
        var urgent = Submission.batch(cluster, 8, 0, URGENT);
        urgent.awaitTasks(8);
        first.awaitMetric("preemptedSlots", 4);
        urgent.endTasks(IntStream.range(0, 8));
        first.awaitRestore();
        first.finish();
    }

    private void idleSlots() throws Exception {
        first = Submission.batch(cluster, 4, 0);
        first.awaitTasks(4);
        first.endTasks(IntStream.range(0, 3));
        first.awaitMetric("idleSlots", 3);
        Submission.batch(cluster, 3, 3, "slotwheel.queue=small").awaitState("FINISHED");
        first.awaitMetric("idleSlots", 2);
        first.cancel();
    }

    private void batchJobs() throws Exception {
        first = Submission.batch(cluster, 20, 0);
        first.awaitTasks(4);
        var second = Submission.batch(cluster, 20, 0);
        second.awaitMetric("share", 2);
        first.endTasks(first.runningTasks());
        second.awaitTasks(2);
        first.awaitTasks(2);
        second.cancel();
        first.awaitTasks(4);
        Expect.equal(0, first.failures(), "the failures");
    }

    private void batchPreemption() throws Exception {
        var urgent = Submission.batch(cluster, 4, 0, URGENT);
        urgent.awaitTasks(4);
        first.awaitMetric("preemptedSlots", 4);
        cluster.await("a timeout",
                ()
                        -> cluster.rest()
                                .get("/jobs/" + first.id + "/exceptions")
                                .toString()
                                .contains("timed out"));
        urgent.cancel();
        first.awaitTasks(4);
        first.cancel();
    }

    private void wrongKey() throws Exception {
        try {
            Submission.batch(cluster, 1, 1, "slotwheel.weight=heavy");
        } catch (AssertionError e) {
            Expect.that(
                    e.getMessage().matches("(?s).*slotwheel.weight.{0,20}heavy.*"), e.getMessage());
            return;
        }
        throw new AssertionError("the job was accepted");
    }

    private void fixedJobs() throws Exception {
        List<Submission> jobs = new ArrayList<>();
        for (int count = 0; count < 2; count++) {
            jobs.add(Submission.streaming(cluster, 3, "restart-strategy.type=fixed-delay"));
        }
        jobs.get(0).awaitRunning(3);
        cluster.kill("taskmanager1");
        cluster.startTaskManager();
        jobs.get(0).awaitRestore();
        jobs.get(0).awaitTasks(3);
        // This one may not fail, and waits for longer than the timeout.
        jobs.add(Submission.streaming(cluster, 3));
        cluster.await("a timeout", () -> jobs.get(2).failures() > 0);
        for (int turn = 0; turn < jobs.size(); turn++) {
            jobs.get(turn).awaitTasks(3);
            for (Submission later : jobs.subList(turn + 1, jobs.size())) {
                later.awaitMetric("heldSlots", 0);
            }
            jobs.get(turn).cancel();
        }
    }

    private void fixedPreemption() throws Exception {
        first = Submission.streaming(cluster, 4);
        first.awaitRunning(4);
        var urgent = Submission.batch(cluster, 1, 0, URGENT);
        urgent.awaitTasks(1);
        first.awaitTasks(0);
        urgent.endTasks(IntStream.of(0));
        first.awaitRestore();
        first.finish();
    }
}
