package slotwheel.flink;

import java.util.Collection;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.application.AbstractApplication;
import org.apache.flink.runtime.dispatcher.Dispatcher;
import org.apache.flink.runtime.dispatcher.DispatcherBootstrapFactory;
import org.apache.flink.runtime.dispatcher.DispatcherId;
import org.apache.flink.runtime.dispatcher.DispatcherServices;
import org.apache.flink.runtime.dispatcher.PartialDispatcherServicesWithPersistenceComponents;
import org.apache.flink.runtime.dispatcher.StandaloneDispatcher;
import org.apache.flink.runtime.dispatcher.cleanup.CheckpointResourcesCleanupRunnerFactory;
import org.apache.flink.runtime.dispatcher.runner.DefaultDispatcherRunnerFactory;
import org.apache.flink.runtime.entrypoint.ClusterEntrypointUtils;
import org.apache.flink.runtime.entrypoint.EntrypointClusterConfigurationParserFactory;
import org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint;
import org.apache.flink.runtime.entrypoint.component.DefaultDispatcherResourceManagerComponentFactory;
import org.apache.flink.runtime.highavailability.ApplicationResult;
import org.apache.flink.runtime.jobmaster.JobResult;
import org.apache.flink.runtime.resourcemanager.StandaloneResourceManagerFactory;
import org.apache.flink.runtime.rest.SessionRestEndpointFactory;
import org.apache.flink.runtime.rpc.RpcService;
import org.apache.flink.runtime.util.EnvironmentInformation;
import org.apache.flink.runtime.util.JvmShutdownSafeguard;
import org.apache.flink.runtime.util.SignalHandler;
import org.apache.flink.streaming.api.graph.ExecutionPlan;

/** Flink's standalone session cluster, with a dispatcher that uses the {@link RunnerFactory}. */
@SuppressWarnings("try") // About the close() that it inherits.
final class SessionEntrypoint extends StandaloneSessionClusterEntrypoint {
    private SessionEntrypoint(Configuration configuration) {
        super(configuration);
    }

    static void run(String[] args) {
        EnvironmentInformation.logEnvironmentInfo(LOG, "JobManager on slotwheel", args);
        SignalHandler.register(LOG);
        JvmShutdownSafeguard.installAsShutdownHook(LOG);
        var parser = new EntrypointClusterConfigurationParserFactory();
        var arguments = ClusterEntrypointUtils.parseParametersOrExit(args, parser, Main.class);
        runClusterEntrypoint(new SessionEntrypoint(loadConfiguration(arguments)));
    }

    @Override
    protected DefaultDispatcherResourceManagerComponentFactory
    createDispatcherResourceManagerComponentFactory(Configuration configuration) {
        return new DefaultDispatcherResourceManagerComponentFactory(
                DefaultDispatcherRunnerFactory.createSessionRunner(SessionEntrypoint::dispatcher),
                StandaloneResourceManagerFactory.getInstance(),
                SessionRestEndpointFactory.INSTANCE);
    }

    private static Dispatcher dispatcher(RpcService rpc, DispatcherId id,
            Collection<ExecutionPlan> jobs, Collection<JobResult> jobResults,
            Collection<AbstractApplication> applications,
            Collection<ApplicationResult> applicationResults, DispatcherBootstrapFactory bootstrap,
            PartialDispatcherServicesWithPersistenceComponents partial) throws Exception {
        var cleanup = CheckpointResourcesCleanupRunnerFactory.INSTANCE;
        var services = DispatcherServices.from(partial, new RunnerFactory(), cleanup);
        return new StandaloneDispatcher(
                rpc, id, jobs, jobResults, applications, applicationResults, bootstrap, services);
    }
}
