//! Finding the slots that have been free for too long, without looking at the others.
//!
//! An acquire never cancels a timer, and a release only stamps its cell. When a cell's timer
//! fires, the driver looks at it: if it has been stamped since, it is filed again for later. If it
//! is still held, `FILED` is cleared, and the release will put it on a list of unfiled cells.
//! Otherwise it is due. So a busy slot costs one timer a timeout, and one held for long costs none.
//!
//! A parked slot looks held. The `rounds` evict it when it is due, and then it comes the same way.

use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use slotwheel_timer::{Polled, Wheel};
use smallvec::SmallVec;

use super::lifetimes::Lifetimes;
use super::overdue::Overdue;
use super::rounds::Rounds;
use crate::pool::driver::budget::Budget;
use crate::table::geometry::linked;
use crate::table::{Cell, FILED, Filing, Owner, ProfileRef, Shared, State, Table, Ticket, Word};
use crate::time::Timestamp;

/// Cells that were offered or released together fall due together, so neighbours share a timer.
#[derive(Clone, Copy, Debug)]
struct Run {
    first: u32,
    len: u32,
}

const MAX_RUN: u32 = 64;

/// How many slots are expired together, so that their cache misses overlap.
pub(super) const PREFETCH_BATCH: usize = 16;

pub(in crate::pool::driver) type Batch = SmallVec<[Due; PREFETCH_BATCH]>;

impl Run {
    /// Takes in a neighbour on either side, since the unfiled cells come in reverse.
    fn extend_to(&mut self, index: u32) -> bool {
        let fits =
            self.len < MAX_RUN && (index == self.first + self.len || index + 1 == self.first);
        if fits {
            *self = Self { first: self.first.min(index), len: self.len + 1 };
        }
        fits
    }
}

/// A free slot that is due, as it was when its word read `word`.
#[derive(Clone, Copy, Debug)]
pub(in crate::pool::driver) struct Due {
    pub(super) index: u32,
    pub(super) word: Word,
}

pub(super) struct Idle {
    lifetimes: Lifetimes,
    wheel: Wheel<Run>,
    /// Wheels from before a timeout was shortened. All of their timers count as due.
    outdated: Vec<Wheel<Run>>,
    /// The run that is still growing, and its deadline.
    open: Option<(u64, Run)>,
    /// What is left of the runs that fired last, with their tickets.
    firing: VecDeque<(Ticket, Run)>,
    /// What is left of the lists of unfiled cells that were taken last.
    unfiled: Vec<u32>,
    unfiled_taken_at: u64,
    /// The cells that will join the unfiled ones when they are released, or are on their way.
    awaited: usize,
    overdue: Overdue,
    rounds: Rounds,
}

impl Idle {
    pub(super) fn new(lifetimes: Lifetimes) -> Self {
        let (wheel, outdated, open, firing, unfiled, overdue) = Default::default();
        let (unfiled_taken_at, awaited, rounds) = Default::default();
        Self {
            lifetimes,
            wheel,
            outdated,
            open,
            firing,
            unfiled,
            unfiled_taken_at,
            awaited,
            overdue,
            rounds,
        }
    }

    pub(super) fn set_timeout(&mut self, timeout: Duration) {
        if self.lifetimes.set_default(timeout) {
            self.outdate_wheel();
        }
    }

    /// Unless the profile `has_slots`, no timer can be late for it.
    pub(super) fn set_timeout_of(
        &mut self,
        own: &ProfileRef,
        timeout: Option<Duration>,
        has_slots: bool,
    ) {
        if self.lifetimes.set(own, timeout) && has_slots {
            self.outdate_wheel();
        }
    }

    #[inline]
    pub(super) fn overdue(&mut self) -> &mut Overdue {
        &mut self.overdue
    }

    pub(super) fn next_deadline(&self) -> Option<u64> {
        // Whatever is released after the lists were taken is due a timeout later at the earliest.
        let unseen = self.unfiled_taken_at.saturating_add(self.lifetimes.shortest().max(1));
        let unseen = (self.awaited > 0 && unseen < u64::MAX).then_some(unseen);
        let open = self.open.map(|(deadline, _)| deadline);
        let round = self.rounds.next().filter(|&next| self.awaited > 0 && next < u64::MAX);
        [self.wheel.next_deadline(), open, unseen, round].into_iter().flatten().min()
    }

    /// Files a cell whose slot the driver has just made free, unless it `was_filed` early enough.
    #[inline]
    pub(super) fn track(&mut self, table: &Table, index: u32, was_filed: bool, now: Timestamp) {
        let cell = table.cell(index);
        let deadline = self.capped(self.due_after(now, cell), now);
        if was_filed {
            match Filing::of(cell, index) {
                Filing::Wheel(ticket) if !ticket.is_no_later_than(Ticket::of(deadline)) => {}
                Filing::Overdue(position) => self.overdue.remove(table, cell.class(), position),
                _ => return,
            }
        }
        self.file(index, cell, deadline);
    }

    /// The same for a slot that has been handed back, and so will not join the unfiled ones.
    #[inline]
    pub(super) fn track_again(
        &mut self,
        table: &Table,
        index: u32,
        was_filed: bool,
        now: Timestamp,
    ) {
        self.awaited -= usize::from(!was_filed);
        self.track(table, index, was_filed, now);
    }

    /// Stops expecting anything of a cell that has just lost its content.
    pub(super) fn forget(&mut self, owner: &mut Owner<impl Shared>, index: u32) {
        self.leave_overdue(owner, index);
        self.awaited -= usize::from(!owner.table().cell(index).word().has(FILED));
    }

    /// Takes a cell that the driver holds off its overdue list, before it leaves that class.
    pub(super) fn leave_overdue(&mut self, owner: &mut Owner<impl Shared>, index: u32) {
        let cell = owner.table().cell(index);
        if let Filing::Overdue(position) = Filing::of(cell, index) {
            self.overdue.remove(owner.table(), cell.class(), position);
            // Only the end of an eviction can change the word meanwhile.
            while owner.unfile(index, owner.table().cell(index).word()).is_err() {}
            self.awaited += 1;
        }
    }

    /// Sees to a cell that the driver holds, and has moved to another class.
    pub(super) fn note_rebooked(&mut self, cell: &Cell) {
        if !cell.word().has(FILED) {
            self.rounds.begin(cell.class());
        }
    }

    /// Says whether there may be anything to do at `now`.
    #[inline]
    pub(super) fn begin(&mut self, now: Timestamp) -> bool {
        let now = now.as_millis();
        if self.awaited > 0 {
            // A slot with no lifetime is due the moment that it is parked, so no round can wait.
            if self.rounds.next() > Some(now) && self.lifetimes.shortest() == 0 {
                self.rounds.hasten();
            }
            return true;
        }
        self.unfiled_taken_at = now;
        let is_due = |deadline: Option<u64>| deadline.is_some_and(|deadline| deadline <= now);
        is_due(self.wheel.next_deadline())
            || is_due(self.open.map(|(deadline, _)| deadline))
            || !(self.firing.is_empty() && self.outdated.is_empty())
    }

    /// Evicts the parked slots that are due by `now`, and says whether it has looked for any.
    #[inline]
    pub(super) fn make_rounds(
        &mut self,
        table: &Table,
        now: Timestamp,
        budget: &mut Budget,
    ) -> bool {
        let mut has_looked = false;
        while !budget.is_spent()
            && let Some(class) = self.rounds.pop(now.as_millis())
        {
            budget.spend();
            if self.awaited > 0 {
                let lifetime = self.lifetimes.of(class.own());
                let cutoff = now.as_millis().checked_sub(lifetime).map(Timestamp::from_millis);
                let oldest = table.parking(class).evict_up_to(cutoff).map_or(now, |at| at.min(now));

                self.rounds.set(class, oldest.as_millis().saturating_add(lifetime.max(1)));
                has_looked = true;
            }
        }
        has_looked
    }

    /// Takes on the cells that have been released without a timer.
    #[inline]
    pub(super) fn take_unfiled(&mut self, owner: &mut Owner<impl Shared>, now: Timestamp) {
        self.unfiled_taken_at = now.as_millis();
        if self.awaited > 0 {
            self.unfiled.extend(owner.take_unfiled());
        }
    }

    /// The next due slot among the unfiled cells. The caller must expire it or keep it overdue.
    #[inline]
    pub(super) fn next_unfiled(
        &mut self,
        owner: &mut Owner<impl Shared>,
        now: Timestamp,
        budget: &mut Budget,
    ) -> Option<Due> {
        while !self.unfiled.is_empty() && budget.spend() {
            let index = self.unfiled.pop()?;
            if let Filing::Unfiled(next) = Filing::of(owner.table().cell(index), index) {
                self.unfiled.extend(linked(next));
            }
            self.awaited -= 1;
            if let due @ Some(_) = self.examine(owner, index, now) {
                return due;
            }
        }
        None
    }

    /// The next due slot from the wheel. The caller must expire it or keep it overdue.
    #[inline]
    pub(super) fn next_fired(
        &mut self,
        owner: &mut Owner<impl Shared>,
        now: Timestamp,
        budget: &mut Budget,
    ) -> Option<Due> {
        while !budget.is_spent() {
            let Some((ticket, Run { first, len })) = self.firing.pop_front() else {
                while self.firing.len() < PREFETCH_BATCH
                    && let Some(fired @ (_, run)) = self.next_run(now, budget)
                {
                    owner.table().prefetch_cell(run.first);
                    self.firing.push_back(fired);
                }
                self.firing.front()?;
                continue;
            };
            budget.spend();
            if len > 1 {
                self.firing.push_front((ticket, Run { first: first + 1, len: len - 1 }));
            }
            if Filing::of(owner.table().cell(first), first) == Filing::Wheel(ticket)
                && let due @ Some(_) = self.examine(owner, first, now)
            {
                return due;
            }
        }
        None
    }

    /// Decides what becomes of a filed cell that is in no list any more.
    #[inline]
    pub(super) fn examine(
        &mut self,
        owner: &mut Owner<impl Shared>,
        index: u32,
        now: Timestamp,
    ) -> Option<Due> {
        let cell = owner.table().cell(index);
        // Written while `FILED` still makes the link ours.
        Filing::Nowhere.write_to(cell);
        let mut word = cell.word();
        loop {
            // The stamp of a held cell is a lower bound on the one that its release will write.
            // A handed-back cell's is no time at all, but `track` will correct that one.
            let cell = owner.table().cell(index);
            let deadline = self.due_after(cell.stamp(), cell);
            if deadline > now.as_millis() && word.is_filled() {
                self.file(index, cell, self.capped(deadline, now));
                return None;
            }
            if word.is(State::Free) {
                return Some(Due { index, word });
            }
            match owner.unfile(index, word) {
                Ok(()) => {
                    if word.is_filled() {
                        self.awaited += 1;
                        self.rounds.begin(owner.table().cell(index).class());
                    }
                    return None;
                }
                Err(found) => word = found,
            }
        }
    }

    #[inline]
    fn next_run(&mut self, now: Timestamp, budget: &mut Budget) -> Option<(Ticket, Run)> {
        if self.open.is_some_and(|(deadline, _)| deadline <= now.as_millis()) {
            self.close_run();
        }
        loop {
            let polled = match self.outdated.last_mut() {
                Some(wheel) => wheel.poll(u64::MAX, budget.left()),
                None => self.wheel.poll(now.as_millis(), budget.left()),
            };
            match polled {
                Polled::Fired { deadline, payload } => {
                    return Some((Ticket::of(deadline), payload));
                }
                Polled::Idle => drop(self.outdated.pop()?),
                Polled::OutOfBudget => return None,
            }
        }
    }

    fn outdate_wheel(&mut self) {
        self.close_run();
        self.outdated.push(mem::take(&mut self.wheel));
        self.rounds.hasten();
    }

    #[inline]
    fn due_after(&self, stamp: Timestamp, cell: &Cell) -> u64 {
        stamp.as_millis().saturating_add(self.lifetimes.of(cell.class().own()))
    }

    /// A far deadline is approached in steps, so that tickets can be compared.
    #[inline]
    fn capped(&self, deadline: u64, now: Timestamp) -> u64 {
        deadline.min(now.as_millis().saturating_add(Ticket::HORIZON))
    }

    #[inline]
    fn file(&mut self, index: u32, cell: &Cell, deadline: u64) {
        Filing::Wheel(Ticket::of(deadline)).write_to(cell);
        if !self.open.as_mut().is_some_and(|(at, run)| *at == deadline && run.extend_to(index)) {
            self.close_run();
            self.open = Some((deadline, Run { first: index, len: 1 }));
        }
    }

    fn close_run(&mut self) {
        if let Some((deadline, run)) = self.open.take() {
            self.wheel.insert(deadline, run);
        }
    }
}
