//! The timers of idle slots.
//!
//! They are never cancelled and mostly come in order, so they need not be on the wheel one by one.
//! Neighbours that fall due together form a *run*, and runs that fall due at about the same time
//! share a *sheet*. The wheel has one timer for each sheet, set for its next run.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;

use hashbrown::HashMap;
use slotwheel_timer::{Key, Polled, Wheel};
use smallvec::SmallVec;

use crate::collections::{Slab, id};
use crate::pool::driver::budget::Budget;
use crate::table::{Table, Ticket};

/// The deadlines of one sheet lie in one *span* of so many ticks.
const SPAN: u64 = 64;
/// The most runs on a sheet, which bounds the work of sorting and of firing one.
const SHEET_LEN: usize = 64;
/// The cells of so many due runs are being fetched at a time.
const IN_FLIGHT: usize = 16;
/// Slots that expire a few at a time have no misses to overlap with. So a cell is fetched twice
/// this many runs before it is due, and what it leads to once.
const LOOKAHEAD: usize = 3;

#[derive(Clone, Copy, Debug)]
struct Run {
    first: u32,
    len: u16,
    /// The deadline, counted from the start of its span.
    tick: u16,
}

impl Run {
    /// Takes in a neighbour on either side, since the unfiled cells come in reverse.
    #[inline]
    fn extend_to(&mut self, index: u32) -> bool {
        let is_neighbour = index == self.first + u32::from(self.len) || index + 1 == self.first;
        let fits = is_neighbour && self.len < u16::MAX;
        if fits {
            (self.first, self.len) = (self.first.min(index), self.len + 1);
        }
        fits
    }

    /// Gives up its first `len` cells.
    #[inline]
    fn split_off(&mut self, len: u16) -> Range<u32> {
        let start = self.first;
        (self.first, self.len) = (start + u32::from(len), self.len - len);
        start..self.first
    }
}

id!(SheetId);

struct Sheet {
    /// In the order of filing. Once the sheet has fired, the next to fall due is last.
    runs: SmallVec<[Run; 2]>,
    has_fired: bool,
}

#[derive(Default)]
pub(super) struct Calendar {
    wheel: Wheel<SheetId>,
    /// Wheels from before a timeout was shortened. All of their timers count as due.
    outdated: Vec<Wheel<SheetId>>,
    sheets: Slab<SheetId, Sheet>,
    /// For each span, the sheet that takes further runs, and its timer.
    open_sheets: HashMap<u64, (SheetId, Key)>,
    /// The run that is still growing, and its deadline.
    open_run: Option<(u64, Run)>,
    /// What is left of the runs that have fired, with their tickets.
    firing: VecDeque<(Ticket, Run)>,
    /// Cells that are due soon, and whose fetch has been begun.
    upcoming: Vec<u32>,
}

impl Calendar {
    #[inline]
    pub(super) fn file(&mut self, index: u32, deadline: u64) {
        let open = self.open_run.as_mut();
        if !open.is_some_and(|(at, run)| *at == deadline && run.extend_to(index)) {
            self.close_run();
            let run = Run { first: index, len: 1, tick: (deadline % SPAN) as u16 };
            self.open_run = Some((deadline, run));
        }
    }

    /// Has every timer so far fire at once.
    pub(super) fn outdate(&mut self) {
        self.close_run();
        self.open_sheets.clear();
        self.outdated.push(mem::take(&mut self.wheel));
    }

    #[inline]
    pub(super) fn next_deadline(&self) -> Option<u64> {
        let open = self.open_run.map(|(deadline, _)| deadline);
        self.wheel.next_deadline().into_iter().chain(open).min()
    }

    #[inline]
    pub(super) fn has_work(&self, now: u64) -> bool {
        self.next_deadline().is_some_and(|deadline| deadline <= now)
            || !(self.firing.is_empty() && self.outdated.is_empty())
    }

    /// Up to `limit` cells whose timer has fired, and the ticket of that timer.
    #[inline]
    pub(super) fn next_fired(
        &mut self,
        table: &Table,
        now: u64,
        budget: &mut Budget,
        limit: usize,
    ) -> Option<(Ticket, Range<u32>)> {
        if self.firing.is_empty() {
            self.fire(table, now, budget);
        }
        let (ticket, run) = self.firing.front_mut().filter(|_| !budget.is_spent())?;
        let len = limit.min(*budget.left()).min(run.len.into());
        budget.charge(len);
        let fired = (*ticket, run.split_off(len as u16));
        if self.firing.pop_front_if(|(_, rest)| rest.len == 0).is_some()
            && let Some((_, ahead)) = self.firing.get(IN_FLIGHT - 1)
        {
            table.prefetch_cell(ahead.first);
        }
        Some(fired)
    }

    /// Some cells that fall due next, and are in the cache by now.
    #[inline]
    pub(super) fn take_upcoming(&mut self) -> impl Iterator<Item = u32> {
        std::iter::from_fn(|| self.upcoming.pop())
    }

    /// Moves due runs to `firing`, enough for their cache misses to overlap.
    #[inline]
    fn fire(&mut self, table: &Table, now: u64, budget: &mut Budget) {
        if self.open_run.is_some_and(|(deadline, _)| deadline <= now) {
            self.close_run();
        }
        while self.firing.len() < SHEET_LEN / 2 {
            let polled = match self.outdated.last_mut() {
                Some(wheel) => wheel.poll(u64::MAX, budget.left()),
                None => self.wheel.poll(now, budget.left()),
            };
            match polled {
                Polled::Fired { deadline, payload } => self.fire_sheet(payload, deadline, table),
                Polled::Idle if self.outdated.pop().is_some() => {}
                Polled::Idle | Polled::OutOfBudget => return,
            }
        }
    }

    fn fire_sheet(&mut self, id: SheetId, deadline: u64, table: &Table) {
        let (sheet, span) = (&mut self.sheets[id], deadline / SPAN);
        if !mem::replace(&mut sheet.has_fired, true) {
            sheet.runs.sort_by_key(|run| run.tick);
            sheet.runs.reverse();
            if self.open_sheets.get(&span).is_some_and(|&(open, _)| open == id) {
                self.open_sheets.remove(&span);
            }
        }
        let deadline_of = |run: Run| span * SPAN + u64::from(run.tick);
        let due_by = if self.outdated.is_empty() { deadline } else { u64::MAX };
        let before = sheet.runs.len();
        while let Some(&run) = sheet.runs.last().filter(|&&run| deadline_of(run) <= due_by) {
            sheet.runs.pop();
            if self.firing.len() < IN_FLIGHT {
                table.prefetch_cell(run.first);
            }
            self.firing.push_back((Ticket::of(deadline_of(run)), run));
        }
        let Some(&next) = sheet.runs.last() else { return drop(self.sheets.remove(id)) };
        self.wheel.insert(deadline_of(next), id);
        let cell_at = |position: usize, less| Some(sheet.runs[position.checked_sub(less)?].first);
        for position in sheet.runs.len()..before.min(sheet.runs.len() + LOOKAHEAD) {
            cell_at(position, 2 * LOOKAHEAD).inspect(|&index| table.prefetch_cell(index));
            self.upcoming.extend(cell_at(position, LOOKAHEAD));
        }
    }

    fn close_run(&mut self) {
        let Some((deadline, run)) = self.open_run.take() else { return };
        if let Some(&(id, timer)) = self.open_sheets.get(&(deadline / SPAN))
            && let runs = &mut self.sheets[id].runs
            && runs.len() < SHEET_LEN
        {
            runs.push(run);
            if self.wheel.deadline(timer) > Some(deadline) {
                self.wheel.rearm(timer, deadline);
            }
            return;
        }
        let id = self.sheets.insert(Sheet { runs: [run].into_iter().collect(), has_fired: false });
        self.open_sheets.insert(deadline / SPAN, (id, self.wheel.insert(deadline, id)));
    }
}
