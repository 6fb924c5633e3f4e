package slotwheel.flink;

import java.util.Set;
import java.util.UUID;
import java.util.concurrent.Executor;
import java.util.function.IntConsumer;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ConfigurationUtils;
import org.apache.flink.configuration.RpcOptions;
import org.apache.flink.runtime.blocklist.BlocklistUtils;
import org.apache.flink.runtime.clusterframework.types.ResourceID;
import org.apache.flink.runtime.entrypoint.ClusterInformation;
import org.apache.flink.runtime.heartbeat.HeartbeatServices;
import org.apache.flink.runtime.io.network.partition.ResourceManagerPartitionTrackerImpl;
import org.apache.flink.runtime.metrics.groups.ResourceManagerMetricGroup;
import org.apache.flink.runtime.resourcemanager.ArbitraryWorkerResourceSpecFactory;
import org.apache.flink.runtime.resourcemanager.ResourceManager;
import org.apache.flink.runtime.resourcemanager.ResourceManagerFactory;
import org.apache.flink.runtime.resourcemanager.ResourceManagerRuntimeServices;
import org.apache.flink.runtime.resourcemanager.ResourceManagerRuntimeServicesConfiguration;
import org.apache.flink.runtime.resourcemanager.StandaloneResourceManager;
import org.apache.flink.runtime.resourcemanager.StandaloneResourceManagerFactory;
import org.apache.flink.runtime.resourcemanager.slotmanager.SlotManager;
import org.apache.flink.runtime.rpc.FatalErrorHandler;
import org.apache.flink.runtime.rpc.RpcService;
import org.apache.flink.runtime.security.token.DelegationTokenManager;
import org.apache.flink.util.ConfigurationException;

/** Makes Flink's standalone resource manager, and tells of the number of slots that it knows. */
final class CountingResourceManagers extends ResourceManagerFactory<ResourceID> {
    private static final Set<String> CHANGES =
            Set.of("registerTaskManager", "unregisterTaskManager", "suspend", "close");

    private final IntConsumer listener;

    CountingResourceManagers(IntConsumer listener) {
        this.listener = listener;
    }

    @Override
    protected ResourceManager<ResourceID> createResourceManager(Configuration configuration,
            ResourceID id, RpcService rpc, UUID leader, HeartbeatServices heartbeats,
            DelegationTokenManager tokens, FatalErrorHandler onFatalError,
            ClusterInformation cluster, String webAddress, ResourceManagerMetricGroup metrics,
            ResourceManagerRuntimeServices services, Executor io) {
        return new StandaloneResourceManager(rpc, leader, id, heartbeats, tokens,
                counted(services.getSlotManager()), ResourceManagerPartitionTrackerImpl::new,
                BlocklistUtils.loadBlocklistHandlerFactory(configuration),
                services.getJobLeaderIdService(), cluster, onFatalError, metrics,
                ConfigurationUtils.getStandaloneClusterStartupPeriodTime(configuration),
                Shims.time(configuration.get(RpcOptions.ASK_TIMEOUT_DURATION)), io);
    }

    @Override
    protected ResourceManagerRuntimeServicesConfiguration
    createResourceManagerRuntimeServicesConfiguration(Configuration configuration)
            throws ConfigurationException {
        var unlimited =
                StandaloneResourceManagerFactory.getConfigurationWithoutResourceLimitationIfSet(
                        configuration);
        return ResourceManagerRuntimeServicesConfiguration.fromConfiguration(
                unlimited, ArbitraryWorkerResourceSpecFactory.INSTANCE);
    }

    private SlotManager counted(SlotManager flinks) {
        return Internals.intercept(SlotManager.class, flinks, (method, arguments, original) -> {
            Object result = original.call();
            if (CHANGES.contains(method)) {
                listener.accept(flinks.getNumberRegisteredSlots());
            }
            return result;
        });
    }
}
