//! `job`: a two-stage batch job with ten times as many tasks as there are slots.

use anyhow::{Result, ensure};
use slotwheel::graph::{Exchange, JobGraph, JobType, Partitioning, Vertex};
use slotwheel::job::{Action, Job, Outcome, Produced, Report};
use slotwheel::placement::DefaultPlacement;
use slotwheel::scheduler::DefaultScheduler;

use crate::callgrind::counted;
use crate::cases::{SLOTS, filled};

const TASKS: u64 = 10 * SLOTS;

/// An operation is one task, from the job's submission to its end.
pub(crate) fn job() -> Result<u64> {
    let (pool, mut driver, _) = filled(DefaultPlacement::default())?;
    let mut graph = JobGraph::builder("all-to-all", JobType::Batch);
    let [source, sink] = ["source", "sink"]
        .map(|name| graph.vertex(Vertex::new(name).with_parallelism(TASKS as u32 / 2)));
    graph.edge(source, sink, Partitioning::Hash, Exchange::Blocking);
    let graph = graph.build()?;

    counted(&mut || {
        let mut job = Job::new(graph.clone(), DefaultScheduler::new(), pool.client(1))?;
        let mut deployed = 0;
        while !job.state().is_terminal() {
            ensure!(driver.has_work(), "the job stalled after {deployed} tasks");
            driver.poll(4096).for_each(drop);
            while let Some(action) = job.poll() {
                if let Action::Deploy(deployment) = action {
                    deployed += 1;
                    job.handle(Report::Finished(deployment.attempt(), Produced::new()));
                }
            }
        }
        ensure!(job.outcome() == Some(&Outcome::Finished), "it ended as {:?}", job.outcome());
        ensure!(deployed == TASKS, "{deployed} tasks ran");
        Ok(())
    })?;
    Ok(TASKS)
}
