package slotwheel.flink;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Collectors;
import org.apache.flink.api.common.JobID;
import org.apache.flink.runtime.blocklist.BlockedTaskManagerChecker;
import org.apache.flink.runtime.clusterframework.types.AllocationID;
import org.apache.flink.runtime.clusterframework.types.ResourceID;
import org.apache.flink.runtime.clusterframework.types.ResourceProfile;
import org.apache.flink.runtime.jobmanager.slots.TaskManagerGateway;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlot;
import org.apache.flink.runtime.slots.ResourceRequirement;
import org.apache.flink.runtime.taskexecutor.slot.SlotOffer;
import org.apache.flink.runtime.taskmanager.TaskManagerLocation;
import org.apache.flink.runtime.util.ResourceCounter;
import org.apache.flink.util.FlinkException;
import org.apache.flink.util.Preconditions;
import org.apache.flink.util.clock.Clock;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Flink's declarative slot pool on the slotwheel kernel, for use on the JobMaster's main thread.
 *
 * <p>The times that callers pass are ignored: Flink takes some from the wall clock and others from
 * the monotonic one. The pool reads its own.
 */
final class KernelSlotPool implements Shims.Pool, AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(KernelSlotPool.class);

    /** How often in one idle timeout the pool looks whether demand has fallen. */
    private static final long LOOKS_PER_TIMEOUT = 20;
    private static final long SHORTEST_LOOK_MILLIS = 5;

    private final JobID job;
    private final DemandAnnouncer announcer;
    /** Null unless speculation is on. */
    private final BlockedTaskManagerChecker blocklist;
    private final Clock clock;
    private final long origin;
    private final long lookMillis;
    private final Duration rpcTimeout;
    private final Kernel kernel;
    private final SlotDirectory slots = new SlotDirectory();
    private final ProfileNumbers profiles = new ProfileNumbers();
    private final Map<String, Integer> hosts = new HashMap<>();
    private final Ration ration = new Ration();
    private NewSlotsListener listener;
    private long reservations;
    private boolean isClosed;

    KernelSlotPool(JobID job, DemandAnnouncer announcer, BlockedTaskManagerChecker blocklist,
            Clock clock, Duration idleTimeout, Duration rpcTimeout) {
        this.job = job;
        this.announcer = announcer;
        this.blocklist = blocklist;
        this.clock = clock;
        this.origin = clock.relativeTimeMillis();
        this.lookMillis =
                Math.max(idleTimeout.toMillis() / LOOKS_PER_TIMEOUT, SHORTEST_LOOK_MILLIS);
        this.rpcTimeout = rpcTimeout;
        this.kernel = new Kernel(idleTimeout);
        LOG.info("Opened the slotwheel pool of job {}.", job);
    }

    @Override
    public void increaseResourceRequirementsBy(ResourceCounter increment) {
        changeDemand(increment, 1);
    }

    @Override
    public void decreaseResourceRequirementsBy(ResourceCounter decrement) {
        changeDemand(decrement, -1);
    }

    @Override
    public void setResourceRequirements(ResourceCounter demand) {
        kernel.changeDemand(rowsOf(demand, 1), true);
        announcer.announceNow(getResourceRequirements());
        ration.noteChange();
    }

    @Override
    public Collection<ResourceRequirement> getResourceRequirements() {
        List<ResourceRequirement> demand = new ArrayList<>();
        ration.limit(column(1), this::booked)
                .forEach(
                        (profile, count) -> demand.add(ResourceRequirement.create(profile, count)));
        return demand;
    }

    @Override
    public DemandAnnouncer announcer() {
        checkOpen();
        return announcer;
    }

    @Override
    public Collection<SlotOffer> offerSlots(Collection<? extends SlotOffer> offers,
            TaskManagerLocation worker, TaskManagerGateway gateway, long ignoredTime) {
        return offer(List.copyOf(offers), worker, gateway, false);
    }

    @Override
    public Collection<SlotOffer> registerSlots(Collection<? extends SlotOffer> offers,
            TaskManagerLocation worker, TaskManagerGateway gateway, long ignoredTime) {
        return offer(List.copyOf(offers), worker, gateway, true);
    }

    @Override
    public PhysicalSlot reserveFreeSlot(AllocationID id, ResourceProfile requirement) {
        long reserved = kernel.reserve(id, profiles.numberOf(requirement));
        if (Kernel.high(reserved) != 0) {
            announcer.announceSoon(this::getResourceRequirements, false);
        }
        ration.noteReserved();
        Slot slot = slots.get(Kernel.low(reserved));
        slot.setReservation(++reservations);
        return slot;
    }

    @Override
    public ResourceCounter freeReservedSlot(AllocationID id, Throwable cause, long ignoredTime) {
        if (isOnBlockedWorker(id)) {
            return releaseSlot(id, new FlinkException("The TaskManager of " + id + " is blocked."));
        }
        long freed = kernel.free(id, now());
        if (freed == Kernel.NONE) {
            return ResourceCounter.empty();
        }
        Slot slot = slots.get(Kernel.low(freed));
        ration.noteFreed();
        slot.releasePayload(cause);
        notifyFree(List.of(slot));
        return profiles.one(Kernel.high(freed));
    }

    @Override
    public ResourceCounter releaseSlot(AllocationID id, Exception cause) {
        return giveBack(kernel.removeSlot(id), cause);
    }

    @Override
    public ResourceCounter releaseSlots(ResourceID worker, Exception cause) {
        return giveBack(kernel.removeWorker(worker), cause);
    }

    @Override
    public void releaseIdleSlots(long ignoredTime) {
        expire(Integer.MAX_VALUE);
    }

    @Override
    public FreeSlotView freeSlots() {
        checkOpen();
        return new FreeSlotView(kernel, slots, ration.reservable() > 0 ? null : id -> true);
    }

    @Override
    public Collection<Slot> getAllSlotsInformation() {
        checkOpen();
        return slots;
    }

    @Override
    public boolean containsFreeSlot(AllocationID id) {
        return kernel.freeSince(id) != Kernel.NONE;
    }

    @Override
    public boolean containsSlots(ResourceID worker) {
        return kernel.load(worker) != 0;
    }

    @Override
    public void registerNewSlotsListener(NewSlotsListener listener) {
        checkOpen();
        Preconditions.checkState(this.listener == null, "The pool has a slot listener.");
        this.listener = Objects.requireNonNull(listener);
    }

    /** Frees the native memory. Slots that are still in the pool are not returned. */
    @Override
    public synchronized void close() {
        if (isClosed) {
            return;
        }
        isClosed = true;
        announcer.cancel();
        long[] totals;
        try (kernel) {
            totals = kernel.totals();
        } catch (IllegalStateException e) {
            LOG.warn("Closed the slotwheel pool of job {}, which had failed.", job, e);
            return;
        }
        LOG.info("Closed the slotwheel pool of job {}: accepted {}, reserved {}, expired {}. "
                        + "Pools still open: {}.",
                job, totals[Kernel.ACCEPTED], totals[Kernel.RESERVED], totals[Kernel.EXPIRED],
                Kernel.openPools());
    }

    /** Returns the surplus slots that are due, looking at about {@code budget} of them. */
    void expire(int budget) {
        long[] expired = kernel.expire(now(), budget);
        if (expired.length > 0) {
            LOG.debug("Returning {} idle slots of job {}.", expired.length, job);
            giveBack(expired, new FlinkException("The slot was idle, and the job has enough."));
        }
    }

    /**
     * A slot that is freed meanwhile falls due later than this. One that is overdue but still
     * required has no deadline, so it goes at the first look after demand falls.
     */
    long millisToNextExpiry() {
        return Math.max(0, Math.min(kernel.nextDeadline() - now(), lookMillis));
    }

    /** One of the kernel's totals, or zero once it is closed. Any thread may ask. */
    synchronized long total(int which) {
        return isClosed ? 0 : kernel.totals()[which];
    }

    void spread() {
        kernel.spread();
    }

    /** The free slot that suits best, if one may be reserved. */
    Optional<Slot> pick(ResourceProfile requirement, Collection<TaskManagerLocation> preferred) {
        if (ration.reservable() == 0) {
            return Optional.empty();
        }
        String[] workers = new String[preferred.size()];
        long[] theirHosts = new long[workers.length];
        int at = 0;
        for (TaskManagerLocation worker : preferred) {
            workers[at] = worker.getResourceID().getResourceIdString();
            theirHosts[at++] = hostOf(worker);
        }
        int handle = kernel.pick(profiles.numberOf(requirement), workers, theirHosts);
        return handle == Kernel.NONE ? Optional.empty() : Optional.of(slots.get(handle));
    }

    Ration ration() {
        return ration;
    }

    /** The slots that the scheduler wants, whatever the ration. */
    int demand() {
        return (int) Math.min(
                Integer.MAX_VALUE, column(1).values().stream().mapToLong(count -> count).sum());
    }

    /** Some of the free slots, whatever the ration. */
    List<Slot> someFreeSlots(int count) {
        return new FreeSlotView(kernel, slots, null).first(count);
    }

    /** Tells the scheduler of free slots, in portions that it may reserve whole. */
    void notifyFree(List<Slot> free) {
        for (int from = 0; listener != null && from < free.size() && ration.reservable() > 0;) {
            int to = from + Math.min(ration.reservable(), free.size() - from);
            List<Slot> portion = free.subList(from, to);
            if (from > 0) {
                // What the scheduler did with the last portion may have taken some of these.
                portion = portion.stream()
                                  .filter(slot -> containsFreeSlot(slot.getAllocationId()))
                                  .collect(Collectors.toList());
            }
            listener.notifyNewSlotsAreAvailable(portion);
            from = to;
        }
    }

    List<Slot> slotsOf(ResourceID worker) {
        long[] handles = kernel.slotsOf(worker);
        return slots.getAll(handles, handles.length);
    }

    /** The slots that are counted under each requirement, free or reserved. */
    ResourceCounter booked() {
        return ResourceCounter.withResources(column(2));
    }

    private void changeDemand(ResourceCounter change, int sign) {
        checkOpen();
        if (!change.isEmpty()) {
            kernel.changeDemand(rowsOf(change, sign), false);
            announcer.announceSoon(this::getResourceRequirements, true);
            ration.noteChange();
        }
    }

    private long[] rowsOf(ResourceCounter counter, int sign) {
        var counts = counter.getResourcesWithCount();
        long[] rows = new long[2 * counts.size()];
        int at = 0;
        for (var count : counts) {
            rows[at++] = profiles.numberOf(count.getKey());
            rows[at++] = sign * count.getValue();
        }
        return rows;
    }

    /** The positive counts in one column of the kernel's demand. */
    private Map<ResourceProfile, Integer> column(int column) {
        long[] rows = kernel.demand();
        Map<ResourceProfile, Integer> counts = new LinkedHashMap<>();
        for (int row = 0; row < rows.length; row += 3) {
            if (rows[row + column] > 0) {
                counts.put(profiles.get((int) rows[row]), (int) rows[row + column]);
            }
        }
        return counts;
    }

    private List<SlotOffer> offer(List<SlotOffer> offers, TaskManagerLocation worker,
            TaskManagerGateway gateway, boolean acceptAll) {
        checkOpen();
        List<SlotOffer> accepted = new ArrayList<>(offers.size());
        if (isBlocked(worker)) {
            // Refusing a slot that the pool has would fail the tasks in it.
            accepted.addAll(offers);
            accepted.removeIf(offer -> kernel.handle(offer.getAllocationId()) == Kernel.NONE);
            return accepted;
        }

        int[] handles = new int[offers.size()];
        Arrays.setAll(handles, i -> slots.enter(new Slot(offers.get(i), worker, gateway)));
        long[] verdicts;
        try {
            verdicts = kernel.offer(
                    worker.getResourceID(), hostOf(worker), rowsOf(handles), acceptAll, now());
        } catch (RuntimeException e) {
            Arrays.stream(handles).forEach(slots::take);
            throw e;
        }

        List<Slot> added = new ArrayList<>(handles.length);
        for (int i = 0; i < handles.length; i++) {
            if (verdicts[i] == Kernel.ADDED) {
                added.add(slots.get(handles[i]));
            } else {
                slots.take(handles[i]);
            }
            if (verdicts[i] != Kernel.REFUSED) {
                accepted.add(offers.get(i));
            }
        }
        ration.noteChange();
        notifyFree(added);
        return accepted;
    }

    private long[] rowsOf(int[] handles) {
        long[] rows = new long[4 * handles.length];
        int at = 0;
        for (int handle : handles) {
            Slot slot = slots.get(handle);
            rows[at++] = slot.getAllocationId().getLowerPart();
            rows[at++] = slot.getAllocationId().getUpperPart();
            rows[at++] = profiles.numberOf(slot.getResourceProfile());
            rows[at++] = handle;
        }
        return rows;
    }

    /** Fails what runs in slots that have left the kernel, and hands them to their workers. */
    private ResourceCounter giveBack(long[] departures, Exception cause) {
        // All are struck off first, since a payload that is released may call the pool.
        List<Slot> gone = new ArrayList<>(departures.length);
        Map<ResourceProfile, Integer> served = new HashMap<>();
        for (long departure : departures) {
            gone.add(slots.take(Kernel.low(departure)));
            if (Kernel.high(departure) != Kernel.NONE) {
                served.merge(profiles.get(Kernel.high(departure)), 1, Integer::sum);
            }
        }
        if (!gone.isEmpty()) {
            ration.noteChange();
        }
        gone.forEach(slot -> slot.releasePayload(cause));
        gone.forEach(slot -> returnToWorker(slot, cause));
        return ResourceCounter.withResources(served);
    }

    private void returnToWorker(Slot slot, Exception cause) {
        // A TaskManager has none of our classes.
        Exception sent =
                cause instanceof Excuses.Preempted ? new FlinkException(cause.getMessage()) : cause;
        var answer = slot.getTaskManagerGateway().freeSlot(
                slot.getAllocationId(), sent, Shims.time(rpcTimeout));
        answer.whenComplete((acknowledged, failure) -> {
            if (failure != null) {
                // The next heartbeat tells the worker that the pool does not have it.
                LOG.debug("Could not return {}.", slot, failure);
            }
        });
    }

    private int hostOf(TaskManagerLocation worker) {
        return hosts.computeIfAbsent(worker.getFQDNHostname(), name -> hosts.size());
    }

    private boolean isOnBlockedWorker(AllocationID id) {
        int handle = blocklist == null ? Kernel.NONE : kernel.handle(id);
        return handle != Kernel.NONE && isBlocked(slots.get(handle).getTaskManagerLocation());
    }

    private boolean isBlocked(TaskManagerLocation worker) {
        return blocklist != null && blocklist.isBlockedTaskManager(worker.getResourceID());
    }

    private long now() {
        return clock.relativeTimeMillis() - origin;
    }

    private void checkOpen() {
        Preconditions.checkState(!isClosed, "the slot pool is closed");
    }
}
