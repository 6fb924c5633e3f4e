//! Counting free slots without walking the table.

use super::class::{ClassId, Shape};
use super::free::FreeSet;
use super::slots::Table;
use crate::fit::ProfileId;

/// Counts of free slots. Each is exact unless a call on one of those slots is under way.
#[derive(Clone, Copy)]
pub(crate) struct Census<'table>(pub(super) &'table Table);

impl Census<'_> {
    /// All free slots. Wait-free.
    pub(crate) fn total(self) -> usize {
        let classes = Shape::ALL.into_iter().flat_map(|shape| self.0.stock.classes(shape));
        classes.map(|class| self.of_class(class)).sum()
    }

    /// The free slots of a concrete profile.
    pub(crate) fn of_profile(self, own: ProfileId) -> usize {
        let bookings = [own, ProfileId::UNKNOWN, ProfileId::ANY];
        bookings.into_iter().map(|booking| self.tidily(ClassId::new(own, booking))).sum()
    }

    /// The free slots that are booked to `requirement`.
    pub(crate) fn booked_to(self, requirement: ProfileId) -> usize {
        let count = |class| self.tidily(class);
        let in_shape = |shape| self.0.stock.classes(shape).map(count).sum::<usize>();
        let own = || count(ClassId::new(requirement, requirement));
        match requirement {
            ProfileId::UNKNOWN => in_shape(Shape::BookedToUnknown),
            ProfileId::ANY => own() + in_shape(Shape::BookedToAny),
            _ => own() + count(ClassId::new(ProfileId::ANY, requirement)),
        }
    }

    /// The concrete profiles that may have free slots, some of them more than once.
    pub(crate) fn concrete_profiles(self) -> impl Iterator<Item = ProfileId> {
        let shapes = [Shape::BookedToUnknown, Shape::BookedToAny, Shape::BookedToItself];
        let classes = shapes.into_iter().flat_map(move |shape| self.0.stock.classes(shape));
        classes.map(ClassId::own).filter(|own| own.is_concrete())
    }

    /// The classes that may have free "any" slots.
    pub(crate) fn any_classes(self) -> impl Iterator<Item = ClassId> {
        let plain = [ProfileId::ANY, ProfileId::UNKNOWN].map(|to| ClassId::new(ProfileId::ANY, to));
        plain.into_iter().chain(self.0.stock.classes(Shape::AnySlot))
    }

    /// The free slots of all profiles, or else `enough` or more of them.
    pub(crate) fn up_to(self, enough: usize) -> usize {
        let classes = Shape::ALL.into_iter().flat_map(|shape| self.0.stock.classes(shape));
        let mut found = 0;
        for class in classes {
            found += self.tidily(class);
            if found >= enough {
                break;
            }
        }
        found
    }

    /// The free slots of `class`. If there are none, later counts and searches skip it.
    pub(crate) fn tidily(self, class: ClassId) -> usize {
        let Some(set) = self.0.free_set(class) else { return 0 };
        if !self.0.stock.contains(class) {
            return 0;
        }
        let (parked, count) = count(set);
        if count == 0 {
            self.0.unstock(set);
        }
        if parked == 0 {
            set.rings.prune();
        }
        count
    }

    fn of_class(self, class: ClassId) -> usize {
        self.0.free_set(class).map_or(0, |set| count(set).1)
    }
}

/// The set's parked slots, and all its free ones.
fn count(set: &FreeSet) -> (usize, usize) {
    let parked = set.rings.occupied().filter(|spot| spot.entry.is_parked()).count();
    (parked, usize::try_from(set.listed() + parked as i64).unwrap_or(0))
}
