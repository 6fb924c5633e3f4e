//! A checked job graph.

use std::sync::Arc;

use super::edge::Edge;
use super::lists::Lists;
use super::vertex::{SharingGroup, Vertex};
use crate::ids::{EdgeId, SharingGroupId, VertexId};

/// Whether a job's tasks end by themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum JobType {
    /// Tasks may run for ever, so nobody should wait for their slots.
    Streaming,
    /// Every task ends.
    Batch,
}

/// An acyclic graph of vertices and edges. It never changes, and clones share it.
///
/// Methods that take an id panic if the graph has no such id.
///
/// ```
/// use slotwheel::graph::{Exchange, JobGraph, JobType, Partitioning, Vertex};
///
/// let mut builder = JobGraph::builder("word count", JobType::Batch);
/// let split = builder.vertex(Vertex::new("split").with_parallelism(4));
/// let count = builder.vertex(Vertex::new("count").with_parallelism(2));
/// let words = builder.edge(split, count, Partitioning::Hash, Exchange::Blocking);
/// let graph = builder.build()?;
///
/// assert_eq!(graph.topological_order(), [split, count]);
/// assert_eq!(graph.inputs(count), [words]);
/// # Ok::<(), slotwheel::graph::GraphError>(())
/// ```
#[derive(Clone, Debug)]
pub struct JobGraph(pub(super) Arc<Parts>);

#[derive(Debug)]
pub(super) struct Parts {
    pub(super) name: String,
    pub(super) job_type: JobType,
    pub(super) vertices: Vec<Vertex>,
    pub(super) edges: Vec<Edge>,
    pub(super) groups: Vec<SharingGroup>,
    pub(super) inputs: Lists<EdgeId>,
    pub(super) outputs: Lists<EdgeId>,
    pub(super) order: Vec<VertexId>,
    pub(super) group_of: Vec<SharingGroupId>,
    pub(super) colocation: Vec<Option<VertexId>>,
}

impl JobGraph {
    /// The job's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Streaming or batch.
    #[inline]
    pub fn job_type(&self) -> JobType {
        self.0.job_type
    }

    /// Every vertex, in the order of adding.
    pub fn vertices(&self) -> impl ExactSizeIterator<Item = (VertexId, &Vertex)> + Clone {
        self.0.vertices.iter().enumerate().map(|(index, vertex)| (VertexId(index as u32), vertex))
    }

    /// One vertex.
    #[inline]
    pub fn vertex(&self, id: VertexId) -> &Vertex {
        &self.0.vertices[id.index()]
    }

    /// Every edge, in the order of adding.
    pub fn edges(&self) -> impl ExactSizeIterator<Item = (EdgeId, &Edge)> + Clone {
        self.0.edges.iter().enumerate().map(|(index, edge)| (EdgeId(index as u32), edge))
    }

    /// One edge.
    #[inline]
    pub fn edge(&self, id: EdgeId) -> &Edge {
        &self.0.edges[id.index()]
    }

    /// The edges that `vertex` reads, in the order of adding.
    #[inline]
    pub fn inputs(&self, vertex: VertexId) -> &[EdgeId] {
        self.0.inputs.get(vertex.index())
    }

    /// The edges that `vertex` writes, in the order of adding.
    #[inline]
    pub fn outputs(&self, vertex: VertexId) -> &[EdgeId] {
        self.0.outputs.get(vertex.index())
    }

    /// The vertices with producers before consumers, and otherwise in the order of adding.
    pub fn topological_order(&self) -> &[VertexId] {
        &self.0.order
    }

    /// Every sharing group, the default ones included. One that was added may have no vertex.
    pub fn sharing_groups(
        &self,
    ) -> impl ExactSizeIterator<Item = (SharingGroupId, &SharingGroup)> + Clone {
        self.0.groups.iter().enumerate().map(|(index, group)| (SharingGroupId(index as u32), group))
    }

    /// One sharing group.
    #[inline]
    pub fn sharing_group(&self, id: SharingGroupId) -> &SharingGroup {
        &self.0.groups[id.index()]
    }

    /// The sharing group that `vertex` is in.
    #[inline]
    pub fn sharing_group_of(&self, vertex: VertexId) -> SharingGroupId {
        self.0.group_of[vertex.index()]
    }

    /// The first of the vertices co-located with `vertex`, which stands for them all.
    #[inline]
    pub fn colocation_of(&self, vertex: VertexId) -> Option<VertexId> {
        self.0.colocation[vertex.index()]
    }
}
