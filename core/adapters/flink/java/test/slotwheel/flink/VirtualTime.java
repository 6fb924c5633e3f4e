package slotwheel.flink;

import java.util.Comparator;
import java.util.PriorityQueue;
import java.util.concurrent.FutureTask;
import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.TimeUnit;
import org.apache.flink.runtime.concurrent.ComponentMainThreadExecutor;
import org.apache.flink.util.clock.ManualClock;

/** A clock that moves when told to, and a main thread that runs its tasks as it does. */
final class VirtualTime {
    private record Task(long at, long order, FutureTask<?> work) {}

    final ManualClock clock = new ManualClock();
    final ComponentMainThreadExecutor mainThread =
            Fixtures.standIn(ComponentMainThreadExecutor.class, this::answer);

    private final PriorityQueue<Task> tasks =
            new PriorityQueue<>(Comparator.comparingLong(Task::at).thenComparingLong(Task::order));
    private long scheduled;

    long now() {
        return clock.relativeTimeMillis();
    }

    void advance(long millis) throws Exception {
        long end = now() + millis;
        while (!tasks.isEmpty() && tasks.peek().at() <= end) {
            Task task = tasks.remove();
            clock.advanceTime(task.at() - now(), TimeUnit.MILLISECONDS);
            if (!task.work().isCancelled()) {
                task.work().run();
                task.work().get();
            }
        }
        clock.advanceTime(end - now(), TimeUnit.MILLISECONDS);
    }

    private Object answer(String method, Object[] arguments) {
        if (method.equals("assertRunningInMainThread")) {
            return null;
        }
        Expect.equal("schedule", method, "the call on the main thread");
        var work = new FutureTask<Void>((Runnable) arguments[0], null);
        long delay = ((TimeUnit) arguments[2]).toMillis((Long) arguments[1]);
        tasks.add(new Task(now() + delay, scheduled++, work));
        return Fixtures.standIn(ScheduledFuture.class, (call, none) -> switch (call) {
            case "cancel" -> work.cancel(false);
            case "isCancelled" -> work.isCancelled();
            case "isDone" -> work.isDone();
            default -> throw new UnsupportedOperationException(call);
        });
    }
}
