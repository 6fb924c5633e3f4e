//! Finding the slots that have been free for too long, without looking at the others.
//!
//! An acquire never cancels a timer, and a release only stamps its cell. When a cell's timer
//! fires, the driver looks at it: if it has been stamped since, it is filed again for later. If it
//! is still held, `FILED` is cleared, and the release will send it to an inbox. Otherwise it is
//! due. So a busy slot costs one timer a timeout, and one that is held for long costs none.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::time::Duration;

use slotwheel_timer::{Polled, Wheel};

use crate::table::geometry::linked;
use crate::table::{Cell, ClassId, FILED, Filing, ProfileId, State, Table, Ticket, Word};
use crate::time::Timestamp;

/// Cells that were offered or released together fall due together, so neighbours share a timer.
#[derive(Clone, Copy, Debug)]
struct Run {
    first: u32,
    len: u32,
}

const MAX_RUN: u32 = 64;

/// How many slots are offered or expired together, so that their cache misses overlap.
pub(super) const PREFETCH_BATCH: usize = 16;

impl Run {
    /// Takes in a neighbour on either side, since an inbox gives cells in reverse.
    fn extend_to(&mut self, index: u32) -> bool {
        let fits =
            self.len < MAX_RUN && (index == self.first + self.len || index + 1 == self.first);
        if fits {
            *self = Self { first: self.first.min(index), len: self.len + 1 };
        }
        fits
    }
}

/// How long after its stamp a free slot is due, in milliseconds, by its own profile.
#[derive(Debug, Default)]
pub(super) struct Lifetimes {
    default: u64,
    by_profile: BTreeMap<ProfileId, u64>,
}

impl Lifetimes {
    /// `margin` is added to every timeout.
    pub(super) fn new(
        default: Duration,
        by_profile: impl Iterator<Item = (ProfileId, Duration)>,
        margin: Duration,
    ) -> Self {
        let millis = |timeout| (Timestamp::ZERO + timeout + margin).as_millis();
        let by_profile = by_profile.map(|(profile, timeout)| (profile, millis(timeout))).collect();
        Self { default: millis(default), by_profile }
    }

    fn of(&self, own: ProfileId) -> u64 {
        self.by_profile.get(&own).copied().unwrap_or(self.default)
    }

    fn shortest(&self) -> u64 {
        self.by_profile.values().fold(self.default, |shortest, &other| shortest.min(other))
    }

    fn has_any_shorter_than(&self, old: &Self) -> bool {
        let mut named = self.by_profile.keys().chain(old.by_profile.keys());
        self.default < old.default || named.any(|&profile| self.of(profile) < old.of(profile))
    }
}

/// A free slot that is due, as it was when its word read `word`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Due {
    pub(super) index: u32,
    pub(super) word: Word,
}

#[derive(Default)]
pub(super) struct Idle {
    lifetimes: Lifetimes,
    wheel: Wheel<Run>,
    /// Wheels from before a timeout was shortened. All of their timers count as due.
    outdated: Vec<Wheel<Run>>,
    /// The run that is still growing, and its deadline.
    open: Option<(u64, Run)>,
    /// What is left of the runs that fired last, with their tickets.
    firing: VecDeque<(Ticket, Run)>,
    /// What is left of the lists taken from the inboxes.
    arrivals: Vec<u32>,
    /// Due slots that are still needed. They keep their stamps, and have no timer.
    overdue: BTreeMap<ClassId, Vec<u32>>,
    /// The cells that will come through an inbox when they are released, or are on their way.
    awaited: usize,
    inboxes_taken_at: u64,
}

impl Idle {
    pub(super) fn set_lifetimes(&mut self, lifetimes: Lifetimes) {
        if lifetimes.has_any_shorter_than(&self.lifetimes) {
            self.close_run();
            self.outdated.push(mem::take(&mut self.wheel));
        }
        self.lifetimes = lifetimes;
    }

    pub(super) fn next_deadline(&self) -> Option<u64> {
        // Whatever is released after the inboxes were taken is due a timeout later at the earliest.
        let unseen = self.inboxes_taken_at.saturating_add(self.lifetimes.shortest().max(1));
        let unseen = (self.awaited > 0 && unseen < u64::MAX).then_some(unseen);
        let open = self.open.map(|(deadline, _)| deadline);
        [self.wheel.next_deadline(), open, unseen].into_iter().flatten().min()
    }

    /// Files a cell that the driver has just made free. Its word was `before`.
    pub(super) fn track(&mut self, table: &Table, index: u32, before: Word, now: Timestamp) {
        let cell = table.cell(index);
        let deadline = self.capped(self.due_after(now, cell), now);
        if before.has(FILED) {
            match Filing::of(cell, index) {
                Filing::Wheel(ticket) if !ticket.is_no_later_than(Ticket::of(deadline)) => {}
                Filing::Overdue(position) => self.remove_overdue(table, cell.class(), position),
                _ => return,
            }
        } else if !before.is(State::Vacant) {
            self.awaited -= 1;
        }
        self.file(index, cell, deadline);
    }

    /// Stops expecting anything of a cell that has just fallen vacant.
    pub(super) fn forget(&mut self, table: &Table, index: u32) {
        self.leave_overdue(table, index);
        self.awaited -= usize::from(!table.cell(index).word().has(FILED));
    }

    /// Takes a cell that the driver holds off its overdue list, before it leaves that class.
    pub(super) fn leave_overdue(&mut self, table: &Table, index: u32) {
        let cell = table.cell(index);
        if let Filing::Overdue(position) = Filing::of(cell, index) {
            self.remove_overdue(table, cell.class(), position);
            cell.modify(|word| word.without(FILED));
            self.awaited += 1;
        }
    }

    pub(super) fn take_inboxes(&mut self, table: &Table, now: Timestamp) {
        self.inboxes_taken_at = now.as_millis();
        if self.awaited > 0 {
            self.arrivals.extend(table.inboxes.iter().filter_map(|inbox| inbox.take()));
        }
    }

    /// The next due slot from the inboxes and the wheel. The caller must [`expire`](Self::expire)
    /// or [`hold_over`](Self::hold_over) it.
    pub(super) fn next_due(
        &mut self,
        table: &Table,
        now: Timestamp,
        budget: &mut usize,
    ) -> Option<Due> {
        while *budget > 0 {
            if let Some(index) = self.next_arrival(table) {
                *budget -= 1;
                if let due @ Some(_) = self.examine(table, index, now) {
                    return due;
                }
            } else if let Some((ticket, run)) = self.firing.pop_front() {
                *budget -= 1;
                if run.len > 1 {
                    self.firing
                        .push_front((ticket, Run { first: run.first + 1, len: run.len - 1 }));
                }
                if Filing::of(table.cell(run.first), run.first) == Filing::Wheel(ticket)
                    && let due @ Some(_) = self.examine(table, run.first, now)
                {
                    return due;
                }
            } else {
                while self.firing.len() < PREFETCH_BATCH
                    && let Some(fired @ (_, run)) = self.next_run(now, budget)
                {
                    table.prefetch_cell(run.first);
                    self.firing.push_back(fired);
                }
                self.firing.front()?;
            }
        }
        None
    }

    /// The classes that have overdue slots.
    pub(super) fn overdue_classes(&self) -> Vec<ClassId> {
        self.overdue.keys().copied().collect()
    }

    /// Takes one cell off the class's overdue list. It may have been used since.
    pub(super) fn pop_overdue(&mut self, table: &Table, class: ClassId) -> Option<u32> {
        let list = self.overdue.get(&class)?;
        let (position, index) = (list.len() - 1, *list.last()?);
        self.remove_overdue(table, class, position);
        Some(index)
    }

    /// Decides what becomes of a filed cell that is in no list any more.
    pub(super) fn examine(&mut self, table: &Table, index: u32, now: Timestamp) -> Option<Due> {
        let cell = table.cell(index);
        // Written while `FILED` still makes the link ours.
        Filing::Nowhere.write_to(cell);
        let mut word = cell.word();
        loop {
            // The stamp of a held cell is a lower bound on the one that its release will write.
            // A handed-back cell's is no time at all, but `track` will correct that one.
            let deadline = self.due_after(cell.stamp(), cell);
            if deadline > now.as_millis() && !word.is(State::Vacant) {
                self.file(index, cell, self.capped(deadline, now));
                return None;
            }
            if word.is(State::Free) {
                return Some(Due { index, word });
            }
            match cell.replace(word, word.without(FILED)) {
                Ok(()) => {
                    self.awaited += usize::from(!word.is(State::Vacant));
                    return None;
                }
                Err(found) => word = found,
            }
        }
    }

    /// Makes the cell vacant, unless its slot has been claimed since it was found due.
    pub(super) fn expire(table: &Table, due: Due) -> bool {
        let vacant = due.word.to(State::Vacant).without(FILED);
        table.cell(due.index).replace(due.word, vacant).is_ok()
    }

    pub(super) fn hold_over(&mut self, table: &Table, due: Due) {
        let cell = table.cell(due.index);
        let list = self.overdue.entry(cell.class()).or_default();
        Filing::Overdue(list.len()).write_to(cell);
        list.push(due.index);
    }

    fn remove_overdue(&mut self, table: &Table, class: ClassId, position: usize) {
        let list = self.overdue.get_mut(&class).expect("an overdue cell is in its class's list");
        Filing::Nowhere.write_to(table.cell(list.swap_remove(position)));
        if let Some(&moved) = list.get(position) {
            Filing::Overdue(position).write_to(table.cell(moved));
        } else if list.is_empty() {
            self.overdue.remove(&class);
        }
    }

    fn next_arrival(&mut self, table: &Table) -> Option<u32> {
        let index = self.arrivals.pop()?;
        if let Filing::Inbox(next) = Filing::of(table.cell(index), index) {
            self.arrivals.extend(linked(next));
        }
        self.awaited -= 1;
        Some(index)
    }

    fn next_run(&mut self, now: Timestamp, budget: &mut usize) -> Option<(Ticket, Run)> {
        if self.open.is_some_and(|(deadline, _)| deadline <= now.as_millis()) {
            self.close_run();
        }
        loop {
            let polled = match self.outdated.last_mut() {
                Some(wheel) => wheel.poll(u64::MAX, budget),
                None => self.wheel.poll(now.as_millis(), budget),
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

    fn due_after(&self, stamp: Timestamp, cell: &Cell) -> u64 {
        stamp.as_millis().saturating_add(self.lifetimes.of(cell.class().own()))
    }

    /// A far deadline is approached in steps, so that tickets can be compared.
    fn capped(&self, deadline: u64, now: Timestamp) -> u64 {
        deadline.min(now.as_millis().saturating_add(Ticket::HORIZON))
    }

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
