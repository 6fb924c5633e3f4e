//! What stands in for the pool and for the scheduler's decisions, while a job is being resumed.

use std::collections::BTreeSet;
use std::mem;

use super::read::{Decisions, Record};
use crate::graph::{EdgeId, Reads, TaskId, VertexId};
use crate::job::failure::SchedulerError;

type VertexLayout = (u32, Vec<(EdgeId, Reads)>);

#[derive(Debug)]
pub(in crate::job) struct Replay {
    decisions: Decisions,
    /// The vertices of which some task has finished.
    begun: BTreeSet<VertexId>,
    /// The tasks that have been scheduled, and whose fate has yet to be played back.
    scheduled: Vec<TaskId>,
}

impl Replay {
    pub(in crate::job) fn new(record: &Record) -> Self {
        let begun = record.finishes().keys().map(|task| task.vertex()).collect();
        Self { decisions: record.decisions().clone(), begun, scheduled: Vec::new() }
    }

    pub(in crate::job) fn note_scheduled(&mut self, task: TaskId) {
        self.scheduled.push(task);
    }

    pub(in crate::job) fn take_scheduled(&mut self) -> Vec<TaskId> {
        mem::take(&mut self.scheduled)
    }

    /// The parallelism of each vertex, for a scheduler that lays them all out at once.
    pub(in crate::job) fn whole_layout(&self) -> Result<Option<&[u32]>, SchedulerError> {
        check(self.decisions.vertices.is_empty()).map(|()| self.decisions.whole.as_deref())
    }

    /// The same for one that goes vertex by vertex.
    pub(in crate::job) fn layout_of(
        &self,
        vertex: VertexId,
    ) -> Result<Option<VertexLayout>, SchedulerError> {
        check(self.decisions.whole.is_none())
            .map(|()| self.decisions.vertices.get(&vertex).cloned())
    }

    pub(in crate::job) fn subpartitions(&self, edge: EdgeId) -> Option<u32> {
        self.decisions.subpartitions.get(&edge).copied()
    }

    /// Whether the record has the edge's subpartitions. If not, nothing may have been written to it.
    pub(in crate::job) fn has_settled(
        &self,
        edge: EdgeId,
        producer: VertexId,
    ) -> Result<bool, SchedulerError> {
        let has_settled = self.subpartitions(edge).is_some();
        check(has_settled || !self.begun.contains(&producer)).map(|()| has_settled)
    }
}

fn check(agrees: bool) -> Result<(), SchedulerError> {
    let reason = "the record was written under another scheduler, or under other settings of it";
    if agrees { Ok(()) } else { Err(SchedulerError::Refused(reason.to_owned())) }
}
