package slotwheel.flink;

import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.configuration.JobManagerOptions;
import org.apache.flink.configuration.SchedulerExecutionMode;
import org.apache.flink.runtime.checkpoint.CheckpointException;
import org.apache.flink.runtime.checkpoint.CheckpointFailureReason;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.JobResourceRequirements;
import org.apache.flink.runtime.scheduler.SchedulerNG;
import org.apache.flink.runtime.scheduler.VertexParallelismStore;
import org.apache.flink.util.ExceptionUtils;

/**
 * An adaptive job follows its share by having its upper bounds lowered. Its user and the autoscaler
 * see and set only their own bounds.
 */
final class AdaptiveConduct implements Conduct {
    /** A job's tasks run, and its cooldown has ended, within this time of when it is due. */
    private static final long SLACK_MILLIS = 1000;

    private final SchedulerNG flinks;
    private final KernelSlotPool pool;
    private final Arbiter arbiter;
    private final Eviction eviction;
    private final JobGraph graph;
    private final VertexParallelismStore maxima;
    /** Flink lets nobody set the bounds of such a job. It is alone in its cluster. */
    private final boolean isReactive;
    private final Optional<Duration> cooldown;
    private Bounds bounds;
    /** The slots that the bounds in force allow. */
    private int limit;
    private int lastReserved;
    private long startedAt;
    /** The one that was asked for since the job or its limit last changed, or null. */
    private CompletableFuture<?> checkpoint;

    AdaptiveConduct(JobContext job, SchedulerNG flinks, KernelSlotPool pool, Arbiter arbiter) {
        this.flinks = flinks;
        this.pool = pool;
        this.arbiter = arbiter;
        this.eviction = new Eviction(job, flinks);
        this.graph = Internals.get(flinks, "jobGraph", JobGraph.class);
        this.maxima =
                Internals.get(flinks, "initialParallelismStore", VertexParallelismStore.class);
        this.isReactive = job.cluster.get(JobManagerOptions.SCHEDULER_MODE)
                == SchedulerExecutionMode.REACTIVE;
        this.cooldown = Shims.cooldownBeforeCheckpoint(job.cluster);
        this.bounds = new Bounds(graph, maxima, flinks.requestJobResourceRequirements());
        this.limit = bounds.most();
    }

    @Override
    public Arbiter.Kind kind() {
        return Arbiter.Kind.ADAPTIVE;
    }

    @Override
    public SchedulerNG scheduler() {
        return isReactive
                ? flinks
                : Internals.intercept(SchedulerNG.class, flinks, (method, arguments, original) -> {
                      switch (method) {
                          case "requestJobResourceRequirements":
                              return bounds.asSet();
                          case "updateJobResourceRequirements":
                              setBounds((JobResourceRequirements) arguments[0]);
                              return null;
                          default:
                              return original.call();
                      }
                  });
    }

    @Override
    public Needs needs(int demand, int reserved) {
        boolean hasEnded = flinks.requestJobStatus().isTerminalState();
        return hasEnded ? new Needs(0, 0) : new Needs(bounds.least(), bounds.most());
    }

    @Override
    public int reservable(Orders orders, int reserved) {
        // This scheduler counts on every slot that the pool has.
        return Ration.ALL;
    }

    @Override
    public void obey(Orders orders, int reserved, Alarm alarm) {
        if (reserved != lastReserved) {
            startedAt = System.nanoTime();
            checkpoint = null;
        }
        lastReserved = reserved;
        long unsettledMillis = reserved == 0 ? arbiter.millisToSettle() : 0;
        if (unsettledMillis > 0 && orders.share < limit) {
            // The share may be about to grow, and the job would start too small.
            alarm.setBy(unsettledMillis);
        } else if (!isReactive && bounds.clamp(orders.share) != limit) {
            applyLimit(orders.share);
        }
        eviction.follow(orders, reserved, alarm);
        boolean canRescale = reserved > 0 && reserved != limit && pool.total(Kernel.HELD) >= limit;
        if (canRescale && cooldown.isPresent() && (checkpoint == null || cameTooSoon(checkpoint))) {
            hasten(cooldown.get(), alarm);
        }
    }

    private void setBounds(JobResourceRequirements requirements) {
        bounds = new Bounds(graph, maxima, requirements);
        applyLimit(limit);
        pool.ration().noteChange();
    }

    private void applyLimit(int slots) {
        limit = bounds.clamp(slots);
        checkpoint = null;
        flinks.updateJobResourceRequirements(bounds.within(limit));
    }

    /** No slot should have to wait for the job's next periodic checkpoint. */
    private void hasten(Duration pause, Alarm alarm) {
        long millisLeft = pause.minusNanos(System.nanoTime() - startedAt).toMillis() + SLACK_MILLIS;
        if (millisLeft > 0) {
            alarm.setBy(millisLeft);
        } else {
            checkpoint = Eviction.checkpoint(flinks);
        }
    }

    private static boolean cameTooSoon(CompletableFuture<?> checkpoint) {
        Throwable failure = checkpoint.handle((result, cause) -> cause).getNow(null);
        return ExceptionUtils.findThrowable(failure, CheckpointException.class)
                .filter(it
                        -> it.getCheckpointFailureReason()
                                == CheckpointFailureReason.NOT_ALL_REQUIRED_TASKS_RUNNING)
                .isPresent();
    }
}
