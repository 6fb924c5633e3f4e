//! The tasks of each vertex, their numbers, and the wiring between them.

use std::ops::Range;

use super::edge::{Exchange, Partitioning};
use super::error::{GraphError, MAX_LINKS, MAX_TASKS, check_limit};
use super::job_graph::JobGraph;
use super::wiring::{Read, Reads, even, pointwise_consumers, pointwise_producers};
use crate::ids::{EdgeId, TaskId, VertexId};

#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub(super) graph: JobGraph,
    /// The numbers of each vertex's tasks; empty until it is laid out.
    numbers: Vec<Range<u32>>,
    wires: Vec<Wire>,
    pub(super) task_count: u32,
    links: u64,
}

/// What a scheduler has chosen for an edge, in place of the standard wiring.
#[derive(Clone, Debug, Default)]
struct Wire {
    subpartitions: Option<u32>,
    table: Option<Box<Table>>,
}

#[derive(Clone, Debug)]
struct Table {
    reads: Reads,
    /// The producers that each consumer depends on, or `None` for all of them.
    spans: Option<Vec<Range<u32>>>,
}

impl Layout {
    pub(super) fn empty(graph: &JobGraph) -> Self {
        Self {
            graph: graph.clone(),
            numbers: vec![0..0; graph.vertices().len()],
            wires: vec![Wire::default(); graph.edges().len()],
            task_count: 0,
            links: 0,
        }
    }

    /// Gives `vertex` the next task numbers. Changes nothing on an error.
    pub(super) fn add(&mut self, vertex: VertexId, parallelism: u32) -> Result<(), GraphError> {
        let about = self.graph.vertex(vertex);
        // The minimum is for the scheduler to weigh: a running job can be given new bounds.
        about.check_parallelism(parallelism, 1)?;
        let end = self.task_count + parallelism;
        check_limit(end.into(), MAX_TASKS, "tasks", about.name())?;
        let degree = self.graph.inputs(vertex).len() + self.graph.outputs(vertex).len();
        let links = self.links + degree as u64 * u64::from(parallelism);
        check_limit(links, MAX_LINKS, "links", about.name())?;
        self.numbers[vertex.index()] = self.task_count..end;
        (self.task_count, self.links) = (end, links);
        Ok(())
    }

    /// As [`add`](Self::add), for a vertex whose tasks are each a region and may have own `reads`.
    pub(super) fn add_alone(
        &mut self,
        vertex: VertexId,
        parallelism: u32,
        reads: Vec<(EdgeId, Reads)>,
    ) -> Result<(), GraphError> {
        if vertex.index() >= self.numbers.len() {
            return Err(GraphError::UnknownVertex { index: vertex.index() });
        }
        if let Some(reason) = self.obstacle(vertex, parallelism, &reads) {
            let vertex = self.graph.vertex(vertex).name().into();
            return Err(GraphError::BadLayout { vertex, reason });
        }
        self.add(vertex, parallelism)?;
        for (edge, reads) in reads {
            let pointwise = !self.graph.edge(edge).partitioning.is_all_to_all();
            let spans = pointwise.then(|| reads.rising_spans()).flatten();
            self.wires[edge.index()].table = Some(Box::new(Table { reads, spans }));
        }
        Ok(())
    }

    fn obstacle(
        &self,
        vertex: VertexId,
        parallelism: u32,
        reads: &[(EdgeId, Reads)],
    ) -> Option<&'static str> {
        let graph = &self.graph;
        let (inputs, outputs) = (graph.inputs(vertex), graph.outputs(vertex));
        if self.parallelism(vertex) > 0 {
            return Some("it is laid out already");
        }
        if inputs.iter().chain(outputs).any(|&e| graph.edge(e).exchange == Exchange::Pipelined) {
            return Some("it has a pipelined edge, so the whole graph must be laid out at once");
        }
        if inputs.iter().any(|&edge| self.ends(edge).0 == 0) {
            return Some("one of its producers is not laid out");
        }
        reads.iter().find_map(|(edge, Reads(tasks))| {
            if inputs.binary_search(edge).is_err() {
                return Some("reads are given for an edge that is not one of its inputs");
            }
            if tasks.len() != parallelism as usize {
                return Some("reads are not given for exactly its tasks");
            }
            let within = |range: &Range<u32>, len| range.start <= range.end && range.end <= len;
            let subpartitions = self.wires[edge.index()].subpartitions.unwrap_or(u32::MAX);
            let exists = |read: &Read| {
                within(&read.producers, self.ends(*edge).0)
                    && within(&read.subpartitions, subpartitions)
            };
            let all_exist = (0..tasks.len()).flat_map(|task| tasks.get(task)).all(exists);
            (!all_exist).then_some("a task reads a producer or subpartition that does not exist")
        })
    }

    pub(super) fn set_subpartitions(&mut self, edge: EdgeId, count: u32) {
        self.wires[edge.index()].subpartitions = Some(count);
    }

    #[inline]
    pub(super) fn numbers(&self, vertex: VertexId) -> Range<u32> {
        self.numbers[vertex.index()].clone()
    }

    /// Zero until `vertex` is laid out.
    #[inline]
    pub(super) fn parallelism(&self, vertex: VertexId) -> u32 {
        self.numbers(vertex).len() as u32
    }

    #[inline]
    pub(super) fn number(&self, task: TaskId) -> Option<u32> {
        let numbers = self.numbers.get(task.vertex.index())?;
        (task.index < numbers.end - numbers.start).then(|| numbers.start + task.index)
    }

    /// The parallelisms of the producer and the consumer.
    #[inline]
    pub(super) fn ends(&self, edge: EdgeId) -> (u32, u32) {
        let edge = self.graph.edge(edge);
        (self.parallelism(edge.producer), self.parallelism(edge.consumer))
    }

    /// Whether every consumer depends on every producer.
    #[inline]
    pub(super) fn is_all_to_all(&self, edge: EdgeId) -> bool {
        match &self.wires[edge.index()].table {
            Some(table) => table.spans.is_none(),
            None => self.graph.edge(edge).partitioning.is_all_to_all(),
        }
    }

    #[inline]
    fn spans(&self, edge: EdgeId) -> Option<&[Range<u32>]> {
        self.wires[edge.index()].table.as_ref()?.spans.as_deref()
    }

    #[inline]
    pub(super) fn producers(&self, edge: EdgeId, consumer: u32) -> Range<u32> {
        let (producers, consumers) = self.ends(edge);
        match self.spans(edge) {
            _ if consumer >= consumers => 0..0,
            Some(spans) => spans[consumer as usize].clone(),
            None if self.is_all_to_all(edge) => 0..producers,
            None => pointwise_producers(producers, consumers, consumer),
        }
    }

    #[inline]
    pub(super) fn consumers(&self, edge: EdgeId, producer: u32) -> Range<u32> {
        let (producers, consumers) = self.ends(edge);
        match self.spans(edge) {
            _ if producer >= producers || consumers == 0 => 0..0,
            Some(spans) => {
                let start = spans.partition_point(|span| span.end <= producer);
                start as u32..spans.partition_point(|span| span.start <= producer) as u32
            }
            None if self.is_all_to_all(edge) => 0..consumers,
            None => pointwise_consumers(producers, consumers, producer),
        }
    }

    pub(super) fn subpartitions(&self, edge: EdgeId, producer: u32) -> u32 {
        match (self.wires[edge.index()].subpartitions, self.graph.edge(edge).partitioning) {
            (Some(count), _) => count,
            (None, Partitioning::Broadcast) => 1,
            (None, _) => self.consumers(edge, producer).len().max(1) as u32,
        }
    }

    pub(super) fn reads(&self, edge: EdgeId, consumer: u32) -> impl Iterator<Item = Read> {
        let (standard, listed) = match &self.wires[edge.index()].table {
            _ if consumer >= self.ends(edge).1 => (None, &[][..]),
            Some(table) => (None, table.reads.0.get(consumer as usize)),
            None => (Some(self.standard_read(edge, consumer)), &[][..]),
        };
        standard.into_iter().chain(listed.iter().cloned())
    }

    /// The consumers of a partition divide its subpartitions evenly, unless it is broadcast.
    fn standard_read(&self, edge: EdgeId, consumer: u32) -> Read {
        let producers = self.producers(edge, consumer);
        let count = self.subpartitions(edge, producers.start);
        let subpartitions = if self.graph.edge(edge).partitioning == Partitioning::Broadcast {
            0..count
        } else {
            let readers = self.consumers(edge, producers.start);
            even(count, readers.len() as u32, consumer - readers.start)
        };
        Read { producers, subpartitions }
    }
}
