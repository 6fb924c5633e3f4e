//! Each built-in scheduler, with two jobs on one pool while a worker is lost.

use slotwheel::graph::{Exchange, JobGraph, JobType, Partitioning, TaskId, Vertex};
use slotwheel::job::{Context, HookResult, Scheduler};
use slotwheel::scheduler::{Adaptive, AdaptiveBatch, DefaultScheduler, Speculative};
use slotwheel_loom::{SchedulerCheck, check_scheduler};

/// Two vertices of one task each.
fn chain(job_type: JobType, exchange: Exchange) -> JobGraph {
    let mut graph = JobGraph::builder("chain", job_type);
    let [source, sink] =
        ["source", "sink"].map(|name| graph.vertex(Vertex::new(name).with_parallelism(1)));
    graph.edge(source, sink, Partitioning::Hash, exchange);
    graph.build().expect("the graph is valid")
}

#[test]
fn default_scheduler_with_batch_jobs() {
    SchedulerCheck::new(DefaultScheduler::new)
        .invariant("a task has one slot", |_, job| job.held_slots() <= 1)
        .run();
}

#[test]
fn default_scheduler_with_streaming_jobs() {
    let graph = chain(JobType::Streaming, Exchange::Pipelined);
    SchedulerCheck::new(DefaultScheduler::new).graph(graph, 1).run();
}

#[test]
fn adaptive() {
    check_scheduler(Adaptive::new);
}

#[test]
fn adaptive_batch() {
    let graph = chain(JobType::Batch, Exchange::Blocking);
    SchedulerCheck::new(AdaptiveBatch::new).graph(graph, 1).run();
}

#[test]
fn speculative() {
    check_scheduler(|| Speculative::new(AdaptiveBatch::new()));
}

/// Runs any job to its end, until a worker is lost.
struct NeverRestarts;

impl Scheduler for NeverRestarts {
    fn start(&mut self, cx: &mut Context) -> HookResult {
        cx.lay_out_as_configured()?;
        cx.schedule_all()
    }

    fn on_tasks_reset(&mut self, _: &mut Context, _: &[TaskId]) -> HookResult {
        Ok(())
    }
}

#[test]
#[should_panic(expected = "a job must finish once the faults stop")]
fn a_scheduler_that_forgets_to_restart_is_caught() {
    check_scheduler(|| NeverRestarts);
}
