//! Which tasks a resumed job must run again.
//!
//! A task that is to run needs its region, and the producers of the partitions that it cannot read.
//! Unlike in a failover, a finished consumer stays finished when its producer runs again, since it
//! would be given the same records. That is not so where the producer deals its records out in turn.
//! Then its consumers are *tainted*: they and all that depends on them run again, or records could be
//! lost or counted twice.

use std::collections::BTreeSet;
use std::ops::Range;

use hashbrown::HashSet;

use crate::graph::{EdgeId, ExecutionGraph, Partitioning, TaskId, VertexId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Fate {
    Kept,
    Runs,
    Tainted,
}

/// Every task that is to run, given those that `is_open` says are. `lost` has the partitions that are
/// gone. It costs one look at each task and each pointwise link.
pub(in crate::job) fn tasks_to_reopen(
    execution: &ExecutionGraph,
    lost: &BTreeSet<(EdgeId, u32)>,
    is_open: impl Fn(TaskId) -> bool,
) -> Vec<TaskId> {
    let graph = execution.graph();
    let fates = vec![Fate::Kept; execution.task_count()];
    let mut search =
        Search { execution, lost, fates, pending: Vec::new(), followed: HashSet::new() };
    let all = || graph.topological_order().iter().flat_map(|&vertex| execution.tasks(vertex));
    all().filter(|&task| is_open(task)).for_each(|task| search.raise(task, Fate::Runs));
    for (id, edge) in graph.edges() {
        if execution.parallelism(edge.consumer()).is_none() {
            search.need(id, 0..execution.tasks(edge.producer()).len() as u32);
        }
    }
    while let Some((task, fate)) = search.pending.pop() {
        search.follow(task, fate);
    }
    all().filter(|&task| search.fates[execution.task_number(task)] > Fate::Kept).collect()
}

struct Search<'a> {
    execution: &'a ExecutionGraph,
    lost: &'a BTreeSet<(EdgeId, u32)>,
    /// By task number.
    fates: Vec<Fate>,
    pending: Vec<(TaskId, Fate)>,
    /// The all-to-all edges that have been followed, each with the fate that went over it.
    followed: HashSet<(EdgeId, Fate)>,
}

impl Search<'_> {
    fn raise(&mut self, task: TaskId, fate: Fate) {
        let execution = self.execution;
        if self.fates[execution.task_number(task)] == Fate::Kept {
            for &task in execution.region_tasks(execution.region_of(task)) {
                self.fates[execution.task_number(task)] = Fate::Runs;
                self.pending.push((task, Fate::Runs));
            }
        }
        if self.fates[execution.task_number(task)] < fate {
            self.fates[execution.task_number(task)] = fate;
            self.pending.push((task, fate));
        }
    }

    fn raise_all(&mut self, vertex: VertexId, indices: impl Iterator<Item = u32>, fate: Fate) {
        indices.for_each(|index| self.raise(TaskId::new(vertex, index), fate));
    }

    fn follow(&mut self, task: TaskId, fate: Fate) {
        let (execution, graph) = (self.execution, self.execution.graph());
        for &edge in graph.inputs(task.vertex()) {
            if self.is_new(edge, Fate::Runs) {
                self.need(edge, execution.producers(edge, task.index()));
            }
        }
        for &id in graph.outputs(task.vertex()) {
            let (edge, consumers) = (graph.edge(id), execution.consumers(id, task.index()));
            let is_in_turn = consumers.len() > 1
                && !matches!(edge.partitioning(), Partitioning::Hash | Partitioning::Broadcast);
            if (fate == Fate::Tainted || is_in_turn) && self.is_new(id, Fate::Tainted) {
                self.raise_all(edge.consumer(), consumers, Fate::Tainted);
            }
        }
    }

    /// Has those of the `producers` run whose partitions cannot be read. One that can be read only
    /// once may have been read in part.
    fn need(&mut self, id: EdgeId, producers: Range<u32>) {
        let edge = self.execution.graph().edge(id);
        if edge.exchange().can_be_read_again() {
            let gone = self.lost.range((id, producers.start)..(id, producers.end));
            self.raise_all(edge.producer(), gone.map(|&(_, index)| index), Fate::Runs);
        } else {
            self.raise_all(edge.producer(), producers, Fate::Runs);
        }
    }

    fn is_new(&mut self, edge: EdgeId, fate: Fate) -> bool {
        !self.execution.is_all_to_all(edge) || self.followed.insert((edge, fate))
    }
}
