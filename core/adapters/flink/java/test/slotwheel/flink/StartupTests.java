package slotwheel.flink;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.util.clock.SystemClock;

/** What the JobManager says when it cannot start. */
final class StartupTests {
    private StartupTests() {}

    static void run(Suite suite, Path scratch) {
        suite.test("another Flink release is refused by name", () -> {
            String other = Shims.RELEASE + "0.1";
            expectRefusal(posingAs(other, scratch), List.of(),
                    "needs Flink " + Shims.RELEASE + ".x, but found Flink " + other);
        });
        suite.test("another patch release gets past that check",
                ()
                        -> expectRefusal(posingAs(Shims.RELEASE + ".17", scratch),
                                List.of("-Dos.arch=vax"), "-vax"));
        suite.test("a wrong key for sharing is refused by name", () -> {
            expectWrong(Map.of("slotwheel.sharing", "fifo"), "must be fair or none, not 'fifo'");
            expectWrong(Map.of("slotwheel.sharing", "fair", "slotwheel.preemption.grace", "soon"),
                    "slotwheel.preemption.grace");
            expectWrong(Map.of("slotwheel.sharing", "FAIR", "slotwheel.queues.ads.min-slots", "3",
                                "slotwheel.queues.ads.max-slots", "2"),
                    "ads");
        });
        suite.test("a jar for another platform is refused by name",
                () -> expectRefusal("", List.of("-Dos.arch=vax"), "-vax; build it there"));
    }

    /** Flink reads its version from the first such file on the class path. */
    private static String posingAs(String version, Path scratch) throws IOException {
        Path folder = Files.createDirectory(scratch.resolve("flink-" + version));
        String name = ".flink-runtime.version.properties";
        try (InputStream real = ClassLoader.getSystemResourceAsStream(name)) {
            String properties = new String(real.readAllBytes(), StandardCharsets.ISO_8859_1);
            Files.writeString(
                    folder.resolve(name), properties + "\nproject.version=" + version + "\n");
        }
        return folder + File.pathSeparator;
    }

    private static void expectWrong(Map<String, String> settings, String message) throws Exception {
        Expect.refusal(message,
                () -> Sharing.setUp(Configuration.fromMap(settings), SystemClock.getInstance()));
    }

    /** Without a configuration folder, a JobManager that got past the checks would exit too. */
    private static void expectRefusal(String before, List<String> options, String message)
            throws Exception {
        String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
        String classpath = before + System.getProperty("java.class.path");
        var command = new ProcessBuilder(java, "-cp", classpath);
        command.command().addAll(options);
        command.command().add(Main.class.getName());
        Process process = command.redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        Expect.equal(1, process.waitFor(), "the exit status");
        Expect.that(output.contains(message), "expected '" + message + "' in: " + output);
    }
}
