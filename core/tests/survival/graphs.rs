//! Short ways to write graphs and options.

use std::time::Duration;

use slotwheel::graph::{Exchange, JobGraph, JobType, Partitioning, TaskId, Vertex, VertexId};
use slotwheel::job::{JobOptions, RestartStrategy};
use slotwheel::{Profile, Resources};

pub(crate) const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub(crate) fn cpu() -> Profile {
    Resources::new().with_cpu_millis(1000).into()
}

pub(crate) fn gpu() -> Profile {
    Resources::new().with_extra("gpu", 1).into()
}

pub(crate) fn task(vertex: u32, index: u32) -> TaskId {
    TaskId::new(VertexId::from_index(vertex), index)
}

/// One vertex, whose slots must fit `profile`.
pub(crate) fn single(job_type: JobType, tasks: u32, profile: Profile) -> JobGraph {
    let mut graph = JobGraph::builder("single", job_type);
    let group = graph.sharing_group("only", profile);
    graph.vertex(Vertex::new("work").with_parallelism(tasks).with_sharing_group(group));
    graph.build().unwrap()
}

pub(crate) fn batch(tasks: u32) -> JobGraph {
    single(JobType::Batch, tasks, Profile::Unknown)
}

pub(crate) fn stream(tasks: u32) -> JobGraph {
    single(JobType::Streaming, tasks, Profile::Unknown)
}

/// Vertices of these parallelisms, each reading from the one before. Zero is open.
pub(crate) fn chain(
    job_type: JobType,
    widths: &[u32],
    by: Partitioning,
    exchange: Exchange,
) -> JobGraph {
    let mut graph = JobGraph::builder("chain", job_type);
    let mut last = None;
    for &width in widths {
        let vertex = Vertex::new("step");
        let id = graph.vertex(if width == 0 { vertex } else { vertex.with_parallelism(width) });
        last.replace(id).map(|producer| graph.edge(producer, id, by, exchange));
    }
    graph.build().unwrap()
}

pub(crate) fn stages(widths: &[u32], by: Partitioning) -> JobGraph {
    chain(JobType::Batch, widths, by, Exchange::Blocking)
}

/// Two equally wide vertices of a streaming job.
pub(crate) fn pipeline(tasks: u32, by: Partitioning) -> JobGraph {
    chain(JobType::Streaming, &[tasks; 2], by, Exchange::Pipelined)
}

pub(crate) fn retries(attempts: u32) -> JobOptions {
    JobOptions::new().restart_strategy(RestartStrategy::fixed_delay(attempts, secs(1)))
}

/// A streaming job with one task for each of two profiles, which run apart.
pub(crate) fn side_by_side(profiles: [Profile; 2]) -> JobGraph {
    let mut graph = JobGraph::builder("side by side", JobType::Streaming);
    for (name, profile) in ["a", "b"].into_iter().zip(profiles) {
        let group = graph.sharing_group(name, profile);
        graph.vertex(Vertex::new(name).with_parallelism(1).with_sharing_group(group));
    }
    graph.build().unwrap()
}
