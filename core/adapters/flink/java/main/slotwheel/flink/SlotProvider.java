package slotwheel.flink;

import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.runtime.jobmaster.SlotRequestId;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlotProvider;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlotRequest;

/** Flink's provider, with a look at the requests of each pipelined region before it gets them. */
final class SlotProvider implements PhysicalSlotProvider {
    interface Preview {
        /** Gives the requests in the portions in which they are to be served. */
        List<Collection<PhysicalSlotRequest>> divide(Collection<PhysicalSlotRequest> requests);
    }

    private final PhysicalSlotProvider flinks;
    private final Preview preview;

    SlotProvider(PhysicalSlotProvider flinks, Preview preview) {
        this.flinks = flinks;
        this.preview = preview;
    }

    @Override
    public Map<SlotRequestId, CompletableFuture<PhysicalSlotRequest.Result>> allocatePhysicalSlots(
            Collection<PhysicalSlotRequest> requests) {
        Map<SlotRequestId, CompletableFuture<PhysicalSlotRequest.Result>> results = new HashMap<>();
        preview.divide(requests).forEach(
                portion -> results.putAll(flinks.allocatePhysicalSlots(portion)));
        return results;
    }

    @Override
    public void cancelSlotRequest(SlotRequestId request, Throwable cause) {
        flinks.cancelSlotRequest(request, cause);
    }

    @Override
    public void disableBatchSlotRequestTimeoutCheck() {
        flinks.disableBatchSlotRequestTimeoutCheck();
    }
}
