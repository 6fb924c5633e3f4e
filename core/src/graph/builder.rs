//! Building and checking a job graph.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use hashbrown::HashSet;

use super::disjoint::DisjointSets;
use super::edge::{Edge, Exchange, Partitioning};
use super::error::{GraphError, MAX_EDGES, MAX_LINKS, MAX_TASKS, MAX_VERTICES, check_limit};
use super::job_graph::{JobGraph, JobType, Parts};
use super::lists::Lists;
use super::vertex::{SharingGroup, Vertex};
use crate::ids::{EdgeId, SharingGroupId, VertexId};
use crate::profile::Profile;

/// Collects the parts of a [`JobGraph`]. Mistakes are reported by [`build`](Self::build).
#[derive(Clone, Debug)]
#[must_use]
pub struct JobGraphBuilder {
    name: String,
    job_type: JobType,
    vertices: Vec<Vertex>,
    edges: Vec<Edge>,
    groups: Vec<SharingGroup>,
    colocated: Vec<(VertexId, VertexId)>,
}

impl JobGraph {
    /// Starts an empty graph.
    pub fn builder(name: impl Into<String>, job_type: JobType) -> JobGraphBuilder {
        JobGraphBuilder {
            name: name.into(),
            job_type,
            vertices: Vec::new(),
            edges: Vec::new(),
            groups: Vec::new(),
            colocated: Vec::new(),
        }
    }

    /// The same graph at other parallelisms, to resume from a savepoint.
    ///
    /// Each vertex keeps its [`parallelism_limit`](Vertex::parallelism_limit), since that is how
    /// finely its saved state is divided.
    ///
    /// # Errors
    ///
    /// If a parallelism is outside its vertex's bounds, or the job becomes too large.
    pub fn rescaled(
        &self,
        mut parallelism: impl FnMut(VertexId, &Vertex) -> u32,
    ) -> Result<Self, GraphError> {
        let mut builder = Self::builder(self.name(), self.job_type());
        builder.edges.clone_from(&self.0.edges);
        builder.groups.clone_from(&self.0.groups);
        for (id, vertex) in self.vertices() {
            let rescaled = vertex
                .clone()
                .with_parallelism(parallelism(id, vertex))
                .with_max_parallelism(vertex.parallelism_limit())
                .with_sharing_group(self.sharing_group_of(id));
            builder.vertex(rescaled);
            builder.colocated.extend(self.colocation_of(id).map(|first| (first, id)));
        }
        builder.build()
    }
}

impl JobGraphBuilder {
    /// Adds a vertex.
    pub fn vertex(&mut self, vertex: Vertex) -> VertexId {
        self.vertices.push(vertex);
        VertexId(self.vertices.len() as u32 - 1)
    }

    /// Adds an edge. Two vertices may be joined by several.
    pub fn edge(
        &mut self,
        producer: VertexId,
        consumer: VertexId,
        partitioning: Partitioning,
        exchange: Exchange,
    ) -> EdgeId {
        self.edges.push(Edge { producer, consumer, partitioning, exchange });
        EdgeId(self.edges.len() as u32 - 1)
    }

    /// Adds a group for [`Vertex::with_sharing_group`], whose slots must fit `profile`.
    pub fn sharing_group(&mut self, name: impl Into<String>, profile: Profile) -> SharingGroupId {
        self.groups.push(SharingGroup { name: name.into(), profile });
        SharingGroupId(self.groups.len() as u32 - 1)
    }

    /// Makes task `i` of `a` share a slot with task `i` of `b`, and of whatever else either is
    /// co-located with.
    pub fn colocate(&mut self, a: VertexId, b: VertexId) {
        self.colocated.push((a, b));
    }

    /// Checks the graph.
    ///
    /// # Errors
    ///
    /// The first mistake found; see [`GraphError`].
    pub fn build(mut self) -> Result<JobGraph, GraphError> {
        self.check_vertices()?;
        self.check_edges()?;
        let by = |end: fn(&Edge) -> VertexId| {
            let pairs = (0..).zip(&self.edges).map(|(id, edge)| (end(edge).0, EdgeId(id)));
            Lists::group(self.vertices.len(), pairs)
        };
        let (inputs, outputs) = (by(Edge::consumer), by(Edge::producer));
        let order = self.sort(&inputs, &outputs)?;
        let colocation = self.colocation()?;
        let group_of = self.assign_groups();
        let Self { name, job_type, vertices, edges, groups, .. } = self;
        Ok(JobGraph(Arc::new(Parts {
            name,
            job_type,
            vertices,
            edges,
            groups,
            inputs,
            outputs,
            order,
            group_of,
            colocation,
        })))
    }

    fn find(&self, id: VertexId) -> Result<&Vertex, GraphError> {
        self.vertices.get(id.index()).ok_or(GraphError::UnknownVertex { index: id.index() })
    }

    fn check_vertices(&self) -> Result<(), GraphError> {
        if self.vertices.is_empty() {
            return Err(GraphError::Empty);
        }
        let (mut tasks, mut uids) = (0, HashSet::new());
        for (count, vertex) in (1..).zip(&self.vertices) {
            let name = vertex.name();
            check_limit(count, MAX_VERTICES, "vertices", name)?;
            vertex.check_parallelism(known_tasks(vertex), vertex.min_parallelism())?;
            tasks += u64::from(known_tasks(vertex));
            check_limit(tasks, MAX_TASKS, "tasks", name)?;
            if vertex.sharing_group.is_some_and(|group| group.index() >= self.groups.len()) {
                return Err(GraphError::UnknownSharingGroup { vertex: name.into() });
            }
            if let Some(uid) = vertex.uid().filter(|&uid| !uids.insert(uid)) {
                return Err(GraphError::DuplicateUid { vertex: name.into(), uid: uid.into() });
            }
        }
        Ok(())
    }

    fn check_edges(&self) -> Result<(), GraphError> {
        let mut links = 0;
        for (count, edge) in (1..).zip(&self.edges) {
            let (producer, consumer) = (self.find(edge.producer)?, self.find(edge.consumer)?);
            check_limit(count, MAX_EDGES, "edges", consumer.name())?;
            links += u64::from(known_tasks(producer) + known_tasks(consumer));
            check_limit(links, MAX_LINKS, "links", consumer.name())?;
        }
        Ok(())
    }

    fn sort(
        &self,
        inputs: &Lists<EdgeId>,
        outputs: &Lists<EdgeId>,
    ) -> Result<Vec<VertexId>, GraphError> {
        let count = self.vertices.len();
        let mut unsorted_inputs: Vec<_> = (0..count).map(|id| inputs.get(id).len()).collect();
        let mut ready: BinaryHeap<_> = (0..count as u32)
            .filter(|&id| unsorted_inputs[id as usize] == 0)
            .map(|id| Reverse(VertexId(id)))
            .collect();
        let mut order = Vec::with_capacity(count);
        while let Some(Reverse(vertex)) = ready.pop() {
            order.push(vertex);
            for edge in outputs.get(vertex.index()) {
                let consumer = self.edges[edge.index()].consumer;
                unsorted_inputs[consumer.index()] -= 1;
                if unsorted_inputs[consumer.index()] == 0 {
                    ready.push(Reverse(consumer));
                }
            }
        }
        let Some(mut vertex) = unsorted_inputs.iter().position(|&left| left > 0) else {
            return Ok(order);
        };
        // That vertex may only be downstream of a cycle. Walking upstream must end on one.
        let mut seen = vec![false; count];
        while !std::mem::replace(&mut seen[vertex], true) {
            let mut producers = inputs.get(vertex).iter().map(|e| self.edges[e.index()].producer);
            vertex = producers
                .find(|producer| unsorted_inputs[producer.index()] > 0)
                .expect("an unsorted vertex has an unsorted producer")
                .index();
        }
        Err(GraphError::Cycle { vertex: self.vertices[vertex].name().into() })
    }

    fn colocation(&self) -> Result<Vec<Option<VertexId>>, GraphError> {
        let mut sets = DisjointSets::new(self.vertices.len());
        for &(a, b) in &self.colocated {
            let (vertex, partner) = (self.find(a)?, self.find(b)?);
            if vertex.sharing_group != partner.sharing_group {
                let (vertex, partner) = (vertex.name().into(), partner.name().into());
                return Err(GraphError::ColocationAcrossGroups { vertex, partner });
            }
            sets.join(a.0, b.0);
        }
        let mut colocation = vec![None; self.vertices.len()];
        for vertex in self.colocated.iter().flat_map(|&(a, b)| [a, b]) {
            colocation[vertex.index()] = Some(VertexId(sets.root(vertex.0)));
        }
        Ok(colocation)
    }

    /// Gives each vertex its group, adding the default groups that are needed.
    fn assign_groups(&mut self) -> Vec<SharingGroupId> {
        let count = self.vertices.len();
        let mut sets = DisjointSets::new(count);
        if self.job_type == JobType::Streaming {
            (1..count as u32).for_each(|vertex| sets.join(0, vertex));
        }
        let pipelined = self.edges.iter().filter(|edge| edge.exchange == Exchange::Pipelined);
        pipelined.for_each(|edge| sets.join(edge.producer.0, edge.consumer.0));
        self.colocated.iter().for_each(|(a, b)| sets.join(a.0, b.0));

        let mut defaults = vec![None; count];
        let assign = |vertex: usize| {
            self.vertices[vertex].sharing_group.unwrap_or_else(|| {
                *defaults[sets.root(vertex as u32) as usize]
                    .get_or_insert_with(|| self.sharing_group("default", Profile::Unknown))
            })
        };
        (0..count).map(assign).collect()
    }
}

/// The tasks that a vertex is sure to have.
fn known_tasks(vertex: &Vertex) -> u32 {
    vertex.parallelism().unwrap_or(vertex.min_parallelism())
}
