package slotwheel.flink;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.runtime.instance.SlotSharingGroupId;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.JobResourceRequirements;
import org.apache.flink.runtime.jobgraph.JobVertex;
import org.apache.flink.runtime.jobgraph.JobVertexID;
import org.apache.flink.runtime.jobgraph.JobVertexResourceRequirements;
import org.apache.flink.runtime.scheduler.VertexParallelismStore;

/** The bounds that a job's user has set on the parallelism of its vertices, counted in slots. */
final class Bounds {
    /** A slot sharing group needs as many slots as its widest vertex. */
    private static final class Group {
        final List<JobVertexID> vertices = new ArrayList<>();
        int least;
        int most;
    }

    private final JobResourceRequirements asSet;
    private final VertexParallelismStore maxima;
    /** Those with the least leeway first. */
    private final List<Group> groups;

    Bounds(JobGraph graph, VertexParallelismStore maxima, JobResourceRequirements asSet) {
        this.maxima = maxima;
        this.asSet = asSet;
        Map<SlotSharingGroupId, Group> byId = new LinkedHashMap<>();
        for (JobVertex vertex : graph.getVertices()) {
            var own = boundsOf(vertex.getID());
            Group group = byId.computeIfAbsent(
                    vertex.getSlotSharingGroup().getSlotSharingGroupId(), id -> new Group());
            group.vertices.add(vertex.getID());
            group.least = Math.max(group.least, own.getLowerBound());
            group.most = Math.max(group.most, own.getUpperBound());
        }
        groups = new ArrayList<>(byId.values());
        groups.sort(Comparator.comparingInt(group -> group.most - group.least));
    }

    JobResourceRequirements asSet() {
        return asSet;
    }

    int least() {
        return groups.stream().mapToInt(group -> group.least).sum();
    }

    int most() {
        return groups.stream().mapToInt(group -> group.most).sum();
    }

    int clamp(int slots) {
        return Math.max(least(), Math.min(slots, most()));
    }

    /**
     * Upper bounds that take just so many slots. Those beyond the lower bounds are spread evenly.
     */
    JobResourceRequirements within(int slots) {
        var lowered = JobResourceRequirements.newBuilder();
        int extra = clamp(slots) - least();
        int groupsLeft = groups.size();
        for (Group group : groups) {
            int more = Math.min(group.most - group.least, extra / groupsLeft--);
            extra -= more;
            for (JobVertexID vertex : group.vertices) {
                var own = boundsOf(vertex);
                lowered.setParallelismForJobVertex(vertex, own.getLowerBound(),
                        Math.min(own.getUpperBound(), group.least + more));
            }
        }
        return lowered.build();
    }

    /** A bound of -1 stands for the vertex's own limit. */
    private JobVertexResourceRequirements.Parallelism boundsOf(JobVertexID vertex) {
        var own = asSet.getParallelism(vertex);
        int upper = own.getUpperBound() < 0 ? maxima.getParallelismInfo(vertex).getMaxParallelism()
                                            : own.getUpperBound();
        return new JobVertexResourceRequirements.Parallelism(
                Math.max(1, own.getLowerBound()), upper);
    }
}
