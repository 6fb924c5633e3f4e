//! The slots of one class that one shard's threads released last.
//!
//! Each word of a ring is empty, or holds a *parked* slot, or marks that slot as *leaving*:
//!
//! ```text
//!             park            mark
//!     Empty --------> Parked ------> Leaving ---> Empty, or Parked with another slot
//!           <--------
//!             take
//! ```
//!
//! Any thread may take or mark a parked slot, and the CAS settles who does. A marked word is
//! written only by the thread that marked it. The words are `SeqCst`, because a release writes one
//! and then reads the gates and the alerts, while those who write these then read the ring.

use std::ops::Range;

use crate::sync::Ordering::{Relaxed, SeqCst};
use crate::sync::{AtomicU32, AtomicU64};
use crate::time::Timestamp;

use super::geometry::RING_LEN;

/// An entry keeps this many of the low bits of its stamp, which span 24 days.
const STAMP_BITS: u32 = 31;
const STAMP_MASK: u64 = (1 << STAMP_BITS) - 1;
/// How far the horizon is set ahead. The other half of the span is for releases that have stalled.
const REACH: u64 = 1 << (STAMP_BITS - 1);
/// Later times would look like links in a cell's stamp, so nothing is parked then.
const LAST_HORIZON: u64 = 1 << 63;

const LEAVING: u64 = 1 << 63;
const KNOWN: u64 = 1;

/// A cell's index in the low half, and above it a stamp and `LEAVING`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Entry(u64);

impl Entry {
    /// It has `LEAVING` too, so that one test finds a parked slot. No cell has its index.
    pub(super) const EMPTY: Self = Self(u64::MAX);

    #[inline]
    pub(super) fn parked(index: u32, now: Timestamp) -> Self {
        Self((now.as_millis() & STAMP_MASK) << u32::BITS | u64::from(index))
    }

    #[inline]
    pub(super) fn is_parked(self) -> bool {
        self.0 & LEAVING == 0
    }

    #[inline]
    pub(super) fn index(self) -> u32 {
        self.0 as u32
    }
}

#[repr(C)]
pub(super) struct Ring {
    /// Where the newest slot is. It is only a guess, and so `Relaxed`.
    top: AtomicU32,
    shard: u32,
    /// Every stamp in the ring lies before this time, and within the span of a stamp.
    horizon: AtomicU64,
    /// `KNOWN` if searches are sure to come here, and above that a version.
    standing: AtomicU64,
    words: [AtomicU64; RING_LEN as usize],
}

/// One word of a ring, as it was read.
#[derive(Clone, Copy)]
pub(super) struct Spot<'ring> {
    ring: &'ring Ring,
    position: u32,
    pub(super) entry: Entry,
}

/// A word that the caller has marked as leaving, and must replace.
#[must_use]
pub(super) struct Marked<'ring>(Spot<'ring>);

impl Ring {
    pub(super) fn new(shard: usize) -> Self {
        let words = std::array::from_fn(|_| AtomicU64::new(Entry::EMPTY.0));
        let (top, standing) = Default::default();
        Self { top, shard: shard as u32, horizon: AtomicU64::new(REACH), standing, words }
    }

    pub(super) fn shard(&self) -> usize {
        self.shard as usize
    }

    #[inline]
    pub(super) fn top(&self) -> Spot<'_> {
        self.spot(self.top.load(Relaxed))
    }

    /// Moves the top on. In a full ring, the slot that is there is the oldest.
    #[inline]
    pub(super) fn advance(&self) -> Spot<'_> {
        let position = self.top.load(Relaxed).wrapping_add(1);
        self.top.store(position, Relaxed);
        self.spot(position)
    }

    /// The words that are not empty, newest first.
    #[inline]
    pub(super) fn occupied(&self) -> impl Iterator<Item = Spot<'_>> {
        let top = self.top.load(Relaxed);
        let all = (0..RING_LEN).map(move |age| self.spot(top.wrapping_sub(age)));
        all.filter(|spot| spot.entry != Entry::EMPTY)
    }

    /// The word that names the cell at `index`.
    #[inline]
    pub(super) fn find(&self, index: u32) -> Option<Spot<'_>> {
        (0..RING_LEN).map(|position| self.spot(position)).find(|spot| spot.entry.index() == index)
    }

    /// The words that name one of `cells`.
    #[inline]
    pub(super) fn within(&self, cells: &Range<u32>) -> impl Iterator<Item = Spot<'_>> {
        let (start, len) = (cells.start, cells.end - cells.start);
        let all = (0..RING_LEN).map(|position| self.spot(position));
        all.filter(move |spot| spot.entry.index().wrapping_sub(start) < len)
    }

    /// Whether a slot that is released at `now` can be parked with its stamp.
    #[inline]
    pub(super) fn reaches(&self, now: Timestamp) -> bool {
        now.as_millis() < self.horizon.load(SeqCst)
    }

    /// Moves the horizon past `now`. The stamps that are still in the ring may then read too late.
    pub(super) fn extend_to(&self, now: Timestamp) {
        self.horizon.fetch_max(now.as_millis().saturating_add(REACH).min(LAST_HORIZON), SeqCst);
    }

    /// Whether searches are sure to come here. A release asks after it has parked, while a search
    /// [`forget`](Self::forget)s the ring and then reads it, so one of them sees the other.
    #[inline]
    pub(super) fn is_known(&self) -> bool {
        self.standing.load(SeqCst) & KNOWN != 0
    }

    /// Has `announce` lead searches here, and notes that it has unless the ring was forgotten
    /// meanwhile.
    pub(super) fn make_known(&self, announce: impl FnOnce()) {
        let standing = self.standing.load(SeqCst);
        announce();
        let _ = self.standing.compare_exchange(standing, standing | KNOWN, SeqCst, SeqCst);
    }

    /// Has the next release announce the ring again.
    pub(super) fn forget(&self) {
        let next_version = |standing: u64| Some((standing | KNOWN).wrapping_add(1));
        let _ = self.standing.fetch_update(SeqCst, SeqCst, next_version);
    }

    #[inline]
    fn spot(&self, position: u32) -> Spot<'_> {
        Spot { ring: self, position, entry: Entry(self.word(position).load(SeqCst)) }
    }

    #[inline]
    fn word(&self, position: u32) -> &AtomicU64 {
        &self.words[(position % RING_LEN) as usize]
    }
}

impl<'ring> Spot<'ring> {
    /// Parks a slot, and says so, if the word is empty.
    #[inline]
    pub(super) fn fill(self, entry: Entry) -> bool {
        self.entry == Entry::EMPTY && self.replace(entry)
    }

    /// Takes the parked slot, and says so, unless the word has changed.
    #[inline]
    pub(super) fn take(self) -> bool {
        debug_assert!(self.entry.is_parked(), "taking {:?}", self.entry);
        self.replace(Entry::EMPTY)
    }

    /// Moves the top to the word below this one.
    #[inline]
    pub(super) fn retreat(self) {
        self.ring.top.store(self.position.wrapping_sub(1), Relaxed);
    }

    /// The same, for a word that need not be the top.
    pub(super) fn retreat_if_top(self) {
        if self.ring.top.load(Relaxed) % RING_LEN == self.position % RING_LEN {
            self.retreat();
        }
    }

    /// Marks the slot as leaving, if it is still parked here.
    #[inline]
    pub(super) fn mark(self) -> Option<Marked<'ring>> {
        let entry = Entry(self.entry.0 | LEAVING);
        (self.entry.is_parked() && self.replace(entry)).then_some(Marked(Self { entry, ..self }))
    }

    /// The word as it is now, if it marks the same slot as leaving.
    pub(super) fn if_leaving(self) -> Option<Self> {
        Some(self.ring.spot(self.position)).filter(|now| now.entry.0 == self.entry.0 | LEAVING)
    }

    /// When the slot was released, unless the word has changed.
    #[inline]
    pub(super) fn stamp(self) -> Option<Timestamp> {
        // The horizon first: it moves on only once the slots from before have left.
        let horizon = self.ring.horizon.load(SeqCst);
        let before = horizon.wrapping_sub(self.entry.0 >> u32::BITS) & STAMP_MASK;
        let is_current = self.ring.spot(self.position).entry == self.entry;
        is_current.then(|| Timestamp::from_millis(horizon.wrapping_sub(before)))
    }

    /// The cell in the word that is so many further on. It is for a prefetch, and so `Relaxed`.
    #[inline]
    pub(super) fn index_ahead(self, words: u32) -> u32 {
        Entry(self.ring.word(self.position.wrapping_add(words)).load(Relaxed)).index()
    }

    #[inline]
    fn replace(self, entry: Entry) -> bool {
        self.ring
            .word(self.position)
            .compare_exchange(self.entry.0, entry.0, SeqCst, SeqCst)
            .is_ok()
    }
}

impl<'ring> Marked<'ring> {
    #[inline]
    pub(super) fn spot(&self) -> Spot<'ring> {
        self.0
    }

    #[inline]
    pub(super) fn replace(self, entry: Entry) {
        self.0.ring.word(self.0.position).store(entry.0, SeqCst);
    }
}

#[cfg(all(test, not(slotwheel_loom)))]
mod tests {
    use super::{Entry, LAST_HORIZON, REACH, Ring, Timestamp};

    #[test]
    fn a_stamp_reads_exactly_on_either_side_of_every_horizon() {
        let ring = Ring::new(0);
        for start in [0, REACH, 5 * REACH + 17, 1 << 41, LAST_HORIZON - REACH] {
            ring.extend_to(Timestamp::from_millis(start));
            let stalled = start.saturating_sub(REACH - 1);
            for now in [stalled, start, start + REACH - 1].map(Timestamp::from_millis) {
                assert!(ring.reaches(now) && ring.advance().fill(Entry::parked(7, now)));
                assert_eq!(ring.top().stamp(), Some(now));
                assert!(ring.top().take());
            }
            assert!(!ring.reaches(Timestamp::from_millis(start + REACH)));
        }
        ring.extend_to(Timestamp::MAX);
        assert!(!ring.reaches(Timestamp::from_millis(LAST_HORIZON)));
    }
}
