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
    #[inline]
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
    /// Never has a slot, since no slot's own profile is "unknown".
    pub(super) const EMPTY: Self = Self(0);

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
        // The remainder changes no index, but spares a bounds check.
        usize::from(self.0) % Self::LIMIT
    }

    #[inline]
    pub(crate) fn from_index(index: usize) -> Self {
        Self(index as u16)
    }
}

/// The classes from which a claim may take. It is two words, so that it travels in registers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scope<'a> {
    /// The requirement's own class, and perhaps `BY_BOOKING`.
    bits: u16,
    /// In place of the above: these, in this order, even if their gates are closed.
    promised: Option<&'a &'a [ClassId]>,
}

/// A slot must not only fit the requirement, but be booked to it.
const BY_BOOKING: u16 = ClassId::LIMIT.next_power_of_two() as u16;

impl<'a> Scope<'a> {
    pub(crate) const EVERY: Self = Self::fitting(ProfileId::UNKNOWN, false);
    pub(crate) const NOTHING: Self = Self { bits: 0, promised: Some(&[].as_slice()) };

    #[inline]
    pub(crate) const fn fitting(requirement: ProfileId, by_booking: bool) -> Self {
        let flag = if by_booking { BY_BOOKING } else { 0 };
        Self { bits: (requirement.0 * SHAPES + BOOKED_TO_ITSELF) | flag, promised: None }
    }

    /// Only the driver has such a scope.
    pub(crate) fn promised(classes: &'a &'a [ClassId]) -> Self {
        let favourite = classes.first().copied().unwrap_or(ClassId::EMPTY);
        Self { bits: favourite.0, promised: Some(classes) }
    }

    #[inline]
    pub(crate) fn contains(&self, class: ClassId) -> bool {
        class == self.favourite() || self.is_every() || self.also_contains(class)
    }

    #[inline]
    fn is_every(&self) -> bool {
        self.bits == Self::EVERY.bits && self.promised.is_none()
    }

    #[cold]
    fn also_contains(self, class: ClassId) -> bool {
        let requirement = self.requirement();
        match self.promised {
            Some(classes) => classes.contains(&class),
            None => {
                class.own().fits(requirement)
                    && (!self.is_by_booking() || class.booking() == requirement)
            }
        }
    }

    #[inline]
    pub(crate) fn obeys_gates(&self) -> bool {
        self.promised.is_none()
    }

    #[inline]
    pub(crate) fn is_open_ended(&self) -> bool {
        self.favourite() == ClassId::EMPTY
    }

    /// The class to try first, or [`ClassId::EMPTY`] if any will do.
    #[inline]
    pub(super) fn favourite(&self) -> ClassId {
        ClassId(self.bits % BY_BOOKING)
    }

    /// Its classes in order of preference, unless it is open-ended. `pair` is room for them.
    #[inline]
    pub(super) fn listed<'s>(&'s self, pair: &'s mut [ClassId; 2]) -> Option<&'s [ClassId]> {
        let booking = if self.is_by_booking() { self.requirement() } else { ProfileId::ANY };
        *pair = [self.favourite(), ClassId::new(ProfileId::ANY, booking)];
        self.promised.copied().or((self.favourite() != ClassId::EMPTY).then_some(pair))
    }

    #[inline]
    fn requirement(&self) -> ProfileId {
        ProfileId(self.favourite().0 / SHAPES)
    }

    #[inline]
    fn is_by_booking(&self) -> bool {
        self.bits & BY_BOOKING != 0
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
