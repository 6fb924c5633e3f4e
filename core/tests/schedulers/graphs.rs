//! The small graphs that several tests use.

use slotwheel::graph::{
    EdgeId, Exchange, JobGraph, JobType, Partitioning, TaskId, Vertex, VertexId,
};

pub(crate) const FIRST: VertexId = VertexId::from_index(0);
pub(crate) const SECOND: VertexId = VertexId::from_index(1);
pub(crate) const EDGE: EdgeId = EdgeId::from_index(0);

pub(crate) fn first(index: u32) -> TaskId {
    TaskId::new(FIRST, index)
}

pub(crate) fn second(index: u32) -> TaskId {
    TaskId::new(SECOND, index)
}

pub(crate) fn fixed(parallelism: u32) -> Vertex {
    Vertex::new("fixed").with_parallelism(parallelism)
}

pub(crate) fn open() -> Vertex {
    Vertex::new("open")
}

/// `edges` name vertices by their position.
pub(crate) fn graph(
    job_type: JobType,
    vertices: impl IntoIterator<Item = Vertex>,
    edges: &[(usize, usize, Partitioning, Exchange)],
) -> JobGraph {
    let mut graph = JobGraph::builder("job", job_type);
    let ids: Vec<_> = vertices.into_iter().map(|vertex| graph.vertex(vertex)).collect();
    for &(from, to, partitioning, exchange) in edges {
        graph.edge(ids[from], ids[to], partitioning, exchange);
    }
    graph.build().unwrap()
}

pub(crate) fn streaming(vertex: Vertex) -> JobGraph {
    graph(JobType::Streaming, [vertex], &[])
}

pub(crate) fn stage(tasks: u32) -> JobGraph {
    graph(JobType::Batch, [fixed(tasks)], &[])
}

pub(crate) fn shuffle(producer: Vertex, consumer: Vertex, exchange: Exchange) -> JobGraph {
    let job_type =
        if exchange == Exchange::Pipelined { JobType::Streaming } else { JobType::Batch };
    graph(job_type, [producer, consumer], &[(0, 1, Partitioning::Hash, exchange)])
}
