package slotwheel.flink;

import org.apache.flink.runtime.clusterframework.types.AllocationID;
import org.apache.flink.runtime.clusterframework.types.ResourceProfile;
import org.apache.flink.runtime.jobmanager.slots.TaskManagerGateway;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlot;
import org.apache.flink.runtime.taskexecutor.slot.SlotOffer;
import org.apache.flink.runtime.taskmanager.TaskManagerLocation;

/** What Flink's schedulers hold of a slot. Whether it is free, only the kernel knows. */
final class Slot implements PhysicalSlot {
    private final AllocationID id;
    private final int index;
    private final ResourceProfile profile;
    private final TaskManagerLocation worker;
    private final TaskManagerGateway gateway;
    private Payload payload;
    private long reservation;

    Slot(SlotOffer offer, TaskManagerLocation worker, TaskManagerGateway gateway) {
        this.id = offer.getAllocationId();
        this.index = offer.getSlotIndex();
        this.profile = offer.getResourceProfile();
        this.worker = worker;
        this.gateway = gateway;
    }

    @Override
    public AllocationID getAllocationId() {
        return id;
    }

    @Override
    public int getPhysicalSlotNumber() {
        return index;
    }

    @Override
    public ResourceProfile getResourceProfile() {
        return profile;
    }

    @Override
    public TaskManagerLocation getTaskManagerLocation() {
        return worker;
    }

    @Override
    public TaskManagerGateway getTaskManagerGateway() {
        return gateway;
    }

    @Override
    public boolean willBeOccupiedIndefinitely() {
        return payload != null && payload.willOccupySlotIndefinitely();
    }

    @Override
    public boolean tryAssignPayload(Payload candidate) {
        if (payload != null) {
            return false;
        }
        payload = candidate;
        return true;
    }

    /** Later reservations have higher numbers. */
    long reservation() {
        return reservation;
    }

    void setReservation(long number) {
        reservation = number;
    }

    /** Fails whatever still runs in the slot. */
    void releasePayload(Throwable cause) {
        if (payload != null) {
            payload.release(cause);
            payload = null;
        }
    }

    @Override
    public String toString() {
        return "slot " + id + " (" + index + " of " + worker + ")";
    }
}
