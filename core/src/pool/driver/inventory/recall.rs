//! Asking a worker's slots back.
//!
//! A recall is stored with its reason. Under it a free slot leaves at once, and a held one when it
//! is released. If the recall has a deadline, the leases that are still held then are lost, and so
//! is the worker. A drain and a block are recalls without a deadline, and a loss is one whose
//! deadline is now.
//!
//! Whenever a worker's recall changes, a *sweep* takes that to each of its cells. A sweep can stop
//! anywhere and go on in a later poll, so a worker of any size fits any budget.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::ops::Range;

use crate::ids::SlotRef;
use crate::pool::event::Cause;
use crate::pool::mailbox::ClientId;
use crate::table::Table;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Deadline {
    Never,
    /// When the worker's recall timer fires.
    Pending,
    Passed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Recall {
    pub(super) reason: Cause,
    pub(super) deadline: Deadline,
}

impl Recall {
    #[inline]
    pub(super) fn is_loss(self) -> bool {
        self.deadline == Deadline::Passed
    }

    /// Whether it stands against a later recall for `reason`. A loss is final, and a block, which
    /// can be lifted, replaces nothing.
    pub(super) fn stands_against(self, reason: Cause) -> bool {
        self.is_loss() || reason == Cause::Blocked
    }
}

/// Up to this many leases that are lost with one worker are told in one poll, whatever its budget.
/// A job then sees them as one failure.
const LOSSES_TOLD_TOGETHER: usize = 64;

/// One pass over a worker's cells.
pub(super) struct Sweep {
    is_for_loss: bool,
    /// Those still to come, the next in the last range.
    cells: Vec<Range<u32>>,
    /// Those that their holders have yet to hear of.
    lost_leases: Vec<(ClientId, SlotRef)>,
}

impl Sweep {
    pub(super) fn of(worker: u32, is_for_loss: bool, table: &Table) -> Self {
        let cells = table.workers.extents(worker).map(|(_, cells)| cells).collect();
        Self { is_for_loss, cells, lost_leases: Vec::new() }
    }

    #[inline]
    pub(super) fn next_cell(&mut self) -> Option<u32> {
        let index = self.cells.last_mut()?.next();
        self.cells.pop_if(|cells| cells.start == cells.end);
        index
    }

    pub(super) fn is_for_loss(&self) -> bool {
        self.is_for_loss
    }

    pub(super) fn is_over(&self) -> bool {
        self.cells.is_empty()
    }

    pub(super) fn note_lost_lease(&mut self, client: ClientId, slot: SlotRef) {
        self.lost_leases.push((client, slot));
    }

    /// The lost leases that it is time to tell of.
    pub(super) fn take_lost_leases(&mut self) -> Vec<(ClientId, SlotRef)> {
        let is_time = self.is_over() || self.lost_leases.len() >= LOSSES_TOLD_TOGETHER;
        if is_time { mem::take(&mut self.lost_leases) } else { Vec::new() }
    }
}

/// The sweeps that are not over, at most one for each worker.
#[derive(Default)]
pub(super) struct Sweeps {
    by_worker: BTreeMap<u32, Sweep>,
    /// Oldest first. It may name workers whose sweep has been taken out.
    order: VecDeque<u32>,
}

impl Sweeps {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.by_worker.is_empty()
    }

    /// The worker whose sweep has waited longest.
    pub(super) fn first(&mut self) -> Option<u32> {
        while self.order.pop_front_if(|worker| !self.by_worker.contains_key(worker)).is_some() {}
        self.order.front().copied()
    }

    /// Keeps a sweep for later. One that was first stays first.
    pub(super) fn put(&mut self, worker: u32, sweep: Sweep) {
        if self.by_worker.insert(worker, sweep).is_none() && self.order.front() != Some(&worker) {
            self.order.push_back(worker);
        }
    }

    #[inline]
    pub(super) fn take(&mut self, worker: u32) -> Option<Sweep> {
        self.by_worker.remove(&worker)
    }
}
