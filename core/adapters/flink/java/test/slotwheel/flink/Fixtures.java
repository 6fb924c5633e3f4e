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
import org.apache.flink.api.common.JobID;
import org.apache.flink.runtime.clusterframework.types.AllocationID;
import org.apache.flink.runtime.clusterframework.types.ResourceID;
import org.apache.flink.runtime.clusterframework.types.ResourceProfile;
import org.apache.flink.runtime.clusterframework.types.SlotProfile;
import org.apache.flink.runtime.concurrent.ComponentMainThreadExecutor;
import org.apache.flink.runtime.jobmanager.slots.TaskManagerGateway;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPool;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPoolBridge;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlot;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlotRequest;
import org.apache.flink.runtime.jobmaster.slotpool.SlotPoolService;
import org.apache.flink.runtime.messages.Acknowledge;
import org.apache.flink.runtime.taskexecutor.slot.SlotOffer;
import org.apache.flink.runtime.taskmanager.TaskManagerLocation;
import org.apache.flink.runtime.util.ResourceCounter;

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

    /** Two workers share a host. The address is only a label; nothing connects to it. */
    static TaskManagerLocation worker(int number) {
        InetAddress address = InetAddress.getLoopbackAddress();
        String host = "host-" + number / 2;
        var names = standIn(TaskManagerLocation.HostNameSupplier.class, (method, none) -> host);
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

    static PhysicalSlotRequest request(List<TaskManagerLocation> preferred) {
        ResourceProfile any = ResourceProfile.UNKNOWN;
        return TestShims.request(
                SlotProfile.priorAllocation(any, any, preferred, List.of(), Set.of()));
    }

    /** The service of one of our pools, or else Flink's own, started. */
    static SlotPoolService started(DeclarativeSlotPoolBridge bridge,
            ComponentMainThreadExecutor mainThread) throws Exception {
        SlotPoolService service = bridge;
        if (poolOf(bridge) instanceof KernelSlotPool pool) {
            var ours = new PoolService(new JobID(), bridge, pool);
            ours.runOn(mainThread);
            service = ours;
        }
        TestShims.start(service, mainThread);
        return service;
    }

    static DeclarativeSlotPool poolOf(DeclarativeSlotPoolBridge bridge) {
        return Internals.get(bridge, "declarativeSlotPool", DeclarativeSlotPool.class);
    }
}
