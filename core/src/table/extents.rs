//! Handing out runs of cells, so that a worker's slots lie side by side.

use std::collections::BTreeSet;
use std::ops::Range;

use super::geometry::{self, CAPACITY};

/// A very large worker gets several extents, which lie in several shards.
const MAX_LEN: u32 = if cfg!(slotwheel_loom) { 16 } else { 1 << 16 };

/// A shard hands out so many cells in a row. Its first cell costs tens of kilobytes, which a small
/// pool should pay only once.
const STINT: u32 = if cfg!(slotwheel_loom) { 1 } else { 1024 };

pub(super) struct Extents {
    /// How many cells each shard has handed out.
    used: Vec<u32>,
    /// The shard that new extents come from, until it has handed out so many cells.
    stint: (usize, u32),
    /// Length, first cell and number of each extent that no worker has.
    unused: BTreeSet<(u32, u32, u32)>,
    count: u32,
}

impl Extents {
    pub(super) fn new(shards: usize) -> Self {
        Self { used: vec![0; shards], stint: (0, STINT), unused: BTreeSet::new(), count: 0 }
    }

    /// An extent of about `wanted` cells, and its number. `None` if the table is full.
    pub(super) fn take(&mut self, wanted: usize) -> Option<(u32, Range<u32>)> {
        let wanted = u32::try_from(wanted).unwrap_or(MAX_LEN).clamp(1, MAX_LEN);
        // Reuse comes first, within a factor of two either way, so that the table stops growing
        // however the sizes of the workers drift.
        let roomy = self.unused.range((wanted, 0, 0)..(2 * wanted + 1, 0, 0)).next();
        let tight = || self.unused.range((wanted.div_ceil(2), 0, 0)..(wanted, 0, 0)).next_back();
        let reused = match roomy.or_else(tight).copied() {
            Some(extent) => extent,
            None => match self.carve(wanted) {
                Some(fresh) => return Some(fresh),
                None => *self.unused.last()?,
            },
        };
        self.unused.remove(&reused);
        let (len, start, number) = reused;
        Some((number, start..start + len))
    }

    pub(super) fn give_back(&mut self, number: u32, cells: Range<u32>) {
        self.unused.insert((cells.end - cells.start, cells.start, number));
    }

    /// Cuts a new extent. Each stint goes to the emptiest shard.
    fn carve(&mut self, wanted: u32) -> Option<(u32, Range<u32>)> {
        if self.used[self.stint.0] >= self.stint.1 {
            let (shard, used) = self.used.iter().enumerate().min_by_key(|&(_, used)| used)?;
            self.stint = (shard, (used + STINT).min(CAPACITY - 1));
        }
        let (shard, used) = (self.stint.0, &mut self.used[self.stint.0]);
        let len = wanted.min(CAPACITY - 1 - *used);
        if len == 0 || self.count == CAPACITY {
            return None;
        }
        let start = geometry::join(shard, *used);
        *used += len;
        self.count += 1;
        Some((self.count - 1, start..start + len))
    }
}
