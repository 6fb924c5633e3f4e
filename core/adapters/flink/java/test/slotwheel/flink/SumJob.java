package slotwheel.flink;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

/**
 * Sums the numbers from 1 to {@link #LAST} by their remainder, into lines of {@code key=sum}.
 *
 * <p>The arguments are a {@link Kind}, the output folder, and a file until whose creation the job
 * only crawls.
 */
public final class SumJob {
    private static final long LAST = 1_000_000;
    private static final long KEYS = 16;

    enum Kind { STREAMING, BATCH, BATCH_WITH_STRAGGLER }

    private SumJob() {}

    /** Submits the job. */
    public static void main(String[] args) throws Exception {
        Kind kind = Kind.valueOf(args[0]);
        var env = StreamExecutionEnvironment.getExecutionEnvironment();
        if (kind != Kind.STREAMING) {
            env.setRuntimeMode(RuntimeExecutionMode.BATCH);
        }
        var output = new org.apache.flink.core.fs.Path(Path.of(args[1]).toUri());
        env.fromSequence(1, LAST)
                .map(new Throttle(args[2], kind == Kind.BATCH_WITH_STRAGGLER))
                .keyBy(number -> number % KEYS, Types.LONG)
                .process(new Sum())
                .sinkTo(FileSink.forRowFormat(output, new SimpleStringEncoder<String>()).build());
        env.executeAsync(kind.name());
    }

    static List<String> expectedLines() {
        long[] sums = new long[(int) KEYS];
        LongStream.rangeClosed(1, LAST).forEach(number -> sums[(int) (number % KEYS)] += number);
        return IntStream.range(0, sums.length)
                .mapToObj(key -> key + "=" + sums[key])
                .sorted()
                .toList();
    }

    private static final class Throttle extends RichMapFunction<Long, Long> {
        private static final long serialVersionUID = 1;

        private final String gate;
        private final boolean hasStraggler;
        private boolean isOpen;

        Throttle(String gate, boolean hasStraggler) {
            this.gate = gate;
            this.hasStraggler = hasStraggler;
        }

        @Override
        public void open(OpenContext context) throws InterruptedException {
            var task = getRuntimeContext().getTaskInfo();
            if (hasStraggler && task.getIndexOfThisSubtask() == 0 && task.getAttemptNumber() == 0) {
                // Only a speculative attempt can finish this job.
                Thread.sleep(Long.MAX_VALUE);
            }
        }

        @Override
        public Long map(Long number) throws InterruptedException {
            isOpen = isOpen || Files.exists(Path.of(gate));
            if (!isOpen) {
                Thread.sleep(20);
            }
            return number;
        }
    }

    private static final class Sum extends KeyedProcessFunction<Long, Long, String> {
        private static final long serialVersionUID = 1;

        private transient ValueState<Long> sum;

        @Override
        public void open(OpenContext context) {
            sum = getRuntimeContext().getState(new ValueStateDescriptor<>("sum", Types.LONG));
        }

        @Override
        public void processElement(Long number, Context context, Collector<String> out)
                throws IOException {
            Long before = sum.value();
            if (before == null) {
                // It fires at the end of the input.
                context.timerService().registerEventTimeTimer(Long.MAX_VALUE);
            }
            sum.update(before == null ? number : before + number);
        }

        @Override
        public void onTimer(long time, OnTimerContext context, Collector<String> out)
                throws IOException {
            out.collect(context.getCurrentKey() + "=" + sum.value());
        }
    }
}
