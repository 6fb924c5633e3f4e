//! Arithmetic on amounts of several resources.

use std::ops::{AddAssign, Deref, SubAssign};

use smallvec::SmallVec;

/// An amount for each [`Resource`](super::Resource), by its number. On a worker, the thousandths of each
/// device follow. Whatever is past the end is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(in crate::cluster) struct Load(SmallVec<[u64; 4]>);

impl Load {
    #[inline]
    pub(in crate::cluster) fn at(&self, cell: usize) -> u64 {
        self.0.get(cell).copied().unwrap_or(0)
    }

    #[inline]
    pub(in crate::cluster) fn set(&mut self, cell: usize, amount: u64) {
        if cell >= self.0.len() && amount > 0 {
            self.0.resize(cell + 1, 0);
        }
        self.0.get_mut(cell).into_iter().for_each(|old| *old = amount);
    }

    #[inline]
    pub(in crate::cluster) fn is_zero(&self) -> bool {
        self.0.iter().all(|&amount| amount == 0)
    }

    #[inline]
    pub(in crate::cluster) fn fits_in(&self, room: &[u64]) -> bool {
        let has = |cell| room.get(cell).copied().unwrap_or(0);
        self.0.iter().enumerate().all(|(cell, &amount)| amount <= has(cell))
    }

    /// Adds `other`, or takes it away.
    #[inline]
    pub(in crate::cluster) fn count(&mut self, other: &[u64], is_in: bool) {
        if is_in { *self += other } else { *self -= other }
    }

    /// Raises each amount to that of `other`.
    #[inline]
    pub(in crate::cluster) fn cover(&mut self, other: &[u64]) {
        self.combine(other, u64::max);
    }

    pub(in crate::cluster) fn times(&self, count: usize) -> Self {
        self.0.iter().map(|each| each.saturating_mul(count as u64)).collect()
    }

    /// What is left of it beside `other`, which may be larger.
    pub(in crate::cluster) fn less(&self, other: &[u64]) -> Self {
        let mut rest = self.clone();
        rest.combine(other, u64::saturating_sub);
        rest
    }

    /// Whether both have some of the same thing.
    pub(in crate::cluster) fn overlaps(&self, other: &[u64]) -> bool {
        self.0.iter().zip(other).any(|(&own, &other)| own > 0 && other > 0)
    }

    #[inline]
    fn combine(&mut self, other: &[u64], with: impl Fn(u64, u64) -> u64) {
        if self.0.len() < other.len() {
            self.0.resize(other.len(), 0);
        }
        self.0.iter_mut().zip(other).for_each(|(own, &other)| *own = with(*own, other));
    }
}

impl Deref for Load {
    type Target = [u64];

    #[inline]
    fn deref(&self) -> &[u64] {
        &self.0
    }
}

impl FromIterator<u64> for Load {
    #[inline]
    fn from_iter<I: IntoIterator<Item = u64>>(amounts: I) -> Self {
        Self(amounts.into_iter().collect())
    }
}

/// Sums that are taken apart again stay within the cluster's totals, which cannot overflow.
impl AddAssign<&[u64]> for Load {
    #[inline]
    fn add_assign(&mut self, other: &[u64]) {
        self.combine(other, u64::saturating_add);
    }
}

impl SubAssign<&[u64]> for Load {
    #[inline]
    fn sub_assign(&mut self, other: &[u64]) {
        self.combine(other, |own, other| own - other);
    }
}
