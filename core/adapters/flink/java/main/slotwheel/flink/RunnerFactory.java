package slotwheel.flink;

import java.util.Collection;
import java.util.concurrent.Executor;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.JobManagerOptions;
import org.apache.flink.configuration.SchedulerExecutionMode;
import org.apache.flink.core.failure.FailureEnricher;
import org.apache.flink.runtime.dispatcher.JobManagerRunnerFactory;
import org.apache.flink.runtime.executiongraph.JobStatusListener;
import org.apache.flink.runtime.heartbeat.HeartbeatServices;
import org.apache.flink.runtime.highavailability.HighAvailabilityServices;
import org.apache.flink.runtime.jobmaster.DefaultSlotPoolServiceSchedulerFactory;
import org.apache.flink.runtime.jobmaster.JobManagerRunner;
import org.apache.flink.runtime.jobmaster.JobManagerSharedServices;
import org.apache.flink.runtime.jobmaster.JobMasterConfiguration;
import org.apache.flink.runtime.jobmaster.JobMasterServiceLeadershipRunner;
import org.apache.flink.runtime.jobmaster.SlotPoolServiceSchedulerFactory;
import org.apache.flink.runtime.jobmaster.factories.DefaultJobMasterServiceFactory;
import org.apache.flink.runtime.jobmaster.factories.DefaultJobMasterServiceProcessFactory;
import org.apache.flink.runtime.jobmaster.factories.JobManagerJobMetricGroupFactory;
import org.apache.flink.runtime.rpc.FatalErrorHandler;
import org.apache.flink.runtime.rpc.RpcService;
import org.apache.flink.streaming.api.graph.ExecutionPlan;
import org.apache.flink.streaming.api.graph.StreamGraph;
import org.apache.flink.util.MdcUtils;
import org.apache.flink.util.Preconditions;

/** Assembles a job's runner from Flink's parts and the {@link PoolServiceFactory}. */
final class RunnerFactory implements JobManagerRunnerFactory {
    @Override
    public JobManagerRunner createJobManagerRunner(ExecutionPlan plan, Configuration configuration,
            RpcService rpc, HighAvailabilityServices availability, HeartbeatServices heartbeats,
            JobManagerSharedServices shared, JobManagerJobMetricGroupFactory metrics,
            FatalErrorHandler onFatalError, Collection<FailureEnricher> enrichers,
            JobStatusListener statusListener, long startedAt) throws Exception {
        JobID job = plan.getJobID();
        Preconditions.checkArgument(!plan.isEmpty(), "Job %s has no vertices.", job);
        var settings = JobMasterConfiguration.fromConfiguration(configuration);
        var pools = new PoolServiceFactory(flinksFactory(plan, configuration));

        var libraries = shared.getLibraryCacheManager().registerClassLoaderLease(
                job, plan.getApplicationId().orElseThrow());
        var userCode =
                libraries.getOrResolveClassLoader(plan.getUserJarBlobKeys(), plan.getClasspaths());
        ClassLoader loader = userCode.asClassLoader();
        if (plan instanceof StreamGraph) {
            ((StreamGraph) plan)
                    .deserializeUserDefinedInstances(loader, shared.getFutureExecutor());
        }

        Executor io = MdcUtils.scopeToJob(job, shared.getIoExecutor());
        var masters = new DefaultJobMasterServiceFactory(io, rpc, settings, plan, availability,
                pools, shared, heartbeats, metrics, onFatalError, loader, enrichers, statusListener,
                startedAt);
        var processes = new DefaultJobMasterServiceProcessFactory(job, plan.getName(),
                plan.getJobType(), plan.getCheckpointingSettings(), startedAt, masters);
        return new JobMasterServiceLeadershipRunner(processes,
                availability.getJobManagerLeaderElection(job), availability.getJobResultStore(),
                libraries, onFatalError);
    }

    private static SlotPoolServiceSchedulerFactory flinksFactory(
            ExecutionPlan plan, Configuration configuration) {
        var factory = DefaultSlotPoolServiceSchedulerFactory.fromConfiguration(
                configuration, plan.getJobType(), plan.isDynamic());
        var mode = configuration.get(JobManagerOptions.SCHEDULER_MODE);
        var scheduler = factory.getSchedulerType();
        Preconditions.checkState(mode != SchedulerExecutionMode.REACTIVE
                        || scheduler == JobManagerOptions.SchedulerType.Adaptive,
                "Reactive mode needs the Adaptive scheduler, not %s.", scheduler);
        return factory;
    }
}
