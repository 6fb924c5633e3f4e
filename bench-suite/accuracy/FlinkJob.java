import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

/** A Flink job whose tasks sleep. Its words are {@code batch} or {@code streaming}, and stages. */
public final class FlinkJob {
    private static final long RECORDS = 1000;

    private FlinkJob() {}

    /** Submits the job. */
    public static void main(String[] words) throws Exception {
        boolean isBatch = words[0].equals("batch");
        var env = StreamExecutionEnvironment.getExecutionEnvironment();
        env.setRuntimeMode(isBatch ? RuntimeExecutionMode.BATCH : RuntimeExecutionMode.STREAMING);

        int width = Stages.seconds(words[1]).length;
        DataStream<Long> stream = env.fromSequence(1, RECORDS).setParallelism(width);
        for (int stage = 1; stage < words.length; stage++) {
            int[] seconds = Stages.seconds(words[stage]);
            width = seconds.length;
            stream = (stage == 1 ? stream : stream.rebalance())
                             .map(new Sleep(seconds, stage == 1, isBatch))
                             .name("stage " + stage)
                             .setParallelism(width);
        }
        stream.sinkTo(new DiscardingSink<>()).setParallelism(width);
        env.executeAsync(String.join(" ", words));
    }

    /**
     * Sleeps at its first record, or beside the source as it opens, since a source's late tasks may
     * get no records. A streaming task sleeps until it is stopped.
     */
    private static final class Sleep extends RichMapFunction<Long, Long> {
        private static final long serialVersionUID = 1;

        private final int[] seconds;
        private final boolean isFirst;
        private final boolean ends;
        private boolean hasSlept;

        Sleep(int[] seconds, boolean isFirst, boolean ends) {
            this.seconds = seconds;
            this.isFirst = isFirst;
            this.ends = ends;
        }

        @Override
        public void open(OpenContext context) throws InterruptedException {
            if (isFirst && ends) {
                sleepOnce();
            }
        }

        @Override
        public Long map(Long record) throws InterruptedException {
            sleepOnce();
            return record;
        }

        private void sleepOnce() throws InterruptedException {
            if (!hasSlept) {
                int task = getRuntimeContext().getTaskInfo().getIndexOfThisSubtask();
                Thread.sleep(ends ? seconds[task] * 1000L : Long.MAX_VALUE);
                hasSlept = true;
            }
        }
    }
}
