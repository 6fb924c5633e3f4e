import java.util.Arrays;
import java.util.stream.IntStream;

/** The stages of cases.toml. */
final class Stages {
    private Stages() {}

    /** The seconds of each task of a stage such as {@code 12,5x6}. */
    static int[] seconds(String stage) {
        return Arrays.stream(stage.split(",")).flatMapToInt(Stages::repeated).toArray();
    }

    private static IntStream repeated(String part) {
        int mark = part.indexOf('x');
        int seconds = Integer.parseInt(part.substring(mark + 1));
        int tasks = mark < 0 ? 1 : Integer.parseInt(part.substring(0, mark));
        return IntStream.range(0, tasks).map(task -> seconds);
    }
}
