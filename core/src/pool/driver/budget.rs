//! How much work a stage of a poll may still do.

#[derive(Clone, Copy, Debug)]
pub(super) struct Budget(usize);

impl Budget {
    pub(super) const UNLIMITED: Self = Self(usize::MAX);

    pub(super) const fn new(items: usize) -> Self {
        Self(items)
    }

    /// For a stage that clears up after several others.
    pub(super) fn times(self, factor: usize) -> Self {
        Self(self.0.saturating_mul(factor))
    }

    pub(super) fn at_least(self, items: usize) -> Self {
        Self(self.0.max(items))
    }

    #[inline]
    pub(super) fn is_spent(self) -> bool {
        self.0 == 0
    }

    /// Pays for one item, and says whether there was anything left to pay with.
    #[inline]
    pub(super) fn spend(&mut self) -> bool {
        let had_some = !self.is_spent();
        self.charge(1);
        had_some
    }

    /// Pays for work that cannot be split, as far as the budget goes.
    #[inline]
    pub(super) fn charge(&mut self, items: usize) {
        self.0 = self.0.saturating_sub(items);
    }

    /// For a wheel, which counts for itself.
    #[inline]
    pub(super) fn left(&mut self) -> &mut usize {
        &mut self.0
    }
}
