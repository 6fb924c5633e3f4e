package slotwheel.flink;

import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.checkpoint.CheckpointMetrics;
import org.apache.flink.runtime.checkpoint.OperatorSubtaskState;
import org.apache.flink.runtime.checkpoint.TaskStateSnapshot;
import org.apache.flink.runtime.clusterframework.types.AllocationID;
import org.apache.flink.runtime.clusterframework.types.ResourceID;
import org.apache.flink.runtime.deployment.TaskDeploymentDescriptor;
import org.apache.flink.runtime.dispatcher.DispatcherFactory;
import org.apache.flink.runtime.dispatcher.SessionDispatcherFactory;
import org.apache.flink.runtime.dispatcher.runner.DefaultDispatcherRunnerFactory;
import org.apache.flink.runtime.entrypoint.component.DefaultDispatcherResourceManagerComponentFactory;
import org.apache.flink.runtime.entrypoint.component.DispatcherResourceManagerComponentFactory;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.executiongraph.ExecutionAttemptID;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.JobType;
import org.apache.flink.runtime.jobgraph.JobVertex;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.runtime.jobgraph.tasks.AbstractInvokable;
import org.apache.flink.runtime.jobgraph.tasks.CheckpointCoordinatorConfiguration;
import org.apache.flink.runtime.jobgraph.tasks.JobCheckpointingSettings;
import org.apache.flink.runtime.jobmanager.scheduler.SlotSharingGroup;
import org.apache.flink.runtime.jobmaster.JobMaster;
import org.apache.flink.runtime.jobmaster.JobMasterGateway;
import org.apache.flink.runtime.jobmaster.TaskManagerRegistrationInformation;
import org.apache.flink.runtime.messages.Acknowledge;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.runtime.resourcemanager.StandaloneResourceManagerFactory;
import org.apache.flink.runtime.rest.SessionRestEndpointFactory;
import org.apache.flink.runtime.rpc.RpcService;
import org.apache.flink.runtime.scheduler.strategy.ExecutionVertexID;
import org.apache.flink.runtime.state.OperatorStateHandle;
import org.apache.flink.runtime.state.OperatorStreamStateHandle;
import org.apache.flink.runtime.state.memory.ByteStreamStateHandle;
import org.apache.flink.runtime.taskexecutor.TaskExecutorGateway;
import org.apache.flink.runtime.taskmanager.TaskExecutionState;
import org.apache.flink.runtime.taskmanager.UnresolvedTaskManagerLocation;

/**
 * A streaming job of two vertices under a real JobMaster in this JVM. Stand-ins for the
 * TaskManagers answer at once, and run nothing.
 */
final class StandInJob implements AutoCloseable {
    private static final int SLOTS_PER_WORKER = 8;
    private static final String ADDRESS = "stand-in/";

    private record Place(AllocationID slot, String worker) {}

    private final int slots;
    private final JobGraph graph;
    private final MiniCluster cluster;
    private final CompletableFuture<JobMasterGateway> master = new CompletableFuture<>();
    private final Map<ExecutionVertexID, ExecutionAttemptID> attempts = new ConcurrentHashMap<>();
    private final Map<ExecutionVertexID, Place> places = new ConcurrentHashMap<>();
    private volatile CountDownLatch notRunning;

    /** Returns once all tasks run. */
    StandInJob(boolean isOurs, int slots, Map<String, String> settings) throws Exception {
        this.slots = slots;
        graph = graph(slots);
        notRunning = new CountDownLatch(2 * slots);
        cluster =
                cluster(isOurs ? new RunnerFactory(Sharing.OFF) : SessionDispatcherFactory.INSTANCE,
                        settings);
        cluster.start();
        cluster.submitJob(graph).get();
        Expect.eventually(
                "the job", () -> cluster.getJobStatus(graph.getJobID()).get() == JobStatus.RUNNING);
        for (int worker = 0; worker * SLOTS_PER_WORKER < slots; worker++) {
            offerSlots(ADDRESS + worker);
        }
        awaitRunning();
    }

    /** Gives the first vertex state, so that its tasks prefer the workers that they ran on. */
    void checkpoint() throws Exception {
        cluster.triggerCheckpoint(graph.getJobID()).get();
    }

    /** Fails one task, and returns when the JobMaster has heard that all run again. */
    void restart() throws Exception {
        notRunning = new CountDownLatch(2 * slots);
        var failure = new TaskExecutionState(
                attempts.values().iterator().next(), ExecutionState.FAILED, Fixtures.CAUSE);
        master.get().updateTaskExecutionState(failure);
        awaitRunning();
    }

    /** The slot of each task, or else its worker. */
    Map<ExecutionVertexID, Object> places(boolean bySlot) {
        Map<ExecutionVertexID, Object> found = new HashMap<>();
        places.forEach((task, place) -> found.put(task, bySlot ? place.slot() : place.worker()));
        return found;
    }

    @Override
    public void close() {
        cluster.closeAsync().join();
    }

    private void awaitRunning() throws InterruptedException {
        Expect.that(notRunning.await(2 * Expect.PATIENCE.toSeconds(), TimeUnit.SECONDS),
                "gave up waiting for the tasks");
    }

    private static JobGraph graph(int slots) {
        var group = new SlotSharingGroup();
        JobVertex[] vertices = {new JobVertex("source"), new JobVertex("sink")};
        for (JobVertex vertex : vertices) {
            vertex.setInvokableClass(AbstractInvokable.class);
            vertex.setParallelism(slots);
            vertex.setSlotSharingGroup(group);
        }
        TestShims.connect(vertices[0], vertices[1]);
        var graph = new JobGraph(new JobID(), "wide", vertices);
        graph.setJobType(JobType.STREAMING);
        long day = Duration.ofDays(1).toMillis();
        var checkpoints = CheckpointCoordinatorConfiguration.builder()
                                  .setCheckpointInterval(day)
                                  .setMinPauseBetweenCheckpoints(day)
                                  .setCheckpointTimeout(day)
                                  .build();
        graph.setSnapshotSettings(new JobCheckpointingSettings(checkpoints, null));
        return graph;
    }

    @SuppressWarnings("try") // About the close() that the cluster inherits.
    private MiniCluster cluster(DispatcherFactory dispatchers, Map<String, String> settings) {
        var configuration = Configuration.fromMap(settings);
        Map.of("rest.bind-port", "0", "rest.bind-address", "127.0.0.1", "jobmanager.bind-host",
                   "127.0.0.1", "restart-strategy.type", "fixed-delay",
                   "restart-strategy.fixed-delay.attempts", "100",
                   "restart-strategy.fixed-delay.delay", "0 s",
                   "jobmanager.retrieve-taskmanager-hostname", "false")
                .forEach(configuration::setString);
        // Stock Flink's main thread is busy for a long time.
        Stream.of("pekko.ask.timeout", "heartbeat.timeout", "slot.request.timeout",
                      "slot.idle.timeout")
                .forEach(key -> configuration.setString(key, "1 h"));
        var intercepted = Internals.intercept(
                DispatcherFactory.class, dispatchers, (method, arguments, original) -> {
                    arguments[0] = withStandIns((RpcService) arguments[0]);
                    return original.call();
                });
        return new MiniCluster(new MiniClusterConfiguration.Builder()
                        .setConfiguration(configuration)
                        .setNumTaskManagers(0)
                        .build()) {
            @Override
            protected DispatcherResourceManagerComponentFactory
            createDispatcherResourceManagerComponentFactory() {
                return new DefaultDispatcherResourceManagerComponentFactory(
                        DefaultDispatcherRunnerFactory.createSessionRunner(intercepted),
                        StandaloneResourceManagerFactory.getInstance(),
                        SessionRestEndpointFactory.INSTANCE);
            }
        };
    }

    private RpcService withStandIns(RpcService rpc) {
        return Internals.intercept(RpcService.class, rpc, (method, arguments, original) -> {
            if (method.equals("connect") && arguments[0] instanceof String address
                    && address.startsWith(ADDRESS)) {
                return CompletableFuture.completedFuture(Fixtures.standIn(TaskExecutorGateway.class,
                        (call, values) -> answer(address, call, values)));
            }
            Object result = original.call();
            if (method.equals("startServer") && arguments[0] instanceof JobMaster) {
                master.complete((JobMasterGateway) result);
            }
            return result;
        });
    }

    private void offerSlots(String worker) throws Exception {
        var location =
                new UnresolvedTaskManagerLocation(new ResourceID(worker), "127.0.0.1", 1, worker);
        var timeout = Shims.time(Expect.PATIENCE);
        master.get()
                .registerTaskManager(graph.getJobID(),
                        TaskManagerRegistrationInformation.create(
                                worker, location, UUID.randomUUID()),
                        timeout)
                .get();
        master.get()
                .offerSlots(location.getResourceID(), Fixtures.offers(SLOTS_PER_WORKER), timeout)
                .get();
    }

    private Object answer(String worker, String call, Object[] arguments) {
        switch (call) {
            case "getAddress", "getHostname", "toString" -> {
                return worker;
            }
            case "submitTask" -> run((TaskDeploymentDescriptor) arguments[0], worker);
            case "cancelTask" -> tell((ExecutionAttemptID) arguments[0], ExecutionState.CANCELED);
            case "triggerCheckpoint" ->
                acknowledge((ExecutionAttemptID) arguments[0], (Long) arguments[1]);
            default -> {
            }
        }
        return CompletableFuture.completedFuture(Acknowledge.get());
    }

    private void run(TaskDeploymentDescriptor task, String worker) {
        ExecutionAttemptID attempt = task.getExecutionAttemptId();
        attempts.put(attempt.getExecutionVertexId(), attempt);
        places.put(attempt.getExecutionVertexId(), new Place(task.getAllocationId(), worker));
        tell(attempt, ExecutionState.INITIALIZING);
        tell(attempt, ExecutionState.RUNNING).thenRun(notRunning::countDown);
    }

    private CompletableFuture<?> tell(ExecutionAttemptID attempt, ExecutionState state) {
        return master.join().updateTaskExecutionState(new TaskExecutionState(attempt, state));
    }

    /** Only sources are triggered, so each answers for the sink beside it too. */
    private void acknowledge(ExecutionAttemptID source, long checkpoint) {
        for (JobVertex vertex : graph.getVertices()) {
            var state = new TaskStateSnapshot();
            var layout = Map.of("state",
                    new OperatorStateHandle.StateMetaInfo(
                            new long[] {0}, OperatorStateHandle.Mode.SPLIT_DISTRIBUTE));
            var handle = new OperatorStreamStateHandle(
                    layout, new ByteStreamStateHandle(UUID.randomUUID().toString(), new byte[1]));
            if (vertex.isInputVertex()) {
                state.putSubtaskStateByOperatorID(OperatorID.fromJobVertexID(vertex.getID()),
                        OperatorSubtaskState.builder().setManagedOperatorState(handle).build());
            }
            var attempt =
                    attempts.get(new ExecutionVertexID(vertex.getID(), source.getSubtaskIndex()));
            master.join().acknowledgeCheckpoint(graph.getJobID(), attempt, checkpoint,
                    new CheckpointMetrics(), TaskStateSnapshot.serializeTaskStateSnapshot(state));
        }
    }
}
