//! `restart-backoff.jsonl`: each failure hits another task of a running job, which must be
//! deployed again in the very millisecond that Flink would restart it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use slotwheel::flink::Config;
use slotwheel::graph::{JobGraph, JobType, Vertex};
use slotwheel::job::{Failure, Job, JobOptions, JobState, Observer, Report, Restart};
use slotwheel::scheduler::DefaultScheduler;
use slotwheel::time::Timestamp;

use super::cluster::Cluster;
use crate::vectors;

#[derive(Deserialize)]
struct Case {
    config: BTreeMap<String, String>,
    failures_at_ms: Vec<u64>,
    expect: Expect,
}

#[derive(Deserialize)]
struct Expect {
    /// Absent if the configuration is an error.
    steps: Option<Vec<Step>>,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Step {
    restart: bool,
    delay_ms: Option<u64>,
    new_attempt: Option<bool>,
}

struct Steps(Vec<Step>);

impl Observer for Steps {
    fn on_failure(&mut self, _: Timestamp, _: &Failure, restart: Option<Restart>) {
        self.0.push(Step {
            restart: restart.is_some(),
            delay_ms: restart.map(|restart| restart.delay.as_millis() as u64),
            new_attempt: restart.map(|restart| restart.new_attempt),
        });
    }
}

#[test]
fn restart_backoff() {
    for (line, case) in vectors::load::<Case>("restart-backoff.jsonl") {
        let strategy =
            Config::from_pairs(case.config).and_then(|config| config.restart_strategy(0));
        let Some(steps) = case.expect.steps else {
            assert!(strategy.is_err(), "line {line}: {strategy:?}");
            continue;
        };
        let failures = &case.failures_at_ms[..steps.len()];
        let mut graph = JobGraph::builder("vector", JobType::Streaming);
        graph.vertex(Vertex::new("task").with_parallelism(failures.len() as u32));
        let mut cluster = Cluster::new(1, failures.len() as u32);
        let options = JobOptions::new().restart_strategy(strategy.unwrap());
        let (graph, client) = (graph.build().unwrap(), cluster.pool.client(1));
        let mut job =
            Job::with_options(graph, DefaultScheduler::new(), client, options, Steps(vec![]))
                .unwrap();
        let first_attempts = cluster.step(&mut job).deployed;

        let refused_at = steps.iter().position(|step| !step.restart).map(|at| failures[at]);
        let due: Vec<_> =
            failures.iter().zip(&steps).map(|(at, step)| Some(at + step.delay_ms?)).collect();
        let around_due = due.iter().flatten().flat_map(|&due| [due.saturating_sub(1), due]);
        let mut restarted = vec![None; failures.len()];
        for now in BTreeSet::from_iter(around_due.chain(failures.iter().copied())) {
            cluster.clock.advance_to(Timestamp::from_millis(now));
            let mut deployed = cluster.settle(&mut job).deployed;
            for (victim, _) in first_attempts.iter().zip(failures).filter(|(_, at)| **at == now) {
                job.handle(Report::Failed(victim.attempt(), "vector".into()));
                deployed.extend(cluster.settle(&mut job).deployed);
            }
            for deployment in deployed {
                let failure =
                    first_attempts.iter().position(|first| first.task() == deployment.task());
                restarted[failure.unwrap()] = Some(now);
            }
        }
        assert_eq!(job.observer().0, steps, "line {line}");
        let in_time =
            |due: &Option<u64>| due.filter(|&due| refused_at.is_none_or(|end| due <= end));
        assert_eq!(restarted, Vec::from_iter(due.iter().map(in_time)), "line {line}");
        let state = if refused_at.is_some() { JobState::Failed } else { JobState::Running };
        assert_eq!(job.state(), state, "line {line}");
    }
}
