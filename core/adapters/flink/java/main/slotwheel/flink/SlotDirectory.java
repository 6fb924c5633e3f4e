package slotwheel.flink;

import java.util.AbstractCollection;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;

/**
 * The slots' objects, by the handles under which the kernel knows them. As a collection it is a
 * read-only live view, and slots may leave while it is iterated.
 */
final class SlotDirectory extends AbstractCollection<Slot> {
    private final List<Slot> byHandle = new ArrayList<>();
    private final Deque<Integer> vacant = new ArrayDeque<>();

    int enter(Slot slot) {
        Integer reused = vacant.pollLast();
        if (reused != null) {
            byHandle.set(reused, slot);
            return reused;
        }
        byHandle.add(slot);
        return byHandle.size() - 1;
    }

    Slot get(int handle) {
        return byHandle.get(handle);
    }

    /** The slots of the first {@code count} handles. */
    List<Slot> getAll(long[] handles, int count) {
        List<Slot> slots = new ArrayList<>(count);
        for (int i = 0; i < count; i++) {
            slots.add(get((int) handles[i]));
        }
        return slots;
    }

    Slot take(int handle) {
        vacant.addLast(handle);
        return byHandle.set(handle, null);
    }

    @Override
    public int size() {
        return byHandle.size() - vacant.size();
    }

    @Override
    public Iterator<Slot> iterator() {
        return new Iterator<>() {
            private int handle;

            @Override
            public boolean hasNext() {
                while (handle < byHandle.size() && get(handle) == null) {
                    handle++;
                }
                return handle < byHandle.size();
            }

            @Override
            public Slot next() {
                if (!hasNext()) {
                    throw new NoSuchElementException();
                }
                return get(handle++);
            }
        };
    }
}
