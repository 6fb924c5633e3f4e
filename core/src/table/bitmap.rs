//! A lock-free set of small numbers, as a tree of bitmaps.
//!
//! A leaf has one bit a member. Above it, a summary word has one bit for each word below that
//! may be non-empty, and a version. The invariant is that **a member whose `insert` has returned
//! has its bit set at every level**, so a search cannot miss it.
//!
//! Clearing a summary bit and then looking at the child again would hide a whole subtree in
//! between. So the one who clears first makes the version odd, then looks at the child, then
//! clears with a single CAS. The one who inserts writes the child, then looks at the summary, and
//! raises an odd version, which fails that CAS. Each writes one word and then reads the other,
//! which is why every access here is `SeqCst`: one of the two must see the other.
//!
//! The version has 32 bits. A thread would have to stall between two instructions for a multiple
//! of 2^31 changes to one word for its CAS to succeed wrongly.

use std::ops::Range;

use super::geometry::{CAPACITY, FAN_BITS, LEAF_BITS, LEVELS};
use super::segments::Segments;
use crate::sync::AtomicU64;
use crate::sync::Ordering::SeqCst;

const CHILDREN: u64 = u32::MAX as u64;
/// The lowest bit of a summary's version.
const CLEARING: u64 = 1 << 32;

pub(crate) struct Bitmap {
    root: AtomicU64,
    /// Leaves first.
    levels: [Segments<AtomicU64>; LEVELS],
}

/// One bit of a word at `level` covers `1 << bit_span(level)` members.
#[inline]
const fn bit_span(level: usize) -> u32 {
    if level == 0 { 0 } else { LEAF_BITS + FAN_BITS * (level as u32 - 1) }
}

/// The bit that covers `member` in its word at `level`.
#[inline]
fn bit(level: usize, member: u32) -> u64 {
    1 << ((member & ((1 << bit_span(level + 1)) - 1)) >> bit_span(level))
}

#[inline]
fn occupancy(level: usize, word: u64) -> u64 {
    if level == 0 { word } else { word & CHILDREN }
}

#[inline]
fn next_even_version(summary: u64) -> u64 {
    (summary | CLEARING).wrapping_add(CLEARING)
}

impl Bitmap {
    pub(crate) fn new() -> Self {
        let level = |level| Segments::up_to((CAPACITY - 1) >> bit_span(level + 1));
        Self { root: AtomicU64::new(0), levels: std::array::from_fn(level) }
    }

    /// Allocates what `member` needs, so that inserting it later does not.
    pub(crate) fn reserve(&self, member: u32) {
        for level in 0..LEVELS {
            self.word(level, member);
        }
    }

    #[inline]
    pub(crate) fn contains(&self, member: u32) -> bool {
        let leaf = self.levels[0].get(member >> LEAF_BITS);
        leaf.is_some_and(|leaf| leaf.load(SeqCst) & bit(0, member) != 0)
    }

    /// Whether `member` was absent.
    #[inline]
    pub(crate) fn insert(&self, member: u32) -> bool {
        let mask = bit(0, member);
        let was_absent = self.word(0, member).fetch_or(mask, SeqCst) & mask == 0;
        self.summarise(member);
        was_absent
    }

    /// Sets the bits above `member`. It checks every level, because the thread that set a lower
    /// one may have stalled before it reached the higher ones.
    #[inline]
    fn summarise(&self, member: u32) {
        for level in 1..=LEVELS {
            let mask = bit(level, member);
            let _ = self.word(level, member).fetch_update(SeqCst, SeqCst, |summary| {
                let settled = summary & (mask | CLEARING) == mask;
                (!settled).then(|| next_even_version(summary) | mask)
            });
        }
    }

    /// Whether `member` was present.
    #[inline]
    pub(crate) fn remove(&self, member: u32) -> bool {
        let mask = bit(0, member);
        let leaf = self.word(0, member).fetch_and(!mask, SeqCst);
        if leaf == mask {
            let mut level = 1;
            while level <= LEVELS && self.prune(level, member) {
                level += 1;
            }
        }
        leaf & mask != 0
    }

    /// Offers `visit` the members in `range`, lowest first, until it accepts one.
    #[inline]
    pub(crate) fn find<R>(
        &self,
        range: Range<u32>,
        mut visit: impl FnMut(u32) -> Option<R>,
    ) -> Option<R> {
        match occupancy(LEVELS, self.root.load(SeqCst)) {
            0 => None,
            bits => self.descend(LEVELS, 0, bits, &range, &mut visit),
        }
    }

    /// Searches below the word at `level` that begins at member `base` and holds `bits`.
    fn descend<R>(
        &self,
        level: usize,
        base: u32,
        mut bits: u64,
        range: &Range<u32>,
        visit: &mut impl FnMut(u32) -> Option<R>,
    ) -> Option<R> {
        let skipped = range.start.saturating_sub(base) >> bit_span(level);
        bits &= u64::MAX.checked_shl(skipped).unwrap_or(0);
        while bits != 0 {
            let first = base + (bits.trailing_zeros() << bit_span(level));
            bits &= bits - 1;
            if first >= range.end {
                break;
            }
            let found = if level == 0 {
                visit(first)
            } else if let below @ 1.. = self.occupancy_below(level, first) {
                self.descend(level - 1, first, below, range, visit)
            } else {
                // Left by a `prune` that lost its race.
                self.prune(level, first);
                None
            };
            if found.is_some() {
                return found;
            }
        }
        None
    }

    /// Tries once to clear the bit above `member` at `level`, and says if that emptied the word.
    fn prune(&self, level: usize, member: u32) -> bool {
        let (word, mask) = (self.word(level, member), bit(level, member));
        let announced = word.fetch_or(CLEARING, SeqCst) | CLEARING;
        let cleared = next_even_version(announced) & !mask;
        self.occupancy_below(level, member) == 0
            && word.compare_exchange(announced, cleared, SeqCst, SeqCst).is_ok()
            && cleared & CHILDREN == 0
    }

    #[inline]
    fn occupancy_below(&self, level: usize, member: u32) -> u64 {
        occupancy(level - 1, self.word(level - 1, member).load(SeqCst))
    }

    #[inline(always)]
    fn word(&self, level: usize, member: u32) -> &AtomicU64 {
        match self.levels.get(level) {
            Some(words) => words.get_or_grow(member >> bit_span(level + 1)),
            None => &self.root,
        }
    }
}

#[cfg(all(test, not(slotwheel_loom)))]
mod tests {
    use std::collections::BTreeSet;

    use super::{Bitmap, CAPACITY, CHILDREN, LEVELS, SeqCst, bit_span};

    #[test]
    fn agrees_with_a_set_around_every_level_boundary() {
        let mut rng = fastrand::Rng::with_seed(1);
        let near_boundary = |rng: &mut fastrand::Rng| {
            let boundary = rng.u32(1..3) << bit_span(rng.usize(0..=LEVELS + 1));
            (boundary + rng.u32(0..4)).saturating_sub(2).min(CAPACITY - 1)
        };
        let (bitmap, mut model) = (Bitmap::new(), BTreeSet::new());
        for _ in 0..20_000 {
            let member = near_boundary(&mut rng);
            match rng.u8(0..3) {
                0 => assert_eq!(bitmap.insert(member), model.insert(member)),
                _ => assert_eq!(bitmap.remove(member), model.remove(&member)),
            }
            let other = near_boundary(&mut rng);
            let range = member.min(other)..member.max(other);
            assert_eq!(bitmap.find(range.clone(), Some), model.range(range).next().copied());
            assert_eq!(bitmap.contains(other), model.contains(&other));
        }
        for member in model {
            bitmap.remove(member);
        }
        assert_eq!(bitmap.root.load(SeqCst) & CHILDREN, 0, "an empty set keeps no summary bit");
    }
}
