//! Classes: the groups of slots that are interchangeable to a search.

use super::geometry::MAX_PROFILES;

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

    /// [`Profile::fits`](crate::Profile::fits), by number.
    pub(crate) fn fits(self, requirement: Self) -> bool {
        self == Self::ANY || requirement == Self::UNKNOWN || self == requirement
    }
}

/// A slot's own profile together with its *booking*, the requirement that it is counted under.
///
/// A slot is only booked to its own profile, to one that it fits, or to "any", so one profile
/// and one of four shapes name every pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct ClassId(u16);

const BOOKED_TO_ITSELF: u16 = 0;
const BOOKED_TO_UNKNOWN: u16 = 1;
const BOOKED_TO_ANY: u16 = 2;
/// Here the class's profile is the booking, and the slot's own is "any".
const ANY_SLOT: u16 = 3;
const SHAPES: u16 = 4;

impl ClassId {
    pub(crate) const LIMIT: usize = MAX_PROFILES * SHAPES as usize;

    #[inline]
    pub(crate) fn new(own: ProfileId, booking: ProfileId) -> Self {
        let (profile, shape) = match (own, booking) {
            _ if own == booking => (own, BOOKED_TO_ITSELF),
            (_, ProfileId::UNKNOWN) => (own, BOOKED_TO_UNKNOWN),
            (ProfileId::ANY, _) => (booking, ANY_SLOT),
            _ => (own, BOOKED_TO_ANY),
        };
        Self(profile.0 * SHAPES + shape)
    }

    #[inline]
    pub(crate) fn own(self) -> ProfileId {
        match self.0 % SHAPES {
            ANY_SLOT => ProfileId::ANY,
            _ => ProfileId(self.0 / SHAPES),
        }
    }

    #[inline]
    pub(crate) fn booking(self) -> ProfileId {
        match self.0 % SHAPES {
            BOOKED_TO_UNKNOWN => ProfileId::UNKNOWN,
            BOOKED_TO_ANY => ProfileId::ANY,
            _ => ProfileId(self.0 / SHAPES),
        }
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0.into()
    }

    #[inline]
    pub(crate) fn from_index(index: usize) -> Self {
        // The remainder changes no index, but spares the bounds checks that follow.
        Self((index % Self::LIMIT) as u16)
    }
}

/// The classes from which a claim may take.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Scope<'a> {
    /// The first, or else the second.
    Either(ClassId, ClassId),
    /// Those booked to "unknown".
    BookedToUnknown,
    Every,
    /// These, in this order, even if their gates are closed. Only the driver has such a scope.
    Promised(&'a [ClassId]),
}

impl Scope<'_> {
    #[inline]
    pub(crate) fn contains(self, class: ClassId) -> bool {
        match self {
            Self::Either(first, second) => class == first || class == second,
            Self::BookedToUnknown => class.booking() == ProfileId::UNKNOWN,
            Self::Every => true,
            Self::Promised(classes) => classes.contains(&class),
        }
    }

    #[inline]
    pub(crate) fn obeys_gates(self) -> bool {
        !matches!(self, Self::Promised(_))
    }
}

#[cfg(test)]
mod tests {
    use super::{ClassId, MAX_PROFILES, ProfileId};

    #[test]
    fn a_class_remembers_its_profile_and_booking() {
        let last = ProfileId(MAX_PROFILES as u16 - 1);
        for own in [ProfileId::ANY, ProfileId(2), last] {
            for booking in [ProfileId::UNKNOWN, ProfileId::ANY, ProfileId(2), last] {
                if own.fits(booking) || booking == ProfileId::ANY {
                    let class = ClassId::new(own, booking);
                    assert_eq!((class.own(), class.booking()), (own, booking));
                    assert!(class.index() < ClassId::LIMIT);
                }
            }
        }
    }
}
