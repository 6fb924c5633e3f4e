use std::time::Duration;

use serde::Deserialize;
use slotwheel::graph::{JobGraph, JobType, Vertex};
use slotwheel::job::Report;
use slotwheel::scheduler::Adaptive;

use super::cluster::Cluster;
use crate::vectors;

#[derive(Deserialize)]
struct Case {
    cooldown_ms: u64,
    stabilization_ms: u64,
    max_trigger_delay_ms: u64,
    events: Vec<Event>,
    expect: Expect,
}

#[derive(Deserialize)]
struct Event {
    at_ms: u64,
    /// A trigger has none.
    level: Option<Level>,
}

/// Each level is the upper bound that brings it about for one task running on two slots.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    None = 1,
    Desired = 2,
    Sufficient = 3,
}

#[derive(Deserialize)]
struct Expect {
    acts_at_ms: Option<u64>,
}

#[test]
fn a_running_job_rescales_when_flink_would() {
    let mut graph = JobGraph::builder("job", JobType::Streaming);
    let vertex = graph.vertex(Vertex::new("v").with_parallelism(1));
    let graph = graph.build().unwrap();
    for (line, case) in vectors::load::<Case>("rescale-timing.jsonl") {
        let scheduler = Adaptive::new()
            .cooldown(Duration::from_millis(case.cooldown_ms))
            .rescale_stabilization(Duration::from_millis(case.stabilization_ms))
            .max_trigger_delay(Duration::from_millis(case.max_trigger_delay_ms));
        let (mut cluster, _) = Cluster::with_workers([2]);
        let job = cluster.submit(&graph, scheduler);
        for Event { at_ms, level } in case.events {
            cluster.advance(Duration::from_millis(at_ms - cluster.now().as_millis()));
            match level {
                Some(level) => {
                    let bounds = [(vertex, 1..=level as u32)];
                    cluster.with_adaptive(job, |s, cx| s.set_bounds(cx, bounds)).unwrap();
                }
                None => cluster.report(job, Report::CheckpointCompleted(at_ms)),
            }
        }
        cluster.advance(Duration::from_hours(24));
        let first_cancel = cluster[job].canceled.first().map(|(at, _)| at.as_millis());
        assert_eq!(first_cancel, case.expect.acts_at_ms, "line {line}");
    }
}
