package slotwheel.flink;

import java.lang.reflect.Method;
import java.util.Set;
import org.apache.flink.runtime.checkpoint.CheckpointCoordinator;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.executiongraph.Execution;
import org.apache.flink.runtime.executiongraph.ExecutionGraph;
import org.apache.flink.runtime.jobgraph.JobType;
import org.apache.flink.runtime.scheduler.DefaultScheduler;
import org.apache.flink.runtime.scheduler.SchedulerNG;
import org.apache.flink.runtime.taskmanager.TaskExecutionState;
import org.apache.flink.runtime.util.EnvironmentInformation;

/**
 * Takes the reports that a streaming job's tasks are running.
 *
 * <p>For each, Flink looks at every task, only to see whether periodic checkpoints should begin. In
 * a wide job that costs more than picking the slots. Where no answer could begin them, this marks
 * the task as running and skips the rest.
 */
final class RunningReports {
    /** In these, the rest is known to do nothing. Any other release takes its own way. */
    private static final Set<String> RELEASES = Set.of("1.20.5", "2.3.0");

    private final ExecutionGraph graph;

    private RunningReports(ExecutionGraph graph) {
        this.graph = graph;
    }

    /** Gives the scheduler that the JobMaster is to use. */
    static SchedulerNG install(SchedulerNG scheduler, JobContext job) {
        if (!(scheduler instanceof DefaultScheduler) || job.type != JobType.STREAMING
                || !RELEASES.contains(EnvironmentInformation.getVersion())) {
            return scheduler;
        }
        var reports = new RunningReports(((DefaultScheduler) scheduler).getExecutionGraph());
        Method switchToRunning = Internals.method(Execution.class, "switchToRunning");
        return Internals.intercept(SchedulerNG.class, scheduler, (method, arguments, original) -> {
            Execution task = method.equals("updateTaskExecutionState")
                    ? reports.taskToMark(arguments[0])
                    : null;
            return task == null ? original.call() : Internals.invoke(switchToRunning, task);
        });
    }

    /** Null if the report is Flink's to handle. */
    private Execution taskToMark(Object argument) {
        if (!(argument instanceof TaskExecutionState)) {
            return null;
        }
        var report = (TaskExecutionState) argument;
        Execution task = graph.getRegisteredExecutions().get(report.getID());
        boolean isStart = report.getExecutionState() == ExecutionState.RUNNING && task != null
                && task.getState() == ExecutionState.INITIALIZING;
        return isStart && !mayBeginCheckpoints() ? task : null;
    }

    private boolean mayBeginCheckpoints() {
        CheckpointCoordinator checkpoints = graph.getCheckpointCoordinator();
        return checkpoints != null && checkpoints.isPeriodicCheckpointingConfigured()
                && !checkpoints.isPeriodicCheckpointingStarted();
    }
}
