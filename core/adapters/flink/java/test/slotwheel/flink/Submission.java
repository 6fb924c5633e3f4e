package slotwheel.flink;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.MatchResult;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/** One run of the {@link SumJob} or the {@link SleepJob}. Neither ends until it is told to. */
final class Submission {
    /** What the native side counted. */
    record Totals(int accepted, int reserved, int expired, int poolsOpen) {}

    final String id;
    private final Cluster cluster;
    private final Path folder;

    /** A job that has been submitted, with its files in {@code folder}. */
    Submission(Cluster cluster, String id, Path folder) throws Exception {
        this.cluster = cluster;
        this.id = id;
        this.folder = folder;
        cluster.await("the job to start", () -> !state().equals("INITIALIZING"));
    }

    /** Each of the settings is {@code key=value}. */
    static Submission sum(Cluster cluster, SumJob.Kind kind, int parallelism, String... settings)
            throws Exception {
        Path folder = Files.createTempDirectory(cluster.folder(), "job");
        var all = new ArrayList<String>();
        if (kind == SumJob.Kind.STREAMING) {
            all.add("execution.checkpointing.interval=1 s");
        }
        all.addAll(List.of(settings));
        return submit(cluster, SumJob.class, sumArguments(kind, folder), folder, parallelism, all);
    }

    static Submission streaming(Cluster cluster, int parallelism, String... settings)
            throws Exception {
        return sum(cluster, SumJob.Kind.STREAMING, parallelism, settings);
    }

    /** The first {@code quick} of its tasks end at once. */
    static Submission batch(Cluster cluster, int tasks, int quick, String... settings)
            throws Exception {
        Path folder = Files.createTempDirectory(cluster.folder(), "job");
        openGates(folder, IntStream.range(0, quick));
        return submit(cluster, SleepJob.class, List.of(folder.toString()), folder, tasks,
                List.of(settings));
    }

    static List<String> sumArguments(SumJob.Kind kind, Path folder) {
        return List.of(kind.name(), folder.resolve("output").toString(),
                folder.resolve("gate").toString());
    }

    private static Submission submit(Cluster cluster, Class<?> main, List<String> arguments,
            Path folder, int parallelism, List<String> settings) throws Exception {
        Map<String, String> configuration = new HashMap<>();
        settings.forEach(
                setting -> configuration.put(setting.split("=")[0], setting.split("=")[1]));
        var body = Map.of("entryClass", main.getName(), "programArgsList", arguments, "parallelism",
                parallelism, "flinkConfiguration", configuration);
        String id = cluster.rest()
                            .send("POST", "/jars/" + cluster.jarId() + "/run", body)
                            .get("jobid")
                            .asText();
        return new Submission(cluster, id, folder);
    }

    String state() throws Exception {
        return details().get("state").asText();
    }

    void awaitState(String state) throws Exception {
        cluster.await("a job to be " + state, () -> state().equals(state));
    }

    /** The tasks of its last vertex that have been deployed and have not ended. */
    int running() throws Exception {
        JsonNode vertices = details().get("vertices");
        JsonNode tasks = vertices.path(vertices.size() - 1).path("tasks");
        return tasks.path("RUNNING").asInt() + tasks.path("INITIALIZING").asInt();
    }

    void awaitTasks(int count) throws Exception {
        cluster.await(
                count + " running tasks", () -> running() == count && state().equals("RUNNING"));
    }

    /** Of a batch job. */
    void endTasks(IntStream indices) {
        openGates(folder, indices);
    }

    /** The indices of the batch job's tasks that are waiting to be told to end. */
    IntStream runningTasks() throws Exception {
        JsonNode tasks =
                cluster.rest()
                        .get("/jobs/" + id + "/vertices/" + details().at("/vertices/0/id").asText())
                        .get("subtasks");
        return IntStream.range(0, tasks.size())
                .filter(index
                        -> Set.of("RUNNING", "INITIALIZING")
                                .contains(tasks.get(index).get("status").asText()));
    }

    void cancel() throws Exception {
        cluster.rest().send("PATCH", "/jobs/" + id, Map.of());
        awaitState("CANCELED");
    }

    int failures() throws Exception {
        return cluster.rest()
                .get("/jobs/" + id + "/exceptions")
                .at("/exceptionHistory/entries")
                .size();
    }

    void awaitMetric(String name, long value) throws Exception {
        String path = "/jobs/" + id + "/metrics?get=slotwheel." + name;
        cluster.await(name + " to be " + value,
                () -> cluster.rest().get(path).at("/0/value").asLong(-1) == value);
    }

    Set<Integer> upperBounds() throws Exception {
        var bounds = cluster.rest()
                             .get("/jobs/" + id + "/resource-requirements")
                             .findValues("upperBound");
        return bounds.stream().map(JsonNode::asInt).collect(Collectors.toSet());
    }

    private static void openGates(Path folder, IntStream indices) {
        indices.forEach(index
                -> Expect.that(folder.resolve(String.valueOf(index)).toFile().mkdirs(),
                        "a gate was open"));
    }

    JsonNode details() throws Exception {
        JsonNode details = cluster.rest().get("/jobs/" + id);
        if (details.get("state").asText().equals("FAILED")) {
            throw new AssertionError(
                    "the job failed: " + cluster.rest().get("/jobs/" + id + "/exceptions"));
        }
        return details;
    }

    /** Waits until every vertex runs at this parallelism, and a checkpoint has been taken since. */
    void awaitRunning(int parallelism) throws Exception {
        cluster.await("a parallelism of " + parallelism, () -> {
            JsonNode vertices = details().get("vertices");
            for (JsonNode vertex : vertices) {
                if (vertex.get("parallelism").asInt() != parallelism
                        || vertex.at("/tasks/RUNNING").asInt() != parallelism) {
                    return false;
                }
            }
            return !vertices.isEmpty();
        });
        int before = checkpoints();
        cluster.await("a checkpoint", () -> checkpoints() > before);
    }

    void awaitRestore() throws Exception {
        cluster.awaitLog("Restoring job " + id + " from Checkpoint");
    }

    void scaleTo(int parallelism) throws Exception {
        Map<String, Object> requirements = new HashMap<>();
        var bounds = Map.of("parallelism", Map.of("lowerBound", -1, "upperBound", parallelism));
        details()
                .get("vertices")
                .forEach(vertex -> requirements.put(vertex.get("id").asText(), bounds));
        cluster.rest().send("PUT", "/jobs/" + id + "/resource-requirements", requirements);
    }

    void letFinish() throws IOException {
        Files.createFile(folder.resolve("gate"));
    }

    void checkOutput() throws IOException {
        Expect.equal(SumJob.expectedLines(), output(), "the output");
    }

    /** Lets the job run to its end, and checks its output and that its pool has been freed. */
    Totals finish() throws Exception {
        letFinish();
        awaitState("FINISHED");
        checkOutput();

        MatchResult closed = cluster.awaitLog("Closed the slotwheel pool of job " + id
                + ": accepted (\\d+), reserved (\\d+), expired (\\d+). Pools still open: (\\d+)");
        int[] counts =
                IntStream.rangeClosed(1, 4).map(i -> Integer.parseInt(closed.group(i))).toArray();
        return new Totals(counts[0], counts[1], counts[2], counts[3]);
    }

    private int checkpoints() throws Exception {
        return cluster.find("jobmanager", "Completed checkpoint \\d+ for job " + id).size();
    }

    private List<String> output() throws IOException {
        List<String> lines = new ArrayList<>();
        try (Stream<Path> files = Files.walk(folder.resolve("output"))) {
            // The names of uncommitted files begin with a dot.
            for (Path part : files.filter(file -> file.getFileName().toString().startsWith("part-"))
                            .toList()) {
                lines.addAll(Files.readAllLines(part));
            }
        }
        Collections.sort(lines);
        return lines;
    }
}
