//! What is going to happen outside the kernel.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use slotwheel::job::AttemptId;

use crate::simulate::input::workload::Millis;

/// Those of one moment happen in this order, so that a task that ends as its worker fails counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Happening {
    WorkDone {
        job: usize,
        attempt: AttemptId,
    },
    /// An attempt that was being canceled.
    Stopped {
        job: usize,
        attempt: AttemptId,
    },
    Checkpoint {
        job: usize,
    },
    TimeUp {
        job: usize,
    },
    /// By position in the fleet.
    WorkerJoins(usize),
    WorkerStarted,
    WorkerRetires(usize),

    /// By position among the failures and slowdowns.
    Incident(usize),
    JobArrives(usize),
}

#[derive(Default)]
pub(super) struct Agenda(BinaryHeap<Reverse<(Millis, Happening)>>);

impl Agenda {
    pub(super) fn plan(&mut self, at: Millis, happening: Happening) {
        self.0.push(Reverse((at, happening)));
    }

    pub(super) fn next_time(&self) -> Option<Millis> {
        self.0.peek().map(|&Reverse((at, _))| at)
    }

    pub(super) fn take_due(&mut self, now: Millis) -> Option<Happening> {
        self.next_time().filter(|&at| at <= now)?;
        self.0.pop().map(|Reverse((_, happening))| happening)
    }
}
