//! Workers sorted into levels of load, in trees of bitmaps.
//!
//! A worker has a fixed [`Place`] in a leaf. Each node has a word for each level, with a bit for
//! each branch under which a worker is listed at that level.
//!
//! Bits are only ever flipped. A move flips the worker's bit at its old level and at its new one,
//! and whoever makes a word zero or non-zero flips that word's bit in the node above. Flips give
//! the same result in any order, so the tree is exact once all moves have ended. Until then a
//! search may miss the workers under a bit that is still to be flipped, or meet one that has left.
//!
//! Every access is `Relaxed`. Flips need no order, and the kernel checks whatever a search finds.
//! Only the driver changes the shape of a tree, and the callers order that against the moves.

use std::array;

use super::arena::{self, Arena, NO_RECORD};
use crate::sync::Ordering::Relaxed;
use crate::sync::{AtomicU32, AtomicU64, OnceLock};
use crate::table::geometry::CAPACITY;

/// Level 0 is for idle workers alone.
pub(super) const LEVELS: usize = if cfg!(slotwheel_loom) { 3 } else { 64 };

const BRANCH_BITS: u32 = if cfg!(slotwheel_loom) { 2 } else { 6 };
const BRANCHES: u32 = 1 << BRANCH_BITS;
const ALL_BRANCHES: u64 = u64::MAX >> (u64::BITS - BRANCHES);
/// The most nodes on the way from a root to a worker, not counting the root.
const MAX_HEIGHT: u32 = 4;

const _: () = assert!(BRANCHES.pow(MAX_HEIGHT) * (BRANCHES / MAX_HEIGHT) >= CAPACITY);
const _: () = assert!(arena::LIMIT.ilog2() + BRANCH_BITS <= u32::BITS, "a place fits its word");

/// The height of the subtree under a branch of a root. The first are filled first and are the
/// lowest, so that a small ranking is shallow and no worker has to move when it grows.
#[inline]
fn height_under(branch: u32) -> u32 {
    1 + branch / (BRANCHES / MAX_HEIGHT)
}

/// The level that a worker is listed at. One without a free slot is not listed.
pub(super) type Listing = Option<u8>;

/// One branch of one node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Place(u32);

impl Place {
    pub(super) const NOWHERE: Self = Self(NO_RECORD);

    #[inline]
    fn node(self) -> u32 {
        self.0 >> BRANCH_BITS
    }

    #[inline]
    fn branch(self) -> u32 {
        self.0 % BRANCHES
    }

    #[inline]
    fn bit(self) -> u64 {
        1 << self.branch()
    }
}

/// A [`Place`] that the driver writes and any thread reads. At first it is nowhere.
#[derive(Default)]
pub(super) struct SharedPlace(AtomicU32);

impl SharedPlace {
    #[inline]
    pub(super) fn get(&self) -> Place {
        Place(self.0.load(Relaxed))
    }

    pub(super) fn set(&self, place: Place) {
        self.0.store(place.0, Relaxed);
    }
}

struct Node {
    levels: [AtomicU64; LEVELS],
    /// Workers in a leaf, and otherwise nodes.
    children: [AtomicU32; BRANCHES as usize],
    parent: SharedPlace,
    /// The branches that have a child. Only the driver reads this.
    used: AtomicU64,
    /// The branches that have no room for another worker. Only the driver reads this.
    full: AtomicU64,
}

impl Node {
    fn boxed() -> Box<Self> {
        Box::new(Self {
            levels: array::from_fn(|_| AtomicU64::new(0)),
            children: array::from_fn(|_| AtomicU32::new(NO_RECORD)),
            parent: SharedPlace::default(),
            used: AtomicU64::new(0),
            full: AtomicU64::new(0),
        })
    }

    #[inline]
    fn child(&self, branch: u32) -> &AtomicU32 {
        &self.children[(branch % BRANCHES) as usize]
    }

    fn attach(&self, place: Place, child: u32) {
        self.child(place.branch()).store(child, Relaxed);
        self.used.fetch_or(place.bit(), Relaxed);
    }

    /// Says whether that was its last child.
    fn detach(&self, place: Place) -> bool {
        self.child(place.branch()).store(NO_RECORD, Relaxed);
        self.used.fetch_and(!place.bit(), Relaxed) == place.bit()
    }
}

/// One tree of a [`Forest`].
#[derive(Default)]
pub(super) struct Ranking {
    root: AtomicU32,
    /// Where a search starts within a level. Any value will do.
    cursor: AtomicU32,
}

impl Ranking {
    /// Makes searches start after the worker that was found, and come to it last.
    #[inline]
    pub(super) fn pass<R>(&self, found: &Found<R>) {
        self.cursor.store(found.next_position, Relaxed);
    }
}

/// The end of a search.
pub(super) struct Found<R> {
    pub(super) value: R,
    pub(super) level: usize,
    /// A position is the branches that lead to a worker, as digits with the root's highest.
    next_position: u32,
}

/// The nodes of all rankings. What one of them no longer needs serves the next.
#[derive(Default)]
pub(super) struct Forest {
    nodes: Arena<OnceLock<Box<Node>>>,
}

impl Forest {
    /// Gives `worker` the first vacant place in `ranking`, not yet listed. For the driver only.
    pub(super) fn add(&self, ranking: &Ranking, worker: u32) -> Place {
        if ranking.root.load(Relaxed) == NO_RECORD {
            ranking.root.store(self.new_node(Place::NOWHERE), Relaxed);
        }
        let (mut node, mut place) = self.first_with_room(ranking.root.load(Relaxed));
        for _ in 0..height_under(place.branch()) {
            if node.child(place.branch()).load(Relaxed) == NO_RECORD {
                node.attach(place, self.new_node(place));
            }
            (node, place) = self.first_with_room(node.child(place.branch()).load(Relaxed));
        }
        node.attach(place, worker);

        let mut filled = place;
        while let Some(node) = self.node(filled.node())
            && node.full.fetch_or(filled.bit(), Relaxed) | filled.bit() == ALL_BRANCHES
        {
            filled = node.parent.get();
        }
        place
    }

    /// Vacates a place that is not listed. For the driver only.
    ///
    /// Every move of it must have happened before: the nodes above it may pass to another tree.
    pub(super) fn remove(&self, mut place: Place) {
        let mut is_vacant = true;
        while let Some(node) = self.node(place.node()) {
            let parent = node.parent.get();
            node.full.fetch_and(!place.bit(), Relaxed);
            is_vacant = is_vacant && node.detach(place) && parent != Place::NOWHERE;
            if is_vacant {
                self.nodes.give_back(place.node());
            }
            place = parent;
        }
    }

    /// Moves a worker between two listings. Wait-free. Moves of one place may run in any order,
    /// as long as each starts from the listing at which another ends.
    #[inline]
    pub(super) fn relist(&self, place: Place, from: Listing, to: Listing) {
        let Some(leaf) = self.node(place.node()) else { return };
        // The new level first, so that a search is less likely to miss the worker.
        if let Some(level) = to {
            self.flip(leaf, place, level);
        }
        if let Some(level) = from {
            self.flip(leaf, place, level);
        }
    }

    #[inline]
    fn flip<'a>(&'a self, mut node: &'a Node, mut place: Place, level: u8) {
        loop {
            let before = node.levels[usize::from(level) % LEVELS].fetch_xor(place.bit(), Relaxed);
            if before & !place.bit() != 0 {
                return;
            }
            place = node.parent.get();
            let Some(parent) = self.node(place.node()) else { return };
            node = parent;
        }
    }

    /// Offers `visit` the workers at each of `levels` in turn, until it accepts one.
    #[inline]
    pub(super) fn find<R>(
        &self,
        ranking: &Ranking,
        levels: impl Iterator<Item = usize>,
        mut visit: impl FnMut(usize) -> Option<R>,
    ) -> Option<Found<R>> {
        let root = self.node(ranking.root.load(Relaxed))?;
        let cursor = ranking.cursor.load(Relaxed);
        levels.filter(|&level| root.levels[level].load(Relaxed) != 0).find_map(|level| {
            let mut search = |start, end| {
                let mut search = Search { forest: self, level, start, end, visit: &mut visit };
                search.under(root, 0, MAX_HEIGHT * BRANCH_BITS, None)
            };
            search(cursor, u32::MAX).or_else(|| search(0, cursor))
        })
    }

    #[inline]
    fn node(&self, number: u32) -> Option<&Node> {
        self.nodes.get(number)?.get().map(Box::as_ref)
    }

    /// A node that was given back has no child and no bit, so it is as good as new.
    fn new_node(&self, parent: Place) -> u32 {
        let (number, node) = self.nodes.take();
        node.get_or_init(Node::boxed).parent.set(parent);
        number
    }

    fn first_with_room(&self, number: u32) -> (&Node, Place) {
        let node = self.node(number).expect("the driver has made it");
        (node, Place(number << BRANCH_BITS | node.full.load(Relaxed).trailing_ones()))
    }
}

/// A search of one level, among the positions `start..end`.
struct Search<'a, V> {
    forest: &'a Forest,
    level: usize,
    start: u32,
    end: u32,
    visit: V,
}

impl<R, V: FnMut(usize) -> Option<R>> Search<'_, V> {
    /// Searches a node that begins at position `base`, and whose branches each cover `1 << span`
    /// positions. A root has no `height`. Heights are counted here and not read from the nodes,
    /// so the search ends even if a node passes to another tree meanwhile.
    fn under(
        &mut self,
        node: &Node,
        base: u32,
        span: u32,
        height: Option<u32>,
    ) -> Option<Found<R>> {
        let skipped = self.start.saturating_sub(base) >> span;
        let mut branches = node.levels[self.level].load(Relaxed) & u64::MAX.unbounded_shl(skipped);
        while branches != 0 {
            let branch = branches.trailing_zeros();
            branches &= branches - 1;
            let position = base + (branch << span);
            if position >= self.end {
                break;
            }
            let child = node.child(branch).load(Relaxed);
            let found = match height.map_or(height_under(branch), |height| height - 1) {
                0 => (self.visit)(child as usize).map(|value| Found {
                    value,
                    level: self.level,
                    next_position: position + (1 << span),
                }),
                below => (self.forest.node(child))
                    .and_then(|child| self.under(child, position, span - BRANCH_BITS, Some(below))),
            };
            if found.is_some() {
                return found;
            }
        }
        None
    }
}

#[cfg(all(test, not(slotwheel_loom)))]
mod tests {
    use super::{Forest, LEVELS, Ranking};

    /// 70,000 places reach into the subtrees of height 3.
    #[test]
    fn workers_take_turns_at_every_height_and_their_nodes_serve_the_next_tree() {
        let forest = Forest::default();
        for ranking in [Ranking::default(), Ranking::default()] {
            let places: Vec<_> = (0..70_000).map(|worker| forest.add(&ranking, worker)).collect();
            assert!(places.iter().all(|place| place.node() < 1200));
            let level = |worker: usize| Some((worker % 3) as u8 * 31);
            let relist = |worker: usize, from, to| forest.relist(places[worker], from, to);
            (0..70_000).for_each(|worker| relist(worker, None, level(worker)));
            for worker in (1..70_000).step_by(3).chain([1, 4]) {
                let found = forest.find(&ranking, 1..LEVELS, Some).unwrap();
                assert_eq!((found.value, found.level), (worker, 31));
                ranking.pass(&found);
            }

            let mut visits = 0;
            forest.find(&ranking, 0..LEVELS, |_| {
                visits += 1;
                None::<()>
            });
            assert_eq!(visits, 70_000);

            for worker in [5, 2000, 69_000] {
                relist(worker, level(worker), None);
                forest.remove(places[worker]);
                assert!(forest.add(&ranking, worker as u32) == places[worker]);
                relist(worker, None, level(worker));
            }
            (0..70_000).for_each(|worker| relist(worker, level(worker), None));
            assert!(forest.find(&ranking, 0..LEVELS, Some).is_none());
            places.into_iter().for_each(|place| forest.remove(place));
        }
    }
}
