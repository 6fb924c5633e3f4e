use std::collections::BTreeMap;

use serde::Deserialize;
use slotwheel::flink::Config;
use slotwheel::graph::{EdgeId, Exchange, ExecutionGraph, JobGraph, JobType, Partitioning, Vertex};
use slotwheel::job::Produced;

use super::cluster::Cluster;
use crate::vectors;

#[derive(Deserialize)]
struct Case {
    config: BTreeMap<String, String>,
    vertex_min: i32,
    vertex_max: u32,
    inputs: Vec<Input>,
    expect: Decision,
}

#[derive(Deserialize)]
struct Input {
    #[serde(with = "Kind")]
    kind: Partitioning,
    bytes: Vec<Vec<u64>>,
}

#[derive(Deserialize)]
#[serde(remote = "Partitioning", rename_all = "lowercase")]
enum Kind {
    Hash,
    Rebalance,
    Rescale,
    Broadcast,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Decision {
    parallelism: u32,
    reads: Vec<Vec<Vec<[u32; 3]>>>,
    estimate: Option<u32>,
}

/// The producer, first subpartition and last subpartition of all that `task` reads.
fn reads(execution: &ExecutionGraph, edge: EdgeId, task: u32) -> Vec<[u32; 3]> {
    let by_producer = execution.reads(edge, task).flat_map(|read| {
        read.producers.map(move |at| [at, read.subpartitions.start, read.subpartitions.end - 1])
    });
    by_producer.collect()
}

fn run(case: &Case) -> Decision {
    let vertex = Vertex::new("open").with_max_parallelism(case.vertex_max);
    let vertex = vertex.with_min_parallelism(case.vertex_min.max(1).unsigned_abs());
    let mut graph = JobGraph::builder("job", JobType::Batch);
    let open = graph.vertex(vertex.clone());
    for input in &case.inputs {
        let source = graph.vertex(Vertex::new("source").with_parallelism(input.bytes.len() as u32));
        graph.edge(source, open, input.kind, Exchange::Blocking);
    }
    let graph = graph.build().unwrap();

    let config = Config::from_pairs(&case.config).unwrap();
    let (mut cluster, _) = Cluster::with_workers([4]);
    let job = cluster.submit(&graph, config.scheduler(JobType::Batch).unwrap());
    cluster.run_to_end(job, |run, task| {
        let Some(&edge) = graph.outputs(task.vertex()).first() else { return Produced::new() };
        let bytes = &case.inputs[edge.index()].bytes[task.index() as usize];
        assert_eq!(run.job.execution().subpartitions(edge, task.index()) as usize, bytes.len());
        Produced::new().with_subpartition_bytes(edge, bytes.clone())
    });

    let execution = cluster[job].job.execution();
    let parallelism = execution.parallelism(open).unwrap();
    let of_edge = |&edge| (0..parallelism).map(|task| reads(execution, edge, task)).collect();
    let divided = case.inputs.iter().filter(|input| input.kind != Partitioning::Broadcast);
    let bytes = divided.flat_map(|input| input.bytes.concat()).sum();
    let estimate = config.auto_parallelism().unwrap().estimate(&vertex, bytes);
    Decision {
        parallelism,
        reads: graph.inputs(open).iter().map(of_edge).collect(),
        estimate: (!case.inputs.is_empty()).then_some(estimate),
    }
}

#[test]
fn parallelism_and_ranges_are_decided_as_in_flink() {
    for (line, case) in vectors::load::<Case>("batch-parallelism.jsonl") {
        assert_eq!(run(&case), case.expect, "line {line}");
    }
}
