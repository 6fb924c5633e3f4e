//! A word that says which of up to 32 children may be non-empty.
//!
//! Clearing a child's bit and then looking at the child again would hide all that is in it in
//! between. So the word also has a version. The one who clears first makes the version odd, then
//! looks at the child, then clears with a single CAS. The one who adds to a child then looks at the
//! summary, and raises an odd version, which fails that CAS. Each writes one word and then reads
//! the other, which is why every access here and to the children is `SeqCst`: one must see the
//! other.
//!
//! The version has 32 bits. A thread would have to stall between two instructions for a multiple
//! of 2^31 changes to one word for its CAS to succeed wrongly.

use crate::sync::AtomicU64;
use crate::sync::Ordering::SeqCst;

const CHILDREN: u64 = u32::MAX as u64;
/// The lowest bit of the version.
const CLEARING: u64 = 1 << 32;

#[derive(Default)]
pub(super) struct Summary(AtomicU64);

#[inline]
fn next_even_version(summary: u64) -> u64 {
    (summary | CLEARING).wrapping_add(CLEARING)
}

/// The positions of the bits that are set, lowest first.
#[inline]
pub(super) fn positions(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = std::num::NonZero::new(bits)?.trailing_zeros();
        bits &= bits - 1;
        Some(position as usize)
    })
}

impl Summary {
    pub(super) const WIDTH: usize = CHILDREN.count_ones() as usize;

    /// One bit for each child that may be non-empty.
    #[inline]
    pub(super) fn children(&self) -> u64 {
        self.0.load(SeqCst) & CHILDREN
    }

    /// Sets the bit of a child that has just been added to. Mostly it only has to read.
    #[inline]
    pub(super) fn mark(&self, bit: u64) {
        let _ = self.0.fetch_update(SeqCst, SeqCst, |summary| {
            let settled = summary & (bit | CLEARING) == bit;
            (!settled).then(|| next_even_version(summary) | bit)
        });
    }

    /// Tries once to clear the bit of a child that `is_empty`, and says if that left no bit.
    pub(super) fn prune(&self, bit: u64, is_empty: impl FnOnce() -> bool) -> bool {
        let announced = self.0.fetch_or(CLEARING, SeqCst) | CLEARING;
        let cleared = next_even_version(announced) & !bit;
        is_empty()
            && self.0.compare_exchange(announced, cleared, SeqCst, SeqCst).is_ok()
            && cleared & CHILDREN == 0
    }
}
