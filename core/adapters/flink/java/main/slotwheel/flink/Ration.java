package slotwheel.flink;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.apache.flink.runtime.clusterframework.types.ResourceProfile;
import org.apache.flink.runtime.util.ResourceCounter;

/** How much of its demand a pool may ask for and use. Unless the cluster is shared, that is all. */
final class Ration {
    static final int ALL = Integer.MAX_VALUE;

    private int asked = ALL;
    private int reservable = ALL;
    private int freed;
    private Runnable onChange = () -> {};

    /** Allows nothing for now. The listener hears of each change to the pool's slots or demand. */
    void begin(Runnable listener) {
        set(0, 0);
        onChange = listener;
    }

    /** Says whether the pool now asks for a different number. */
    boolean set(int mayAsk, int mayReserve) {
        boolean isNew = asked != mayAsk;
        asked = mayAsk;
        reservable = mayReserve;
        return isNew;
    }

    /** How many more slots may be reserved. Freeing one does not add to that. */
    int reservable() {
        return reservable;
    }

    void noteChange() {
        onChange.run();
    }

    void noteReserved() {
        if (reservable != ALL) {
            reservable = Math.max(0, reservable - 1);
        }
        noteChange();
    }

    void noteFreed() {
        freed++;
        noteChange();
    }

    /** The slots that have been freed since the last call. */
    int takeFreed() {
        int count = freed;
        freed = 0;
        return count;
    }

    /**
     * As much of what is required as may be asked for, beginning with the slots that the pool has.
     */
    Map<ResourceProfile, Integer> limit(
            Map<ResourceProfile, Integer> required, Supplier<ResourceCounter> booked) {
        if (asked == ALL) {
            return required;
        }
        Map<ResourceProfile, Integer> allowed = new LinkedHashMap<>();
        int left = asked;
        for (ResourceCounter wanted :
                List.of(booked.get(), ResourceCounter.withResources(required))) {
            for (var entry : required.entrySet()) {
                int upTo = Math.min(entry.getValue(), wanted.getResourceCount(entry.getKey()));
                int more = Math.min(left, upTo - allowed.getOrDefault(entry.getKey(), 0));
                if (more > 0) {
                    allowed.merge(entry.getKey(), more, Integer::sum);
                    left -= more;
                }
            }
        }
        return allowed;
    }
}
