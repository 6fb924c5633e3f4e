package slotwheel.flink;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** The ways in which a JobManager is started, each with real processes. */
final class DeploymentTests {
    private static final String JOB = "0123456789abcdef0123456789abcdef";
    private static final String ENTRY = "docker/docker-entrypoint.sh";

    private interface Deployment {
        void test(DeploymentTests tests) throws Exception;
    }

    private final Cluster cluster;
    private final Path flink;

    private DeploymentTests(Cluster cluster, Path flink) {
        this.cluster = cluster;
        this.flink = flink;
    }

    static void run(Suite suite, Path flink, Path scratch) {
        Map<String, Deployment> all = new LinkedHashMap<>();
        all.put("an image's session cluster takes a host, a port and Flink's variables",
                DeploymentTests::session);
        all.put("an image's application runs its job to the end, and exits",
                DeploymentTests::application);
        all.put("a reactive application grows with its cluster, and is stopped",
                DeploymentTests::reactive);
        all.put("shares are rebuilt when ZooKeeper elects another leader",
                DeploymentTests::failover);
        all.forEach((name, deployment) -> suite.test(name, () -> {
            try (var cluster =
                            new Cluster(flink, Files.createTempDirectory(scratch, "deployment"))) {
                deployment.test(new DeploymentTests(cluster, flink));
            }
        }));
    }

    private void session() throws Exception {
        String port = ClusterSettings.freePort();
        cluster.configure(Map.of("rest.bind-port", ""));
        poseAsImage();
        cluster.setVariable("STD_REDIRECT_TO_FILE", "true");
        cluster.launch("jobmanager", ENTRY, "jobmanager", "localhost", port,
                "-Dslotwheel.sharing=fair", "-D", "slotwheel.wieght=2");
        cluster.awaitLog("Actor system started at pekko.tcp://flink@localhost:");
        cluster.awaitLog("Rest endpoint listening at \\S+:" + port);
        cluster.awaitLog("slotwheel.wieght.*slotwheel.weight");
        String console = Files.readString(cluster.folder().resolve("log/jobmanager.out"));
        Expect.that(!console.contains("JobManager on slotwheel"), "the log went to the console");
    }

    private void application() throws Exception {
        cluster.configure(
                Map.of("execution.checkpointing.interval", "1 s", "parallelism.default", "2"));
        poseAsImage();
        cluster.launch("jobmanager", ENTRY, applicationArguments("standalone-job"));
        var job = joinApplication();
        job.awaitRunning(2);
        job.awaitMetric("heldSlots", 2);
        job.letFinish();
        cluster.awaitExit("jobmanager");
        job.checkOutput();
    }

    private void reactive() throws Exception {
        cluster.configure(Map.of("scheduler-mode", "reactive", "slotwheel.sharing", "fair",
                "execution.checkpointing.interval", "1 s", ClusterSettings.COOLDOWN, "1 s",
                "jobmanager.adaptive-scheduler.executing.resource-stabilization-timeout", "1 s"));
        cluster.launch(
                "jobmanager", "bin/slotwheel-standalone-job.sh", applicationArguments("start"));
        var job = joinApplication();
        job.awaitTasks(2);
        cluster.startTaskManager();
        job.awaitTasks(4);
        job.awaitMetric("share", 4);
        cluster.stopJobManager("bin/slotwheel-standalone-job.sh");
    }

    private void failover() throws Exception {
        String port = ClusterSettings.freePort();
        cluster.configure(Map.of("high-availability.type", "zookeeper",
                "high-availability.zookeeper.quorum", "127.0.0.1:" + port,
                "high-availability.zookeeper.client.session-timeout", "10000",
                "high-availability.storageDir",
                cluster.folder().resolve("recovery").toUri().toString(), "slotwheel.sharing",
                "fair", "jobmanager.scheduler", "Adaptive", ClusterSettings.COOLDOWN, "1 s"));
        Files.write(cluster.folder().resolve("conf/zoo.cfg"),
                List.of("tickTime=1000", "clientPortAddress=127.0.0.1", "clientPort=" + port,
                        "admin.enableServer=false",
                        "dataDir=" + cluster.folder().resolve("zookeeper")));
        cluster.launch("zookeeper", "bin/zookeeper.sh", "start-foreground", "1");
        cluster.launch("jobmanager1", "bin/slotwheel-jobmanager.sh", "start-foreground");
        cluster.join("jobmanager1", 2);
        cluster.launch("jobmanager2", "bin/slotwheel-jobmanager.sh", "start-foreground");
        var light = Submission.streaming(cluster, 4);
        var heavy = Submission.streaming(cluster, 4, "slotwheel.weight=3");
        heavy.awaitRunning(3);
        light.awaitRunning(1);

        cluster.kill("jobmanager1");
        cluster.useRestOf("jobmanager2");
        for (Submission job : List.of(light, heavy)) {
            cluster.awaitLog("jobmanager2", "Restoring job " + job.id + " from Checkpoint");
        }
        heavy.awaitTasks(3);
        light.awaitTasks(1);
        heavy.cancel();
        light.awaitTasks(4);
    }

    /** Like the entry script of Flink's image, this one runs a command that it does not know. */
    private void poseAsImage() throws IOException {
        Path script = Files.writeString(
                flink.resolve("docker/flink-entrypoint.sh"), "#!/bin/sh\nexec \"$@\"\n");
        Expect.that(script.toFile().setExecutable(true), "the script cannot be run");
        cluster.setVariable("FLINK_HOME", flink.toString());
    }

    /** In the operator's order. */
    private String[] applicationArguments(String command) {
        var options = Stream.of(command, "--jars", "local://" + cluster.jar(), "--job-classname",
                SumJob.class.getName(), "--job-id", JOB, "-Djobmanager.rpc.address=127.0.0.1");
        return Stream
                .concat(options,
                        Submission.sumArguments(SumJob.Kind.STREAMING, cluster.folder()).stream())
                .toArray(String[] ::new);
    }

    private Submission joinApplication() throws Exception {
        cluster.join("jobmanager", 1);
        cluster.awaitLog("Opened the slotwheel pool of job " + JOB);
        return new Submission(cluster, JOB, cluster.folder());
    }
}
