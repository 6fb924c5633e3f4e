import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** Answers each input line {@code WORKLOAD SIZE MILLIS} with a line of {@code metric=value}. */
final class FlinkBench {
    private static final int WARM_UP_SIZE = 8_000;
    private static final int WARM_UP_ROUNDS = 12;
    private static final long WARM_UP_NANOS = 50_000_000;

    private FlinkBench() {}

    public static void main(String[] args) throws Exception {
        var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        Set<String> warm = new HashSet<>();
        System.out.println("ready");
        for (String line = requests.readLine(); line != null; line = requests.readLine()) {
            String[] words = line.split(" ");
            String workload = words[0];
            int size = Integer.parseInt(words[1]);
            long periodNanos = Long.parseLong(words[2]) * 1_000_000;
            if (warm.add(workload)) {
                for (int round = 0; round < WARM_UP_ROUNDS; round++) {
                    measure(workload, WARM_UP_SIZE, WARM_UP_NANOS);
                }
                measure(workload, size, periodNanos);
            }
            System.out.println(measure(workload, size, periodNanos)
                            .entrySet()
                            .stream()
                            .sorted((a, b) -> b.getKey().compareTo(a.getKey()))
                            .map(figure -> figure.getKey() + "=" + figure.getValue())
                            .collect(Collectors.joining(" ")));
        }
    }

    private static Map<String, Double> measure(String workload, int size, long periodNanos)
            throws Exception {
        if (workload.equals("offer")) {
            return PoolWorkloads.offer(size);
        }
        double nanos = switch (workload) {
            case "reserve" -> PoolWorkloads.reserve(size, periodNanos);
            case "idle-check" -> PoolWorkloads.idleCheck(size, periodNanos);
            case "expire" -> PoolWorkloads.expire(size);
            case "plan-streaming" -> PlanWorkloads.plan(size, true);
            case "plan-batch" -> PlanWorkloads.plan(size, false);
            case "failover" -> PlanWorkloads.failover(size);
            case "cut" -> CutWorkload.cut(size, periodNanos);
            default -> throw new IllegalArgumentException("no workload " + workload);
        };
        return Map.of("ns_per_op", nanos);
    }
}
