//! Sizes at which recursion would overflow the stack, and anything quadratic would never end.

use std::collections::BTreeSet;

use slotwheel::graph::{Exchange, ExecutionGraph, JobGraph, JobType, Partitioning, Vertex};
use slotwheel::job::{JobOptions, Outcome};

use crate::cluster::{Cluster, finish};
use crate::size::quick_or_thorough;
use crate::support::{BACKOFF, chain, fail, keyed, parallel, restarting, shuffled, task};

const LONG: usize = 100_000;

#[test]
fn a_long_pipeline_runs_and_fails_over_in_one_slot() {
    let mut cluster = Cluster::new(1, 1);
    let mut job = cluster.submit(parallel(&[1; LONG]), restarting(1));
    let deployed = cluster.step(&mut job).deployed;
    fail(&mut job, deployed[LONG / 2]);
    assert_eq!(cluster.run_to_end(&mut job), [LONG]);
}

#[test]
fn a_long_chain_of_stages_fails_over_from_end_to_end() {
    let graph = chain(JobType::Batch, &[1; LONG], Partitioning::Forward, Exchange::Blocking);
    let execution = ExecutionGraph::new(&graph).unwrap();
    assert_eq!(execution.regions().len(), LONG);
    assert_eq!(execution.tasks_to_restart(task(0, 0), &BTreeSet::new(), |_| true).len(), LONG);
}

#[test]
fn a_long_chain_of_stages_runs_to_the_end() {
    let mut cluster = Cluster::new(1, 1);
    let stages = vec![1; quick_or_thorough(LONG / 20, LONG)];
    let mut job = cluster.submit(shuffled(&stages), JobOptions::new());
    assert_eq!(cluster.run_to_end(&mut job), vec![1; stages.len()]);
}

#[test]
fn a_long_cycle_of_regions_is_fused() {
    let mut builder = JobGraph::builder("detour", JobType::Batch);
    let vertices: Vec<_> =
        (0..LONG).map(|_| builder.vertex(Vertex::new("v").with_parallelism(1))).collect();
    for pair in vertices.windows(2) {
        builder.edge(pair[0], pair[1], Partitioning::Hash, Exchange::Blocking);
    }
    builder.edge(vertices[0], vertices[LONG - 1], Partitioning::Forward, Exchange::Pipelined);
    assert_eq!(ExecutionGraph::new(&builder.build().unwrap()).unwrap().regions().len(), 1);
}

#[test]
fn a_wide_all_to_all_job_starts_as_one_region() {
    let mut cluster = Cluster::new(4_000, 8);
    let mut job = cluster.submit(keyed(&[32_000, 32_000]), JobOptions::new());
    assert_eq!(cluster.step(&mut job).deployed.len(), 64_000);
}

#[test]
fn two_wide_stages_run_to_the_end() {
    let width: u32 = 50_000;
    let mut cluster = Cluster::new(1_250, 8);
    let mut job = cluster.submit(shuffled(&[width, width]), restarting(u32::MAX));
    // Each of these failures must cost little, though its consumers are many.
    let deployed = cluster.step(&mut job).deployed;
    deployed[..5_000].iter().for_each(|&deployment| fail(&mut job, deployment));
    finish(&mut job, &deployed);
    cluster.clock.advance(BACKOFF);
    assert_eq!(cluster.run_to_end(&mut job).iter().sum::<usize>(), 2 * width as usize - 5_000);
    assert_eq!(job.outcome(), Some(&Outcome::Finished));
    cluster.assert_all_free();
}
