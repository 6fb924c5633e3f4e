//! Short ways to write graphs and jobs.

use std::time::Duration;

use slotwheel::graph::{Exchange, JobGraph, JobType, Partitioning, TaskId, Vertex, VertexId};
use slotwheel::job::{Deployment, Job, JobOptions, Report, RestartStrategy, Scheduler};
use slotwheel::scheduler::DefaultScheduler;

use crate::cluster::{Cluster, Step};

pub(crate) const BACKOFF: Duration = Duration::from_secs(1);

pub(crate) fn vertex(index: u32) -> VertexId {
    VertexId::from_index(index)
}

pub(crate) fn task(vertex: u32, index: u32) -> TaskId {
    TaskId::new(VertexId::from_index(vertex), index)
}

/// Vertices of these parallelisms, each reading from the one before.
pub(crate) fn chain(
    job_type: JobType,
    parallelisms: &[u32],
    partitioning: Partitioning,
    exchange: Exchange,
) -> JobGraph {
    let mut builder = JobGraph::builder("chain", job_type);
    for (index, &parallelism) in (0..).zip(parallelisms) {
        let id = builder.vertex(Vertex::new(format!("v{index}")).with_parallelism(parallelism));
        if index > 0 {
            builder.edge(vertex(index - 1), id, partitioning, exchange);
        }
    }
    builder.build().unwrap()
}

/// A streaming job of one region.
pub(crate) fn keyed(parallelisms: &[u32]) -> JobGraph {
    chain(JobType::Streaming, parallelisms, Partitioning::Hash, Exchange::Pipelined)
}

/// A streaming job with a region for each index.
pub(crate) fn parallel(parallelisms: &[u32]) -> JobGraph {
    chain(JobType::Streaming, parallelisms, Partitioning::Forward, Exchange::Pipelined)
}

/// A batch job of stages.
pub(crate) fn shuffled(parallelisms: &[u32]) -> JobGraph {
    chain(JobType::Batch, parallelisms, Partitioning::Hash, Exchange::Blocking)
}

pub(crate) fn restarting(attempts: u32) -> JobOptions {
    JobOptions::new().restart_strategy(RestartStrategy::fixed_delay(attempts, BACKOFF))
}

pub(crate) fn fail<S: Scheduler>(job: &mut Job<S>, deployment: Deployment) {
    job.handle(Report::Failed(deployment.attempt(), "out of memory".into()));
}

impl Cluster {
    pub(crate) fn submit(&self, graph: JobGraph, options: JobOptions) -> Job<DefaultScheduler> {
        self.submit_with(graph, DefaultScheduler::new(), options)
    }

    pub(crate) fn submit_with<S: Scheduler>(
        &self,
        graph: JobGraph,
        scheduler: S,
        options: JobOptions,
    ) -> Job<S> {
        Job::with_options(graph, scheduler, self.pool.client(1), options, ()).unwrap()
    }

    /// Lets the job settle, then `time` pass, and gives what the job does next.
    pub(crate) fn after<S: Scheduler>(&mut self, time: Duration, job: &mut Job<S>) -> Step {
        let early = self.settle(job);
        assert!(early.deployed.is_empty(), "deployed before the time had passed: {early:?}");
        self.clock.advance(time);
        self.settle(job)
    }
}

impl Step {
    /// The deployment of one task.
    #[track_caller]
    pub(crate) fn of(&self, vertex: u32, index: u32) -> Deployment {
        *self.deployed.iter().find(|d| d.task() == task(vertex, index)).expect("it is deployed")
    }
}
