package slotwheel.flink;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import org.apache.flink.api.common.JobID;
import org.apache.flink.runtime.clusterframework.types.AllocationID;
import org.apache.flink.runtime.clusterframework.types.ResourceID;
import org.apache.flink.runtime.concurrent.ComponentMainThreadExecutor;
import org.apache.flink.runtime.jobmanager.slots.TaskManagerGateway;
import org.apache.flink.runtime.jobmaster.AllocatedSlotInfo;
import org.apache.flink.runtime.jobmaster.AllocatedSlotReport;
import org.apache.flink.runtime.jobmaster.JobMasterId;
import org.apache.flink.runtime.jobmaster.slotpool.SlotPoolService;
import org.apache.flink.runtime.resourcemanager.ResourceManagerGateway;
import org.apache.flink.runtime.slots.ResourceRequirement;
import org.apache.flink.runtime.taskexecutor.slot.SlotOffer;
import org.apache.flink.runtime.taskmanager.TaskManagerLocation;

/**
 * Flink's slot pool service, with the pool's tick and native memory tied to its life. The two calls
 * that would walk all slots on account of one worker go straight to the pool.
 */
final class PoolService implements SlotPoolService {
    private final JobID job;
    private final SlotPoolService flinks;
    private final KernelSlotPool pool;
    private final ExpiryTick tick;

    PoolService(JobID job, SlotPoolService flinks, KernelSlotPool pool,
            ComponentMainThreadExecutor mainThread) {
        this.job = job;
        this.flinks = flinks;
        this.pool = pool;
        this.tick = new ExpiryTick(pool, mainThread);
    }

    @Override
    public void start(JobMasterId leader, String address) throws Exception {
        flinks.start(leader, address);
        tick.run();
    }

    @Override
    public void close() {
        try {
            flinks.close();
        } finally {
            closePool();
        }
    }

    void closePool() {
        tick.stop();
        pool.close();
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
        flinks.notifyNotEnoughResourcesAvailable(acquired);
    }
}
