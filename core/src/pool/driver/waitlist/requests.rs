//! The records of the waiting requests.
//!
//! Those of one series share a record, which is split when some of them fare differently.

use std::collections::BTreeMap;

use super::groups::RowId;
use crate::pool::driver::books::AccountId;
use crate::pool::series::Run;

#[derive(Clone)]
pub(super) struct Entry<R> {
    pub(super) run: Run,
    pub(super) account: AccountId,
    /// Stale once the requests are planned for, or their client has closed.
    pub(super) row: RowId,
    pub(super) request: R,
}

pub(super) struct Requests<R> {
    /// By their last arrival, which stays as a run is served. Boxed, because the tree's nodes are
    /// half empty.
    entries: BTreeMap<u64, Box<Entry<R>>>,
    len: usize,
}

impl<R: Clone> Requests<R> {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Oldest first.
    pub(super) fn iter(&self) -> impl Iterator<Item = &Entry<R>> {
        self.entries.values().map(|entry| &**entry)
    }

    #[inline]
    pub(super) fn get(&self, arrival: u64) -> Option<&Entry<R>> {
        let entry = self.entries.get(&arrival);
        let entry = entry.or_else(|| Some(self.entries.range(arrival..).next()?.1))?;
        (entry.run.first() <= arrival).then_some(entry)
    }

    /// The request has a record of its own, if it has any.
    pub(super) fn get_mut(&mut self, arrival: u64) -> Option<&mut Entry<R>> {
        self.entries.get_mut(&arrival).map(|entry| &mut **entry)
    }

    #[inline]
    pub(super) fn insert(&mut self, entry: Entry<R>) {
        self.len += entry.run.len();
        self.entries.insert(entry.run.last(), Box::new(entry));
    }

    /// The request has a record of its own, if it has any.
    #[inline]
    pub(super) fn remove(&mut self, arrival: u64) -> Option<Entry<R>> {
        let entry = self.entries.remove(&arrival)?;
        self.len -= 1;
        Some(*entry)
    }

    /// Gives the request a record of its own. `on_split` sees each record that this adds.
    #[inline]
    pub(super) fn isolate(&mut self, arrival: u64, mut on_split: impl FnMut(&Entry<R>)) {
        let Some(run) = self.get(arrival).map(|entry| entry.run) else { return };
        for cut in [arrival, arrival + 1] {
            if run.first() < cut && cut <= run.last() {
                let entry = self.entries.get_mut(&run.last()).expect("it was just found");
                let front = Entry { run: entry.run.take_before(cut), ..Entry::clone(entry) };
                on_split(&front);
                self.entries.insert(front.run.last(), Box::new(front));
            }
        }
    }

    /// Takes out as much of `run` as is in the record that begins with it. Says whether that record
    /// goes on.
    #[inline]
    pub(super) fn take_front(&mut self, run: Run) -> (Entry<R>, bool) {
        let (&last, entry) = match self.entries.iter_mut().next() {
            Some(oldest) if run.first() <= *oldest.0 => oldest,
            _ => self.entries.range_mut(run.first()..).next().expect("the request is waiting"),
        };
        let goes_on = run.last() < last;
        let entry = match goes_on {
            true => Entry { run: entry.run.take(run.len()), ..Entry::clone(entry) },
            false => *self.entries.remove(&last).expect("it was just found"),
        };
        debug_assert_eq!(entry.run.first(), run.first());
        self.len -= entry.run.len();
        (entry, goes_on)
    }
}

impl<R> Default for Requests<R> {
    fn default() -> Self {
        Self { entries: BTreeMap::new(), len: 0 }
    }
}
