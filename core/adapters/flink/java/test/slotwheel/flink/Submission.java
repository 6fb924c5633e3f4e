package slotwheel.flink;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.MatchResult;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/** One run of the {@link SumJob}, submitted over REST. It crawls until it is told to finish. */
final class Submission {
    /** What the native side counted. */
    record Totals(int accepted, int reserved, int expired) {}

    final String id;
    private final Cluster cluster;
    private final Path folder;

    Submission(Cluster cluster, Path jar, SumJob.Kind kind, String scheduler) throws Exception {
        this.cluster = cluster;
        folder = Files.createTempDirectory(cluster.folder(), "job");
        var arguments = List.of(kind.name(), folder.resolve("output").toString(),
                folder.resolve("gate").toString());
        var body = Map.of("entryClass", SumJob.class.getName(), "programArgsList", arguments);
        String path = "/jars/" + cluster.rest().upload(jar) + "/run";
        id = cluster.rest().send("POST", path, body).get("jobid").asText();
        cluster.await(
                "the job to start", () -> !details().get("state").asText().equals("INITIALIZING"));
        Expect.equal(scheduler, details().path("schedulerType").asText(), "the scheduler");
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
        var bounds = Map.of("parallelism", Map.of("lowerBound", 1, "upperBound", parallelism));
        details()
                .get("vertices")
                .forEach(vertex -> requirements.put(vertex.get("id").asText(), bounds));
        cluster.rest().send("PUT", "/jobs/" + id + "/resource-requirements", requirements);
    }

    /** Lets the job run to its end, and checks its output and that its pool has been freed. */
    Totals finish() throws Exception {
        Files.createFile(folder.resolve("gate"));
        cluster.await(
                "the job to finish", () -> details().get("state").asText().equals("FINISHED"));
        Expect.equal(SumJob.expectedLines(), output(), "the output");

        MatchResult closed = cluster.awaitLog("Closed the slotwheel pool of job " + id
                + ": accepted (\\d+), reserved (\\d+), expired (\\d+). Pools still open: (\\d+)");
        int[] counts =
                IntStream.rangeClosed(1, 4).map(i -> Integer.parseInt(closed.group(i))).toArray();
        Expect.equal(0, counts[3], "the pools still open");
        return new Totals(counts[0], counts[1], counts[2]);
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
