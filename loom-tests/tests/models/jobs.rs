//! Each built-in scheduler, with two jobs on one pool while a worker is lost, and the steps in which a
//! job has a say in which slots it gets or keeps.

use std::sync::Arc;
use std::time::Duration;

use slotwheel::Mode;
use slotwheel::graph::{Exchange, JobGraph, JobType, Partitioning, TaskId, Vertex};
use slotwheel::job::{
    Action, Context, Deployment, HookResult, Job, JobOptions, Report, RestartStrategy, Scheduler,
};
use slotwheel::placement::{Hint, Locality, Spread};
use slotwheel::scheduler::{Adaptive, AdaptiveBatch, DefaultScheduler, Speculative};
use slotwheel_loom::rig::{self, Erased, Ids, Operator};
use slotwheel_loom::{SchedulerCheck, check_scheduler, race};

use crate::{new_model, sized};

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
        .preemptions(sized(4))
        .strict()
        .run();
}

#[test]
fn default_scheduler_with_streaming_jobs() {
    let graph = chain(JobType::Streaming, Exchange::Pipelined);
    SchedulerCheck::new(DefaultScheduler::new).graph(graph, 1).preemptions(sized(4)).strict().run();
}

#[test]
fn adaptive() {
    SchedulerCheck::new(Adaptive::new).preemptions(sized(4)).strict().run();
}

#[test]
fn adaptive_batch() {
    let graph = chain(JobType::Batch, Exchange::Blocking);
    SchedulerCheck::new(AdaptiveBatch::new).graph(graph, 1).preemptions(sized(4)).strict().run();
}

#[test]
fn speculative() {
    SchedulerCheck::new(|| Speculative::new(AdaptiveBatch::new()))
        .preemptions(sized(4))
        .strict()
        .run();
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

/// What the job deploys once the driver has come to rest.
fn deployed(
    job: &mut Job<impl Scheduler, (), Ids, Erased>,
    host: &mut Operator,
) -> Vec<Deployment> {
    let mut deployed = Vec::new();
    loop {
        while let Some(action) = job.poll() {
            deployed.extend(if let Action::Deploy(it) = action { Some(it) } else { None });
        }
        if !host.rest() {
            return deployed;
        }
    }
}

/// The acquire may have passed the gate before it closed, and take the one slot that the retry wants.
#[test]
fn a_retry_finds_the_other_worker_whatever_an_acquire_does() {
    new_model("acquire against a grant that avoids a worker").preemptions(sized(2)).reaches(
        [true, false],
        || {
            let (users, mut host) = rig::build(Arc::new(Locality::new()), Mode::OnRequest, 2);
            host.start_with(&[0]);
            let options =
                JobOptions::new().restart_strategy(RestartStrategy::fixed_delay(1, Duration::ZERO));
            let (graph, client) = (chain(JobType::Batch, Exchange::Blocking), users.pool.client(1));
            let mut job =
                Job::with_options(graph, AdaptiveBatch::new(), client, options, ()).unwrap();
            let failed = Report::Failed(deployed(&mut job, &mut host)[0].attempt(), String::new());
            host.start_with(&[10]);
            let hint = Hint::new().with_preferred_worker(host.worker(1));
            let (_, taken) =
                race(|| (job.handle(failed), host.poll()), || users.acquire_with(&hint));
            let was_taken = taken.is_some_and(|slot| slot.number() == 10);
            assert_eq!(deployed(&mut job, &mut host)[0].worker(), host.worker(1));
            drop(job);
            host.finish(&users);
            was_taken
        },
    );
}

/// Runs each vertex as two tasks, and as one after a restart.
struct Shrinks;

impl Scheduler for Shrinks {
    fn start(&mut self, cx: &mut Context) -> HookResult {
        cx.lay_out(|_, _| 2)?;
        cx.schedule_all()
    }

    fn on_tasks_reset(&mut self, cx: &mut Context, _: &[TaskId]) -> HookResult {
        cx.lay_out(|_, _| 1)?;
        cx.schedule_all()
    }
}

/// A job that shrinks calls the placement's hooks for its slots, from its own thread.
#[test]
fn a_job_that_shrinks_leaves_the_loads_exact() {
    new_model("acquire and release against a job that shrinks").preemptions(sized(1)).check(|| {
        let (users, mut host) = rig::build(Arc::new(Spread::new()), Mode::OnRequest, 2);
        host.start_with(&[0, 1, 10, 11]);
        let graph = chain(JobType::Streaming, Exchange::Pipelined);
        let mut job = Job::new(graph, Shrinks, users.pool.client(1)).unwrap();
        let mut running = deployed(&mut job, &mut host);
        job.with_scheduler(|_, cx| cx.restart_all());
        let last = Report::Canceled(running.pop().unwrap().attempt());
        running.iter().for_each(|task| job.handle(Report::Canceled(task.attempt())));
        race(|| job.handle(last), || users.acquire().expect("two slots are free").release());
        let busy = deployed(&mut job, &mut host)[0].worker();
        let busy = host.driver.worker_id(busy).copied();
        let next = users.acquire().expect("three slots are free");
        assert_ne!(Some(next.number() / 10), busy, "the other worker is the least used");
        drop((next, job));
        host.finish(&users);
    });
}
