package slotwheel.flink;

import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.core.execution.CheckpointType;
import org.apache.flink.runtime.scheduler.SchedulerNG;

/** Stops a streaming job whose slots are recalled: after a checkpoint, or else at the deadline. */
final class Eviction {
    private final JobContext job;
    private final SchedulerNG scheduler;
    private final Excuses excuses;
    /** The one that was asked for when the present recall began, or null. */
    private CompletableFuture<?> checkpoint;

    Eviction(JobContext job, SchedulerNG scheduler) {
        this.job = job;
        this.scheduler = scheduler;
        this.excuses = new Excuses(job, scheduler);
    }

    /** It fails if the job takes no checkpoints, or cannot just now. */
    static CompletableFuture<?> checkpoint(SchedulerNG scheduler) {
        try {
            return scheduler.triggerCheckpoint(CheckpointType.CONFIGURED);
        } catch (IllegalStateException e) {
            return CompletableFuture.failedFuture(e);
        }
    }

    void follow(Orders orders, int reserved, Alarm alarm) {
        excuses.note(orders);
        boolean isRecalled = orders.overdue > 0 || orders.millisToDeadline != Kernel.NONE;
        if (!isRecalled || reserved == 0 || scheduler.requestJobStatus() != JobStatus.RUNNING) {
            checkpoint = null;
        } else if (orders.overdue > 0
                || (checkpoint != null && checkpoint.isDone()
                        && !checkpoint.isCompletedExceptionally())) {
            checkpoint = null;
            scheduler.handleGlobalFailure(new Excuses.Preempted());
        } else if (checkpoint == null) {
            checkpoint = checkpoint(scheduler);
            checkpoint.thenRunAsync(() -> alarm.setBy(0), job.mainThread);
        }
    }
}
