//! The "any" slots that the plan at hand counts on, and has yet to claim.

use crate::fit::{PerProfile, ProfileId, ProfileSet};

#[derive(Default)]
pub(super) struct Overflow {
    slots: PerProfile<usize>,
    /// Those with an entry in `slots`.
    requirements: ProfileSet,
    total: usize,
}

impl Overflow {
    pub(super) fn total(&self) -> usize {
        self.total
    }

    pub(super) fn has(&self, requirement: ProfileId) -> bool {
        self.slots.of(requirement) > 0
    }

    #[inline]
    pub(super) fn add(&mut self, requirement: ProfileId, slots: usize) {
        if slots > 0 {
            *self.slots.get_mut(requirement) += slots;
            self.requirements.insert(requirement);
            self.total += slots;
        }
    }

    #[inline]
    pub(super) fn note_claimed(&mut self, requirement: ProfileId) {
        if self.has(requirement) {
            *self.slots.get_mut(requirement) -= 1;
            self.total -= 1;
        }
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        while let Some(requirement) = self.requirements.pop() {
            *self.slots.get_mut(requirement) = 0;
        }
        self.total = 0;
    }
}
