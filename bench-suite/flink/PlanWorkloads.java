import java.time.Duration;
import java.util.concurrent.ScheduledExecutorService;
import org.apache.flink.api.common.ExecutionConfig;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.blob.VoidBlobWriter;
import org.apache.flink.runtime.checkpoint.CheckpointsCleaner;
import org.apache.flink.runtime.checkpoint.NoOpCheckpointStatsTracker;
import org.apache.flink.runtime.checkpoint.StandaloneCheckpointIDCounter;
import org.apache.flink.runtime.checkpoint.StandaloneCompletedCheckpointStore;
import org.apache.flink.runtime.deployment.TaskDeploymentDescriptorFactory.PartitionLocationConstraint;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.executiongraph.DefaultExecutionGraph;
import org.apache.flink.runtime.executiongraph.DefaultExecutionGraphBuilder;
import org.apache.flink.runtime.executiongraph.DefaultVertexAttemptNumberStore;
import org.apache.flink.runtime.executiongraph.ExecutionDeploymentListener;
import org.apache.flink.runtime.executiongraph.ExecutionJobVertex;
import org.apache.flink.runtime.executiongraph.ExecutionVertex;
import org.apache.flink.runtime.executiongraph.failover.RestartPipelinedRegionFailoverStrategy;
import org.apache.flink.runtime.io.network.partition.JobMasterPartitionTracker;
import org.apache.flink.runtime.io.network.partition.ResultPartitionType;
import org.apache.flink.runtime.jobgraph.DistributionPattern;
import org.apache.flink.runtime.jobgraph.IntermediateDataSetID;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.JobType;
import org.apache.flink.runtime.jobgraph.JobVertex;
import org.apache.flink.runtime.jobgraph.tasks.AbstractInvokable;
import org.apache.flink.runtime.jobmanager.scheduler.SlotSharingGroup;
import org.apache.flink.runtime.metrics.groups.UnregisteredMetricGroups;
import org.apache.flink.runtime.scheduler.SchedulerBase;
import org.apache.flink.runtime.scheduler.adapter.DefaultExecutionTopology;
import org.apache.flink.runtime.scheduler.adaptivebatch.NonAdaptiveExecutionPlanSchedulingContext;
import org.apache.flink.runtime.scheduler.strategy.ExecutionVertexID;
import org.apache.flink.runtime.scheduler.strategy.PipelinedRegionSchedulingStrategy;
import org.apache.flink.runtime.scheduler.strategy.SchedulingTopology;
import org.apache.flink.runtime.shuffle.ShuffleMaster;
import org.slf4j.helpers.NOPLogger;

/** Planning and failover of two vertices joined all-to-all, on Flink's execution graph. */
final class PlanWorkloads {
    private PlanWorkloads() {}

    /** Builds the topology with its regions and the strategy. Making the tasks is not timed. */
    static double plan(int parallelism, boolean streaming) throws Exception {
        DefaultExecutionGraph graph = layOut(job(parallelism, streaming));
        System.gc();
        long start = System.nanoTime();
        SchedulingTopology topology = DefaultExecutionTopology.fromExecutionGraph(graph);
        new PipelinedRegionSchedulingStrategy(tasks -> {}, topology);
        long nanos = System.nanoTime() - start;

        long regions = 0;
        for (var it = topology.getAllPipelinedRegions().iterator(); it.hasNext(); it.next()) {
            regions++;
        }
        Harness.expectCount("regions", streaming ? 1 : 2L * parallelism, regions);
        return nanos;
    }

    static double failover(int parallelism) throws Exception {
        DefaultExecutionGraph graph = layOut(job(parallelism, true));
        // Flink restarts no region whose tasks have not left their first state.
        for (ExecutionVertex task : graph.getAllExecutionVertices()) {
            task.getCurrentExecutionAttempt().transitionState(ExecutionState.SCHEDULED);
        }
        var strategy = new RestartPipelinedRegionFailoverStrategy(graph.getSchedulingTopology());
        var source = graph.getVerticesTopologically().iterator().next().getJobVertexId();
        var failed = new ExecutionVertexID(source, 0);
        var cause = new Exception("the source failed");
        return Harness.nanosOnce(() -> {
            int restarted = strategy.getTasksNeedingRestart(failed, cause).size();
            Harness.expectCount("tasks to restart", 2L * parallelism, restarted);
        });
    }

    private static JobGraph job(int parallelism, boolean streaming) throws Exception {
        JobVertex source = new JobVertex("source");
        JobVertex sink = new JobVertex("sink");
        var sharing = new SlotSharingGroup();
        for (JobVertex vertex : new JobVertex[] {source, sink}) {
            vertex.setParallelism(parallelism);
            vertex.setSlotSharingGroup(sharing);
            vertex.setInvokableClass(AbstractInvokable.class);
        }
        sink.connectNewDataSetAsInput(source, DistributionPattern.ALL_TO_ALL,
                streaming ? ResultPartitionType.PIPELINED : ResultPartitionType.BLOCKING,
                new IntermediateDataSetID(), false, false);
        var job = new JobGraph(new JobID(), "all-to-all", source, sink);
        job.setJobType(streaming ? JobType.STREAMING : JobType.BATCH);
        job.setExecutionConfig(new ExecutionConfig());
        return job;
    }

    private static DefaultExecutionGraph layOut(JobGraph job) throws Exception {
        var executor = Harness.standIn(ScheduledExecutorService.class);
        return DefaultExecutionGraphBuilder.buildGraph(job, new Configuration(), executor, executor,
                PlanWorkloads.class.getClassLoader(), new StandaloneCompletedCheckpointStore(1),
                new CheckpointsCleaner(), new StandaloneCheckpointIDCounter(),
                Duration.ofSeconds(10), VoidBlobWriter.getInstance(), NOPLogger.NOP_LOGGER,
                Harness.standIn(ShuffleMaster.class),
                Harness.standIn(JobMasterPartitionTracker.class),
                PartitionLocationConstraint.fromJobType(job.getJobType()),
                Harness.standIn(ExecutionDeploymentListener.class),
                (attempt, from, to)
                        -> {},
                0L, new DefaultVertexAttemptNumberStore(),
                SchedulerBase.computeVertexParallelismStore(job),
                NoOpCheckpointStatsTracker.INSTANCE, false, new ExecutionJobVertex.Factory(),
                ResultPartitionType::isBlockingOrBlockingPersistentResultPartition, false,
                UnregisteredMetricGroups.createUnregisteredJobManagerJobMetricGroup(),
                NonAdaptiveExecutionPlanSchedulingContext.INSTANCE);
    }
}
