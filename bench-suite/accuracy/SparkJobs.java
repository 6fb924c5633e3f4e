import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.resource.ResourceProfileBuilder;
import org.apache.spark.resource.TaskResourceRequests;
import scala.Tuple2;

/**
 * A Spark application whose tasks sleep. Each argument is what one thread of the driver does:
 *
 * <ul>
 *   <li>{@code job STAGE...} runs a job, and waits for it.
 *   <li>{@code again STAGE} runs a job that reads the last shuffle once more.
 *   <li>{@code pause SECONDS} waits.
 *   <li>{@code flaky} has the first task of the next stage fail twice, after its sleep.
 *   <li>{@code cpus N} gives each task of the next stage so many cpus.
 * </ul>
 */
public final class SparkJobs {
    private static final int RECORDS = 1000;

    private final JavaSparkContext spark;
    private JavaPairRDD<Integer, Integer> lastInput;
    private int failures;
    private int cpus = 1;

    private SparkJobs(JavaSparkContext spark) {
        this.spark = spark;
    }

    /** Runs the application. It prints {@code ready} just before its first job. */
    public static void main(String[] threads) throws Exception {
        var executor = Executors.newCachedThreadPool();
        try (var spark = new JavaSparkContext(new SparkConf().setAppName("sleep"))) {
            List<Callable<Void>> work = new ArrayList<>();
            for (String words : threads) {
                work.add(() -> new SparkJobs(spark).run(words));
            }
            System.out.println("ready");
            for (var result : executor.invokeAll(work)) {
                result.get();
            }
        } finally {
            executor.shutdown();
        }
    }

    private Void run(String line) throws InterruptedException {
        Deque<String> words = new ArrayDeque<>(List.of(line.split(" ")));
        while (!words.isEmpty()) {
            switch (words.remove()) {
                case "job" -> job(words);
                case "again" -> sleeping(lastInput, Stages.seconds(words.remove())).count();
                case "pause" -> Thread.sleep(Long.parseLong(words.remove()) * 1000);
                case "flaky" -> failures = 2;
                case "cpus" -> cpus = Integer.parseInt(words.remove());
                default -> throw new IllegalArgumentException("an unknown word in: " + line);
            }
        }
        return null;
    }

    private void job(Deque<String> words) {
        JavaPairRDD<Integer, Integer> data = null;
        while (!words.isEmpty() && Character.isDigit(words.peek().charAt(0))) {
            int[] seconds = Stages.seconds(words.remove());
            lastInput = data == null ? source(seconds.length) : shuffled(data, seconds.length);
            data = sleeping(lastInput, seconds);
        }
        data.count();
    }

    private JavaPairRDD<Integer, Integer> source(int tasks) {
        var numbers = spark.parallelize(IntStream.range(0, RECORDS).boxed().toList(), tasks);
        return numbers.mapToPair(number -> new Tuple2<>(number, number));
    }

    private static JavaPairRDD<Integer, Integer> shuffled(
            JavaPairRDD<Integer, Integer> data, int tasks) {
        return data.partitionBy(new HashPartitioner(tasks));
    }

    private JavaPairRDD<Integer, Integer> sleeping(
            JavaPairRDD<Integer, Integer> input, int[] seconds) {
        int failing = failures;
        JavaPairRDD<Integer, Integer> output = input.mapPartitionsToPair(records -> {
            List<Tuple2<Integer, Integer>> read = new ArrayList<>();
            records.forEachRemaining(read::add);
            TaskContext task = TaskContext.get();
            Thread.sleep(seconds[task.partitionId()] * 1000L);
            if (task.partitionId() == 0 && task.attemptNumber() < failing) {
                throw new IllegalStateException("flaky");
            }
            return read.iterator();
        });
        if (cpus != 1) {
            var needs = new TaskResourceRequests().cpus(cpus);
            output.rdd().withResources(new ResourceProfileBuilder().require(needs).build());
        }
        failures = 0;
        cpus = 1;
        return output;
    }
}
