//! One slot's place in the table, and the word in which all races over it meet.
//!
//! ```text
//!               offer               claim             into_token
//!     Vacant ----------->  Free  ----------> Leased  ----------->  Token
//!            <-----------        <----------    |    <-----------
//!      ^ ^   expiry, loss   ^      release      |       redeem
//!      | |                  |                   | release, if HAND_BACK is set
//!      | +------------------+--- HandedBack <---+
//!      |         the owner            |
//!      +---------- Emptied <----------+ loss
//! ```
//!
//! Every change to the word is a method of [`Cell`], which names it and checks where it starts
//! from. Those of the first group are for any thread, and the others for the table's `Owner`.
//!
//! The word also holds a sequence that rises with every offer and claim. So a CAS from a `Free`
//! word proves that the slot has been free ever since that word was read, and with it that the
//! cell's other fields have not changed. Those are therefore `Relaxed`: whoever holds the cell
//! writes them before the CAS that gives it up, and they are read after the word.
//!
//! A slot that is parked is free although its word says `Leased`: see `parking`.
//!
//! The word itself is `SeqCst`, because a release writes it and then reads the gate, while those
//! who close that then read the word.

use super::class::ClassId;
use crate::sync::Ordering::{Relaxed, SeqCst};
use crate::sync::{AtomicU32, AtomicU64, read_still};
use crate::time::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    /// Holds no slot, and belongs to the owner.
    Vacant,
    Free,
    /// Held through a lease, which may be borrowing the payload, or else parked.
    Leased,
    /// Held through a token, which borrows nothing.
    Token,
    /// Released to the owner, which decides what becomes of it.
    HandedBack,
    /// Holds no slot any more, but is still on the list of cells that were handed back.
    Emptied,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Flag(u64);

/// The cell is on the wheel, on its way there or in an overdue list. The flag belongs to the cell
/// and outlives its slot. Anyone may set it, but only the owner clears it.
pub(crate) const FILED: Flag = Flag(1 << 3);
/// The release must go through the owner.
const HAND_BACK: Flag = Flag(1 << 4);
/// The slot has left the pool, and the cell only waits for its lease to end.
pub(super) const LOST: Flag = Flag(1 << 5);
/// A ring still marks the slot as leaving, but it has left. Like `FILED`, this outlives the slot.
const SETTLED: Flag = Flag(1 << 6);
/// The slot was handed back from a ring, so its release has called the placement's hook.
pub(crate) const WAS_PARKED: Flag = Flag(1 << 7);

const STATE_MASK: u64 = 0b111;
/// The remaining 56 bits last 45 years at a claim every 20 ns.
const SEQUENCE_SHIFT: u32 = 8;
/// Sets a link in the place of a stamp above every time at which a slot can be parked.
const LINK: u64 = 1 << 63;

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

    /// Whether the cell has an id and a payload, even those of a slot that is lost.
    #[inline]
    pub(crate) fn is_filled(self) -> bool {
        !self.is(State::Vacant) && !self.is(State::Emptied)
    }

    /// Whether the cell holds a slot that is in the pool.
    #[inline]
    pub(crate) fn is_in_pool(self) -> bool {
        self.is_filled() && !self.has(LOST)
    }

    /// Whether its release must go through the owner.
    #[inline]
    pub(super) fn goes_to_owner(self) -> bool {
        self.has(HAND_BACK)
    }

    /// Whether a ring may hold the slot, which is then free whatever the word says.
    #[inline]
    pub(super) fn may_be_parked(self) -> bool {
        self.is(State::Leased) && !self.has(SETTLED)
    }

    /// Whether a lease that begins with these flags may end in a ring.
    #[inline]
    pub(super) fn allows_parking(self) -> bool {
        !self.has(HAND_BACK) && !self.has(SETTLED)
    }

    #[inline]
    pub(super) fn sequence(self) -> u64 {
        self.0 >> SEQUENCE_SHIFT
    }

    #[inline]
    fn is_token(self, sequence: u64) -> bool {
        self.is(State::Token) && self.sequence() == sequence
    }

    #[inline]
    fn is_held(self) -> bool {
        self.is(State::Leased) || self.is(State::Token)
    }

    #[inline]
    fn to(self, state: State) -> Self {
        Self(self.0 & !STATE_MASK | state as u64)
    }

    #[inline]
    fn with(self, flag: Flag) -> Self {
        Self(self.0 | flag.0)
    }

    #[inline]
    fn without(self, flag: Flag) -> Self {
        Self(self.0 & !flag.0)
    }

    #[inline]
    fn claimed(self) -> Self {
        self.next().to(State::Leased)
    }

    #[inline]
    fn released(self) -> Self {
        match self.has(HAND_BACK) {
            true => self.to(State::HandedBack),
            false => self.to(State::Free).with(FILED),
        }
    }

    #[inline]
    fn next(self) -> Self {
        Self(self.0.wrapping_add(1 << SEQUENCE_SHIFT))
    }
}

/// What has become of a slot whose lease has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Released {
    Free,
    /// It is free but has no timer, so it must go on its shard's list of unfiled cells.
    Unfiled,
    /// It must go on the list of cells that were handed back.
    HandedBack,
}

impl Released {
    #[inline]
    fn from(before: Word) -> Self {
        debug_assert!(before.is(State::Leased), "releasing {before:?}");
        match (before.has(HAND_BACK), before.has(FILED)) {
            (true, _) => Self::HandedBack,
            (false, false) => Self::Unfiled,
            (false, true) => Self::Free,
        }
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
    /// The next of the unfiled cells, or the owner's note of where it has filed this one.
    link: AtomicU32,
    /// Rises each time the cell falls vacant. A cell whose generations are used up is retired.
    generation: AtomicU32,
    worker: AtomicU32,
    class: AtomicU32,
}

/// What any thread may do to the word. A method that is given a word fails if the cell has another
/// by now, and gives that one.
impl Cell {
    #[inline(always)]
    pub(super) fn claim(&self, word: Word) -> Result<(), Word> {
        debug_assert!(word.is(State::Free), "claiming {word:?}");
        self.replace(word, word.claimed())
    }

    /// Ends a lease, and says what the caller still has to do.
    #[inline]
    pub(super) fn release(&self) -> Released {
        Released::from(self.modify(Word::released))
    }

    /// As [`release`](Self::release), for a slot that a ring marks as leaving.
    #[inline]
    pub(super) fn settle(&self, word: Word) -> Result<Released, Word> {
        let settled = word.released().with(SETTLED);
        self.replace(word, if word.has(HAND_BACK) { settled.with(WAS_PARKED) } else { settled })?;
        Ok(Released::from(word))
    }

    /// Notes that no ring marks the slot any more.
    #[inline]
    pub(super) fn end_eviction(&self) {
        self.word.fetch_and(!SETTLED.0, SeqCst);
    }

    /// Swaps a lease for a token, unless the slot is lost: its cell would then never be reused.
    /// Either way it gives the word as it was.
    pub(super) fn tokenise(&self) -> Result<Word, Word> {
        let swapped = self.update(|word| (!word.has(LOST)).then(|| word.to(State::Token)));
        let (Ok(before) | Err(before)) = swapped;
        debug_assert!(before.is(State::Leased), "making a token of {before:?}");
        swapped
    }

    /// Swaps the token of this `sequence` for a lease, and says whether it was still good.
    pub(super) fn redeem(&self, sequence: u64) -> bool {
        self.update(|word| word.is_token(sequence).then(|| word.claimed())).is_ok()
    }

    /// Spoils the token of this `sequence`, and says whether it was still good. Nobody can get the
    /// slot afterwards.
    pub(super) fn void_token(&self, sequence: u64) -> bool {
        self.update(|word| word.is_token(sequence).then(|| word.next())).is_ok()
    }
}

/// What the owner does to the word. A method that gives a word gives it as it was before.
impl Cell {
    /// Frees a new slot, or one that was handed back. Without the next sequence, a cell that was
    /// emptied and filled again would show the word of its last slot.
    #[inline]
    pub(super) fn offer(&self) -> Word {
        let before = self.modify(|word| {
            let cleared = word.without(HAND_BACK).without(LOST).without(WAS_PARKED);
            cleared.next().to(State::Free).with(FILED)
        });
        let is_back = before.is(State::HandedBack) && !before.has(LOST);
        debug_assert!(before.is(State::Vacant) || is_back, "offering {before:?}");
        before
    }

    /// Undoes a claim for which no lease was made.
    pub(super) fn unclaim(&self) {
        let before = self.modify(|word| word.to(State::Free));
        debug_assert!(before.is(State::Leased) && !before.has(LOST), "unclaiming {before:?}");
    }

    /// Has the release of a slot that the owner has just claimed come back to it.
    #[inline]
    pub(super) fn expect_back(&self) {
        let before = self.modify(|word| word.with(HAND_BACK));
        debug_assert!(before.is(State::Leased) && !before.has(LOST), "expecting {before:?} back");
    }

    /// Vacates the cell if its slot is free, and otherwise has its release come to the owner.
    pub(super) fn recall(&self, word: Word) -> Result<(), Word> {
        match word.is(State::Free) {
            true => self.replace(word, word.to(State::Vacant)),
            false if word.is_held() => self.replace(word, word.with(HAND_BACK)),
            false => Ok(()),
        }
    }

    /// Lets the release of a held slot free it directly again, and says whether it was held.
    pub(super) fn cancel_recall(&self) -> bool {
        let cancel = |word: Word| word.is_held() && word.is_in_pool();
        self.update(|word| cancel(word).then(|| word.without(HAND_BACK))).is_ok()
    }

    /// Takes the slot out of the pool, whoever has it, if the cell has such a slot.
    pub(super) fn evict(&self, word: Word) -> Result<(), Word> {
        let evicted = if !word.is_in_pool() {
            return Ok(());
        } else if word.is(State::Free) || word.is(State::Token) {
            word.to(State::Vacant)
        } else if word.is(State::HandedBack) {
            word.to(State::Emptied)
        } else {
            // A lease may be borrowing the payload, so the cell stays until it is handed back.
            word.with(LOST).with(HAND_BACK)
        };
        self.replace(word, evicted)
    }

    /// Vacates a cell that has come off the list of those handed back.
    pub(super) fn vacate(&self) -> Word {
        let before = self.modify(|word| word.to(State::Vacant));
        // Not only in debug builds: the payload is moved out on the strength of this.
        assert!(before.is(State::HandedBack) || before.is(State::Emptied), "vacating {before:?}");
        before
    }

    /// Vacates the cell, unless its slot has been claimed since it was free with this `word`.
    #[inline]
    pub(super) fn expire(&self, word: Word) -> bool {
        // Not only in debug builds: the payload is moved out on the strength of this.
        assert!(word.is(State::Free), "expiring {word:?}");
        self.replace(word, word.to(State::Vacant).without(FILED)).is_ok()
    }

    /// Notes that a cell that is not free has no timer any more.
    #[inline]
    pub(super) fn unfile(&self, word: Word) -> Result<(), Word> {
        debug_assert!(word.has(FILED) && !word.is(State::Free), "unfiling {word:?}");
        self.replace(word, word.without(FILED))
    }
}

impl Cell {
    #[inline]
    pub(crate) fn word(&self) -> Word {
        Word(self.word.load(SeqCst))
    }

    /// On failure, gives the word that was found.
    #[inline]
    fn replace(&self, expected: Word, new: Word) -> Result<(), Word> {
        self.word.compare_exchange(expected.0, new.0, SeqCst, SeqCst).map(drop).map_err(Word)
    }

    /// Applies `change` unless it declines, and gives the word as it was before.
    #[inline]
    fn update(&self, change: impl Fn(Word) -> Option<Word>) -> Result<Word, Word> {
        let change = |word| change(Word(word)).map(|new| new.0);
        self.word.fetch_update(SeqCst, SeqCst, change).map(Word).map_err(Word)
    }

    /// Applies `change`, and gives the word as it was before.
    #[inline]
    fn modify(&self, change: impl Fn(Word) -> Word) -> Word {
        let (Ok(before) | Err(before)) = self.update(|word| Some(change(word)));
        before
    }

    /// Whether the cell held a free slot of `class` at some moment of the call.
    #[inline]
    pub(super) fn is_free_in(&self, class: ClassId) -> bool {
        self.word().is(State::Free) && self.class() == class
    }

    #[inline]
    pub(crate) fn stamp(&self) -> Timestamp {
        Timestamp::from_millis(self.stamp.load(Relaxed))
    }

    #[inline]
    pub(super) fn set_stamp(&self, now: Timestamp) {
        self.stamp.store(now.as_millis(), Relaxed);
    }

    /// For a thread that may have stalled, and so must not undo a later stamp or link.
    #[inline]
    pub(super) fn raise_stamp(&self, stamp: Timestamp) {
        self.stamp.fetch_max(stamp.as_millis(), Relaxed);
    }

    #[inline]
    pub(super) fn next_unused(&self) -> u32 {
        self.stamp.load(Relaxed) as u32
    }

    #[inline]
    pub(super) fn set_next_unused(&self, index: u32) {
        self.stamp.store(LINK | u64::from(index), Relaxed);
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

    /// The generation and the worker, which cost nothing unless they are used.
    ///
    /// # Safety
    ///
    /// The caller holds the cell's slot.
    #[inline(always)]
    pub(super) unsafe fn identity(&self) -> (u32, u32) {
        // SAFETY: both are written only while the cell is vacant.
        unsafe { (read_still(&self.generation), read_still(&self.worker)) }
    }

    #[inline]
    pub(super) fn set_generation(&self, generation: u32) {
        self.generation.store(generation, Relaxed);
    }

    #[inline]
    pub(crate) fn worker(&self) -> u32 {
        self.worker.load(Relaxed)
    }

    #[inline]
    pub(super) fn set_worker(&self, worker: u32) {
        self.worker.store(worker, Relaxed);
    }

    #[inline]
    pub(crate) fn class(&self) -> ClassId {
        ClassId::from_index(self.class.load(Relaxed) as usize)
    }

    #[inline]
    pub(super) fn set_class(&self, class: ClassId) {
        self.class.store(class.index() as u32, Relaxed);
    }
}
