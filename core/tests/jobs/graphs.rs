//! Building and laying out graphs.

use slotwheel::Profile;
use slotwheel::graph::Exchange::{Blocking, Pipelined};
use slotwheel::graph::Partitioning::{Broadcast, Forward, Hash, Rescale};
use slotwheel::graph::{
    EdgeId, ExecutionGraph, GraphError, JobGraph, JobGraphBuilder, JobType, MAX_TASKS, Read,
    SharingGroupId, Vertex,
};

use crate::support::{chain, keyed, vertex};

fn error_of(fill: impl FnOnce(&mut JobGraphBuilder)) -> String {
    let mut builder = JobGraph::builder("bad", JobType::Batch);
    fill(&mut builder);
    builder.build().unwrap_err().to_string()
}

#[test]
fn a_cycle_is_reported_by_a_vertex_on_it() {
    let error = error_of(|builder| {
        let [below, a, b] = ["below", "a", "b"].map(|name| builder.vertex(Vertex::new(name)));
        for (from, to) in [(a, b), (b, a), (b, below)] {
            builder.edge(from, to, Hash, Blocking);
        }
    });
    assert_eq!(error, r#"vertex "b" is on a cycle"#);

    let error = error_of(|builder| {
        let only = builder.vertex(Vertex::new("only"));
        builder.edge(only, only, Forward, Pipelined);
    });
    assert_eq!(error, r#"vertex "only" is on a cycle"#);
}

#[test]
fn a_bad_vertex_is_named() {
    let v = || Vertex::new("v");
    let zero = "has a parallelism of zero";
    let too_many = "takes the job past the limit of 16777216 tasks";
    for (vertex, complaint) in [
        (v().with_parallelism(0), zero),
        (v().with_min_parallelism(0), zero),
        (v().with_max_parallelism(0), zero),
        (
            v().with_parallelism(9).with_max_parallelism(8),
            "has parallelism 9, outside its bounds 1 to 8",
        ),
        (
            v().with_min_parallelism(3).with_max_parallelism(2),
            "has parallelism 3, outside its bounds 3 to 2",
        ),
        (v().with_parallelism(u32::MAX), too_many),
        (v().with_max_parallelism(u32::MAX), too_many),
        (v().with_parallelism(MAX_TASKS), too_many),
        (v().with_uid("first"), r#"repeats the uid "first""#),
        (
            v().with_sharing_group(SharingGroupId::from_index(0)),
            "is in a sharing group that the job does not have",
        ),
    ] {
        let error = error_of(|builder| {
            builder.vertex(Vertex::new("good").with_uid("first"));
            builder.vertex(vertex);
        });
        assert_eq!(error, format!(r#"vertex "v" {complaint}"#));
    }
}

#[test]
fn other_mistakes_are_refused() {
    assert_eq!(error_of(|_| {}), "the job has no vertices");
    let error = error_of(|builder| {
        let a = builder.vertex(Vertex::new("a"));
        builder.edge(a, vertex(7), Hash, Blocking);
    });
    assert_eq!(error, "the job has no vertex number 7");
    let error = error_of(|builder| {
        let group = builder.sharing_group("own", Profile::Unknown);
        let a = builder.vertex(Vertex::new("a").with_sharing_group(group));
        let b = builder.vertex(Vertex::new("b"));
        builder.colocate(a, b);
    });
    assert_eq!(error, r#"vertices "a" and "b" are co-located but in different sharing groups"#);
    let error = error_of(|builder| {
        let [a, b] =
            ["a", "b"].map(|name| builder.vertex(Vertex::new(name).with_parallelism(1 << 23)));
        for _ in 0..9 {
            builder.edge(a, b, Hash, Blocking);
        }
    });
    assert_eq!(error, r#"vertex "b" takes the job past the limit of 134217728 links"#);
}

#[test]
fn vertices_can_be_added_in_any_order() {
    let mut builder = JobGraph::builder("backwards", JobType::Batch);
    let [sink, map, source] =
        ["sink", "map", "source"].map(|name| builder.vertex(Vertex::new(name)));
    builder.edge(map, sink, Hash, Blocking);
    builder.edge(source, map, Forward, Pipelined);
    let graph = builder.build().unwrap();
    assert_eq!(graph.topological_order(), [source, map, sink]);
    assert_eq!(graph.sharing_group_of(source), graph.sharing_group_of(map));
    assert_ne!(graph.sharing_group_of(map), graph.sharing_group_of(sink));
    let open = GraphError::OpenParallelism { vertex: "source".into() };
    assert_eq!(ExecutionGraph::new(&graph).unwrap_err(), open);
}

#[test]
fn consumers_divide_the_subpartitions() {
    let edge = EdgeId::from_index(0);
    for (partitioning, parallelisms, written, producers, subpartitions) in [
        (Hash, [2, 3], 3, 0..2, 1..2),
        (Broadcast, [2, 3], 1, 0..2, 0..1),
        (Rescale, [2, 6], 3, 0..1, 1..2),
        (Rescale, [6, 2], 1, 3..6, 0..1),
        (Forward, [2, 2], 1, 1..2, 0..1),
    ] {
        let graph = chain(JobType::Batch, &parallelisms, partitioning, Blocking);
        let execution = ExecutionGraph::new(&graph).unwrap();
        assert_eq!(execution.subpartitions(edge, 0), written, "{partitioning:?}");
        let reads: Vec<_> = execution.reads(edge, 1).collect();
        assert_eq!(reads, [Read { producers, subpartitions }], "{partitioning:?}");
    }
}

#[test]
fn a_rescaled_graph_keeps_its_parallelism_limit() {
    let wider = keyed(&[2, 2]).rescaled(|_, _| 128).unwrap();
    assert_eq!(wider.vertex(vertex(1)).parallelism(), Some(128));
    let error = wider.rescaled(|_, _| 129).unwrap_err();
    assert_eq!(
        error.to_string(),
        r#"vertex "v0" has parallelism 129, outside its bounds 1 to 128"#
    );
}
