//! One class's rings, and which of them a search has to read.
//!
//! The invariant is that **a ring with a slot is in use, once the release has returned.**

use crossbeam_utils::CachePadded;

use super::geometry::MAX_SHARDS;
use super::ring::{Ring, Spot};
use super::summary::{self, Summary};

pub(super) struct Rings {
    by_shard: Box<[CachePadded<Ring>]>,
    in_use: [Summary; if cfg!(slotwheel_loom) { 1 } else { MAX_SHARDS / Summary::WIDTH }],
}

impl Rings {
    pub(super) fn new(shards: usize) -> Self {
        let by_shard = (0..shards).map(|shard| CachePadded::new(Ring::new(shard))).collect();
        Self { by_shard, in_use: Default::default() }
    }

    #[inline]
    pub(super) fn of(&self, shard: usize) -> &Ring {
        &self.by_shard[shard]
    }

    pub(super) fn mark(&self, shard: usize) {
        let (summary, bit) = self.locate(shard);
        summary.mark(bit);
    }

    /// One bit for each shard whose ring may have a slot.
    #[inline]
    pub(super) fn in_use(&self) -> u64 {
        self.in_use.iter().rfold(0, |higher, summary| higher << Summary::WIDTH | summary.children())
    }

    /// The rings of `shards`, from that of `home` on.
    #[inline]
    pub(super) fn each(&self, shards: u64, home: usize) -> impl Iterator<Item = &Ring> {
        let steps = summary::positions(shards.rotate_right(home as u32));
        steps.map(move |step| self.of((home + step) % MAX_SHARDS))
    }

    /// Offers `visit` each word of those rings that is not empty, until it accepts one.
    #[inline]
    pub(super) fn find<'a, R>(
        &'a self,
        shards: u64,
        home: usize,
        mut visit: impl FnMut(Spot<'a>) -> Option<R>,
    ) -> Option<R> {
        self.each(shards, home).find_map(|ring| ring.occupied().find_map(&mut visit))
    }

    /// The words that are not empty, in all rings.
    pub(super) fn occupied(&self) -> impl Iterator<Item = Spot<'_>> {
        self.each(self.in_use(), 0).flat_map(Ring::occupied)
    }

    /// Tries once to have searches skip each ring that is empty, and says if that left none in use.
    pub(super) fn prune(&self) -> bool {
        for shard in summary::positions(self.in_use()) {
            let (ring, (summary, bit)) = (self.of(shard), self.locate(shard));
            summary.prune(bit, || {
                ring.forget();
                ring.occupied().next().is_none()
            });
        }
        self.in_use() == 0
    }

    fn locate(&self, shard: usize) -> (&Summary, u64) {
        (&self.in_use[shard / Summary::WIDTH], 1 << (shard % Summary::WIDTH))
    }
}
