//! One worker in the ranking of one class.
//!
//! A member's word counts the worker's free slots of the class, and says where it is listed.
//! Whoever changes the listing by a CAS then makes that one move in the ranking.
//!
//! The listing is a copy of the worker's level, which may change at any time. Whoever changes the
//! level looks at the word afterwards, and whoever changes the listing looks at the level
//! afterwards. With `SeqCst` on both sides one sees the other, so the last leaves them in
//! agreement.

use super::ranking::{Forest, Listing, Place, SharedPlace};
use crate::sync::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::sync::{AtomicU32, AtomicU64};

/// From the top: 32 bits of free slots, 24 of moves under way, and 8 of listing.
#[derive(Clone, Copy)]
struct Word(u64);

impl Word {
    const ONE_MOVE: u64 = 1 << 8;

    /// Hooks that overtake each other can take this below zero for a moment.
    #[inline]
    fn free(self) -> i32 {
        (self.0 >> 32) as i32
    }

    #[inline]
    fn listing(self) -> Listing {
        (self.0 as u8).checked_sub(1)
    }

    #[inline]
    fn add_free(self, change: i32) -> Self {
        Self(self.0.wrapping_add_signed(i64::from(change) << 32))
    }

    #[inline]
    fn start_move(self, to: Listing) -> Self {
        let listing = to.map_or(0, |level| u64::from(level) + 1);
        Self((self.0 & !(Self::ONE_MOVE - 1) | listing) + Self::ONE_MOVE)
    }
}

/// A record that passes from one pair of a worker and a class to the next.
#[derive(Default)]
pub(super) struct Member {
    word: AtomicU64,
    /// This and the place are `Relaxed`. The driver writes them before it counts a free slot in
    /// the word, and they are used only after reading such a word.
    worker: AtomicU32,
    place: SharedPlace,
}

impl Member {
    /// Puts an unused record to use. For the driver only.
    pub(super) fn assign(&self, worker: u32, place: Place) {
        self.worker.store(worker, Relaxed);
        self.place.set(place);
    }

    /// Counts `change` more free slots, and lists the member at its worker's level if it has any.
    ///
    /// Without a change this is harmless on any record, even one that passes to another worker
    /// meanwhile: that is why `level_of` is told whose level to give. It goes round again only
    /// after it has moved the member, or another thread has changed the word.
    #[inline]
    pub(super) fn update(&self, mut change: i32, forest: &Forest, level_of: impl Fn(u32) -> u8) {
        loop {
            let old = Word(self.word.load(SeqCst));
            let counted = old.add_free(change);
            let wanted = (counted.free() > 0).then(|| level_of(self.worker.load(Relaxed)));
            if wanted == old.listing() {
                if change == 0 || self.replace(old, counted) {
                    return;
                }
            } else if self.replace(old, counted.start_move(wanted)) {
                change = 0;
                forest.relist(self.place.get(), old.listing(), wanted);
                // Release, for `vacated`.
                self.word.fetch_sub(Word::ONE_MOVE, Release);
            }
        }
    }

    /// The place of a member that has lost its last slot, unless a hook is still to count a
    /// release or to finish a move. After that, nothing changes the word until it is assigned.
    pub(super) fn vacated(&self) -> Option<Place> {
        // Acquire, so that every move happens before the place is given up.
        (self.word.load(Acquire) == 0).then(|| self.place.get())
    }

    #[inline]
    fn replace(&self, old: Word, new: Word) -> bool {
        // Relaxed on failure: the value is not used.
        self.word.compare_exchange(old.0, new.0, SeqCst, Relaxed).is_ok()
    }
}
