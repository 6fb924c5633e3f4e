package slotwheel.flink;

import org.apache.flink.runtime.jobgraph.JobType;
import org.apache.flink.runtime.jobmaster.slotpool.SlotPoolService;
import org.apache.flink.runtime.scheduler.SchedulerNG;
import org.apache.flink.runtime.scheduler.adaptive.AdaptiveScheduler;

/** How one kind of job states its needs and carries out its {@link Orders}. */
interface Conduct {
    /** The fewest slots that are of use to a job, and the most. */
    final class Needs {
        final int least;
        final int most;

        Needs(int least, int most) {
            this.least = least;
            this.most = most;
        }
    }

    static Conduct of(JobContext job, SchedulerNG scheduler, SlotPoolService service,
            KernelSlotPool pool, Arbiter arbiter) {
        if (scheduler instanceof AdaptiveScheduler) {
            return new AdaptiveConduct(job, scheduler, pool, arbiter);
        }
        return job.type == JobType.BATCH ? new BatchConduct(job, scheduler, service, pool)
                                         : new FixedConduct(job, scheduler);
    }

    Arbiter.Kind kind();

    /** The one that the JobMaster is to use. */
    SchedulerNG scheduler();

    Needs needs(int demand, int reserved);

    /** How many more slots the scheduler may reserve. */
    int reservable(Orders orders, int reserved);

    /** The alarm brings about another call. */
    void obey(Orders orders, int reserved, Alarm alarm);
}
