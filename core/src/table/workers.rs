//! Which cells belong to which worker, readable from any thread.
//!
//! Only the owner writes here. Readers use it to propose slots, and the claim checks every
//! proposal, so a stale answer costs an attempt and no more.

use std::iter;
use std::ops::Range;

use super::geometry::NONE;
use super::pages::ShortPages;
use crate::fit::ProfileId;
use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{AtomicU32, AtomicU64};

/// Set in the term of a worker that is lost by itself.
const LOST: u32 = 1 << 31;
/// No slot has this profile, so it can stand for several.
const MIXED: u32 = ProfileId::UNKNOWN.0 as u32;

struct Entry {
    /// Rises when the entry is given up, which is after all of its cells have fallen vacant.
    generation: AtomicU32,
    /// The newest extent. `Release` publishes that extent and its cells.
    extents: AtomicU32,
    /// The start and end of that extent again. Most workers have no other, and a search on one
    /// of them then misses the cache once less.
    newest_cells: AtomicU64,
    /// The table's term when the worker registered. `Relaxed`: it publishes nothing, and the slots
    /// of a lost worker are flagged one by one as well.
    term: AtomicU32,
    /// The profile of all slots that the worker has offered, or `MIXED`, or at first `NONE`.
    profile: AtomicU32,
}

impl Default for Entry {
    fn default() -> Self {
        Self {
            generation: AtomicU32::new(0),
            extents: AtomicU32::new(NONE),
            newest_cells: AtomicU64::new(0),
            term: AtomicU32::new(LOST),
            profile: AtomicU32::new(NONE),
        }
    }
}

/// Cells that lie side by side. An extent passes from worker to worker, but never changes size.
#[derive(Default)]
struct Extent {
    start: AtomicU32,
    end: AtomicU32,
    next: AtomicU32,
}

pub(crate) struct Workers {
    entries: ShortPages<Entry>,
    extents: ShortPages<Extent>,
    /// Changes when all workers are lost at once.
    term: AtomicU32,
}

impl Workers {
    pub(super) fn new() -> Self {
        let (entries, extents) = Default::default();
        Self { entries, extents, term: AtomicU32::new(0) }
    }

    /// Makes room for `worker`, which has just registered.
    pub(super) fn open(&self, worker: u32) {
        let entry = self.entries.get_or_grow(worker);
        entry.term.store(self.term.load(Relaxed), Relaxed);
        entry.profile.store(NONE, Relaxed);
    }

    pub(super) fn lose(&self, worker: u32) {
        let term = &self.entries.get_or_grow(worker).term;
        term.store(term.load(Relaxed) | LOST, Relaxed);
    }

    pub(super) fn lose_all(&self) {
        self.term.store((self.term.load(Relaxed) + 1) & !LOST, Relaxed);
    }

    #[inline]
    pub(crate) fn is_lost(&self, worker: u32) -> bool {
        let entry = self.entries.get(worker);
        entry.is_none_or(|entry| entry.term.load(Relaxed) != self.term.load(Relaxed))
    }

    /// Whether it was lost together with all others. Only then are its slots behind closed gates.
    pub(super) fn is_deposed(&self, worker: u32) -> bool {
        let entry = self.entries.get(worker);
        entry.is_none_or(|entry| entry.term.load(Relaxed) & !LOST != self.term.load(Relaxed))
    }

    /// Notes that the worker is about to get a slot of `own`, or has offered one in vain.
    #[inline]
    pub(crate) fn note_profile(&self, worker: u32, own: ProfileId) {
        let profile = &self.entries.get_or_grow(worker).profile;
        match profile.load(Relaxed) {
            NONE => profile.store(own.0.into(), Relaxed),
            known if known == MIXED || known == u32::from(own.0) => {}
            _ => profile.store(MIXED, Relaxed),
        }
    }

    /// The profile of the worker's slots, if they all have one.
    pub(crate) fn only_profile(&self, worker: u32) -> Option<ProfileId> {
        let profile = self.entries.get(worker)?.profile.load(Relaxed);
        (profile != MIXED && profile != NONE).then_some(ProfileId(profile as u16))
    }

    /// Forgets the worker's extents, and gives its next generation.
    pub(super) fn close(&self, worker: u32) -> u32 {
        let entry = self.entries.get_or_grow(worker);
        entry.extents.store(NONE, Relaxed);
        entry.newest_cells.store(0, Relaxed);
        entry.generation.fetch_add(1, Relaxed) + 1
    }

    #[inline]
    pub(crate) fn generation(&self, worker: u32) -> Option<u32> {
        Some(self.entries.get(worker)?.generation.load(Relaxed))
    }

    pub(super) fn attach(&self, worker: u32, extent: u32, cells: Range<u32>) {
        let (entry, record) = (self.entries.get_or_grow(worker), self.extents.get_or_grow(extent));
        record.start.store(cells.start, Relaxed);
        record.end.store(cells.end, Relaxed);
        // Release, for a reader that still stands on this extent from its last owner: it follows
        // the link to a published extent, and then sees that owner's new generation and stops.
        record.next.store(entry.extents.load(Relaxed), Release);
        entry.extents.store(extent, Release);
        entry.newest_cells.store(u64::from(cells.start) << 32 | u64::from(cells.end), Relaxed);
    }

    /// The cells of each of the worker's extents, newest first.
    #[inline]
    pub(super) fn cells(&self, worker: u32) -> impl Iterator<Item = Range<u32>> {
        let packed = self.entries.get(worker).map_or(0, |entry| entry.newest_cells.load(Relaxed));
        let newest = (packed >> 32) as u32..packed as u32;
        let all = iter::once(worker).flat_map(|worker| self.extents(worker));
        let older = all.map(|(_, cells)| cells);
        iter::once(newest.clone()).chain(older.filter(move |cells| *cells != newest))
    }

    /// The number and cells of each of the worker's extents, newest first.
    pub(crate) fn extents(&self, worker: u32) -> impl Iterator<Item = (u32, Range<u32>)> {
        let generation = self.generation(worker);
        let mut next = self.entries.get(worker).map_or(NONE, |entry| entry.extents.load(Acquire));
        iter::from_fn(move || {
            let (number, extent) = (next, self.extents.get(next)?);
            next = extent.next.load(Acquire);
            let cells = extent.start.load(Relaxed)..extent.end.load(Relaxed);
            (self.generation(worker) == generation).then_some((number, cells))
        })
    }
}
