//! A scheduler of one's own: it runs a batch job one vertex at a time, and never more than a set
//! number of tasks at once, as one might to spare a database that they all write to.
//!
//!     cargo run --example custom_scheduler

use std::collections::BTreeSet;
use std::error::Error;

use slotwheel::graph::{Exchange, JobGraph, JobType, Partitioning, TaskId, Vertex};
use slotwheel::job::{
    Action, Attempt, Context, HookResult, Job, Produced, Report, Scheduler, SchedulerError,
};
use slotwheel::{Pool, Profile, Registration};

/// Runs the vertices in order, with at most `limit` tasks at a time.
#[derive(Debug)]
pub struct Throttled {
    limit: usize,
    /// Tasks by their numbers, which put producers first.
    waiting: BTreeSet<(usize, TaskId)>,
    running: BTreeSet<TaskId>,
}

impl Throttled {
    /// A scheduler for one job.
    pub fn new(limit: usize) -> Self {
        Self { limit, waiting: BTreeSet::new(), running: BTreeSet::new() }
    }

    fn fill(&mut self, cx: &mut Context) -> HookResult {
        while let Some(&(_, task)) = self.waiting.first()
            && self.running.len() < self.limit
            && cx.graph().inputs(task.vertex()).iter().all(|&edge| {
                let producer = cx.graph().edge(edge).producer();
                Some(cx.finished_tasks(producer)) == cx.execution().parallelism(producer)
            })
        {
            cx.schedule_alone(task)?;
            self.waiting.pop_first();
            self.running.insert(task);
        }
        Ok(())
    }
}

impl Scheduler for Throttled {
    fn start(&mut self, cx: &mut Context) -> HookResult {
        if cx.graph().edges().any(|(_, edge)| edge.exchange() == Exchange::Pipelined) {
            return Err(SchedulerError::Refused("a pipelined edge cannot be throttled".into()));
        }
        cx.lay_out_as_configured()?;
        let all: Vec<_> =
            cx.graph().vertices().flat_map(|(id, _)| cx.execution().tasks(id)).collect();
        self.on_tasks_reset(cx, &all)
    }

    fn on_task_finished(
        &mut self,
        cx: &mut Context,
        attempt: &Attempt,
        _: &Produced,
    ) -> HookResult {
        self.running.remove(&attempt.task());
        self.fill(cx)
    }

    fn on_tasks_reset(&mut self, cx: &mut Context, tasks: &[TaskId]) -> HookResult {
        for &task in tasks {
            self.running.remove(&task);
            self.waiting.insert((cx.execution().task_number(task), task));
        }
        self.fill(cx)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let (pool, mut driver) = Pool::builder().build()?;
    let worker = driver.register(1, Registration::new())?;
    driver.offer(worker, &pool.profile(Profile::Any)?, (0..8).map(|slot| (slot, ())))?;

    let mut graph = JobGraph::builder("load", JobType::Batch);
    let extract = graph.vertex(Vertex::new("extract").with_parallelism(5));
    let load = graph.vertex(Vertex::new("load").with_parallelism(3));
    graph.edge(extract, load, Partitioning::Hash, Exchange::Blocking);
    let mut job = Job::new(graph.build()?, Throttled::new(2), pool.client(1))?;

    while !job.state().is_terminal() {
        driver.poll(1024).for_each(drop);
        let round: Vec<_> = std::iter::from_fn(|| job.poll()).collect();
        for action in round {
            if let Action::Deploy(deployment) = action {
                let task = deployment.task();
                print!(
                    "{} {}   ",
                    job.execution().graph().vertex(task.vertex()).name(),
                    task.index()
                );
                job.handle(Report::Finished(deployment.attempt(), Produced::new()));
            }
        }
        println!();
    }
    println!("the job is {}", job.state());
    Ok(())
}
