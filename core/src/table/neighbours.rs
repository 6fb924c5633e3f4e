//! Cells that share one word of a bitmap, so that one write lists or unlists them all.

use super::geometry::LEAF_BITS;
use super::summary::positions;

#[derive(Clone, Copy, Debug)]
pub(super) struct Neighbours {
    /// The index that the lowest bit stands for.
    base: u32,
    bits: u64,
}

impl Neighbours {
    #[inline]
    pub(super) fn new(base: u32, bits: u64) -> Self {
        Self { base, bits }
    }

    #[inline]
    pub(super) fn one(index: u32) -> Self {
        let offset = index % (1 << LEAF_BITS);
        Self { base: index - offset, bits: 1 << offset }
    }

    /// The `bits` of the word that this cell is in.
    #[inline]
    pub(super) fn beside(index: u32, bits: u64) -> Self {
        Self { bits, ..Self::one(index) }
    }

    /// Takes out the lowest cell.
    #[inline]
    pub(super) fn pop(&mut self) -> Option<u32> {
        self.indexes().next().inspect(|_| self.bits &= self.bits - 1)
    }

    /// Takes in the cell, and says so, if it is a neighbour.
    #[inline]
    pub(super) fn add(&mut self, index: u32) -> bool {
        let Self { base, bits } = Self::one(index);
        self.bits |= if base == self.base { bits } else { 0 };
        base == self.base
    }

    #[inline]
    pub(super) fn base(self) -> u32 {
        self.base
    }

    #[inline]
    pub(super) fn bits(self) -> u64 {
        self.bits
    }

    #[inline]
    pub(super) fn indexes(self) -> impl Iterator<Item = u32> {
        positions(self.bits).map(move |offset| self.base + offset as u32)
    }
}
