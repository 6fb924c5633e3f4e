//! Due slots that are still needed. They keep their stamps, and have no timer.
//!
//! Each class is filed under the need that keeps its slots, or under none once that is in doubt.

use std::collections::{BTreeMap, BTreeSet};

use crate::fit::ProfileId;
use crate::pool::driver::need::Need;
use crate::table::{ClassId, Filing, Table};

struct List {
    need: Option<Need>,
    cells: Vec<u32>,
}

impl List {
    fn awaited(&self) -> usize {
        if self.need.is_some_and(Need::is_awaited) { self.cells.len() } else { 0 }
    }
}

#[derive(Default)]
pub(in crate::pool::driver) struct Overdue {
    lists: BTreeMap<ClassId, List>,
    by_need: BTreeSet<(Option<Need>, ClassId)>,
    /// The cells that are filed under a need that [is awaited](Need::is_awaited).
    awaited: usize,
}

impl Overdue {
    #[inline]
    pub(in crate::pool::driver) fn is_empty(&self) -> bool {
        self.lists.is_empty()
    }

    /// How many slots are kept for gangs that have no earmark on them. Some may be in use.
    #[inline]
    pub(in crate::pool::driver) fn awaited(&self) -> usize {
        self.awaited
    }

    /// A class that is filed under `need`.
    pub(in crate::pool::driver) fn first(&self, need: Option<Need>) -> Option<ClassId> {
        let first = self.by_need.range((need, ClassId::from_index(0))..).next();
        first.filter(|first| first.0 == need).map(|first| first.1)
    }

    /// Puts in doubt the needs of the classes that depend on the figures of `profile`.
    pub(in crate::pool::driver) fn doubt(&mut self, profile: ProfileId) {
        for (&class, list) in self.lists.range_mut(ClassId::around(profile)) {
            self.awaited -= list.awaited();
            self.by_need.remove(&(list.need.take(), class));
            self.by_need.insert((None, class));
        }
    }

    /// Files a class that has overdue slots under another need.
    pub(in crate::pool::driver) fn refile(&mut self, class: ClassId, need: Option<Need>) {
        let list = self.lists.get_mut(&class).expect("the class has overdue slots");
        if list.need != need {
            self.by_need.remove(&(list.need, class));
            self.by_need.insert((need, class));
            self.awaited -= list.awaited();
            list.need = need;
            self.awaited += list.awaited();
        }
    }

    pub(super) fn push(&mut self, table: &Table, index: u32, need: Need) {
        let cell = table.cell(index);
        let list = self.lists.entry(cell.class()).or_insert_with(|| {
            self.by_need.insert((Some(need), cell.class()));
            List { need: Some(need), cells: Vec::new() }
        });
        Filing::Overdue(list.cells.len()).write_to(cell);
        list.cells.push(index);
        self.awaited += usize::from(list.need.is_some_and(Need::is_awaited));
        self.refile(cell.class(), Some(need));
    }

    /// Takes one cell off the class's list. It may have been used since.
    pub(super) fn pop(&mut self, table: &Table, class: ClassId) -> Option<u32> {
        let cells = &self.lists.get(&class)?.cells;
        let (position, index) = (cells.len() - 1, *cells.last()?);
        self.remove(table, class, position);
        Some(index)
    }

    pub(super) fn remove(&mut self, table: &Table, class: ClassId, position: usize) {
        let list = self.lists.get_mut(&class).expect("an overdue cell is in its class's list");
        self.awaited -= usize::from(list.need.is_some_and(Need::is_awaited));
        Filing::Nowhere.write_to(table.cell(list.cells.swap_remove(position)));
        if let Some(&moved) = list.cells.get(position) {
            Filing::Overdue(position).write_to(table.cell(moved));
        } else if list.cells.is_empty() {
            self.by_need.remove(&(list.need, class));
            self.lists.remove(&class);
        }
    }
}
