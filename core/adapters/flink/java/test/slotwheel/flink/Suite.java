package slotwheel.flink;

import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Runs the tests. The arguments are Flink's folder, a scratch folder and the groups to run. */
final class Suite {
    interface Action {
        void run() throws Exception;
    }

    private int passed;
    private int failed;

    private Suite() {}

    public static void main(String[] args) {
        Path scratch = Path.of(args[1]);
        List<String> groups = List.of(args).subList(2, args.length);
        Suite suite = new Suite();
        for (String group : groups) {
            switch (group) {
                case "pool" -> suite.poolTests(scratch);
                case "cluster" -> ClusterTests.run(suite, Path.of(args[0]), scratch);
                case "sharing" -> SharingTests.run(suite, Path.of(args[0]), scratch);
                case "deployments" -> DeploymentTests.run(suite, Path.of(args[0]), scratch);
                default -> suite.test(group, () -> Expect.that(false, "there is no such group"));
            }
        }
        System.out.println(suite.passed + " passed, " + suite.failed + " failed");
        System.exit(suite.failed == 0 ? 0 : 1);
    }

    private void poolTests(Path scratch) {
        LifeCycleTests.run(this);
        DifferentialTests.run(this);
        ServiceTests.run(this);
        PickingTests.run(this);
        StartupTests.run(this, scratch);
    }

    /** A failed test leaves its job in the slots, which would only make the later ones wait. */
    void untilOneFails(Map<String, Action> steps) {
        for (var step : steps.entrySet()) {
            if (!test(step.getKey(), step.getValue())) {
                return;
            }
        }
    }

    /** Says whether the test passed. */
    boolean test(String name, Action body) {
        long start = System.nanoTime();
        try {
            body.run();
        } catch (Exception | AssertionError | LinkageError e) {
            failed++;
            System.out.println("FAIL " + name);
            e.printStackTrace(System.out);
            return false;
        }
        passed++;
        System.out.printf(
                Locale.ROOT, "ok   %s (%.1f s)%n", name, (System.nanoTime() - start) / 1e9);
        return true;
    }
}
