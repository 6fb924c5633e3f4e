//! `regions.jsonl`: wiring, regions, the order of scheduling, and failover.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Deserialize;
use slotwheel::graph::{
    EdgeId, Exchange, JobGraph, JobType, Partitioning, TaskId, Vertex, VertexId,
};
use slotwheel::job::{Job, JobOptions, Outcome, Report, RestartStrategy, TaskState};
use slotwheel::scheduler::DefaultScheduler;

use super::cluster::{Cluster, finish, sorted};
use crate::vectors;

type Task = (u32, u32);

#[derive(Deserialize)]
struct Case {
    parallelism: Vec<u32>,
    edges: Vec<Edge>,
    expect: Expect,
    failures: Vec<Failure>,
}

#[derive(Deserialize)]
struct Edge {
    from: u32,
    to: u32,
    pattern: String,
    r#type: String,
}

#[derive(Deserialize)]
struct Expect {
    wiring: Vec<Vec<(u32, u32)>>,
    regions: Vec<Vec<Task>>,
    waves: Vec<Vec<Task>>,
    stuck: bool,
}

#[derive(Deserialize)]
struct Failure {
    failed: Task,
    lost: Vec<(u32, u32)>,
    not_started: Vec<Task>,
    restart: Vec<Task>,
}

fn task_id((vertex, index): Task) -> TaskId {
    TaskId::new(VertexId::from_index(vertex), index)
}

impl Case {
    fn tasks(&self) -> Vec<Task> {
        (0..).zip(&self.parallelism).flat_map(|(v, &p)| (0..p).map(move |i| (v, i))).collect()
    }

    /// Submits the job to a cluster with a slot for every task.
    fn submit(&self) -> (Cluster, Job<DefaultScheduler>) {
        let mut graph = JobGraph::builder("vector", JobType::Batch);
        for &parallelism in &self.parallelism {
            graph.vertex(Vertex::new("vertex").with_parallelism(parallelism));
        }
        for edge in &self.edges {
            let partitioning = match edge.pattern.as_str() {
                "POINTWISE" => Partitioning::Rescale,
                "ALL_TO_ALL" => Partitioning::Hash,
                other => panic!("unknown pattern {other}"),
            };
            let exchange = match edge.r#type.as_str() {
                "PIPELINED" | "PIPELINED_BOUNDED" => Exchange::Pipelined,
                "BLOCKING" => Exchange::Blocking,
                "HYBRID_FULL" => Exchange::HybridFull,
                "HYBRID_SELECTIVE" => Exchange::HybridSelective,
                other => panic!("unknown result type {other}"),
            };
            let [from, to] = [edge.from, edge.to].map(VertexId::from_index);
            graph.edge(from, to, partitioning, exchange);
        }
        let cluster = Cluster::new(1, self.parallelism.iter().sum());
        let restarts = RestartStrategy::fixed_delay(u32::MAX, Duration::from_secs(1));
        let options = JobOptions::new().restart_strategy(restarts);
        let (graph, client) = (graph.build().unwrap(), cluster.pool.client(1));
        (cluster, Job::with_options(graph, DefaultScheduler::new(), client, options, ()).unwrap())
    }
}

#[test]
fn wiring_and_regions() {
    for (line, case) in vectors::load::<Case>("regions.jsonl") {
        let (_cluster, job) = case.submit();
        let execution = job.execution();
        let wiring = execution.graph().edges().map(|(id, edge)| {
            let ranges =
                execution.tasks(edge.consumer()).map(|task| execution.producers(id, task.index()));
            ranges.map(|range| (range.start, range.end - 1)).collect::<Vec<_>>()
        });
        assert_eq!(Vec::from_iter(wiring), case.expect.wiring, "line {line}");

        let tasks_of = |region| sorted(execution.region_tasks(region).iter().copied());
        let mut regions: Vec<_> = execution.regions().map(tasks_of).collect();
        regions.sort();
        if case.expect.stuck {
            assert!(regions.len() < case.expect.regions.len(), "line {line}: nothing was fused");
            for region in &case.expect.regions {
                let ours: BTreeSet<_> =
                    region.iter().map(|&task| execution.region_of(task_id(task))).collect();
                assert_eq!(ours.len(), 1, "line {line}: {region:?} was split");
            }
        } else {
            assert_eq!(regions, case.expect.regions, "line {line}");
        }
    }
}

#[test]
fn waves() {
    for (line, case) in vectors::load::<Case>("regions.jsonl") {
        let (mut cluster, mut job) = case.submit();
        let mut waves = Vec::new();
        while !job.state().is_terminal() {
            let wave = cluster.step(&mut job);
            assert!(!wave.deployed.is_empty(), "line {line}: stuck after {waves:?}");
            finish(&mut job, &wave.deployed);
            waves.push(wave.tasks());
        }
        assert_eq!(job.outcome(), Some(&Outcome::Finished), "line {line}");
        if case.expect.stuck {
            assert_eq!(
                sorted(waves.concat().into_iter().map(task_id)),
                case.tasks(),
                "line {line}"
            );
        } else {
            assert_eq!(waves, case.expect.waves, "line {line}");
        }
    }
}

#[test]
fn failover() {
    for (line, case) in vectors::load::<Case>("regions.jsonl") {
        for failure in &case.failures {
            let (mut cluster, mut job) = case.submit();
            let mut started = BTreeMap::new();
            let last_wave = loop {
                let wave = cluster.step(&mut job).deployed;
                assert!(!wave.is_empty(), "line {line}: the state before the failure was missed");
                started.extend(
                    wave.iter().map(|deployment| (deployment.task(), deployment.attempt())),
                );
                if started.len() + failure.not_started.len() == case.tasks().len() {
                    break wave;
                }
                finish(&mut job, &wave);
            };
            for &(edge, index) in &failure.lost {
                let producer = started[&task_id((case.edges[edge as usize].from, index))];
                job.handle(Report::PartitionLost(EdgeId::from_index(edge), producer));
            }
            let failed = task_id(failure.failed);
            if job.context().task_state(failed) == TaskState::Finished {
                job.with_scheduler(|_, cx| cx.fail_task(failed, "vector")).unwrap();
            } else {
                job.handle(Report::Failed(started[&failed], "vector".into()));
            }

            let mut restarting = case.tasks();
            restarting
                .retain(|&task| job.context().task_state(task_id(task)) == TaskState::Restarting);
            assert_eq!(restarting, failure.restart, "line {line}, failure of {failed}");

            finish(&mut job, &last_wave);
            let rerun: usize = cluster.run_to_end(&mut job).iter().sum();
            assert!(rerun >= failure.restart.len() + failure.not_started.len(), "line {line}");
            assert_eq!(job.outcome(), Some(&Outcome::Finished), "line {line}");
            cluster.assert_all_free();
        }
    }
}
