package slotwheel.flink;

import java.lang.ref.Cleaner;
import java.time.Duration;
import org.apache.flink.runtime.clusterframework.types.AllocationID;
import org.apache.flink.runtime.clusterframework.types.ResourceID;

/**
 * One pool in the native library. Times are milliseconds from zero. A slot is named to the kernel
 * by its allocation id, and by the kernel with its handle in the {@link SlotDirectory}.
 *
 * <p>Every call throws an {@link IllegalStateException} once the pool is closed.
 */
final class Kernel implements AutoCloseable {
    /** In place of a handle, a profile, a time or a cursor. */
    static final int NONE = -1;

    // What became of an offered slot. Any other verdict means that the pool had it already.
    static final long REFUSED = 0;
    static final long ADDED = 1;

    // The positions in totals().
    static final int FREE = 0;
    static final int ACCEPTED = 1;
    static final int RESERVED = 2;
    static final int EXPIRED = 3;
    static final int HELD = 4;

    /** Frees the pool of a JobMaster that is dropped without ever being stopped. */
    private static final Cleaner CLEANER = Cleaner.create();

    private final long pool;
    private final Cleaner.Cleanable disposal;

    Kernel(Duration idleTimeout) {
        NativeLibrary.load();
        long opened = open(idleTimeout.toMillis());
        pool = opened;
        disposal = CLEANER.register(this, () -> dispose(opened));
    }

    /** The first number of a pair. */
    static int low(long pair) {
        return (int) pair;
    }

    /** The second number of a pair. */
    static int high(long pair) {
        return (int) (pair >> 32);
    }

    /** Takes rows of profile and change. With {@code replace}, demand starts from none. */
    void changeDemand(long[] changes, boolean replace) {
        changeDemand(pool, changes, replace);
    }

    /** Rows of profile, slots required and slots booked. */
    long[] demand() {
        return demand(pool);
    }

    /** Takes rows of lower id, upper id, profile and handle, and gives a verdict on each. */
    long[] offer(ResourceID worker, int host, long[] offers, boolean acceptAll, long now) {
        return offer(pool, worker.getResourceIdString(), host, offers, acceptAll, now);
    }

    /** Has picks favour the workers that are least used. */
    void spread() {
        spread(pool);
    }

    /**
     * The handle of the best free slot, or none. Workers and hosts count as often as they are
     * named.
     */
    int pick(int profile, String[] workers, long[] hosts) {
        return (int) pick(pool, profile, workers, hosts);
    }

    /** The pair of the handle and, if rebooking the slot has changed demand, one. */
    long reserve(AllocationID id, int profile) {
        return reserve(pool, id.getLowerPart(), id.getUpperPart(), profile);
    }

    /** The pair of the handle and the profile that it served, or none if it was not reserved. */
    long free(AllocationID id, long now) {
        return free(pool, id.getLowerPart(), id.getUpperPart(), now);
    }

    /** For each slot that leaves, the pair of its handle and the profile that it served, if any. */
    long[] removeSlot(AllocationID id) {
        return removeSlot(pool, id.getLowerPart(), id.getUpperPart());
    }

    /** Answers like {@link #removeSlot(AllocationID)}. */
    long[] removeWorker(ResourceID worker) {
        return removeWorker(pool, worker.getResourceIdString());
    }

    /** Looks at about {@code budget} slots, and answers like {@link #removeSlot(AllocationID)}. */
    long[] expire(long now, int budget) {
        return expire(pool, now, budget);
    }

    /** Nothing expires before this time, unless demand changes. */
    long nextDeadline() {
        return nextDeadline(pool);
    }

    int handle(AllocationID id) {
        return (int) handle(pool, id.getLowerPart(), id.getUpperPart());
    }

    /** None unless the slot is free. */
    long freeSince(AllocationID id) {
        return freeSince(pool, id.getLowerPart(), id.getUpperPart());
    }

    /** The pair of the worker's free and reserved slots. */
    long load(ResourceID worker) {
        return load(pool, worker.getResourceIdString());
    }

    long[] slotsOf(ResourceID worker) {
        return slotsOf(pool, worker.getResourceIdString());
    }

    /** The handles of {@code enough} free slots or a few more, and then the next cursor. */
    long[] freeSlots(long cursor, int enough) {
        return freeSlots(pool, cursor, enough);
    }

    /**
     * The slots that are free now, those accepted, reserved and expired so far, and those held
     * now.
     */
    long[] totals() {
        return totals(pool);
    }

    @Override
    public void close() {
        disposal.clean();
    }

    /** The pools in this process that hold native memory. */
    static native int openPools();

    private static native long open(long idleTimeout);

    private static native void dispose(long pool);

    // These are not static, so that the cleaner cannot close a pool during a call.

    private native void changeDemand(long pool, long[] changes, boolean replace);

    private native long[] demand(long pool);

    private native long[] offer(
            long pool, String worker, int host, long[] offers, boolean all, long now);

    private native void spread(long pool);

    private native long pick(long pool, int profile, String[] workers, long[] hosts);

    private native long reserve(long pool, long lower, long upper, int profile);

    private native long free(long pool, long lower, long upper, long now);

    private native long[] removeSlot(long pool, long lower, long upper);

    private native long[] removeWorker(long pool, String worker);

    private native long[] expire(long pool, long now, int budget);

    private native long nextDeadline(long pool);

    private native long handle(long pool, long lower, long upper);

    private native long freeSince(long pool, long lower, long upper);

    private native long load(long pool, String worker);

    private native long[] slotsOf(long pool, String worker);

    private native long[] freeSlots(long pool, long cursor, int enough);

    private native long[] totals(long pool);
}
