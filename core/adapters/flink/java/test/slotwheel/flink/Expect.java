package slotwheel.flink;

import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.Callable;

/** Assertions. */
final class Expect {
    /** Only a failing test waits this long, so it can allow for a very slow machine. */
    static final Duration PATIENCE = Duration.ofMinutes(5);

    private Expect() {}

    static void that(boolean holds, String otherwise) {
        if (!holds) {
            throw new AssertionError(otherwise);
        }
    }

    static void equal(Object expected, Object found, String what) {
        if (!Objects.equals(expected, found)) {
            throw new AssertionError(what + ": expected " + expected + ", found " + found);
        }
    }

    static void refusal(String message, Suite.Action action) throws Exception {
        try {
            action.run();
        } catch (IllegalStateException e) {
            that(e.getMessage().contains(message), "expected '" + message + "', found " + e);
            return;
        }
        throw new AssertionError("expected '" + message + "', but nothing was thrown");
    }

    static void eventually(String what, Callable<Boolean> condition) throws Exception {
        long deadline = System.nanoTime() + PATIENCE.toNanos();
        while (!condition.call()) {
            that(System.nanoTime() - deadline < 0, "gave up waiting for " + what);
            Thread.sleep(250);
        }
    }
}
