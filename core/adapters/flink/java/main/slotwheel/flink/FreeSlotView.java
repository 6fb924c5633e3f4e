package slotwheel.flink;

import java.util.AbstractSet;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.Set;
import java.util.function.Predicate;
import org.apache.flink.runtime.clusterframework.types.AllocationID;
import org.apache.flink.runtime.clusterframework.types.ResourceID;
import org.apache.flink.runtime.jobmaster.SlotInfo;
import org.apache.flink.runtime.jobmaster.slotpool.AllocatedSlotPool;
import org.apache.flink.util.Preconditions;

/**
 * The free slots, read from the kernel only as far as they are looked at. Flink's own tracker is a
 * copy. This one is live, which comes to the same for a scheduler that takes one for each decision.
 */
final class FreeSlotView implements Shims.Tracker {
    private static final int LARGEST_BATCH = 4096;

    private final Kernel kernel;
    private final SlotDirectory slots;
    /** What the views that this one derives from hide, or null. */
    private final Predicate<AllocationID> inherited;
    private final Set<AllocationID> taken = new HashSet<>();
    /** A strategy asks about each slot just after iterating to it. */
    private Slot latest;

    FreeSlotView(Kernel kernel, SlotDirectory slots, Predicate<AllocationID> inherited) {
        this.kernel = kernel;
        this.slots = slots;
        this.inherited = inherited;
    }

    @Override
    public Set<AllocationID> getAvailableSlots() {
        return new Ids();
    }

    @Override
    public SlotInfo getSlotInfo(AllocationID id) {
        if (latest != null && latest.getAllocationId() == id) {
            return latest;
        }
        int handle = kernel.handle(id);
        Preconditions.checkState(handle != Kernel.NONE, "Slot %s is not in the pool.", id);
        return slots.get(handle);
    }

    @Override
    public List<Slot> list() {
        return first(Integer.MAX_VALUE);
    }

    List<Slot> first(int count) {
        List<Slot> free = new ArrayList<>();
        for (var ids = new Cursor(); free.size() < count&& ids.hasNext();) {
            free.add(ids.nextSlot());
        }
        return free;
    }

    @Override
    public Collection<AllocatedSlotPool.FreeSlotInfo> getFreeSlotsWithIdleSinceInformation() {
        List<AllocatedSlotPool.FreeSlotInfo> free = new ArrayList<>();
        for (Slot slot : list()) {
            free.add(new IdleSlot(slot, kernel.freeSince(slot.getAllocationId())));
        }
        return free;
    }

    @Override
    public double getTaskExecutorUtilization(SlotInfo slot) {
        ResourceID worker = slot.getTaskManagerLocation().getResourceID();
        long load = kernel.load(worker);
        Preconditions.checkState(load != 0, "The pool has no slot of %s.", worker);
        return Kernel.high(load) / (double) (Kernel.low(load) + Kernel.high(load));
    }

    @Override
    public void reserveSlot(AllocationID id) {
        Preconditions.checkState(isAvailable(id), "Slot %s is not available.", id);
        taken.add(id);
    }

    @Override
    public FreeSlotView without(Set<AllocationID> blocked) {
        return new FreeSlotView(kernel, slots, id -> blocked.contains(id) || isHidden(id));
    }

    private boolean isHidden(AllocationID id) {
        return (!taken.isEmpty() && taken.contains(id))
                || (inherited != null && inherited.test(id));
    }

    private boolean isAvailable(AllocationID id) {
        return !isHidden(id) && kernel.freeSince(id) != Kernel.NONE;
    }

    private final class Ids extends AbstractSet<AllocationID> {
        @Override
        public Iterator<AllocationID> iterator() {
            return new Cursor();
        }

        @Override
        public boolean contains(Object id) {
            return id instanceof AllocationID && isAvailable((AllocationID) id);
        }

        @Override
        public boolean isEmpty() {
            return !iterator().hasNext();
        }

        @Override
        public int size() {
            boolean hidesNone = inherited == null && taken.isEmpty();
            return hidesNone ? (int) kernel.totals()[Kernel.FREE] : list().size();
        }
    }

    /** Fetches ever larger batches, since most callers want only the first slot, or else all. */
    private final class Cursor implements Iterator<AllocationID> {
        private Iterator<Slot> batch = Collections.emptyIterator();
        private int batchSize = 1;
        private long position;

        @Override
        public boolean hasNext() {
            while (!batch.hasNext() && position != Kernel.NONE) {
                long[] answer = kernel.freeSlots(position, batchSize);
                List<Slot> fetched = slots.getAll(answer, answer.length - 1);
                fetched.removeIf(slot -> isHidden(slot.getAllocationId()));
                batch = fetched.iterator();
                batchSize = Math.min(8 * batchSize, LARGEST_BATCH);
                position = answer[answer.length - 1];
            }
            return batch.hasNext();
        }

        @Override
        public AllocationID next() {
            return nextSlot().getAllocationId();
        }

        Slot nextSlot() {
            if (!hasNext()) {
                throw new NoSuchElementException();
            }
            latest = batch.next();
            return latest;
        }
    }

    private static final class IdleSlot implements AllocatedSlotPool.FreeSlotInfo {
        private final SlotInfo slot;
        private final long since;

        IdleSlot(SlotInfo slot, long since) {
            this.slot = slot;
            this.since = since;
        }

        @Override
        public SlotInfo asSlotInfo() {
            return slot;
        }

        @Override
        public long getFreeSince() {
            return since;
        }
    }
}
