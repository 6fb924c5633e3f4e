//! A lock-free set of small numbers, as a tree of bitmaps.
//!
//! A leaf has one bit a member. Above it, a [`Summary`] has one bit for each word below that may be
//! non-empty. The invariant is that **a member whose `insert` has returned has its bit set at every
//! level**, so a search cannot miss it. The leaves are `SeqCst`, as a summary needs them to be.

use std::ops::Range;

use super::geometry::{CAPACITY, FAN_BITS, LEAF_BITS};

use super::prefetch::prefetch;
use super::summary::{Summary, positions};
use crate::sync::Ordering::SeqCst;
use crate::sync::{AtomicU64, LazyBox};

/// The depth is in the type, so that every walk is unrolled.
#[cfg(not(slotwheel_loom))]
type Tree = Branch<Lazy<Branch<Lazy<Branch<Lazy<Branch<Leaf>>>>>>>;
#[cfg(slotwheel_loom)]
type Tree = Branch<Lazy<Branch<Leaf>>>;

const _: () = assert!(1 << Tree::BITS == CAPACITY);

#[derive(Default)]
pub(crate) struct Bitmap(Tree);

impl Bitmap {
    /// Allocates what `member` needs, so that inserting it later does not.
    pub(crate) fn reserve(&self, member: u32) {
        self.0.leaf_or_grow(member);
    }

    pub(crate) fn contains(&self, member: u32) -> bool {
        self.0.leaf(member).is_some_and(|leaf| leaf.occupancy() & Leaf::bit(member) != 0)
    }

    /// The bits in the leaf of `member`.
    pub(super) fn leaf_of(&self, member: u32) -> u64 {
        self.0.leaf(member).map_or(0, Leaf::occupancy)
    }

    /// Whether it has no member whose `insert` has returned.
    pub(super) fn is_empty(&self) -> bool {
        self.find(0..CAPACITY, Some).is_none()
    }

    /// The leaf that the summaries lead to first: its first number, and its bits. It tidies nothing,
    /// and so may find an empty one.
    #[inline]
    pub(super) fn first_leaf(&self) -> Option<(u32, u64)> {
        self.0.first_leaf()
    }

    #[inline]
    pub(super) fn prefetch(&self, member: u32) {
        self.0.leaf(member).inspect(|&leaf| prefetch(leaf));
    }

    /// Whether `member` was absent.
    #[inline]
    pub(crate) fn insert(&self, member: u32) -> bool {
        self.insert_all(member, Leaf::bit(member)) != 0
    }

    /// Whether `member` was present.
    #[inline]
    pub(crate) fn remove(&self, member: u32) -> bool {
        self.remove_all(member, Leaf::bit(member)) != 0
    }

    /// Sets `bits` in the leaf of `member`, and gives those that were clear.
    #[inline]
    pub(super) fn insert_all(&self, member: u32, bits: u64) -> u64 {
        self.0.insert(member, bits)
    }

    /// Clears `bits` in the leaf of `member`, and gives those that were set.
    #[inline]
    pub(super) fn remove_all(&self, member: u32, bits: u64) -> u64 {
        self.0.remove(member, bits).were_present
    }

    /// Offers `visit` the members in `range`, lowest first, until it accepts one.
    #[inline]
    pub(crate) fn find<R>(
        &self,
        range: Range<u32>,
        mut visit: impl FnMut(u32) -> Option<R>,
    ) -> Option<R> {
        self.0.find(0, self.0.occupancy(), &range, &mut visit)
    }
}

#[derive(Default)]
struct Removal {
    were_present: u64,
    has_emptied: bool,
}

/// A subtree. It looks only at its own bits of a member.
trait Node: Default {
    /// It covers `1 << BITS` members.
    const BITS: u32;

    /// The members of a leaf, or the children of a branch that may have any.
    fn occupancy(&self) -> u64;
    fn leaf(&self, member: u32) -> Option<&Leaf>;
    fn leaf_or_grow(&self, member: u32) -> &Leaf;
    fn first_leaf(&self) -> Option<(u32, u64)>;
    fn insert(&self, member: u32, bits: u64) -> u64;
    fn remove(&self, member: u32, bits: u64) -> Removal;

    /// Searches the subtree, which begins at member `base` and has just been read as `occupancy`.
    fn find<R>(
        &self,
        base: u32,
        occupancy: u64,
        range: &Range<u32>,
        visit: &mut impl FnMut(u32) -> Option<R>,
    ) -> Option<R>;
}

/// The first member under each bit of `occupancy` that reaches into `range`. A bit covers
/// `1 << span` members.
#[inline(always)]
fn starts(base: u32, occupancy: u64, span: u32, range: &Range<u32>) -> impl Iterator<Item = u32> {
    let skipped = range.start.saturating_sub(base) >> span;
    let mut bits = occupancy & u64::MAX.checked_shl(skipped).unwrap_or(0);
    std::iter::from_fn(move || {
        let start = base + (std::num::NonZero::new(bits)?.trailing_zeros() << span);
        bits &= bits - 1;
        (start < range.end).then_some(start)
    })
}

#[derive(Default)]
struct Leaf(AtomicU64);

impl Leaf {
    #[inline]
    fn bit(member: u32) -> u64 {
        1 << (member % (1 << LEAF_BITS))
    }
}

impl Node for Leaf {
    const BITS: u32 = LEAF_BITS;

    #[inline]
    fn occupancy(&self) -> u64 {
        self.0.load(SeqCst)
    }

    #[inline]
    fn leaf(&self, _: u32) -> Option<&Leaf> {
        Some(self)
    }

    fn leaf_or_grow(&self, _: u32) -> &Leaf {
        self
    }

    #[inline]
    fn first_leaf(&self) -> Option<(u32, u64)> {
        Some((0, self.occupancy()))
    }

    #[inline]
    fn insert(&self, _: u32, bits: u64) -> u64 {
        !self.0.fetch_or(bits, SeqCst) & bits
    }

    #[inline]
    fn remove(&self, _: u32, bits: u64) -> Removal {
        let before = self.0.fetch_and(!bits, SeqCst);
        Removal { were_present: before & bits, has_emptied: before != 0 && before & !bits == 0 }
    }

    #[inline]
    fn find<R>(
        &self,
        base: u32,
        occupancy: u64,
        range: &Range<u32>,
        visit: &mut impl FnMut(u32) -> Option<R>,
    ) -> Option<R> {
        starts(base, occupancy, 0, range).find_map(visit)
    }
}

#[derive(Default)]
struct Branch<N> {
    summary: Summary,
    children: [N; 1 << FAN_BITS],
}

impl<N: Node> Branch<N> {
    /// The child that covers `member`, and its bit in the summary.
    #[inline]
    fn child(&self, member: u32) -> (&N, u64) {
        let position = (member >> N::BITS) % (1 << FAN_BITS);
        (&self.children[position as usize], 1 << position)
    }

    /// Tries once to clear the bit of the child that covers `member`, and says if that emptied
    /// the summary.
    #[cold]
    fn prune(&self, member: u32) -> bool {
        let (child, bit) = self.child(member);
        self.summary.prune(bit, || child.occupancy() == 0)
    }
}

impl<N: Node> Node for Branch<N> {
    const BITS: u32 = N::BITS + FAN_BITS;

    #[inline]
    fn occupancy(&self) -> u64 {
        self.summary.children()
    }

    #[inline]
    fn leaf(&self, member: u32) -> Option<&Leaf> {
        self.child(member).0.leaf(member)
    }

    fn leaf_or_grow(&self, member: u32) -> &Leaf {
        self.child(member).0.leaf_or_grow(member)
    }

    #[inline]
    fn first_leaf(&self) -> Option<(u32, u64)> {
        let start = (positions(self.occupancy()).next()? as u32) << N::BITS;
        self.child(start).0.first_leaf().map(|(base, bits)| (start + base, bits))
    }

    /// Every level checks its bit, because the thread that set a lower one may have stalled
    /// before it reached the higher ones.
    #[inline]
    fn insert(&self, member: u32, bits: u64) -> u64 {
        let (child, bit) = self.child(member);
        let were_absent = child.insert(member, bits);
        self.summary.mark(bit);
        were_absent
    }

    #[inline]
    fn remove(&self, member: u32, bits: u64) -> Removal {
        let below = self.child(member).0.remove(member, bits);
        Removal { has_emptied: below.has_emptied && self.prune(member), ..below }
    }

    #[inline]
    fn find<R>(
        &self,
        base: u32,
        occupancy: u64,
        range: &Range<u32>,
        visit: &mut impl FnMut(u32) -> Option<R>,
    ) -> Option<R> {
        for start in starts(base, occupancy, N::BITS, range) {
            let child = self.child(start).0;
            match child.occupancy() {
                // Left by a `prune` that lost its race.
                0 => drop(self.prune(start)),
                below => {
                    if let found @ Some(_) = child.find(start, below, range, visit) {
                        return found;
                    }
                }
            }
        }
        None
    }
}

/// A subtree that is allocated when it is first needed.
#[derive(Default)]
struct Lazy<N>(LazyBox<N>);

impl<N: Node> Node for Lazy<N> {
    const BITS: u32 = N::BITS;

    #[inline]
    fn occupancy(&self) -> u64 {
        self.0.get().map_or(0, |node| node.occupancy())
    }

    #[inline]
    fn leaf(&self, member: u32) -> Option<&Leaf> {
        self.0.get()?.leaf(member)
    }

    fn leaf_or_grow(&self, member: u32) -> &Leaf {
        self.0.get_or_init(Box::default).leaf_or_grow(member)
    }

    #[inline]
    fn first_leaf(&self) -> Option<(u32, u64)> {
        self.0.get()?.first_leaf()
    }

    #[inline]
    fn insert(&self, member: u32, bits: u64) -> u64 {
        self.0.get_or_init(Box::default).insert(member, bits)
    }

    #[inline]
    fn remove(&self, member: u32, bits: u64) -> Removal {
        self.0.get().map(|node| node.remove(member, bits)).unwrap_or_default()
    }

    #[inline]
    fn find<R>(
        &self,
        base: u32,
        occupancy: u64,
        range: &Range<u32>,
        visit: &mut impl FnMut(u32) -> Option<R>,
    ) -> Option<R> {
        self.0.get()?.find(base, occupancy, range, visit)
    }
}

#[cfg(all(test, not(slotwheel_loom)))]
mod tests {
    use std::collections::BTreeSet;

    use super::{Bitmap, CAPACITY, Node};

    #[test]
    fn agrees_with_a_set_around_every_level_boundary() {
        let mut rng = fastrand::Rng::with_seed(1);
        let near_boundary = |rng: &mut fastrand::Rng| {
            let boundary = rng.u32(1..3) << [0, 6, 11, 16, 21, 26][rng.usize(0..6)];
            (boundary + rng.u32(0..4)).saturating_sub(2).min(CAPACITY - 1)
        };
        let (bitmap, mut model) = (Bitmap::default(), BTreeSet::new());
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
        assert_eq!(bitmap.0.occupancy(), 0, "an empty set keeps no summary bit");
    }
}
