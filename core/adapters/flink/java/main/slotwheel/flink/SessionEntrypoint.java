package slotwheel.flink;

import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.dispatcher.runner.DefaultDispatcherRunnerFactory;
import org.apache.flink.runtime.entrypoint.ClusterEntrypointUtils;
import org.apache.flink.runtime.entrypoint.EntrypointClusterConfigurationParserFactory;
import org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint;
import org.apache.flink.runtime.entrypoint.component.DefaultDispatcherResourceManagerComponentFactory;
import org.apache.flink.runtime.rest.SessionRestEndpointFactory;
import org.apache.flink.util.clock.SystemClock;

/** Flink's standalone session cluster, with a dispatcher from the {@link RunnerFactory}. */
@SuppressWarnings("try") // About the close() that it inherits.
final class SessionEntrypoint extends StandaloneSessionClusterEntrypoint {
    private final Sharing sharing;

    private SessionEntrypoint(Configuration configuration, Sharing sharing) {
        super(configuration);
        this.sharing = sharing;
    }

    static Runnable prepare(String[] args) {
        var parser = new EntrypointClusterConfigurationParserFactory();
        var configuration = loadConfiguration(
                ClusterEntrypointUtils.parseParametersOrExit(args, parser, Main.class));
        var entrypoint = new SessionEntrypoint(
                configuration, Sharing.setUp(configuration, SystemClock.getInstance()));
        return () -> runClusterEntrypoint(entrypoint);
    }

    @Override
    protected DefaultDispatcherResourceManagerComponentFactory
    createDispatcherResourceManagerComponentFactory(Configuration configuration) {
        return new DefaultDispatcherResourceManagerComponentFactory(
                DefaultDispatcherRunnerFactory.createSessionRunner(new RunnerFactory(sharing)),
                sharing.resourceManagers(), SessionRestEndpointFactory.INSTANCE);
    }
}
