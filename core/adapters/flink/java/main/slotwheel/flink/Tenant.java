package slotwheel.flink;

import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.flink.runtime.scheduler.SchedulerNG;
import org.apache.flink.util.FlinkException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A job of a shared cluster. It reports to the {@link Arbiter} and obeys, on the job's main
 * thread.
 */
final class Tenant {
    private static final Logger LOG = LoggerFactory.getLogger(Tenant.class);
    /** The arbiter has no thread, and its own timers run only when it hears from a job. */
    private static final long LONGEST_SILENCE_MILLIS = 5000;

    private final JobContext job;
    private final Arbiter arbiter;
    private final KernelSlotPool pool;
    private final Conduct conduct;
    private final long number;
    /** It is set until the start and after the stop too, when the main thread takes no work. */
    private final AtomicBoolean isTurnQueued = new AtomicBoolean(true);
    private final Alarm alarm;
    /** The metrics read it from another thread. */
    private volatile Orders orders = Orders.NONE;
    private boolean isStopped;

    Tenant(JobContext job, Arbiter arbiter, Map<String, String> terms, KernelSlotPool pool,
            Conduct conduct) {
        this.job = job;
        this.arbiter = arbiter;
        this.pool = pool;
        this.conduct = conduct;
        this.alarm = new Alarm(job.mainThread, this::queueTurn);
        pool.ration().begin(this::queueTurn);
        job.metrics.gauge("share", () -> orders.share);
        job.metrics.gauge("preemptedSlots", () -> orders.preempted);
        this.number = arbiter.join(job.submittedAt, conduct.kind(), terms, this::queueTurn);
    }

    SchedulerNG scheduler() {
        return conduct.scheduler();
    }

    void start() {
        job.mainThread.execute(this::takeTurn);
    }

    void stop() {
        if (!isStopped) {
            isStopped = true;
            isTurnQueued.set(true);
            alarm.cancel();
            arbiter.leave(number);
        }
    }

    /**
     * A scheduler changes its demand slot by slot, so it is reported once the scheduler is
     * through.
     */
    private void queueTurn() {
        if (!isTurnQueued.getAndSet(true)) {
            job.mainThread.execute(this::takeTurn);
        }
    }

    private void takeTurn() {
        if (isStopped) {
            return;
        }
        isTurnQueued.set(false);
        alarm.setBy(LONGEST_SILENCE_MILLIS);
        int held = pool.getAllSlotsInformation().size();
        int reserved = held - (int) pool.total(Kernel.FREE);
        Conduct.Needs needs = conduct.needs(pool.demand(), reserved);
        Orders before = orders;
        orders = arbiter.report(
                number, needs.least, needs.most, held, reserved, pool.ration().takeFreed());
        if (orders.share != before.share) {
            LOG.info("The share of job {} is {} of the {} slots that it can use.", job.id,
                    orders.share, needs.most);
        }
        if (orders.millisToDeadline != Kernel.NONE) {
            alarm.setBy(Math.min(orders.millisToDeadline, LONGEST_SILENCE_MILLIS));
        }

        // The resource manager must hear first, or it would hand a returned slot straight back.
        boolean wasBarred = pool.ration().reservable() == 0;
        if (pool.ration().set(orders.permits, conduct.reservable(orders, reserved))) {
            pool.announcer().announceNow(pool.getResourceRequirements());
        }
        giveBack(pool.someFreeSlots(orders.toReturn), "Another job is waiting for the slot.");
        conduct.obey(orders, reserved, alarm);
        if (conduct.kind() == Arbiter.Kind.BATCH || wasBarred) {
            useFreeSlots();
        }
    }

    /**
     * The scheduler has not heard of slots that fell free or came while it could not reserve them.
     */
    private void useFreeSlots() {
        if (isShortOfSlots()) {
            pool.notifyFree(pool.someFreeSlots(Integer.MAX_VALUE));
        }
        // Those that are left fit none of its tasks, and take up its permits.
        if (conduct.kind() == Arbiter.Kind.BATCH && isShortOfSlots()) {
            giveBack(pool.someFreeSlots(pool.ration().reservable()),
                    "The job needs a slot of another size.");
        }
    }

    private boolean isShortOfSlots() {
        return pool.ration().reservable() > 0
                && pool.demand() > pool.total(Kernel.HELD) - pool.total(Kernel.FREE);
    }

    private void giveBack(List<Slot> free, String why) {
        if (!free.isEmpty()) {
            var cause = new FlinkException(why);
            free.forEach(slot -> pool.releaseSlot(slot.getAllocationId(), cause));
        }
    }
}
