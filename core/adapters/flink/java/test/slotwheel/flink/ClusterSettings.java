package slotwheel.flink;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.configuration.GlobalConfiguration;

/** The configuration of a small cluster on 127.0.0.1 that is patient with a slow machine. */
final class ClusterSettings {
    /** Under its older name, which all releases know. */
    static final String COOLDOWN = "jobmanager.adaptive-scheduler.scaling-interval.min";

    private ClusterSettings() {}

    static Map<String, String> common(Path flink, Path folder) throws IOException {
        Map<String, String> settings = new TreeMap<>();
        for (String key : List.of("jobmanager.rpc.address", "jobmanager.bind-host", "rest.address",
                     "rest.bind-address", "taskmanager.host", "taskmanager.bind-host")) {
            settings.put(key, "127.0.0.1");
        }
        // The other ports are free ones by default.
        settings.put("jobmanager.rpc.port", "0");
        settings.put("rest.bind-port", "0");
        // The REST interface answers from caches.
        settings.put("web.refresh-interval", "200");
        settings.put("metrics.fetcher.update-interval", "500");

        Path temporary = Files.createDirectories(folder.resolve("tmp"));
        settings.put("io.tmp.dirs", temporary.toString());
        settings.put("user.artifacts.base-dir", temporary.toString());
        settings.put("web.tmpdir", temporary.toString());
        settings.put("env.log.dir", folder.resolve("log").toString());
        settings.put("env.pid.dir", folder.resolve("pids").toString());
        settings.put(
                "execution.checkpointing.dir", folder.resolve("checkpoints").toUri().toString());

        var shipped = GlobalConfiguration.loadConfiguration(flink.resolve("conf").toString());
        settings.put("env.java.opts.all",
                shipped.get(CoreOptions.FLINK_JVM_OPTIONS)
                        + (" -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Duser.timezone=UTC "
                                + "-Djava.io.tmpdir=")
                        + temporary);
        settings.put("jobmanager.memory.process.size", "900m");
        settings.put("taskmanager.memory.process.size", "1400m");
        settings.put("taskmanager.numberOfTaskSlots", "2");

        for (String key :
                List.of("pekko.ask.timeout", "pekko.lookup.timeout", "heartbeat.timeout")) {
            settings.put(key, "2 min");
        }
        // A killed TaskManager is noticed by the heartbeats that cannot be sent to it.
        settings.put("heartbeat.interval", "1 s");
        settings.put("restart-strategy.type", "fixed-delay");
        settings.put("restart-strategy.fixed-delay.attempts", "100");
        settings.put("restart-strategy.fixed-delay.delay", "1 s");
        return settings;
    }

    /** For a process that cannot pick its own. */
    static String freePort() throws IOException {
        try (var socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return String.valueOf(socket.getLocalPort());
        }
    }
}
