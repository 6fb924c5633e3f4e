package slotwheel.flink;

import org.apache.flink.client.deployment.application.ApplicationClusterEntryPoint;
import org.apache.flink.client.deployment.application.ApplicationDispatcherLeaderProcessFactoryFactory;
import org.apache.flink.client.program.PackagedProgram;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.container.entrypoint.StandaloneApplicationClusterConfigurationParserFactory;
import org.apache.flink.container.entrypoint.StandaloneApplicationClusterEntryPoint;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.plugin.PluginUtils;
import org.apache.flink.runtime.dispatcher.runner.DefaultDispatcherRunnerFactory;
import org.apache.flink.runtime.entrypoint.ClusterEntrypointUtils;
import org.apache.flink.runtime.entrypoint.component.DefaultDispatcherResourceManagerComponentFactory;
import org.apache.flink.runtime.entrypoint.component.DispatcherResourceManagerComponentFactory;
import org.apache.flink.runtime.entrypoint.parser.ParserResultFactory;
import org.apache.flink.util.clock.SystemClock;

/** Flink's standalone application cluster, with a dispatcher from the {@link RunnerFactory}. */
@SuppressWarnings("try") // About the close() that it inherits.
final class ApplicationEntrypoint extends ApplicationClusterEntryPoint {
    /** It cannot be extended, but it still reads the arguments and finds the program. */
    private static final Class<?> FLINKS = StandaloneApplicationClusterEntryPoint.class;

    private final PackagedProgram program;
    private final Sharing sharing;

    private ApplicationEntrypoint(
            Configuration configuration, PackagedProgram program, Sharing sharing) {
        super(configuration, program, sharing.resourceManagers());
        this.program = program;
        this.sharing = sharing;
    }

    static Runnable prepare(String[] args) throws Exception {
        ParserResultFactory<?> parser =
                new StandaloneApplicationClusterConfigurationParserFactory();
        Object arguments =
                ClusterEntrypointUtils.parseParametersOrExit(args, parser, ApplicationMain.class);
        var configuration = Internals.call(
                FLINKS, "loadConfigurationFromClusterConfig", Configuration.class, arguments);
        var sharing = Sharing.setUp(configuration, SystemClock.getInstance());

        // The program's jars may lie on a file system that needs a plugin and credentials.
        FileSystem.initialize(
                configuration, PluginUtils.createPluginManagerFromRootFolder(configuration));
        PackagedProgram program =
                installSecurityContext(configuration)
                        .runSecured(
                                ()
                                        -> Internals.call(FLINKS, "getPackagedProgram",
                                                PackagedProgram.class, arguments, configuration));
        configureExecution(configuration, program);
        var entrypoint = new ApplicationEntrypoint(configuration, program, sharing);
        return () -> runClusterEntrypoint(entrypoint);
    }

    @Override
    protected boolean supportsReactiveMode() {
        return true;
    }

    @Override
    protected DispatcherResourceManagerComponentFactory
    createDispatcherResourceManagerComponentFactory(Configuration configuration) {
        var leaders = ApplicationDispatcherLeaderProcessFactoryFactory.create(
                configuration, new RunnerFactory(sharing), program);
        return new DefaultDispatcherResourceManagerComponentFactory(
                new DefaultDispatcherRunnerFactory(leaders), sharing.resourceManagers(),
                Shims.APPLICATION_REST);
    }
}
