use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use slotwheel::flink::{Config, ConfigError};
use slotwheel::graph::{JobGraph, Partitioning, Vertex};
use slotwheel::scheduler::AnyScheduler;

use super::cluster::Cluster;
use crate::vectors;

#[derive(Deserialize)]
struct Case {
    job_type: String,
    config: BTreeMap<String, String>,
    expect: Value,
}

const REFUSALS: [(&str, &str); 3] = [
    ("only batch jobs", "needs-batch-job"),
    ("pipelined edge", "pipelined-edge"),
    ("finished producers", "speculation-needs-finished-producers"),
];

fn submit(case: &Case) -> Result<Value, ConfigError> {
    let mut config = Config::from_pairs(&case.config)?;
    config.set("execution.runtime-mode", &case.job_type)?;
    let job_type = config.job_type().unwrap();
    let mut graph = JobGraph::builder("job", job_type);
    let [source, sink] =
        ["source", "sink"].map(|v| graph.vertex(Vertex::new(v).with_parallelism(2)));
    graph.edge(source, sink, Partitioning::Rebalance, config.exchange(job_type));

    let scheduler = config.scheduler(job_type)?;
    let speculative = matches!(scheduler, AnyScheduler::Speculative(_));
    let name = if speculative { "AdaptiveBatch" } else { scheduler.name() };
    let graph = graph.build().unwrap();
    Ok(match Cluster::new().try_submit(&graph, scheduler, 1, config.job_options(0)?) {
        Ok(_) => json!({ "scheduler": name, "speculative": speculative }),
        Err(error) => {
            let message = error.to_string();
            let known = REFUSALS.iter().find(|(words, _)| message.contains(words));
            json!({ "scheduler": name, "error": known.map_or(&*message, |(_, name)| name) })
        }
    })
}

#[test]
fn the_scheduler_is_chosen_or_refused_as_in_flink() {
    for (line, case) in vectors::load::<Case>("selection.jsonl") {
        let result = submit(&case).unwrap_or_else(|error| match error {
            ConfigError::BadValue { .. } => json!({ "error": "bad-value" }),
            ConfigError::ConstraintNeedsAdaptiveBatch => {
                json!({ "error": "constraint-needs-adaptive-batch" })
            }
            other => panic!("line {line}: {other}"),
        });
        assert_eq!(result, case.expect, "line {line}");
    }
}
