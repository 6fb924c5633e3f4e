package slotwheel.flink;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.apache.flink.api.common.JobID;
import org.apache.flink.runtime.clusterframework.types.AllocationID;
import org.apache.flink.runtime.clusterframework.types.ResourceID;
import org.apache.flink.runtime.concurrent.ComponentMainThreadExecutor;
import org.apache.flink.runtime.jobmanager.slots.TaskManagerGateway;
import org.apache.flink.runtime.jobmaster.AllocatedSlotInfo;
import org.apache.flink.runtime.jobmaster.AllocatedSlotReport;
import org.apache.flink.runtime.jobmaster.slotpool.SlotPoolService;
import org.apache.flink.runtime.resourcemanager.ResourceManagerGateway;
import org.apache.flink.runtime.scheduler.SchedulerNG;
import org.apache.flink.runtime.slots.ResourceRequirement;
import org.apache.flink.runtime.taskexecutor.slot.SlotOffer;
import org.apache.flink.runtime.taskmanager.TaskManagerLocation;

/**
 * Flink's slot pool service, with the pool's tick and native memory tied to its life. The two calls
 * that would walk all slots on account of one worker go straight to the pool.
 */
final class PoolService implements Shims.Service {
    private final JobID job;
    private final SlotPoolService flinks;
    private final KernelSlotPool pool;
    private ExpiryTick tick;
    /** Null unless the cluster is shared. */
    private Tenant tenant;

    PoolService(JobID job, SlotPoolService flinks, KernelSlotPool pool) {
        this.job = job;
        this.flinks = flinks;
        this.pool = pool;
    }

    /** Has Flink make the job's scheduler, and gives the one that the JobMaster is to use. */
    SchedulerNG adopt(JobContext context, Sharing sharing, Callable<SchedulerNG> flinksScheduler)
            throws Exception {
        try {
            runOn(context.mainThread);
            SchedulerNG scheduler = flinksScheduler.call();
            SlotPicker.install(scheduler, pool, context);
            context.metrics.gauge("heldSlots", () -> pool.total(Kernel.HELD));
            context.metrics.gauge("idleSlots", () -> pool.total(Kernel.FREE));
            context.metrics.gauge("expiredSlots", () -> pool.total(Kernel.EXPIRED));
            tenant = sharing.admit(context, scheduler, flinks, pool).orElse(null);
            return RunningReports.install(tenant == null ? scheduler : tenant.scheduler(), context);
        } catch (Exception | Error e) {
            // The JobMaster's constructor fails with this, so nothing else will close the service.
            pool.close();
            throw e;
        }
    }

    /** This comes before the start. */
    void runOn(ComponentMainThreadExecutor mainThread) {
        tick = new ExpiryTick(pool, mainThread);
    }

    @Override
    public SlotPoolService flinks() {
        return flinks;
    }

    @Override
    public void onStart() {
        tick.run();
        if (tenant != null) {
            tenant.start();
        }
    }

    @Override
    public void close() {
        try (pool) {
            tick.stop();
            if (tenant != null) {
                tenant.stop();
            }
            flinks.close();
        }
    }

    @Override
    public AllocatedSlotReport createAllocatedSlotReport(ResourceID worker) {
        List<AllocatedSlotInfo> slots = new ArrayList<>();
        for (Slot slot : pool.slotsOf(worker)) {
            slots.add(new AllocatedSlotInfo(slot.getPhysicalSlotNumber(), slot.getAllocationId()));
        }
        return new AllocatedSlotReport(job, slots);
    }

    @Override
    public void releaseFreeSlotsOnTaskManager(ResourceID worker, Exception cause) {
        for (Slot slot : pool.slotsOf(worker)) {
            if (pool.containsFreeSlot(slot.getAllocationId())) {
                pool.releaseSlot(slot.getAllocationId(), cause);
            }
        }
    }

    @Override
    public <T> Optional<T> castInto(Class<T> type) {
        return flinks.castInto(type);
    }

    @Override
    public Collection<SlotOffer> offerSlots(
            TaskManagerLocation worker, TaskManagerGateway gateway, Collection<SlotOffer> offers) {
        return flinks.offerSlots(worker, gateway, offers);
    }

    @Override
    public Optional<ResourceID> failAllocation(
            ResourceID worker, AllocationID id, Exception cause) {
        return flinks.failAllocation(worker, id, cause);
    }

    @Override
    public boolean registerTaskManager(ResourceID worker) {
        return flinks.registerTaskManager(worker);
    }

    @Override
    public boolean releaseTaskManager(ResourceID worker, Exception cause) {
        return flinks.releaseTaskManager(worker, cause);
    }

    @Override
    public void connectToResourceManager(ResourceManagerGateway gateway) {
        flinks.connectToResourceManager(gateway);
    }

    @Override
    public void disconnectResourceManager() {
        flinks.disconnectResourceManager();
    }

    @Override
    public void notifyNotEnoughResourcesAvailable(Collection<ResourceRequirement> acquired) {
        // In a shared cluster this only means that a slot is still on its way back from another
        // job.
        if (tenant == null) {
            flinks.notifyNotEnoughResourcesAvailable(acquired);
        }
    }
}
