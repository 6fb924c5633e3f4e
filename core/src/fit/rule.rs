//! A slot fits a requirement if the two profiles are equal, if the slot's is "any", or if the
//! requirement is "unknown".

use crate::Profile;

/// Under loom it is tiny, like the table's sizes.
pub(crate) const MAX_PROFILES: usize = if cfg!(slotwheel_loom) { 6 } else { 1024 };

#[inline]
fn fits<T: PartialEq>(own: &T, requirement: &T, any: &T, unknown: &T) -> bool {
    own == any || requirement == unknown || own == requirement
}

impl Profile {
    /// Whether a slot of this profile can serve `requirement`.
    ///
    /// A bigger slot does not fit a smaller requirement: slots are cut to measure.
    ///
    /// ```
    /// use slotwheel::{Profile, Resources};
    ///
    /// let small = Profile::from(Resources::new().with_cpu_millis(1000));
    /// let large = Profile::from(Resources::new().with_cpu_millis(4000));
    /// assert!(large.fits(&Profile::Unknown) && Profile::Any.fits(&small));
    /// assert!(!large.fits(&small));
    /// ```
    pub fn fits(&self, requirement: &Self) -> bool {
        fits(self, requirement, &Self::Any, &Self::Unknown)
    }
}

/// The number of an interned profile. It is reused once nothing refers to the profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct ProfileId(pub(crate) u16);

impl ProfileId {
    pub(crate) const UNKNOWN: Self = Self(0);
    pub(crate) const ANY: Self = Self(1);

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0.into()
    }

    /// Whether it is neither "unknown" nor "any".
    #[inline]
    pub(crate) fn is_concrete(self) -> bool {
        self > Self::ANY
    }

    /// [`Profile::fits`], by number.
    #[inline]
    pub(crate) fn fits(self, requirement: Self) -> bool {
        fits(&self, &requirement, &Self::ANY, &Self::UNKNOWN)
    }

    /// The requirements that a slot of this profile fits, its own first. `None` stands for all.
    #[inline]
    pub(crate) fn requirements(self) -> Option<[Self; 2]> {
        (self != Self::ANY).then_some([self, Self::UNKNOWN])
    }
}
