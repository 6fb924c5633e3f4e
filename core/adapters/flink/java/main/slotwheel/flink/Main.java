package slotwheel.flink;

import org.apache.flink.runtime.util.EnvironmentInformation;
import org.slf4j.LoggerFactory;

/**
 * Starts the JobManager of a standalone session cluster whose jobs have slotwheel as their pool.
 *
 * <p>The adapter rests on Flink's internal classes. This class names none that it needs, so under
 * another version it gets as far as saying so.
 */
public final class Main {
    private static final String FLINK_VERSION = "2.3.0";

    private Main() {}

    /** Takes the arguments of Flink's own session entry point. */
    public static void main(String[] args) {
        try {
            checkFlinkVersion();
            NativeLibrary.load();
        } catch (IllegalStateException e) {
            System.err.println("slotwheel: " + e.getMessage());
            LoggerFactory.getLogger(Main.class).error("Cannot start the JobManager.", e);
            System.exit(1);
        }
        SessionEntrypoint.run(args);
    }

    private static void checkFlinkVersion() {
        String found = EnvironmentInformation.getVersion();
        if (!FLINK_VERSION.equals(found)) {
            throw new IllegalStateException(
                    "this adapter needs Flink " + FLINK_VERSION + ", but found Flink " + found);
        }
    }
}
