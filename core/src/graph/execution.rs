//! A job graph laid out as tasks.

use std::collections::BTreeSet;
use std::ops::Range;

use super::error::GraphError;
use super::failover::{Activity, affected_regions};
use super::job_graph::JobGraph;
use super::layout::Layout;
use super::regions::Regions;
use super::vertex::Vertex;
use super::wiring::{Read, Reads};
use crate::ids::{EdgeId, RegionId, TaskId, VertexId};

/// A [`JobGraph`] laid out as tasks, which are grouped into pipelined regions.
///
/// A *region* is a set of tasks that must run at the same time. Regions that would wait for each
/// other in a cycle are fused into one, so every graph can run. Time and memory are linear in
/// the tasks at the ends of each edge, also for all-to-all edges.
///
/// Methods that take an id panic if the graph has no such id.
///
/// ```
/// use slotwheel::graph::{Exchange, ExecutionGraph, JobGraph, JobType, Partitioning, Vertex};
///
/// let mut builder = JobGraph::builder("fan in", JobType::Streaming);
/// let source = builder.vertex(Vertex::new("source").with_parallelism(6));
/// let sink = builder.vertex(Vertex::new("sink").with_parallelism(2));
/// let edge = builder.edge(source, sink, Partitioning::Rescale, Exchange::Pipelined);
/// let execution = ExecutionGraph::new(&builder.build()?)?;
///
/// assert_eq!(execution.producers(edge, 1), 3..6);
/// assert_eq!((execution.task_count(), execution.regions().len()), (8, 2));
/// # Ok::<(), slotwheel::graph::GraphError>(())
/// ```
#[derive(Clone, Debug)]
pub struct ExecutionGraph {
    pub(super) layout: Layout,
    regions: Regions,
}

impl ExecutionGraph {
    /// Lays every vertex out at its own parallelism.
    ///
    /// # Errors
    ///
    /// If a parallelism is open.
    pub fn new(graph: &JobGraph) -> Result<Self, GraphError> {
        Self::lay_out(graph, |_, vertex| vertex.fixed_parallelism())
    }

    pub(crate) fn lay_out(
        graph: &JobGraph,
        mut parallelism: impl FnMut(VertexId, &Vertex) -> Result<u32, GraphError>,
    ) -> Result<Self, GraphError> {
        let mut layout = Layout::empty(graph);
        for &vertex in graph.topological_order() {
            layout.add(vertex, parallelism(vertex, graph.vertex(vertex))?)?;
        }
        Ok(Self { regions: Regions::new(&layout), layout })
    }

    /// No vertex is laid out.
    pub(crate) fn empty(graph: &JobGraph) -> Self {
        Self { layout: Layout::empty(graph), regions: Regions::default() }
    }

    pub(crate) fn lay_out_vertex(
        &mut self,
        vertex: VertexId,
        parallelism: u32,
        reads: Vec<(EdgeId, Reads)>,
    ) -> Result<(), GraphError> {
        self.layout.add_alone(vertex, parallelism, reads)?;
        self.regions.add_singletons(vertex, parallelism);
        Ok(())
    }

    pub(crate) fn set_subpartitions(&mut self, edge: EdgeId, count: u32) {
        self.layout.set_subpartitions(edge, count);
    }

    /// The graph that is laid out.
    #[inline]
    pub fn graph(&self) -> &JobGraph {
        &self.layout.graph
    }

    /// The number of tasks of `vertex`, or `None` while its scheduler has not laid it out.
    #[inline]
    pub fn parallelism(&self, vertex: VertexId) -> Option<u32> {
        Some(self.layout.parallelism(vertex)).filter(|&tasks| tasks > 0)
    }

    /// The number of tasks of all vertices.
    #[inline]
    pub fn task_count(&self) -> usize {
        self.layout.task_count as usize
    }

    /// The tasks of `vertex`.
    pub fn tasks(&self, vertex: VertexId) -> impl ExactSizeIterator<Item = TaskId> + Clone + use<> {
        (0..self.layout.parallelism(vertex)).map(move |index| TaskId { vertex, index })
    }

    /// A number below [`task_count`](Self::task_count), for keeping state per task in an array.
    /// The tasks of a vertex have consecutive numbers.
    #[inline]
    pub fn task_number(&self, task: TaskId) -> usize {
        self.find(task).unwrap_or_else(|| panic!("task {task} is not laid out"))
    }

    /// The number of `task`, if there is such a task.
    #[inline]
    pub(crate) fn find(&self, task: TaskId) -> Option<usize> {
        self.layout.number(task).map(|number| number as usize)
    }

    /// Whether every consumer depends on every producer, as `edge` is wired.
    #[inline]
    pub(crate) fn is_all_to_all(&self, edge: EdgeId) -> bool {
        self.layout.is_all_to_all(edge)
    }

    /// The indices of the tasks on which task `consumer` depends over `edge`.
    #[inline]
    pub fn producers(&self, edge: EdgeId, consumer: u32) -> Range<u32> {
        self.layout.producers(edge, consumer)
    }

    /// The indices of the tasks that depend on task `producer` over `edge`.
    #[inline]
    pub fn consumers(&self, edge: EdgeId, producer: u32) -> Range<u32> {
        self.layout.consumers(edge, producer)
    }

    /// The number of parts into which task `producer` must divide what it writes to `edge`.
    pub fn subpartitions(&self, edge: EdgeId, producer: u32) -> u32 {
        self.layout.subpartitions(edge, producer)
    }

    /// The data that task `consumer` must read from `edge`.
    pub fn reads(&self, edge: EdgeId, consumer: u32) -> impl Iterator<Item = Read> {
        self.layout.reads(edge, consumer)
    }

    /// Every region, in the order of their lowest task numbers.
    pub fn regions(&self) -> impl ExactSizeIterator<Item = RegionId> + Clone + use<> {
        (0..self.regions.len() as u32).map(RegionId)
    }

    /// The region that `task` is in.
    #[inline]
    pub fn region_of(&self, task: TaskId) -> RegionId {
        self.regions.of(self.task_number(task) as u32)
    }

    /// The tasks of `region`, producers first.
    #[inline]
    pub fn region_tasks(&self, region: RegionId) -> &[TaskId] {
        self.regions.tasks(region)
    }

    /// The tasks that must restart when `failed` fails, among those that have `started`.
    ///
    /// They are those of its region, of every region that reads from a restarting one, and of
    /// every region whose partition a restarting one needs and cannot read again. `lost` holds
    /// the partitions that are gone, each as its edge and the index of its producer.
    #[doc(hidden)]
    pub fn tasks_to_restart(
        &self,
        failed: TaskId,
        lost: &BTreeSet<(EdgeId, u32)>,
        started: impl Fn(TaskId) -> bool,
    ) -> Vec<TaskId> {
        assert!(self.find(failed).is_some(), "task {failed} is not laid out");
        self.failover(&[failed], lost, started, |_| Activity::Active)
    }

    /// As [`tasks_to_restart`](Self::tasks_to_restart), but it may leave out the vertices that are
    /// not active.
    pub(crate) fn failover(
        &self,
        failed: &[TaskId],
        lost: &BTreeSet<(EdgeId, u32)>,
        started: impl Fn(TaskId) -> bool,
        activity: impl Fn(VertexId) -> Activity,
    ) -> Vec<TaskId> {
        let regions = affected_regions((&self.layout, &self.regions), failed, lost, activity);
        let tasks = regions.into_iter().flat_map(|region| self.regions.tasks(region));
        tasks.copied().filter(|&task| started(task)).collect()
    }
}
