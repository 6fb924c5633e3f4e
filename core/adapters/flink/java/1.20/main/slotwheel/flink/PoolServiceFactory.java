package slotwheel.flink;

import java.util.Collection;
import java.util.concurrent.Executor;
import java.util.concurrent.ScheduledExecutorService;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.time.Time;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.JobManagerOptions;
import org.apache.flink.core.failure.FailureEnricher;
import org.apache.flink.runtime.blob.BlobWriter;
import org.apache.flink.runtime.blocklist.BlocklistOperations;
import org.apache.flink.runtime.checkpoint.CheckpointRecoveryFactory;
import org.apache.flink.runtime.concurrent.ComponentMainThreadExecutor;
import org.apache.flink.runtime.executiongraph.JobStatusListener;
import org.apache.flink.runtime.io.network.partition.JobMasterPartitionTracker;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobmaster.ExecutionDeploymentTracker;
import org.apache.flink.runtime.jobmaster.SlotPoolServiceSchedulerFactory;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPoolFactory;
import org.apache.flink.runtime.jobmaster.slotpool.SlotPoolService;
import org.apache.flink.runtime.metrics.groups.JobManagerJobMetricGroup;
import org.apache.flink.runtime.rpc.FatalErrorHandler;
import org.apache.flink.runtime.scheduler.SchedulerNG;
import org.apache.flink.runtime.shuffle.ShuffleMaster;
import org.apache.flink.util.clock.SystemClock;
import org.slf4j.Logger;

/** Has Flink build its own slot pool service and scheduler, around a {@link KernelSlotPool}. */
@SuppressWarnings("deprecation") // Its interface takes Time.
final class PoolServiceFactory implements SlotPoolServiceSchedulerFactory {
    private final SlotPoolServiceSchedulerFactory flinks;
    private final Sharing sharing;

    PoolServiceFactory(SlotPoolServiceSchedulerFactory flinks, Sharing sharing) {
        this.flinks = flinks;
        this.sharing = sharing;
    }

    @Override
    public SlotPoolService createSlotPoolService(JobID job, DeclarativeSlotPoolFactory replaced) {
        var pools = new PoolFactory(replaced, SystemClock.getInstance());
        var service = flinks.createSlotPoolService(job, pools);
        return new PoolService(job, service, pools.created());
    }

    @Override
    public JobManagerOptions.SchedulerType getSchedulerType() {
        return flinks.getSchedulerType();
    }

    @Override
    public SchedulerNG createScheduler(Logger log, JobGraph plan, Executor io,
            Configuration configuration, SlotPoolService service, ScheduledExecutorService futures,
            ClassLoader userCode, CheckpointRecoveryFactory checkpoints, Time rpcTimeout,
            BlobWriter blobs, JobManagerJobMetricGroup metrics, Time requestTimeout,
            ShuffleMaster<?> shuffle, JobMasterPartitionTracker partitions,
            ExecutionDeploymentTracker deployments, long startedAt,
            ComponentMainThreadExecutor mainThread, FatalErrorHandler onFatalError,
            JobStatusListener statusListener, Collection<FailureEnricher> enrichers,
            BlocklistOperations blocklist) throws Exception {
        var job = new JobContext(plan.getJobID(), plan.getJobType(), plan.getJobConfiguration(),
                configuration, startedAt, mainThread, metrics);
        return ((PoolService) service)
                .adopt(job, sharing,
                        ()
                                -> flinks.createScheduler(log, plan, io, configuration, service,
                                        futures, userCode, checkpoints, rpcTimeout, blobs, metrics,
                                        requestTimeout, shuffle, partitions, deployments, startedAt,
                                        mainThread, onFatalError, statusListener, enrichers,
                                        blocklist));
    }
}
