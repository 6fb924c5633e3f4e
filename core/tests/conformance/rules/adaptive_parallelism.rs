use serde::Deserialize;
use slotwheel::Profile;
use slotwheel::graph::{JobGraph, JobType, Vertex};
use slotwheel::job::Outcome;
use slotwheel::scheduler::Adaptive;

use super::cluster::{Cluster, secs};
use crate::vectors;

#[derive(Deserialize)]
struct Case {
    vertices: Vec<Bounded>,
    slots: u64,
    expect: Expect,
}

#[derive(Deserialize)]
struct Bounded {
    group: usize,
    lower: u32,
    upper: u32,
}

#[derive(Deserialize)]
struct Expect {
    desired_slots: u32,
    #[serde(default)]
    insufficient: bool,
    #[serde(default)]
    any_of: Vec<Vec<usize>>,
}

fn graph(vertices: &[Bounded]) -> JobGraph {
    let mut graph = JobGraph::builder("job", JobType::Streaming);
    let groups: Vec<_> =
        vertices.iter().map(|_| graph.sharing_group("", Profile::Unknown)).collect();
    for &Bounded { group, lower, upper } in vertices {
        let vertex = Vertex::new("v").with_min_parallelism(lower).with_parallelism(upper);
        graph.vertex(vertex.with_sharing_group(groups[group]));
    }
    graph.build().unwrap()
}

#[test]
fn slots_are_split_among_groups_as_in_flink() {
    for (line, Case { vertices, slots, expect }) in vectors::load("adaptive-parallelism.jsonl") {
        let (mut cluster, _) = Cluster::with_workers([slots]);
        let job = cluster.submit(&graph(&vertices), Adaptive::new());
        cluster.advance(secs(300));
        let run = &cluster[job];
        if expect.insufficient {
            assert!(matches!(run.outcome, Some(Outcome::Failed(_))), "line {line}");
        } else {
            assert!(expect.any_of.contains(&run.running()), "line {line}: {:?}", run.running());
        }

        // With slots to spare, a job's share is what it has declared.
        let (mut cluster, _) = Cluster::with_workers([u64::from(expect.desired_slots) + 1]);
        let job = cluster.submit(&graph(&vertices), Adaptive::new());
        let share = cluster[job].job.context().share(&Profile::Unknown);
        assert_eq!(share, expect.desired_slots, "line {line}");
    }
}
