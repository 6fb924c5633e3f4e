//! Finding the slots that have been free for too long, without looking at the others.
//!
//! An acquire never cancels a timer, and a release only leaves a stamp. When a cell's timer
//! fires, the driver looks at it: if it has been stamped since, it is filed again for later. If it
//! is still held, `FILED` is cleared, and the release will put it on a list of unfiled cells.
//! Otherwise it is due. So a busy slot costs one timer a timeout, and one held for long costs none.
//!
//! A parked slot looks held. The `rounds` evict it when it is due, and then it comes the same way.

use std::time::Duration;

use smallvec::SmallVec;

use super::calendar::Calendar;
use super::lifetimes::Lifetimes;
use super::overdue::Overdue;
use super::rounds::Rounds;
use crate::pool::driver::budget::Budget;
use crate::table::geometry::linked;
use crate::table::{
    Cell, ClassId, FILED, Filing, Owner, ProfileRef, Shared, State, Table, Ticket, Word,
};
use crate::time::Timestamp;

/// How many slots are expired together, so that their cache misses overlap and the books change
/// once.
pub(in crate::pool::driver) const BATCH_LEN: usize = 64;

pub(in crate::pool::driver) type Batch = SmallVec<[Due; BATCH_LEN]>;

/// A free slot that is due, as it was when its word read `word`.
#[derive(Clone, Copy, Debug)]
pub(in crate::pool::driver) struct Due {
    pub(super) index: u32,
    pub(super) word: Word,
    pub(super) worker: u32,
    pub(in crate::pool::driver) class: ClassId,
}

pub(super) struct Idle {
    lifetimes: Lifetimes,
    calendar: Calendar,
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
        let (calendar, unfiled, unfiled_taken_at, awaited, overdue, rounds) = Default::default();
        Self { lifetimes, calendar, unfiled, unfiled_taken_at, awaited, overdue, rounds }
    }

    pub(super) fn set_timeout(&mut self, timeout: Duration) {
        if self.lifetimes.set_default(timeout) {
            self.outdate_timers();
        }
    }

    /// Unless the profile `has_slots`, no timer can be late for it.
    pub(super) fn set_timeout_of(
        &mut self,
        own: &ProfileRef,
        timeout: Option<Duration>,
        has_slots: bool,
    ) {
        match self.lifetimes.set(own, timeout) {
            true if has_slots => self.outdate_timers(),
            // A class's round outlives its slots.
            true => self.rounds.hasten(),
            false => {}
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
        let round = self.rounds.next().filter(|_| self.awaited > 0);
        [self.calendar.next_deadline(), unseen, round].into_iter().flatten().min()
    }

    /// Files a cell whose slot the driver has just made free, unless it `was_filed` early enough.
    #[inline]
    pub(super) fn track(&mut self, table: &Table, index: u32, was_filed: bool, now: Timestamp) {
        let cell = table.cell(index);
        let deadline = self.capped(self.due_after(now, cell.class()), now);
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
    pub(super) fn forget(&mut self, owner: &Owner<impl Shared>, index: u32) {
        self.leave_overdue(owner, index);
        self.awaited -= usize::from(!owner.table().cell(index).word().has(FILED));
    }

    /// Takes a cell that the driver holds off its overdue list, before it leaves that class.
    pub(super) fn leave_overdue(&mut self, owner: &Owner<impl Shared>, index: u32) {
        let cell = owner.table().cell(index);
        if let Filing::Overdue(position) = Filing::of(cell, index) {
            self.overdue.remove(owner.table(), cell.class(), position);
            // Only the end of an eviction can change the word meanwhile.
            while owner.unfile(cell, cell.word()).is_err() {}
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
            self.rounds.begin_poll();
            return true;
        }
        self.unfiled_taken_at = now;
        self.calendar.has_work(now)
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
            let lifetime = self.lifetimes.of(class.own());
            // Without a lifetime a round is due in every poll, which could then never be done.
            budget.charge(usize::from(lifetime > 0));
            if self.awaited > 0 {
                let cutoff = now.as_millis().checked_sub(lifetime).map(Timestamp::from_millis);
                let oldest = table.parking(class).evict_up_to(cutoff).map_or(now, |at| at.min(now));
                let due = oldest.as_millis().saturating_add(lifetime);
                self.rounds.set(class, due.max(now.as_millis().saturating_add(1)), lifetime == 0);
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

    /// Adds due slots to `batch` until that is full. The caller must expire each or keep it overdue.
    #[inline]
    pub(super) fn collect(
        &mut self,
        owner: &Owner<impl Shared>,
        now: Timestamp,
        budget: &mut Budget,
        batch: &mut Batch,
    ) {
        let table = owner.table();
        while batch.len() < BATCH_LEN
            && let Some(index) = self.unfiled.pop_if(|_| budget.spend())
        {
            let cell = table.cell(index);
            if let Filing::Unfiled(next) = Filing::of(cell, index) {
                self.unfiled.extend(linked(next));
            }
            self.awaited -= 1;
            if let Some(due) = self.examine(owner, index, cell, now) {
                batch.push(due);
            }
        }
        while batch.len() < BATCH_LEN
            && let Some((ticket, cells)) =
                self.calendar.next_fired(table, now.as_millis(), budget, BATCH_LEN - batch.len())
        {
            for index in cells {
                let cell = table.cell(index);
                if Filing::of(cell, index) == Filing::Wheel(ticket)
                    && let Some(due) = self.examine(owner, index, cell, now)
                {
                    batch.push(due);
                }
            }
        }
    }

    #[inline]
    pub(super) fn take_upcoming(&mut self) -> impl Iterator<Item = u32> {
        self.calendar.take_upcoming()
    }

    /// Decides what becomes of a filed cell that is in no list any more.
    #[inline(always)]
    pub(super) fn examine(
        &mut self,
        owner: &Owner<impl Shared>,
        index: u32,
        cell: &Cell,
        now: Timestamp,
    ) -> Option<Due> {
        // Written while `FILED` still makes the link ours.
        Filing::Nowhere.write_to(cell);
        let mut word = cell.word();
        loop {
            // The stamp of a held cell is a lower bound on the one that its release will write.
            // A handed-back cell's is no time at all, but `track` will correct that one.
            let class = cell.class();
            let deadline = self.due_after(cell.stamp(), class);
            if deadline > now.as_millis() && word.is_filled() {
                self.file(index, cell, self.capped(deadline, now));
                return None;
            }
            if word.is(State::Free) {
                return Some(Due { index, word, worker: cell.worker(), class });
            }
            match owner.unfile(cell, word) {
                Ok(()) => {
                    if word.is_filled() {
                        self.awaited += 1;
                        self.rounds.begin(class);
                    }
                    return None;
                }
                Err(found) => word = found,
            }
        }
    }

    fn outdate_timers(&mut self) {
        self.calendar.outdate();
        self.rounds.hasten();
    }

    #[inline]
    fn due_after(&self, stamp: Timestamp, class: ClassId) -> u64 {
        stamp.as_millis().saturating_add(self.lifetimes.of(class.own()))
    }

    /// A far deadline is approached in steps, so that tickets can be compared.
    #[inline]
    fn capped(&self, deadline: u64, now: Timestamp) -> u64 {
        deadline.min(now.as_millis().saturating_add(Ticket::HORIZON))
    }

    #[inline]
    fn file(&mut self, index: u32, cell: &Cell, deadline: u64) {
        Filing::Wheel(Ticket::of(deadline)).write_to(cell);
        self.calendar.file(index, deadline);
    }
}
