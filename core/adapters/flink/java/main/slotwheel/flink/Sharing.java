package slotwheel.flink;

import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.clusterframework.types.ResourceID;
import org.apache.flink.runtime.jobmaster.slotpool.SlotPoolService;
import org.apache.flink.runtime.resourcemanager.ResourceManagerFactory;
import org.apache.flink.runtime.resourcemanager.StandaloneResourceManagerFactory;
import org.apache.flink.runtime.scheduler.SchedulerNG;
import org.apache.flink.util.Preconditions;
import org.apache.flink.util.clock.Clock;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Whether and how a cluster is shared, by its {@code slotwheel.} keys and those of its jobs. */
final class Sharing {
    static final Sharing OFF = new Sharing(null, Map.of());

    private static final Logger LOG = LoggerFactory.getLogger(Sharing.class);
    private static final String PREFIX = "slotwheel.";
    private static final String KEY = PREFIX + "sharing";

    /** Null if the cluster is not shared. */
    private final Arbiter arbiter;
    private final Map<String, String> settings;

    private Sharing(Arbiter arbiter, Map<String, String> settings) {
        this.arbiter = arbiter;
        this.settings = settings;
    }

    /**
     * Adapts the configuration to sharing. Throws an {@link IllegalStateException} if it is wrong.
     */
    static Sharing setUp(Configuration configuration, Clock clock) {
        Map<String, String> settings = settingsIn(configuration);
        String mode = configuration.getString(KEY, "none").trim();
        if (mode.equalsIgnoreCase("none")) {
            warnIfUnused(settings, "The cluster");
            return OFF;
        }
        Preconditions.checkState(
                mode.equalsIgnoreCase("fair"), "%s must be fair or none, not '%s'", KEY, mode);
        Arbiter.warningsAbout(settings).forEach(LOG::warn);
        if (!configuration.contains(Shims.RESOURCE_WAIT_TIMEOUT)) {
            // Or an adaptive job that has had to make way would fail for good.
            configuration.set(Shims.RESOURCE_WAIT_TIMEOUT, Duration.ofDays(36_500));
        }
        return new Sharing(new Arbiter(settings, clock), settings);
    }

    ResourceManagerFactory<ResourceID> resourceManagers() {
        return arbiter == null ? StandaloneResourceManagerFactory.getInstance()
                               : new CountingResourceManagers(arbiter::setCapacity);
    }

    /** Gives nothing unless the cluster is shared. Throws if the job's keys are wrong. */
    Optional<Tenant> admit(
            JobContext job, SchedulerNG scheduler, SlotPoolService service, KernelSlotPool pool) {
        // A job comes with the configuration of the client that sent it, often the cluster's own.
        Map<String, String> own = settingsIn(job.own);
        own.entrySet().removeAll(settings.entrySet());
        if (arbiter == null) {
            warnIfUnused(own, "Job " + job.id);
            return Optional.empty();
        }
        Arbiter.warningsAbout(own).forEach(warning -> LOG.warn("Job {}: {}", job.id, warning));
        for (String key : own.keySet()) {
            if (key.startsWith(PREFIX + "queues.") || key.startsWith(PREFIX + "preemption.")) {
                LOG.warn("Job {} sets {}, which only the cluster can.", job.id, key);
            }
        }
        Map<String, String> terms = new LinkedHashMap<>(settings);
        terms.putAll(own);
        return Optional.of(new Tenant(
                job, arbiter, terms, pool, Conduct.of(job, scheduler, service, pool, arbiter)));
    }

    private static void warnIfUnused(Map<String, String> settings, String owner) {
        if (!settings.isEmpty()) {
            LOG.warn("{} sets {}, to no effect unless the JobManager has {}: fair.", owner,
                    settings.keySet(), KEY);
        }
    }

    private static Map<String, String> settingsIn(Configuration configuration) {
        Map<String, String> settings = new TreeMap<>(configuration.toMap());
        settings.keySet().removeIf(
                key -> key.equals(KEY) || !key.regionMatches(true, 0, PREFIX, 0, PREFIX.length()));
        return settings;
    }
}
