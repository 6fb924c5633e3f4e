package slotwheel.flink;

import java.time.Duration;
import org.apache.flink.configuration.JobManagerOptions;
import org.apache.flink.runtime.executiongraph.failover.RestartBackoffTimeStrategy;
import org.apache.flink.runtime.jobmanager.scheduler.NoResourceAvailableException;
import org.apache.flink.runtime.scheduler.SchedulerNG;
import org.apache.flink.runtime.scheduler.adaptive.AdaptiveScheduler;
import org.apache.flink.util.ExceptionUtils;
import org.apache.flink.util.FlinkException;

/** A job's restart strategy, from which the failures that sharing causes are kept. */
final class Excuses implements RestartBackoffTimeStrategy {
    /** Why a task is stopped for another job. */
    static final class Preempted extends FlinkException {
        private static final long serialVersionUID = 1;

        Preempted() {
            super("The slot is needed by a job that has precedence. This does not count as a "
                    + "failure.");
        }
    }

    private final Duration patience;
    private RestartBackoffTimeStrategy flinks;
    private boolean isCrowded;
    /** When it last ceased to be, or null. */
    private Long uncrowdedAt;
    private boolean isExcused;

    Excuses(JobContext job, SchedulerNG scheduler) {
        patience = job.cluster.get(JobManagerOptions.SLOT_REQUEST_TIMEOUT);
        Object owner = scheduler instanceof AdaptiveScheduler
                ? scheduler
                : Internals.get(scheduler, "executionFailureHandler", Object.class);
        Internals.replace(
                owner, "restartBackoffTimeStrategy", RestartBackoffTimeStrategy.class, old -> {
                    flinks = old;
                    return this;
                });
    }

    /** A request that other jobs have kept waiting is simply made again when it times out. */
    void note(Orders orders) {
        if (isCrowded && !orders.isCrowded) {
            uncrowdedAt = System.nanoTime();
        }
        isCrowded = orders.isCrowded;
    }

    @Override
    public boolean notifyFailure(Throwable cause) {
        isExcused = ExceptionUtils.findThrowable(cause, Preempted.class).isPresent()
                || (wasKeptWaiting() && isLackOfSlots(cause));
        return isExcused || flinks.notifyFailure(cause);
    }

    private boolean wasKeptWaiting() {
        return isCrowded
                || (uncrowdedAt != null
                        && Duration.ofNanos(System.nanoTime() - uncrowdedAt).compareTo(patience)
                                < 0);
    }

    /** A batch request ends in a plain timeout, which only its message tells from a task's own. */
    private static boolean isLackOfSlots(Throwable cause) {
        return ExceptionUtils.findThrowable(cause, NoResourceAvailableException.class).isPresent()
                || ExceptionUtils.findThrowableWithMessage(cause, "Pending slot request")
                           .isPresent();
    }

    @Override
    public boolean canRestart() {
        return isExcused || flinks.canRestart();
    }

    @Override
    public long getBackoffTime() {
        return isExcused ? 0 : flinks.getBackoffTime();
    }

    @Override
    public String toString() {
        return flinks.toString();
    }
}
