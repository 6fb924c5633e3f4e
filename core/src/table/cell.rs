//! One slot's place in the table, and the word in which all races over it meet.
//!
//! ```text
//!               offer               claim             into_token
//!     Vacant ----------->  Free  ----------> Leased  ----------->  Token
//!            <-----------        <----------    |    <-----------
//!        ^   expiry, loss   ^      release      |       redeem
//!        |                  |                   | release, if HAND_BACK is set
//!        +------------------+--- HandedBack <---+
//!                 the driver
//! ```
//!
//! The word also holds a sequence that rises with every offer and claim, so a CAS from a `Free` word proves
//! that the slot has been free ever since that word was read, and with it that the cell's other
//! fields have not changed. Those are therefore `Relaxed`: whoever holds the cell writes them
//! before the CAS that gives it up, and they are read after the word.
//!
//! The word itself is `SeqCst`, because a release writes it and then reads the warm word and the
//! gate, while those who write these then read the word.

use super::class::ClassId;
use crate::sync::Ordering::{Relaxed, SeqCst};
use crate::sync::{AtomicU32, AtomicU64};
use crate::time::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    /// Holds no slot, and belongs to the driver.
    Vacant,
    Free,
    /// Held through a lease, which may be borrowing the payload.
    Leased,
    /// Held through a token, which borrows nothing.
    Token,
    /// Released to the driver, which decides what becomes of it.
    HandedBack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Flag(u64);

/// The cell is in an inbox, on the wheel or in an overdue list. The flag belongs to the cell and
/// outlives its slot. Anyone may set it, but only the driver clears it.
pub(crate) const FILED: Flag = Flag(1 << 3);
/// The release must go through the driver.
pub(crate) const HAND_BACK: Flag = Flag(1 << 4);
/// The slot has left the pool, and the cell only waits for its lease to end.
pub(crate) const LOST: Flag = Flag(1 << 5);
/// The free slot's bit may be set, so whoever claims it must see to that.
pub(super) const LISTED: Flag = Flag(1 << 6);

const STATE_MASK: u64 = 0b111;
/// The remaining 57 bits last 45 years at a claim every 10 ns.
const SEQUENCE_SHIFT: u32 = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Word(u64);

impl Word {
    #[inline]
    pub(crate) fn is(self, state: State) -> bool {
        self.0 & STATE_MASK == state as u64
    }

    #[inline]
    pub(crate) fn has(self, flag: Flag) -> bool {
        self.0 & flag.0 != 0
    }

    #[inline]
    pub(crate) fn sequence(self) -> u64 {
        self.0 >> SEQUENCE_SHIFT
    }

    #[inline]
    pub(crate) fn to(self, state: State) -> Self {
        Self(self.0 & !STATE_MASK | state as u64)
    }

    #[inline]
    pub(crate) fn with(self, flag: Flag) -> Self {
        Self(self.0 | flag.0)
    }

    #[inline]
    pub(crate) fn without(self, flag: Flag) -> Self {
        Self(self.0 & !flag.0)
    }

    #[inline]
    pub(crate) fn claimed(self) -> Self {
        self.next().to(State::Leased).without(LISTED)
    }

    /// As the driver frees it. Without the next sequence, a cell that was emptied and filled
    /// again would show the word of its last slot.
    #[inline]
    pub(crate) fn offered(self) -> Self {
        self.next().to(State::Free).with(FILED).with(LISTED).without(HAND_BACK).without(LOST)
    }

    #[inline]
    fn next(self) -> Self {
        Self(self.0.wrapping_add(1 << SEQUENCE_SHIFT))
    }
}

/// Half a cache line, and never across two.
#[derive(Default)]
#[repr(align(32))]
pub(crate) struct Cell {
    word: AtomicU64,
    /// When the slot was last released. A vacant or handed-back cell has no use for that, and
    /// keeps the next index of its list here.
    stamp: AtomicU64,
    /// The next cell of the inbox, or the driver's note of where it has filed this one.
    link: AtomicU32,
    /// Rises each time the cell falls vacant. A cell whose generations are used up is retired.
    generation: AtomicU32,
    worker: AtomicU32,
    class: AtomicU32,
}

impl Cell {
    #[inline]
    pub(crate) fn word(&self) -> Word {
        Word(self.word.load(SeqCst))
    }

    /// On failure, gives the word that was found.
    #[inline]
    pub(crate) fn replace(&self, expected: Word, new: Word) -> Result<(), Word> {
        self.word.compare_exchange(expected.0, new.0, SeqCst, SeqCst).map(drop).map_err(Word)
    }

    /// Applies `change` unless it declines, and gives the word as it was before.
    #[inline]
    pub(crate) fn update(&self, change: impl Fn(Word) -> Option<Word>) -> Result<Word, Word> {
        let change = |word| change(Word(word)).map(|new| new.0);
        self.word.fetch_update(SeqCst, SeqCst, change).map(Word).map_err(Word)
    }

    /// Applies `change`, and gives the word as it was before.
    #[inline]
    pub(crate) fn modify(&self, change: impl Fn(Word) -> Word) -> Word {
        let (Ok(before) | Err(before)) = self.update(|word| Some(change(word)));
        before
    }

    /// Whether the cell held a free slot of `class` at some moment of the call.
    #[inline]
    pub(crate) fn is_free_in(&self, class: ClassId) -> bool {
        self.word().is(State::Free) && self.class() == class
    }

    #[inline]
    pub(crate) fn stamp(&self) -> Timestamp {
        Timestamp::from_millis(self.stamp.load(Relaxed))
    }

    #[inline]
    pub(crate) fn set_stamp(&self, now: Timestamp) {
        self.stamp.store(now.as_millis(), Relaxed);
    }

    #[inline]
    pub(crate) fn next_unused(&self) -> u32 {
        self.stamp.load(Relaxed) as u32
    }

    #[inline]
    pub(crate) fn set_next_unused(&self, index: u32) {
        self.stamp.store(index.into(), Relaxed);
    }

    #[inline]
    pub(super) fn link(&self) -> u32 {
        self.link.load(Relaxed)
    }

    #[inline]
    pub(super) fn set_link(&self, link: u32) {
        self.link.store(link, Relaxed);
    }

    #[inline]
    pub(crate) fn generation(&self) -> u32 {
        self.generation.load(Relaxed)
    }

    #[inline]
    pub(crate) fn set_generation(&self, generation: u32) {
        self.generation.store(generation, Relaxed);
    }

    #[inline]
    pub(crate) fn worker(&self) -> u32 {
        self.worker.load(Relaxed)
    }

    #[inline]
    pub(crate) fn set_worker(&self, worker: u32) {
        self.worker.store(worker, Relaxed);
    }

    #[inline]
    pub(crate) fn class(&self) -> ClassId {
        ClassId::from_index(self.class.load(Relaxed) as usize)
    }

    #[inline]
    pub(crate) fn set_class(&self, class: ClassId) {
        self.class.store(class.index() as u32, Relaxed);
    }
}
