package slotwheel.flink;

/** What the {@link Arbiter} has decided for one job. All counts are of slots. */
final class Orders {
    static final Orders NONE = new Orders(new long[] {0, 0, 0, 0, 0, 0, Kernel.NONE, 0}, 0);

    final int share;
    /** It may ask the resource manager for these. */
    final int permits;
    /** It may start tasks while it has fewer reserved than these. */
    final int usable;
    /** Free ones that another job is waiting for. */
    final int toReturn;
    /** It must empty these now. */
    final int overdue;
    /** Those that it has given up to recalls so far. */
    final long preempted;
    /** Until another must be empty, or none. */
    final long millisToDeadline;
    /** Whether the cluster is large enough for it, and other jobs have slots. */
    final boolean isCrowded;

    Orders(long[] row, long now) {
        share = (int) row[0];
        permits = (int) row[1];
        usable = (int) row[2];
        toReturn = (int) row[3];
        overdue = (int) row[4];
        preempted = row[5];
        millisToDeadline = row[6] == Kernel.NONE ? Kernel.NONE : Math.max(0, row[6] - now);
        isCrowded = row[7] != 0;
    }
}
