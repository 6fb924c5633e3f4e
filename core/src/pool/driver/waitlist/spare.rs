//! The free slots that have not been promised to anyone.
//!
//! A promise is only a count. Nothing is claimed until a request can have all of its slots, so two
//! requests can never hold halves of what each other needs.
//!
//! Free slots are counted in the table, one profile at a time and only when they are asked for. A
//! count holds for as long as the profile's gate stays closed, since every release behind it is
//! reported. So does the knowledge that a profile is *dry*, that is, has no slot to spare.

use crate::fit::{ProfileId, ProfileSet, Tally};
use crate::pool::driver::need::Need;
use crate::table::{Census, ClassId};

const ANY: ProfileId = ProfileId::ANY;
const UNKNOWN: ProfileId = ProfileId::UNKNOWN;

#[derive(Default)]
pub(super) struct Spare {
    /// The free slots as they were last counted, against the promises.
    tally: Tally,
    /// The concrete profiles whose count holds, and the sum of what they have to spare.
    counted: ProfileSet,
    concrete: usize,
    /// The bookings of the "any" slots that have been counted.
    counted_any: ProfileSet,
    has_all_concrete: bool,
    has_all_any: bool,
    /// With "unknown" in it, no slot of any profile is spare.
    dry: ProfileSet,
    /// The profiles that are dry, or whose free slots are all promised.
    barred: ProfileSet,
}

impl Spare {
    #[inline]
    pub(super) fn dry(&self) -> &ProfileSet {
        &self.dry
    }

    /// The profiles whose slots a request for "unknown" must leave alone.
    #[inline]
    pub(super) fn barred(&self) -> &ProfileSet {
        &self.barred
    }

    #[inline]
    pub(super) fn promised(&self, requirement: ProfileId) -> usize {
        self.tally.wanted(requirement)
    }

    #[inline]
    pub(super) fn all_promised(&self) -> usize {
        self.tally.all_wanted()
    }

    /// Whether what is promised for `other` may be what keeps slots from `requirement`.
    pub(super) fn competes(&self, requirement: ProfileId, other: ProfileId) -> bool {
        let all_room = self.concrete + self.tally.any_room().max(0) as usize;
        let is_all_promised = self.promised(UNKNOWN) > 0 && all_room <= self.promised(UNKNOWN);
        is_all_promised || [other, UNKNOWN].contains(&requirement) || self.overflows(other)
    }

    /// Whether more free slots fit `requirement` than the `own` ones that a request has of them.
    pub(super) fn has_more_than(&self, requirement: ProfileId, own: usize) -> bool {
        let slots = |own| self.tally.slots(own);
        match requirement {
            UNKNOWN => self.all_promised() > own,
            ANY => slots(ANY) > own,
            _ => slots(requirement) + slots(ANY) > own,
        }
    }

    /// Whether a spare slot may fit `requirement`.
    #[inline]
    pub(super) fn is_open(&self, requirement: ProfileId) -> bool {
        let has = |own| !self.dry.contains(own);
        has(UNKNOWN) && (has(requirement) || has(ANY))
    }

    /// Forgets the counts, which do not hold while gates are open.
    pub(super) fn forget(&mut self) {
        self.counted.clear();
        (self.concrete, self.has_all_concrete) = (0, false);
        self.forget_any();
    }

    /// Takes note that the free slots of `own` have changed.
    pub(super) fn recount(&mut self, own: ProfileId, census: Census<'_>) {
        if own == ANY {
            return self.forget_any();
        }
        self.change(own, |spare| _ = spare.counted.remove(own));
        if self.has_all_concrete || self.promised(own) > 0 {
            self.count(own, census);
        }
    }

    /// Says whether that is a change.
    #[inline]
    pub(super) fn set_dry(&mut self, own: ProfileId, is_dry: bool, census: Census<'_>) -> bool {
        let is_change = self.dry.contains(own) != is_dry;
        if is_change {
            self.change(own, |spare| spare.dry.set(own, is_dry));
            if !is_dry && own.is_concrete() && self.has_all_concrete {
                self.count(own, census);
            }
        }
        is_change
    }

    /// Promises as many as there are of `wanted` slots for `requirement`, and says how many.
    #[inline]
    pub(super) fn promise(
        &mut self,
        requirement: ProfileId,
        wanted: usize,
        census: Census<'_>,
    ) -> usize {
        let mut slots = wanted;
        if requirement != UNKNOWN {
            let own = self.own(requirement, census);
            if own < wanted {
                slots = wanted.min(own + self.any(wanted - own, census).max(0) as usize);
            }
        }
        if slots > 0 && (requirement == UNKNOWN || self.promised(UNKNOWN) > 0) {
            slots = slots.min(self.total(slots, census).max(0) as usize);
        }
        self.change(requirement, |spare| spare.tally.replace_wanted(requirement, 0, slots));
        slots
    }

    /// Undoes a promise, or notes that it is about to be kept.
    #[inline]
    pub(super) fn end_promise(&mut self, requirement: ProfileId, slots: usize) {
        self.change(requirement, |spare| spare.tally.replace_wanted(requirement, slots, 0));
    }

    /// What has run dry, if a promise for `requirement` has just fallen short.
    pub(super) fn lacking(&mut self, requirement: ProfileId, census: Census<'_>) -> [ProfileId; 2] {
        let is_all_promised =
            requirement == UNKNOWN || (self.promised(UNKNOWN) > 0 && self.total(1, census) <= 0);
        if is_all_promised { [UNKNOWN; 2] } else { [requirement, ANY] }
    }

    /// The spare slots whose own profile is `requirement`, if that is a concrete one.
    #[inline]
    pub(super) fn own(&mut self, requirement: ProfileId, census: Census<'_>) -> usize {
        if !requirement.is_concrete() {
            return 0;
        }
        if !self.dry.contains(requirement) {
            self.count(requirement, census);
        } else if self.tally.own_room(requirement) > 0 {
            // Left from a count that has been forgotten.
            self.set_count(requirement, self.promised(requirement));
        }
        self.counted_room(requirement)
    }

    /// A requirement whose promises can no longer be kept, because slots have gone.
    pub(super) fn overpromised(&mut self, census: Census<'_>) -> Option<ProfileId> {
        if self.tally.all_overflow() > 0 && self.any_room(0, census) < 0 {
            Some(ANY)
        } else {
            (self.promised(UNKNOWN) > 0 && self.total(0, census) < 0).then_some(UNKNOWN)
        }
    }

    /// How many "any" slots are promised for `requirement`.
    #[inline]
    pub(super) fn overflow(&self, requirement: ProfileId) -> usize {
        self.tally.overflow(requirement)
    }

    pub(super) fn overflows(&self, requirement: ProfileId) -> bool {
        self.overflow(requirement) > 0
    }

    /// Whether more than so many "any" `slots` are spare.
    pub(super) fn has_any_beyond(&mut self, slots: usize, census: Census<'_>) -> bool {
        self.any(slots + 1, census) > slots as i64
    }

    /// Why the promises cannot spare a free slot of `own`, if they cannot.
    pub(super) fn need_for(&mut self, own: ProfileId, census: Census<'_>) -> Option<Need> {
        if own == ANY && self.tally.all_overflow() > 0 && self.any(1, census) <= 0 {
            Some(Need::AnyEarmarked)
        } else if own != ANY && self.promised(own) > 0 && self.own(own, census) == 0 {
            Some(Need::Profile)
        } else {
            (self.promised(UNKNOWN) > 0 && self.total(1, census) <= 0).then_some(Need::AllEarmarked)
        }
    }

    /// Takes note that the driver has claimed or removed a free slot, or with 1 that it has put one
    /// back.
    #[inline]
    pub(super) fn note_change(&mut self, class: ClassId, change: isize) {
        let own = class.own();
        let is_counted = match own {
            ANY => self.has_all_any || self.counted_any.contains(class.booking()),
            _ => self.counted.contains(own) || self.promised(own) > 0,
        };
        if is_counted {
            self.set_count(own, self.tally.slots(own).saturating_add_signed(change));
        }
    }

    /// Takes note that a claim has found no slot of `own`, or for "unknown" none that is not
    /// barred. A count can be too high while a call that passed the gate before it closed is under
    /// way.
    pub(super) fn note_none_left(&mut self, own: ProfileId) {
        if own == UNKNOWN {
            let open = Vec::from_iter(self.counted.iter().chain([ANY]));
            for own in open {
                if !self.barred.contains(own) {
                    self.note_none_left(own);
                }
            }
            return;
        }
        self.has_all_any |= own == ANY;
        self.change(own, |spare| {
            spare.tally.set_slots(own, 0);
            spare.counted.set(own, own != ANY);
        });
    }

    /// The spare "any" slots: all of them, or else `enough` or more.
    #[inline]
    fn any(&mut self, enough: usize, census: Census<'_>) -> i64 {
        if self.dry.contains(ANY) { 0 } else { self.any_room(enough as i64, census) }
    }

    #[inline]
    fn any_room(&mut self, enough: i64, census: Census<'_>) -> i64 {
        if self.tally.any_room() < enough && !self.has_all_any {
            self.count_any(enough, census);
        }
        self.tally.any_room()
    }

    fn count_any(&mut self, enough: i64, census: Census<'_>) {
        // Twice as many as were known, so that a long run of grants does not start over each time.
        let goal = enough + self.tally.slots(ANY) as i64;
        for class in census.any_classes() {
            if self.tally.any_room() >= goal {
                return;
            }
            if !self.counted_any.contains(class.booking()) {
                self.counted_any.insert(class.booking());
                self.set_count(ANY, self.tally.slots(ANY) + census.tidily(class));
            }
        }
        self.has_all_any = true;
    }

    /// The spare slots of all profiles: all of them, or else `enough` or more.
    #[inline]
    fn total(&mut self, enough: usize, census: Census<'_>) -> i64 {
        let (enough, unknown) = (enough + self.promised(UNKNOWN), self.promised(UNKNOWN) as i64);
        let any = self.any(enough.saturating_sub(self.concrete), census).max(0) as usize;
        if self.concrete + any < enough && !self.has_all_concrete {
            self.count_concrete(enough - any, census);
        }
        (self.concrete + any) as i64 - unknown
    }

    fn count_concrete(&mut self, enough: usize, census: Census<'_>) {
        let goal = enough + self.concrete;
        for own in census.concrete_profiles() {
            if self.concrete >= goal {
                return;
            }
            self.own(own, census);
        }
        self.has_all_concrete = true;
    }

    #[inline]
    fn count(&mut self, own: ProfileId, census: Census<'_>) {
        if !self.counted.contains(own) {
            self.change(own, |spare| {
                spare.counted.insert(own);
                spare.tally.set_slots(own, census.of_profile(own));
            });
        }
    }

    fn forget_any(&mut self) {
        self.counted_any.clear();
        self.has_all_any = false;
        self.set_count(ANY, 0);
    }

    #[inline]
    fn set_count(&mut self, own: ProfileId, slots: usize) {
        self.change(own, |spare| spare.tally.set_slots(own, slots));
    }

    #[inline]
    fn counted_room(&self, own: ProfileId) -> usize {
        if self.counted.contains(own) && !self.dry.contains(own) {
            self.tally.own_room(own)
        } else {
            0
        }
    }

    /// Changes what is known of `profile`, and what follows from that.
    #[inline]
    fn change(&mut self, profile: ProfileId, change: impl FnOnce(&mut Self)) {
        if !profile.is_concrete() {
            change(self);
        } else {
            self.concrete -= self.counted_room(profile);
            change(self);
            self.concrete += self.counted_room(profile);
            let is_promised = self.promised(profile) > 0 && self.tally.own_room(profile) == 0;
            self.barred.set(profile, is_promised || self.dry.contains(profile));
        }
        let is_promised = self.tally.all_overflow() > 0 && self.tally.any_room() <= 0;
        self.barred.set(ANY, is_promised || self.dry.contains(ANY));
    }
}
