package slotwheel.flink;

import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.runtime.concurrent.ComponentMainThreadExecutor;
import org.apache.flink.runtime.jobgraph.JobType;

/** What the adapter needs to know of a job, whatever form its plan has. */
final class JobContext {
    final JobID id;
    final JobType type;
    /** What the job was submitted with. */
    final Configuration own;
    final Configuration cluster;
    final long submittedAt;
    final ComponentMainThreadExecutor mainThread;
    final MetricGroup metrics;

    JobContext(JobID id, JobType type, Configuration own, Configuration cluster, long submittedAt,
            ComponentMainThreadExecutor mainThread, MetricGroup metrics) {
        this.id = id;
        this.type = type;
        this.own = own;
        this.cluster = cluster;
        this.submittedAt = submittedAt;
        this.mainThread = mainThread;
        this.metrics = metrics.addGroup("slotwheel");
    }
}
