//! Laying each vertex out as soon as enough is known about it.

use super::divide::{Input, divide};
use super::forward::ForwardGroups;
use super::parallelism::AutoParallelism;
use super::sizes::{Sizes, sum};
use crate::graph::{EdgeId, JobGraph, Partitioning, Reads, TaskId, VertexId};
use crate::job::{Context, HookResult, Produced, SchedulerError};

/// A vertex of known parallelism is laid out after its producers are. An open one waits until
/// they have finished, or until its forward group is decided elsewhere.
#[derive(Clone, Debug, Default)]
pub(super) struct Layout {
    rule: AutoParallelism,
    groups: ForwardGroups,
    /// By vertex.
    awaited: Vec<Awaited>,
    /// By edge.
    sizes: Vec<Sizes>,
    /// By task number: whether its sizes are in. A rerun writes the same data, so they stay.
    reported: Vec<bool>,
}

#[derive(Clone, Copy, Debug)]
struct Awaited {
    /// Inputs whose producer is not laid out.
    inputs_unplanned: usize,
    /// Inputs whose sizes are not all in.
    inputs_unsized: usize,
    /// The vertex's own tasks whose sizes are not in.
    tasks_unreported: u32,
}

impl Layout {
    /// With a `fixed` parallelism for open vertices, nothing is left to decide.
    pub(super) fn new(graph: &JobGraph, rule: AutoParallelism, fixed: Option<u32>) -> Self {
        let mut groups = ForwardGroups::new(graph);
        for (vertex, _) in graph.vertices() {
            let width = groups.width(vertex);
            if let (None, Some(fixed)) = (width.known, fixed) {
                groups.bind(vertex, fixed.clamp(width.min, width.max.unwrap_or(u32::MAX)));
            }
        }
        let awaited = graph.vertices().map(|(vertex, _)| {
            let inputs = graph.inputs(vertex).len();
            Awaited { inputs_unplanned: inputs, inputs_unsized: inputs, tasks_unreported: 0 }
        });
        let sizes = vec![Sizes::default(); graph.edges().len()];
        Self { rule, groups, awaited: awaited.collect(), sizes, reported: Vec::new() }
    }

    /// Lays out those of `candidates` that can be, and all that follows from them. Returns the
    /// new vertices, producers first.
    pub(super) fn extend(
        &mut self,
        cx: &mut Context,
        mut candidates: Vec<VertexId>,
    ) -> Result<Vec<VertexId>, SchedulerError> {
        let graph = cx.graph().clone();
        let (mut added, mut next) = (Vec::new(), 0);
        while let Some(&vertex) = candidates.get(next) {
            next += 1;
            if cx.execution().parallelism(vertex).is_some() {
                continue;
            }
            let Some((parallelism, reads)) = self.decide(&graph, vertex) else { continue };
            cx.lay_out_vertex(vertex, parallelism, reads)?;
            // In a resumed job, the record's stands.
            let parallelism = cx.execution().tasks(vertex).len() as u32;
            if self.groups.width(vertex).known.is_none() {
                candidates.extend(self.groups.bind(vertex, parallelism));
            } else {
                let inputs = graph.inputs(vertex).iter();
                let whole = inputs.filter(|&&edge| graph.edge(edge).partitioning().is_all_to_all());
                whole.for_each(|edge| self.sizes[edge.index()].sum_rows());
            }
            self.awaited[vertex.index()].tasks_unreported = parallelism;
            for &edge in graph.outputs(vertex) {
                let consumer = graph.edge(edge).consumer();
                self.awaited[consumer.index()].inputs_unplanned -= 1;
                candidates.push(consumer);
            }
            added.push(vertex);
        }
        for &edge in added.iter().flat_map(|&vertex| graph.outputs(vertex)) {
            self.prepare_output(cx, edge)?;
        }
        self.reported.resize(cx.execution().task_count(), false);
        Ok(added)
    }

    fn decide(&self, graph: &JobGraph, vertex: VertexId) -> Option<(u32, Vec<(EdgeId, Reads)>)> {
        let (awaited, width) = (self.awaited[vertex.index()], self.groups.width(vertex));
        match (width.known, graph.inputs(vertex)) {
            (Some(known), _) => (awaited.inputs_unplanned == 0).then(|| (known, Vec::new())),
            (None, []) => Some((self.rule.for_source(width), Vec::new())),
            (None, edges) if awaited.inputs_unsized == 0 => {
                let input = |&edge: &EdgeId| {
                    let partitioning = graph.edge(edge).partitioning();
                    Input { edge, partitioning, sizes: &self.sizes[edge.index()] }
                };
                let inputs: Vec<_> = edges.iter().map(input).collect();
                Some(divide(&inputs, self.rule.bytes_per_task, self.rule.counts(width)))
            }
            (None, _) => None,
        }
    }

    /// A consumer that is not laid out gets subpartitions for the most tasks that it may have.
    fn prepare_output(&mut self, cx: &mut Context, id: EdgeId) -> HookResult {
        let edge = *cx.graph().edge(id);
        let producers = cx.execution().tasks(edge.producer()).len() as u32;
        let width = self.groups.width(edge.consumer());
        self.sizes[id.index()] = match edge.partitioning() {
            Partitioning::Hash | Partitioning::Broadcast => Sizes::summed(producers),
            Partitioning::Rebalance if width.known.is_some() => Sizes::summed(producers),
            _ => Sizes::by_producer(producers),
        };
        if cx.execution().parallelism(edge.consumer()).is_some() {
            return Ok(());
        }
        let consumers = width.known.unwrap_or(self.rule.limit(width));
        let subpartitions = match edge.partitioning() {
            Partitioning::Broadcast => 1,
            Partitioning::Hash | Partitioning::Rebalance => consumers,
            Partitioning::Forward | Partitioning::Rescale => consumers.div_ceil(producers),
        };
        cx.set_subpartitions(id, subpartitions)
    }

    /// Notes what `task` wrote. Returns the vertices whose inputs now have all their sizes.
    pub(super) fn record(
        &mut self,
        cx: &Context,
        task: TaskId,
        produced: &Produced,
    ) -> Vec<VertexId> {
        let (graph, execution) = (cx.graph(), cx.execution());
        let mut sized = Vec::new();
        if std::mem::replace(&mut self.reported[execution.task_number(task)], true) {
            return sized;
        }
        self.awaited[task.vertex().index()].tasks_unreported -= 1;
        let was_last = self.awaited[task.vertex().index()].tasks_unreported == 0;
        for &edge in graph.outputs(task.vertex()) {
            let subpartitions = execution.subpartitions(edge, task.index());
            let exact = produced.subpartition_bytes(edge).unwrap_or_default();
            self.sizes[edge.index()].add(task.index(), subpartitions, produced.bytes(edge), exact);
            if was_last {
                let consumer = graph.edge(edge).consumer();
                let left = &mut self.awaited[consumer.index()].inputs_unsized;
                *left -= 1;
                sized.extend((*left == 0).then_some(consumer));
            }
        }
        sized
    }

    pub(super) fn input_bytes(&self, cx: &Context, task: TaskId) -> Option<u64> {
        let (graph, execution) = (cx.graph(), cx.execution());
        let inputs = graph.inputs(task.vertex());
        let blocking = |&edge: &EdgeId| !graph.edge(edge).exchange().is_hybrid();
        let has_bytes = |edge: &EdgeId| self.sizes[edge.index()].total() > 0;
        let bytes = |&edge: &EdgeId| {
            sum(execution
                .reads(edge, task.index())
                .map(|read| self.sizes[edge.index()].bytes(&read)))
        };
        (inputs.iter().all(blocking) && inputs.iter().any(has_bytes))
            .then(|| sum(inputs.iter().map(bytes)))
    }
}
