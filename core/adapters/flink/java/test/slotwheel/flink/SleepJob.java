package slotwheel.flink;

import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

/**
 * A batch job of one vertex whose tasks only wait.
 *
 * <p>The argument is a folder. A task ends once that has a file with its index for a name.
 */
public final class SleepJob {
    private SleepJob() {}

    /** Submits the job. */
    public static void main(String[] args) throws Exception {
        var env = StreamExecutionEnvironment.getExecutionEnvironment();
        env.setRuntimeMode(RuntimeExecutionMode.BATCH);
        // An operator's own parallelism keeps the scheduler from choosing another.
        int tasks = env.getParallelism();
        env.fromSequence(1, tasks)
                .setParallelism(tasks)
                .map(new Wait(args[0]))
                .setParallelism(tasks)
                .sinkTo(new DiscardingSink<>())
                .setParallelism(tasks);
        env.executeAsync("sleep");
    }

    private static final class Wait extends RichMapFunction<Long, Long> {
        private static final long serialVersionUID = 1;

        private final String folder;

        Wait(String folder) {
            this.folder = folder;
        }

        @Override
        public void open(OpenContext context) throws InterruptedException {
            Path gate = Path.of(folder,
                    String.valueOf(getRuntimeContext().getTaskInfo().getIndexOfThisSubtask()));
            while (!Files.exists(gate)) {
                Thread.sleep(50);
            }
        }

        @Override
        public Long map(Long number) {
            return number;
        }
    }
}
