package slotwheel.flink;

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

    private RestartBackoffTimeStrategy flinks;
    private boolean excusesWaiting;
    private boolean isExcused;

    Excuses(SchedulerNG scheduler) {
        Object owner = scheduler instanceof AdaptiveScheduler
                ? scheduler
                : Internals.get(scheduler, "executionFailureHandler", Object.class);
        Internals.replace(
                owner, "restartBackoffTimeStrategy", RestartBackoffTimeStrategy.class, old -> {
                    flinks = old;
                    return this;
                });
    }

    /** Whether a request for slots that times out is simply made again. */
    void excuseWaiting(boolean excuses) {
        excusesWaiting = excuses;
    }

    @Override
    public boolean notifyFailure(Throwable cause) {
        isExcused = ExceptionUtils.findThrowable(cause, Preempted.class).isPresent()
                || (excusesWaiting
                        && ExceptionUtils.findThrowable(cause, NoResourceAvailableException.class)
                                .isPresent());
        return isExcused || flinks.notifyFailure(cause);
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
