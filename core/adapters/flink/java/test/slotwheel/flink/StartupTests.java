package slotwheel.flink;

import java.io.File;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** What the JobManager says when it cannot start. */
final class StartupTests {
    private StartupTests() {}

    static void run(Suite suite, Path scratch) {
        suite.test("another Flink version is refused by name", () -> {
            // Flink reads its version from the first such file on the class path.
            Path other = Files.createDirectory(scratch.resolve("other-flink"));
            String name = ".flink-runtime.version.properties";
            try (InputStream real = ClassLoader.getSystemResourceAsStream(name)) {
                String properties = new String(real.readAllBytes(), StandardCharsets.ISO_8859_1);
                Files.writeString(other.resolve(name), properties + "\nproject.version=2.4.1\n");
            }
            expectRefusal(other + File.pathSeparator, List.of(),
                    "needs Flink 2.3.0, but found Flink 2.4.1");
        });
        suite.test("a jar for another platform is refused by name",
                () -> expectRefusal("", List.of("-Dos.arch=vax"), "-vax; build it there"));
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
