package slotwheel.flink;

import java.lang.reflect.Proxy;
import java.net.InetAddress;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.flink.api.common.ApplicationID;
import org.apache.flink.api.common.JobID;
import org.apache.flink.runtime.clusterframework.types.AllocationID;
import org.apache.flink.runtime.clusterframework.types.ResourceID;
import org.apache.flink.runtime.clusterframework.types.ResourceProfile;
import org.apache.flink.runtime.clusterframework.types.SlotProfile;
import org.apache.flink.runtime.concurrent.ComponentMainThreadExecutor;
import org.apache.flink.runtime.jobmanager.slots.TaskManagerGateway;
import org.apache.flink.runtime.jobmaster.SlotRequestId;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPoolBridge;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPoolFactory;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlot;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlotRequest;
import org.apache.flink.runtime.jobmaster.slotpool.SimpleRequestSlotMatchingStrategy;
import org.apache.flink.runtime.messages.Acknowledge;
import org.apache.flink.runtime.scheduler.taskexecload.DefaultTaskExecutionLoad;
import org.apache.flink.runtime.taskexecutor.slot.SlotOffer;
import org.apache.flink.runtime.taskmanager.TaskManagerLocation;
import org.apache.flink.runtime.util.ResourceCounter;
import org.apache.flink.util.clock.Clock;

/** Stand-ins for the rest of a cluster. */
final class Fixtures {
    static final Duration RPC_TIMEOUT = Duration.ofSeconds(10);
    static final Exception CAUSE = new Exception("test");
    static final ResourceProfile SMALL = ResourceProfile.fromResources(1, 1024);

    private Fixtures() {}

    static <T> T standIn(Class<T> type, BiFunction<String, Object[], Object> answer) {
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type},
                (proxy, method, arguments) -> answer.apply(method.getName(), arguments)));
    }

    /** The address is only a label; nothing connects to it. */
    static TaskManagerLocation worker(int number) {
        InetAddress address = InetAddress.getLoopbackAddress();
        var names = new TaskManagerLocation.IpOnlyHostNameSupplier(address);
        return new TaskManagerLocation(
                new ResourceID("wörker-" + number), address, 1, names, "node");
    }

    /** A TaskManager that takes back every slot, and says so. */
    static TaskManagerGateway gateway(Consumer<AllocationID> returned) {
        var acknowledged = CompletableFuture.completedFuture(Acknowledge.get());
        return standIn(TaskManagerGateway.class, (method, arguments) -> {
            Expect.equal("freeSlot", method, "the call on the TaskManager");
            returned.accept((AllocationID) arguments[0]);
            return acknowledged;
        });
    }

    static List<SlotOffer> offers(int count) {
        return IntStream.range(0, count)
                .mapToObj(index -> new SlotOffer(new AllocationID(), index, SMALL))
                .toList();
    }

    static ResourceCounter anySlots(int count) {
        return ResourceCounter.withResource(ResourceProfile.UNKNOWN, count);
    }

    static PhysicalSlot.Payload payload(boolean isIndefinite, Runnable onRelease) {
        return new PhysicalSlot.Payload() {
            @Override
            public void release(Throwable cause) {
                onRelease.run();
            }

            @Override
            public boolean willOccupySlotIndefinitely() {
                return isIndefinite;
            }
        };
    }

    /** What the default scheduler puts between itself and a pool. */
    static DeclarativeSlotPoolBridge bridge(DeclarativeSlotPoolFactory pools, Duration idleTimeout,
            Clock clock, ComponentMainThreadExecutor mainThread) {
        return new DeclarativeSlotPoolBridge(new JobID(), new ApplicationID(), pools, clock,
                RPC_TIMEOUT, idleTimeout, Duration.ofMinutes(5),
                SimpleRequestSlotMatchingStrategy.INSTANCE, Duration.ZERO, false, mainThread);
    }

    static PhysicalSlotRequest request(List<TaskManagerLocation> preferred) {
        ResourceProfile any = ResourceProfile.UNKNOWN;
        var profile = SlotProfile.priorAllocation(any, any, preferred, List.of(), Set.of());
        return new PhysicalSlotRequest(
                new SlotRequestId(), profile, DefaultTaskExecutionLoad.EMPTY, true);
    }
}
