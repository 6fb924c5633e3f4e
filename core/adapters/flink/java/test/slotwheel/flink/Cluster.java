package slotwheel.flink;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/** JobManagers and stock TaskManagers, each started by its script. */
final class Cluster implements AutoCloseable {
    private final Path flink;
    private final Path folder;
    private final Map<String, String> settings = new TreeMap<>();
    private final Map<String, String> variables = new TreeMap<>();
    /** By name. The shutdown hook reads it too. */
    private final Map<String, ProcessHandle> processes = new ConcurrentHashMap<>();
    private final Map<String, Process> started = new HashMap<>();
    private final Thread hook = new Thread(this::killAll);
    private int taskManagers;
    private Rest rest;

    Cluster(Path flink, Path folder) {
        this.flink = flink;
        this.folder = folder;
        Runtime.getRuntime().addShutdownHook(hook);
    }

    /** Starts our JobManager with {@code command}, and two TaskManagers. */
    void start(String command, Map<String, String> extra) throws Exception {
        configure(extra);
        launch("jobmanager", "bin/slotwheel-jobmanager.sh", command);
        join("jobmanager", 2);
    }

    void configure(Map<String, String> extra) throws IOException {
        Files.createDirectories(folder.resolve("conf"));
        for (String name : List.of("log4j.properties", "log4j-console.properties")) {
            Files.copy(flink.resolve("conf").resolve(name), folder.resolve("conf").resolve(name));
        }
        settings.putAll(ClusterSettings.common(flink, folder));
        settings.putAll(extra);
        settings.values().removeIf(String::isEmpty);
        writeSettings();
    }

    /**
     * Starts TaskManagers for a JobManager that has been launched, and waits until all are ready.
     */
    void join(String jobManager, int count) throws Exception {
        // The JobManager picks its own ports, so that no other process can take them first.
        settings.put("jobmanager.rpc.port",
                awaitLog(jobManager, "Actor system started at pekko.tcp://flink@127.0.0.1:(\\d+)")
                        .group(1));
        writeSettings();
        while (taskManagers < count) {
            startTaskManager();
        }
        useRestOf(jobManager);
        awaitTaskManagers();
    }

    /** Waits until that JobManager leads. */
    void useRestOf(String jobManager) throws Exception {
        rest = new Rest(awaitLog(jobManager, "Rest endpoint listening at \\S+:(\\d+)").group(1));
        awaitLog(jobManager, "Starting the resource manager");
        awaitLog(jobManager, "Starting RPC endpoint for \\S+StandaloneDispatcher");
    }

    /** For the processes that are launched from now on. */
    void setVariable(String name, String value) {
        variables.put(name, value);
    }

    /**
     * Runs a script of the installation. If that starts a daemon, the name stands for the daemon.
     */
    void launch(String name, String script, String... arguments) throws Exception {
        Process process = run(name, script, arguments);
        started.put(name, process);
        processes.put(name, process.toHandle());
        if (arguments[0].equals("start")) {
            Expect.equal(0, process.waitFor(), "the start script's status");
            try (var files = Files.newDirectoryStream(
                         folder.resolve("pids"), "flink-" + name + "-*.pid")) {
                long pid = Long.parseLong(Files.readString(files.iterator().next()).trim());
                processes.put(name, ProcessHandle.of(pid).orElseThrow());
            }
        }
    }

    /** The jar with the tests' jobs. */
    Path jar() {
        return folder.resolveSibling("job.jar");
    }

    /** It is uploaded once for each JobManager. */
    String jarId() throws Exception {
        JsonNode files = rest.get("/jars").path("files");
        return files.isEmpty() ? rest.upload(jar()) : files.get(0).get("id").asText();
    }

    Rest rest() {
        return rest;
    }

    Path folder() {
        return folder;
    }

    /** Each is a node of its own, so that the blocklist can tell them apart. */
    void startTaskManager() throws Exception {
        String name = "taskmanager" + ++taskManagers;
        launch(name, "bin/taskmanager.sh", "start-foreground", "-D",
                "taskmanager.resource-id=" + name, "-D", "internal.taskmanager.node-id=" + name);
    }

    void awaitTaskManagers() throws Exception {
        Set<String> expected = new HashSet<>(processes.keySet());
        expected.removeIf(name -> !name.startsWith("taskmanager"));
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

    /** Lets a process end by itself. */
    void awaitExit(String name) throws Exception {
        Process process = started.get(name);
        Expect.that(process.waitFor(Expect.PATIENCE.toSeconds(), TimeUnit.SECONDS),
                name + " does not end");
        processes.remove(name);
        Expect.equal(0, process.exitValue(), "the status of " + name);
    }

    void stopJobManager(String script) throws Exception {
        Expect.equal(0, run("jobmanager", script, "stop").waitFor(), "the stop script's status");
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
        return awaitLog("jobmanager", regex);
    }

    MatchResult awaitLog(String name, String regex) throws Exception {
        await("'" + regex + "' in the log", () -> !find(name, regex).isEmpty());
        return find(name, regex).get(0);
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

    private Process run(String name, String script, String... arguments) throws IOException {
        Path log = Files.createDirectories(folder.resolve("log"));
        var command = new ProcessBuilder(flink.resolve(script).toString());
        command.command().addAll(List.of(arguments));
        // Whatever the caller has set for a Flink of their own must not reach this one.
        command.environment().keySet().removeIf(key -> key.startsWith("FLINK_"));
        command.environment().putAll(variables);
        command.environment().put("FLINK_CONF_DIR", folder.resolve("conf").toString());
        command.environment().put("FLINK_IDENT_STRING", name);
        if (name.startsWith("taskmanager")) {
            command.environment().put("FLINK_LIB_DIR", flink.resolve("stock-lib").toString());
        }
        var output = ProcessBuilder.Redirect.appendTo(log.resolve(name + ".out").toFile());
        return command.redirectErrorStream(true).redirectOutput(output).start();
    }

    private void writeSettings() throws IOException {
        List<String> lines = new ArrayList<>();
        settings.forEach((key, value) -> lines.add(key + ": " + value));
        Files.write(folder.resolve("conf/config.yaml"), lines);
    }
}
