package slotwheel.flink;

/** Like {@link Main}, for a standalone application cluster. */
public final class ApplicationMain {
    private ApplicationMain() {}

    /** Takes the arguments of Flink's own application entry point. */
    public static void main(String[] args) {
        Main.launch(args, () -> ApplicationEntrypoint.prepare(args));
    }
}
