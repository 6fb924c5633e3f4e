//! How far a pool's slots go towards what is wanted of them, kept up to date in constant time.
//!
//! By the fit rule there are only two ways to run short. What a concrete requirement wants beyond
//! its own slots *overflows* into the "any" slots, which all requirements share. And "unknown"
//! takes what is left of all slots. So two sums answer every question.

use super::rule::ProfileId;
use super::set::PerProfile;

#[derive(Clone, Copy, Debug, Default)]
struct Row {
    slots: usize,
    wanted: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    rows: PerProfile<Row>,
    all: Row,
    overflow: usize,
}

impl Tally {
    /// The slots whose own profile is `own`, or for "unknown" all of them.
    #[inline]
    pub(crate) fn slots(&self, own: ProfileId) -> usize {
        if own == ProfileId::UNKNOWN { self.all.slots } else { self.rows.of(own).slots }
    }

    #[inline]
    pub(crate) fn wanted(&self, requirement: ProfileId) -> usize {
        self.rows.of(requirement).wanted
    }

    #[inline]
    pub(crate) fn all_wanted(&self) -> usize {
        self.all.wanted
    }

    /// `own` is not "unknown", which no slot is.
    #[inline]
    pub(crate) fn set_slots(&mut self, own: ProfileId, slots: usize) {
        debug_assert_ne!(own, ProfileId::UNKNOWN);
        self.change(own, |row| row.slots = slots);
    }

    #[inline]
    pub(crate) fn set_wanted(&mut self, requirement: ProfileId, wanted: usize) {
        self.change(requirement, |row| row.wanted = wanted);
    }

    /// Replaces one part of what is wanted for `requirement`.
    #[inline]
    pub(crate) fn replace_wanted(&mut self, requirement: ProfileId, old: usize, new: usize) {
        self.change(requirement, |row| row.wanted = row.wanted - old + new);
    }

    /// What `requirement` wants of the "any" slots.
    #[inline]
    pub(crate) fn overflow(&self, requirement: ProfileId) -> usize {
        Self::overflow_of(requirement, self.rows.of(requirement))
    }

    /// What all requirements want of the "any" slots.
    #[inline]
    pub(crate) fn all_overflow(&self) -> usize {
        self.overflow
    }

    /// The slots of a concrete profile that it does not want itself. Zero for the other two.
    #[inline]
    pub(crate) fn own_room(&self, requirement: ProfileId) -> usize {
        let Row { slots, wanted } = self.rows.of(requirement);
        if requirement.is_concrete() { slots.saturating_sub(wanted) } else { 0 }
    }

    /// The "any" slots that are left by the overflow, or below zero those that are missing.
    #[inline]
    pub(crate) fn any_room(&self) -> i64 {
        self.slots(ProfileId::ANY) as i64 - self.overflow as i64
    }

    /// The slots that are left once all that can be served is, or below zero those that "unknown"
    /// is missing.
    #[inline]
    pub(crate) fn total_room(&self) -> i64 {
        self.all.slots as i64 - self.all.wanted as i64 - self.any_room().min(0)
    }

    /// How much more could be wanted for `requirement` and be served.
    #[inline]
    pub(crate) fn room(&self, requirement: ProfileId) -> usize {
        let total = self.total_room().max(0) as usize;
        match requirement {
            ProfileId::UNKNOWN => total,
            _ => total.min(self.own_room(requirement) + self.any_room().max(0) as usize),
        }
    }

    /// How much of what is wanted cannot be served.
    #[inline]
    pub(crate) fn unserved(&self) -> usize {
        (-self.any_room().min(0) - self.total_room().min(0)) as usize
    }

    /// How many more slots for `requirement` would be of use. Profiles that compete for one "any"
    /// slot are each missing one, since either would do.
    pub(crate) fn missing(&self, requirement: ProfileId) -> usize {
        let Row { slots, wanted } = self.rows.of(requirement);
        let useful = match requirement {
            ProfileId::UNKNOWN => -self.total_room().min(0) as usize,
            _ => self.unserved(),
        };
        wanted.saturating_sub(slots).min(useful)
    }

    /// Whether more could be served with one more slot of `own`.
    pub(crate) fn could_use(&self, own: ProfileId) -> bool {
        let frees_any_slot = own == ProfileId::ANY || self.overflow(own) > 0;
        self.total_room() < 0 || (self.any_room() < 0 && frees_any_slot)
    }

    #[inline]
    fn overflow_of(requirement: ProfileId, row: Row) -> usize {
        match requirement {
            ProfileId::UNKNOWN => 0,
            ProfileId::ANY => row.wanted,
            _ => row.wanted.saturating_sub(row.slots),
        }
    }

    #[inline]
    fn change(&mut self, profile: ProfileId, change: impl FnOnce(&mut Row)) {
        let row = self.rows.get_mut(profile);
        let old = *row;
        change(row);
        self.overflow =
            self.overflow - Self::overflow_of(profile, old) + Self::overflow_of(profile, *row);
        self.all.slots = self.all.slots - old.slots + row.slots;
        self.all.wanted = self.all.wanted - old.wanted + row.wanted;
    }
}

#[cfg(test)]
mod tests {
    use super::{ProfileId, Tally};

    const PROFILES: [ProfileId; 4] = [ProfileId(0), ProfileId(1), ProfileId(2), ProfileId(3)];

    /// The most that can be served, as the smallest cut between requirements and slots.
    fn served(slots: [usize; 4], wanted: [usize; 4]) -> usize {
        let cut = |chosen: usize| {
            let is_chosen = |index: usize| chosen >> index & 1 == 1;
            let fits = |own: usize| (0..4).any(|r| is_chosen(r) && PROFILES[own].fits(PROFILES[r]));
            let cost = |i| usize::from(fits(i)) * slots[i] + usize::from(!is_chosen(i)) * wanted[i];
            (0..4).map(cost).sum()
        };
        (0..16).map(cut).min().unwrap()
    }

    #[test]
    fn every_answer_agrees_with_the_best_matching() {
        let (mut rng, mut tally) = (fastrand::Rng::with_seed(1), Tally::default());
        let (mut slots, mut wanted) = ([0; 4], [0; 4]);
        let plus = |mut counts: [usize; 4], index: usize, more| {
            counts[index] += more;
            counts
        };
        for _ in 0..5000 {
            let (own, requirement) = (rng.usize(1..4), rng.usize(..4));
            (slots[own], wanted[requirement]) = (rng.usize(..5), rng.usize(..5));
            tally.set_slots(PROFILES[own], slots[own]);
            tally.set_wanted(PROFILES[requirement], wanted[requirement]);

            let now = served(slots, wanted);
            assert_eq!(tally.unserved(), wanted.iter().sum::<usize>() - now);
            assert_eq!(tally.could_use(PROFILES[own]), served(plus(slots, own, 1), wanted) > now);
            let lacking = wanted[requirement].saturating_sub(slots[requirement]);
            let gain = served(plus(slots, requirement, lacking), wanted) - now;
            assert_eq!(tally.missing(PROFILES[requirement]), gain);
            let room = served(slots, plus(wanted, requirement, 99)) - now;
            assert_eq!(tally.room(PROFILES[requirement]), room);
        }
    }
}
