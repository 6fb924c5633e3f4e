//! `plan-streaming`, `plan-batch`, `failover` and `job`, on two vertices joined all-to-all.

use std::collections::BTreeSet;
use std::mem;

use anyhow::{Result, ensure};
use slotwheel::graph::{
    Exchange, ExecutionGraph, JobGraph, JobType, Partitioning, TaskId, Vertex, VertexId,
};
use slotwheel::job::{Action, Job, Outcome, Produced, Report};
use slotwheel::scheduler::DefaultScheduler;
use slotwheel::{Pool, Registration};

use super::pool::slotwheel::Cluster;
use super::sample::{POLL_BUDGET, Sample, Setting, figures, nanos, timed};

/// The parallelism of the planning workloads.
pub(super) const PARALLELISM: usize = 32_000;
pub(super) const JOB_SLOTS: usize = 10_000;

/// The graph and its source.
pub(super) fn all_to_all(
    job_type: JobType,
    sources: usize,
    sinks: usize,
) -> Result<(JobGraph, VertexId)> {
    let exchange =
        if job_type == JobType::Batch { Exchange::Blocking } else { Exchange::Pipelined };
    let mut graph = JobGraph::builder("all-to-all", job_type);
    let source = graph.vertex(Vertex::new("source").with_parallelism(sources.try_into()?));
    let sink = graph.vertex(Vertex::new("sink").with_parallelism(sinks.try_into()?));
    graph.edge(source, sink, Partitioning::Hash, exchange);
    Ok((graph.build()?, source))
}

pub(super) fn plan_streaming(setting: &Setting<'_>) -> Result<Sample> {
    plan(JobType::Streaming, setting.size, 1)
}

pub(super) fn plan_batch(setting: &Setting<'_>) -> Result<Sample> {
    plan(JobType::Batch, setting.size, 2 * setting.size)
}

fn plan(job_type: JobType, parallelism: usize, regions: usize) -> Result<Sample> {
    let (graph, _) = all_to_all(job_type, parallelism, parallelism)?;
    let (pool, _driver) = Pool::builder().build()?;
    let (job, time) = timed(|| Job::new(graph, DefaultScheduler::new(), pool.client(1)));
    let found = job?.execution().regions().count();
    ensure!(found == regions, "the plan has {found} regions, not {regions}");
    Ok(figures(1, [("ns_per_op", nanos(time))]))
}

pub(super) fn failover(setting: &Setting<'_>) -> Result<Sample> {
    let (graph, source) = all_to_all(JobType::Streaming, setting.size, setting.size)?;
    let execution = ExecutionGraph::new(&graph)?;
    let failed = TaskId::new(source, 0);
    let (tasks, time) = timed(|| execution.tasks_to_restart(failed, &BTreeSet::new(), |_| true));
    let distinct = BTreeSet::from_iter(tasks).len();
    ensure!(distinct == 2 * setting.size, "only {distinct} tasks would restart");
    Ok(figures(1, [("ns_per_op", nanos(time))]))
}

pub(super) fn batch_job(setting: &Setting<'_>) -> Result<Sample> {
    let (size, sources) = (setting.size, setting.size / 2);
    let (graph, source) = all_to_all(JobType::Batch, sources, size - sources)?;
    let mut cluster = Cluster::new(Pool::builder())?;
    cluster.fill(JOB_SLOTS, |_| Registration::new())?;
    let mut deployed = Vec::with_capacity(size);

    let (job, time) = timed(|| {
        let mut job = Job::new(graph, DefaultScheduler::new(), cluster.pool.client(1))?;
        loop {
            cluster.driver.poll(POLL_BUDGET).for_each(drop);
            while let Some(action) = job.poll() {
                if let Action::Deploy(deployment) = action {
                    deployed.push(deployment.task());
                    job.handle(Report::Finished(deployment.attempt(), Produced::new()));
                }
            }
            if job.state().is_terminal() {
                return Ok(job);
            }
            ensure!(cluster.driver.has_work(), "the job stalled after {} tasks", deployed.len());
        }
    });

    // The job lives on, since dropping it would free any slots that it has kept.
    let job = job?;
    check_runs(&job, &deployed, source, sources, size)?;
    cluster.settle();
    ensure!(cluster.pool.counts().leased == 0, "the job kept slots");
    Ok(figures(1, [("ns_per_op", nanos(time) / size as f64)]))
}

/// Checks that a batch job has finished, and ran each of its `tasks` once, the `sources` first.
pub(super) fn check_runs(
    job: &Job<DefaultScheduler>,
    deployed: &[TaskId],
    source: VertexId,
    sources: usize,
    tasks: usize,
) -> Result<()> {
    ensure!(deployed.len() == tasks, "a job ran {} tasks, not {tasks}", deployed.len());
    ensure!(job.outcome() == Some(&Outcome::Finished), "a job ended as {:?}", job.outcome());
    let mut has_run = vec![false; tasks];
    for (turn, &task) in deployed.iter().enumerate() {
        let is_first_run = !mem::replace(&mut has_run[job.execution().task_number(task)], true);
        ensure!(
            is_first_run && (task.vertex() == source) == (turn < sources),
            "{task} ran out of turn"
        );
    }
    Ok(())
}
