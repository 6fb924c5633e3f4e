package slotwheel.flink;

import org.apache.flink.api.common.JobStatus;
import org.apache.flink.runtime.scheduler.SchedulerNG;

/** A streaming job under the default scheduler starts whole, and stops whole if it is preempted. */
final class FixedConduct implements Conduct {
    private final Eviction eviction;
    private final SchedulerNG scheduler;
    private int size;

    FixedConduct(JobContext job, SchedulerNG scheduler) {
        this.scheduler = scheduler;
        this.eviction = new Eviction(job, scheduler);
    }

    @Override
    public Arbiter.Kind kind() {
        return Arbiter.Kind.FIXED;
    }

    @Override
    public SchedulerNG scheduler() {
        return scheduler;
    }

    @Override
    public Needs needs(int demand, int reserved) {
        // Demand dips while the job restarts, and it must not lose its place for that.
        size = scheduler.requestJobStatus() == JobStatus.RESTARTING ? Math.max(size, demand)
                                                                    : demand;
        return new Needs(size, size);
    }

    @Override
    public int reservable(Orders orders, int reserved) {
        return orders.usable > 0 ? Ration.ALL : 0;
    }

    @Override
    public void obey(Orders orders, int reserved, Alarm alarm) {
        eviction.follow(orders, reserved, alarm);
    }
}
