package slotwheel.flink;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;

/** A JobManager on slotwheel and stock TaskManagers, each started by its script. */
final class Cluster implements AutoCloseable {
    private final Path flink;
    private final Path folder;
    private final Map<String, String> settings = new TreeMap<>();
    /** By name. The shutdown hook reads it too. */
    private final Map<String, ProcessHandle> processes = new ConcurrentHashMap<>();
    private final Thread hook = new Thread(this::killAll);
    private int taskManagers;
    private Rest rest;

    Cluster(Path flink, Path folder) {
        this.flink = flink;
        this.folder = folder;
        Runtime.getRuntime().addShutdownHook(hook);
    }

    /** Starts the JobManager with {@code command}, and two TaskManagers of two slots. */
    void start(String command, Map<String, String> extra) throws Exception {
        Files.createDirectories(folder.resolve("conf"));
        for (String name : List.of("log4j.properties", "log4j-console.properties")) {
            Files.copy(flink.resolve("conf").resolve(name), folder.resolve("conf").resolve(name));
        }
        settings.putAll(ClusterSettings.common(flink, folder));
        settings.putAll(extra);
        writeSettings();

        Process script =
                launch("jobmanager", "slotwheel-jobmanager.sh", command, "-D", "rest.bind-port=0");
        if (command.equals("start")) {
            Expect.equal(0, script.waitFor(), "the start script's status");
            Path pids = folder.resolve("pids/flink-jobmanager-standalonesession.pid");
            long pid = Long.parseLong(Files.readString(pids).trim());
            processes.put("jobmanager", ProcessHandle.of(pid).orElseThrow());
        }
        // The JobManager picks its own ports, so that no other process can take them first.
        String port =
                awaitLog("Actor system started at pekko.tcp://flink@127.0.0.1:(\\d+)").group(1);
        settings.put("jobmanager.rpc.port", port);
        writeSettings();
        startTaskManager();
        startTaskManager();
        rest = new Rest(awaitLog("Rest endpoint listening at 127.0.0.1:(\\d+)").group(1));
        awaitLog("Starting the resource manager");
        awaitLog("Starting RPC endpoint for \\S+StandaloneDispatcher");
        awaitTaskManagers();
    }

    Rest rest() {
        return rest;
    }

    Path folder() {
        return folder;
    }

    /** Each is a node of its own, so that the blocklist can tell them apart. */
    void startTaskManager() throws IOException {
        String name = "taskmanager" + ++taskManagers;
        launch(name, "taskmanager.sh", "start-foreground", "-D", "taskmanager.resource-id=" + name,
                "-D", "internal.taskmanager.node-id=" + name);
    }

    void awaitTaskManagers() throws Exception {
        Set<String> expected = new HashSet<>(processes.keySet());
        expected.remove("jobmanager");
        await("the TaskManagers",
                ()
                        -> expected.equals(
                                Set.copyOf(rest.get("/taskmanagers").findValuesAsText("id"))));
    }

    void kill(String name) {
        ProcessHandle process = processes.remove(name);
        process.descendants().forEach(ProcessHandle::destroyForcibly);
        process.destroyForcibly();
    }

    void stopJobManager() throws Exception {
        Process script = launch("stop", "slotwheel-jobmanager.sh", "stop");
        Expect.equal(0, script.waitFor(), "the stop script's status");
        processes.remove("stop");
        Expect.eventually("the JobManager to stop",
                () -> !find("jobmanager", "RECEIVED SIGNAL 15").isEmpty());
    }

    /** Gives up at once if a process has died. */
    void await(String what, Callable<Boolean> condition) throws Exception {
        Expect.eventually(what, () -> {
            processes.forEach(
                    (name, process) -> Expect.that(process.isAlive(), name + " has died"));
            return condition.call();
        });
    }

    /** The first match in the JobManager's log. */
    MatchResult awaitLog(String regex) throws Exception {
        await("'" + regex + "' in the log", () -> !find("jobmanager", regex).isEmpty());
        return find("jobmanager", regex).get(0);
    }

    /** The matches in the logs of the processes whose names begin with {@code name}. */
    List<MatchResult> find(String name, String regex) throws IOException {
        Pattern pattern = Pattern.compile(regex, Pattern.MULTILINE);
        List<MatchResult> matches = new ArrayList<>();
        try (var logs = Files.newDirectoryStream(
                     folder.resolve("log"), "flink-" + name + "*.log")) {
            for (Path log : logs) {
                String text = Files.readString(log, StandardCharsets.ISO_8859_1);
                // The last line may be half written.
                pattern.matcher(text.substring(0, text.lastIndexOf('\n') + 1))
                        .results()
                        .forEach(matches::add);
            }
        }
        return matches;
    }

    @Override
    public void close() {
        killAll();
        Runtime.getRuntime().removeShutdownHook(hook);
    }

    private void killAll() {
        List.copyOf(processes.keySet()).forEach(this::kill);
    }

    private Process launch(String name, String script, String... arguments) throws IOException {
        Path log = Files.createDirectories(folder.resolve("log"));
        var command = new ProcessBuilder(flink.resolve("bin").resolve(script).toString());
        command.command().addAll(List.of(arguments));
        // Whatever the caller has set for a Flink of their own must not reach this one.
        command.environment().keySet().removeIf(key -> key.startsWith("FLINK_"));
        command.environment().put("FLINK_CONF_DIR", folder.resolve("conf").toString());
        command.environment().put("FLINK_IDENT_STRING", name.equals("stop") ? "jobmanager" : name);
        command.redirectErrorStream(true).redirectOutput(log.resolve(name + ".out").toFile());
        Process process = command.start();
        processes.put(name, process.toHandle());
        return process;
    }

    private void writeSettings() throws IOException {
        List<String> lines = new ArrayList<>();
        settings.forEach((key, value) -> lines.add(key + ": " + value));
        Files.write(folder.resolve("conf/config.yaml"), lines);
    }
}
