package slotwheel.flink;

import java.util.concurrent.Callable;
import org.apache.flink.runtime.util.EnvironmentInformation;
import org.apache.flink.runtime.util.JvmShutdownSafeguard;
import org.apache.flink.runtime.util.SignalHandler;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Starts the JobManager of a standalone session cluster whose jobs have slotwheel as their pool.
 *
 * <p>The adapter rests on Flink's internal classes. This class loads none that differ between
 * releases, so under another one it gets as far as saying so.
 */
public final class Main {
    private static final Logger LOG = LoggerFactory.getLogger(Main.class);

    private Main() {}

    /** Takes the arguments of Flink's own session entry point. */
    public static void main(String[] args) {
        launch(args, () -> SessionEntrypoint.prepare(args));
    }

    static void launch(String[] args, Callable<Runnable> prepare) {
        Runnable jobManager;
        try {
            checkFlinkVersion();
            NativeLibrary.load();
            EnvironmentInformation.logEnvironmentInfo(LOG, "JobManager on slotwheel", args);
            SignalHandler.register(LOG);
            JvmShutdownSafeguard.installAsShutdownHook(LOG);
            jobManager = prepare.call();
        } catch (Exception e) {
            System.err.println("slotwheel: " + e.getMessage());
            LOG.error("Cannot start the JobManager.", e);
            System.exit(1);
            return;
        }
        jobManager.run();
    }

    private static void checkFlinkVersion() {
        String found = EnvironmentInformation.getVersion();
        if (!found.startsWith(Shims.RELEASE + ".")) {
            throw new IllegalStateException(
                    "this adapter needs Flink " + Shims.RELEASE + ".x, but found Flink " + found);
        }
    }
}
