//! Whose lease each cell is, for the leases that the driver has granted and counts.

use super::accounts::LineId;
use crate::collections::Id;
use crate::table::geometry;

#[derive(Clone, Copy, Debug)]
pub(in crate::pool::driver) struct Holder {
    pub(super) line: LineId,
    pub(super) is_indefinite: bool,
}

const NOBODY: u32 = 0;

/// Four bytes a cell, by shard and position, up to the last one that was ever granted.
#[derive(Default)]
pub(super) struct Holders(Vec<Vec<u32>>);

impl Holders {
    #[inline]
    pub(super) fn get(&self, index: u32) -> Option<Holder> {
        let (shard, position) = geometry::split(index);
        let bits = self.0.get(shard)?.get(position as usize)?.checked_sub(1)?;
        Some(Holder { line: LineId::from_number(bits >> 1), is_indefinite: bits & 1 == 1 })
    }

    #[inline]
    pub(super) fn insert(&mut self, index: u32, holder: Holder) {
        let (shard, position) = geometry::split(index);
        if self.0.len() <= shard {
            self.0.resize(shard + 1, Vec::new());
        }
        let (cells, position) = (&mut self.0[shard], position as usize);
        if cells.len() <= position {
            cells.resize(position + 1, NOBODY);
        }
        cells[position] = (holder.line.number() << 1 | u32::from(holder.is_indefinite)) + 1;
    }

    #[inline]
    pub(super) fn remove(&mut self, index: u32) -> Option<Holder> {
        let (shard, position) = geometry::split(index);
        self.get(index).inspect(|_| self.0[shard][position as usize] = NOBODY)
    }

    pub(super) fn count(&self) -> usize {
        self.0.iter().flatten().filter(|&&bits| bits != NOBODY).count()
    }
}
