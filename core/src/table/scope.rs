//! The classes from which a claim may take, and the order in which a search tries them.

use super::class::{ClassId, Shape};
use crate::fit::{Mode, ProfileId, ProfileSet};

/// It is two words, so that it travels in registers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scope<'a> {
    /// The class to try first, and perhaps `BY_BOOKING`.
    bits: u16,
    /// Only the driver has this. It may take slots even if their gates are closed.
    promised: Option<&'a ProfileSet>,
}

/// A slot must not only fit the requirement, but be booked to it.
const BY_BOOKING: u16 = ClassId::LIMIT.next_power_of_two() as u16;

/// The classes of a scope, in order of preference: first those that are named, and then those of
/// the given shapes that the scope contains.
pub(super) struct Route {
    /// [`ClassId::EMPTY`] where there are fewer.
    pub(super) named: [ClassId; 3],
    pub(super) shapes: &'static [Shape],
}

impl<'a> Scope<'a> {
    pub(crate) const EVERY: Self = Self { bits: 0, promised: None };

    /// What an acquire for `requirement` may take.
    #[inline]
    pub(crate) fn fitting(requirement: ProfileId, mode: Mode) -> Self {
        let flag = if mode.books_to_demand() { BY_BOOKING } else { 0 };
        let favourite = ClassId::from_parts(requirement, Shape::BookedToItself);
        Self { bits: favourite.index() as u16 | flag, promised: None }
    }

    /// The slots of one profile, those with this `booking` first, whatever their gates say. For
    /// "unknown" they are the slots of all profiles that are not `barred`.
    #[inline]
    pub(crate) fn promised(own: ProfileId, booking: ProfileId, barred: &'a ProfileSet) -> Self {
        let favourite =
            if own == ProfileId::UNKNOWN { ClassId::EMPTY } else { ClassId::new(own, booking) };
        Self { bits: favourite.index() as u16, promised: Some(barred) }
    }

    #[inline]
    pub(crate) fn contains(&self, class: ClassId) -> bool {
        class == self.favourite() || self.is_every() || self.also_contains(class)
    }

    /// Whether it takes slots of many profiles.
    #[inline]
    pub(crate) fn is_open_ended(&self) -> bool {
        self.favourite() == ClassId::EMPTY
    }

    #[inline]
    pub(super) fn obeys_gates(&self) -> bool {
        self.promised.is_none()
    }

    /// The class to try first, or [`ClassId::EMPTY`] if it is open-ended.
    #[inline]
    pub(super) fn favourite(&self) -> ClassId {
        ClassId::from_index((self.bits % BY_BOOKING).into())
    }

    #[inline]
    pub(super) fn route(&self) -> Route {
        use Shape::{AnySlot, BookedToAny, BookedToItself, BookedToUnknown};
        const NONE: ClassId = ClassId::EMPTY;

        let (favourite, own) = (self.favourite(), self.favourite().own());
        let unless_favourite = |class| if class == favourite { NONE } else { class };
        if self.is_open_ended() {
            let all = &[BookedToUnknown, BookedToAny, BookedToItself, AnySlot];
            Route { named: [NONE; 3], shapes: if self.is_by_booking() { &all[..1] } else { all } }
        } else if self.obeys_gates() {
            let booking = if self.is_by_booking() { own } else { ProfileId::ANY };
            let any_slots = unless_favourite(ClassId::new(ProfileId::ANY, booking));
            Route { named: [favourite, any_slots, NONE], shapes: &[] }
        } else {
            let [unwanted, unknown] = [ProfileId::ANY, ProfileId::UNKNOWN]
                .map(|booking| unless_favourite(ClassId::new(own, booking)));
            let shapes: &[_] = if own == ProfileId::ANY { &[AnySlot] } else { &[] };
            Route { named: [favourite, unwanted, unknown], shapes }
        }
    }

    #[inline]
    fn is_every(&self) -> bool {
        self.bits == Self::EVERY.bits && self.promised.is_none()
    }

    #[cold]
    fn also_contains(self, class: ClassId) -> bool {
        let profile = self.favourite().own();
        match self.promised {
            Some(barred) if self.is_open_ended() => !barred.contains(class.own()),
            Some(_) => class.own() == profile,
            None => {
                class.own().fits(profile) && (!self.is_by_booking() || class.booking() == profile)
            }
        }
    }

    #[inline]
    fn is_by_booking(&self) -> bool {
        self.bits & BY_BOOKING != 0
    }
}
