//! Classes: the groups of slots that are interchangeable to a search.

use std::ops::RangeInclusive;

use crate::fit::{MAX_PROFILES, ProfileId};

/// A slot's own profile together with its *booking*, the requirement that it is counted under.
///
/// A slot is only booked to its own profile, to one that it fits, or to "any", so one profile
/// and one of four shapes name every pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct ClassId(u16);

/// How a class's profile relates to its slots' own profile and booking.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    BookedToItself,
    BookedToUnknown,
    BookedToAny,
    /// Here the class's profile is the booking, and the slot's own is "any".
    AnySlot,
}

impl Shape {
    pub(super) const ALL: [Self; SHAPES as usize] =
        [Self::BookedToItself, Self::BookedToUnknown, Self::BookedToAny, Self::AnySlot];
}

const SHAPES: u16 = 4;

impl ClassId {
    pub(crate) const LIMIT: usize = MAX_PROFILES * SHAPES as usize;
    /// Never has a slot, since no slot's own profile is "unknown".
    pub(super) const EMPTY: Self = Self(0);

    #[inline]
    pub(crate) fn new(own: ProfileId, booking: ProfileId) -> Self {
        match (own, booking) {
            _ if own == booking => Self::from_parts(own, Shape::BookedToItself),
            (_, ProfileId::UNKNOWN) => Self::from_parts(own, Shape::BookedToUnknown),
            (ProfileId::ANY, _) => Self::from_parts(booking, Shape::AnySlot),
            _ => Self::from_parts(own, Shape::BookedToAny),
        }
    }

    /// The classes that are named after `profile`, in any of the four shapes.
    pub(crate) fn around(profile: ProfileId) -> RangeInclusive<Self> {
        Self::from_parts(profile, Shape::BookedToItself)..=Self::from_parts(profile, Shape::AnySlot)
    }

    #[inline]
    pub(super) const fn from_parts(profile: ProfileId, shape: Shape) -> Self {
        Self(profile.0 * SHAPES + shape as u16)
    }

    #[inline]
    pub(super) fn parts(self) -> (ProfileId, Shape) {
        (ProfileId(self.0 / SHAPES), Shape::ALL[usize::from(self.0 % SHAPES)])
    }

    #[inline]
    pub(crate) fn own(self) -> ProfileId {
        match self.parts() {
            (_, Shape::AnySlot) => ProfileId::ANY,
            (profile, _) => profile,
        }
    }

    #[inline]
    pub(crate) fn booking(self) -> ProfileId {
        match self.parts() {
            (_, Shape::BookedToUnknown) => ProfileId::UNKNOWN,
            (_, Shape::BookedToAny) => ProfileId::ANY,
            (profile, _) => profile,
        }
    }

    #[inline]
    pub(crate) const fn index(self) -> usize {
        // The remainder changes no index, but spares a bounds check.
        self.0 as usize % Self::LIMIT
    }

    #[inline]
    pub(crate) const fn from_index(index: usize) -> Self {
        Self(index as u16)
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
                    assert_eq!(ClassId::from_index(class.index()), class);
                }
            }
        }
    }
}
