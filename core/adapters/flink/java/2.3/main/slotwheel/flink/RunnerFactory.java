package slotwheel.flink;

import java.util.Collection;
import java.util.concurrent.Executor;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.failure.FailureEnricher;
import org.apache.flink.runtime.application.AbstractApplication;
import org.apache.flink.runtime.dispatcher.Dispatcher;
import org.apache.flink.runtime.dispatcher.DispatcherBootstrapFactory;
import org.apache.flink.runtime.dispatcher.DispatcherFactory;
import org.apache.flink.runtime.dispatcher.DispatcherId;
import org.apache.flink.runtime.dispatcher.DispatcherServices;
import org.apache.flink.runtime.dispatcher.JobManagerRunnerFactory;
import org.apache.flink.runtime.dispatcher.PartialDispatcherServicesWithPersistenceComponents;
import org.apache.flink.runtime.dispatcher.StandaloneDispatcher;
import org.apache.flink.runtime.dispatcher.cleanup.CheckpointResourcesCleanupRunnerFactory;
import org.apache.flink.runtime.executiongraph.JobStatusListener;
import org.apache.flink.runtime.heartbeat.HeartbeatServices;
import org.apache.flink.runtime.highavailability.ApplicationResult;
import org.apache.flink.runtime.highavailability.HighAvailabilityServices;
import org.apache.flink.runtime.jobmaster.JobManagerRunner;
import org.apache.flink.runtime.jobmaster.JobManagerSharedServices;
import org.apache.flink.runtime.jobmaster.JobMasterConfiguration;
import org.apache.flink.runtime.jobmaster.JobMasterServiceLeadershipRunner;
import org.apache.flink.runtime.jobmaster.JobResult;
import org.apache.flink.runtime.jobmaster.factories.DefaultJobMasterServiceFactory;
import org.apache.flink.runtime.jobmaster.factories.DefaultJobMasterServiceProcessFactory;
import org.apache.flink.runtime.jobmaster.factories.JobManagerJobMetricGroupFactory;
import org.apache.flink.runtime.rpc.FatalErrorHandler;
import org.apache.flink.runtime.rpc.RpcService;
import org.apache.flink.streaming.api.graph.ExecutionPlan;
import org.apache.flink.streaming.api.graph.StreamGraph;
import org.apache.flink.util.MdcUtils;
import org.apache.flink.util.Preconditions;

/**
 * Assembles a dispatcher and its jobs' runners from Flink's parts and the {@link
 * PoolServiceFactory}.
 */
final class RunnerFactory implements DispatcherFactory, JobManagerRunnerFactory {
    private final Sharing sharing;

    RunnerFactory(Sharing sharing) {
        this.sharing = sharing;
    }

    @Override
    public Dispatcher createDispatcher(RpcService rpc, DispatcherId id,
            Collection<ExecutionPlan> jobs, Collection<JobResult> jobResults,
            Collection<AbstractApplication> applications,
            Collection<ApplicationResult> applicationResults, DispatcherBootstrapFactory bootstrap,
            PartialDispatcherServicesWithPersistenceComponents partial) throws Exception {
        var cleanup = CheckpointResourcesCleanupRunnerFactory.INSTANCE;
        var services = DispatcherServices.from(partial, this, cleanup);
        return new StandaloneDispatcher(
                rpc, id, jobs, jobResults, applications, applicationResults, bootstrap, services);
    }

    @Override
    public JobManagerRunner createJobManagerRunner(ExecutionPlan plan, Configuration configuration,
            RpcService rpc, HighAvailabilityServices availability, HeartbeatServices heartbeats,
            JobManagerSharedServices shared, JobManagerJobMetricGroupFactory metrics,
            FatalErrorHandler onFatalError, Collection<FailureEnricher> enrichers,
            JobStatusListener statusListener, long startedAt) throws Exception {
        JobID job = plan.getJobID();
        Preconditions.checkArgument(!plan.isEmpty(), "Job %s has no vertices.", job);
        var settings = JobMasterConfiguration.fromConfiguration(configuration);
        var pools = new PoolServiceFactory(
                PoolFactory.flinks(configuration, plan.getJobType(), plan.isDynamic()), sharing);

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
}
