package slotwheel.flink;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.apache.flink.runtime.clusterframework.types.ResourceID;
import org.apache.flink.runtime.jobmaster.slotpool.SlotPoolService;
import org.apache.flink.runtime.scheduler.SchedulerNG;
import org.apache.flink.runtime.scheduler.adaptivebatch.AdaptiveBatchScheduler;

/** A batch job starts no task beyond its permits, and a task that is preempted runs again. */
final class BatchConduct implements Conduct {
    private final SchedulerNG scheduler;
    private final SlotPoolService service;
    private final KernelSlotPool pool;
    private final Excuses excuses;
    /** The most slots that one pipelined region has asked for since no request was waiting. */
    private int largestRegion;

    BatchConduct(
            JobContext job, SchedulerNG scheduler, SlotPoolService service, KernelSlotPool pool) {
        this.scheduler = scheduler;
        this.service = service;
        this.pool = pool;
        this.excuses = new Excuses(job, scheduler);
        // That one has no such regions. It asks for several slots at once only to speculate.
        if (!(scheduler instanceof AdaptiveBatchScheduler)) {
            SlotPicker.wrapProvider(scheduler, provider -> new SlotProvider(provider, requests -> {
                largestRegion = Math.max(largestRegion, requests.size());
                return List.of(requests);
            }));
        }
    }

    @Override
    public Arbiter.Kind kind() {
        return Arbiter.Kind.BATCH;
    }

    @Override
    public SchedulerNG scheduler() {
        return scheduler;
    }

    @Override
    public Needs needs(int demand, int reserved) {
        if (demand <= reserved) {
            largestRegion = 0;
        }
        return new Needs(largestRegion > 1 ? Math.min(largestRegion, demand) : 0, demand);
    }

    @Override
    public int reservable(Orders orders, int reserved) {
        return Math.max(0, orders.usable - reserved);
    }

    @Override
    public void obey(Orders orders, int reserved, Alarm alarm) {
        excuses.note(orders);
        if (orders.overdue == 0) {
            return;
        }
        // The youngest tasks lose least. One that fails may take others with it.
        List<Slot> busy = new ArrayList<>(pool.getAllSlotsInformation());
        busy.removeIf(slot -> pool.containsFreeSlot(slot.getAllocationId()));
        busy.sort(Comparator.comparingLong(Slot::reservation).reversed());
        for (Slot slot : busy.subList(0, Math.min(orders.overdue, busy.size()))) {
            ResourceID worker = slot.getTaskManagerLocation().getResourceID();
            service.failAllocation(worker, slot.getAllocationId(), new Excuses.Preempted());
        }
    }
}
