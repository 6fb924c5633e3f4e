//! Supply and demand, by profile.

use std::mem;

use super::changes::{Changes, Reader};
use super::queues::Withheld;
use crate::fit::{PerProfile, ProfileId, ProfileSet, Tally};
use crate::pool::counts::Gauges;
use crate::pool::driver::need::Need;
use crate::table::{Census, ClassId, ProfileRef};

/// What is counted under one profile, as a requirement.
#[derive(Clone, Debug)]
pub(in crate::pool::driver) struct Entry {
    /// Keeps the profile's number from being reused while anything refers to it.
    profile: ProfileRef,
    /// The clients' lines for the profile, and the cells, lost ones included, whose class names it.
    uses: usize,
    booked: usize,
    /// The sum of the clients' demands.
    demanded: usize,
    waiting: usize,
    /// What clients have declared as sufficient, and have neither for good nor asked for.
    lacking: usize,
    /// The same, of the slots that they will take if those come.
    expected: usize,
    /// While requests wait: those, and the booked slots that are leased. Leases that were taken on
    /// the pool itself are in nobody's demand, and would otherwise hide that more slots are needed.
    pressure: usize,
    withheld: Withheld,
}

impl Entry {
    pub(in crate::pool::driver) fn profile(&self) -> &ProfileRef {
        &self.profile
    }

    pub(in crate::pool::driver) fn booked(&self) -> usize {
        self.booked
    }

    pub(in crate::pool::driver) fn waiting(&self) -> usize {
        self.waiting
    }

    /// What is waited for, as far as maxima allow it.
    pub(in crate::pool::driver) fn allowed_waiting(&self) -> usize {
        self.waiting - self.withheld.waiting
    }

    pub(in crate::pool::driver) fn lacking(&self) -> usize {
        self.lacking
    }

    #[inline]
    pub(in crate::pool::driver) fn required(&self) -> usize {
        self.demanded.saturating_sub(self.withheld.demand).max(self.pressure)
    }

    #[inline]
    pub(in crate::pool::driver) fn unmet(&self) -> usize {
        self.required().saturating_sub(self.booked)
    }
}

/// Of the slots of one profile, or under "unknown" of all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Indefinite {
    pub(super) held: usize,
    /// Those of them that their holders are to give up.
    pub(super) coming: usize,
}

#[derive(Default)]
pub(in crate::pool::driver) struct Ledger {
    entries: PerProfile<Option<Entry>>,
    /// The slots that exist, against what is required.
    tally: Tally,
    /// The profiles of which any slots are required, and those with fewer booked than that.
    required: ProfileSet,
    unmet: ProfileSet,
    indefinite: PerProfile<Indefinite>,
    /// The slots that are not held indefinitely, against what is waited for or expected. It is
    /// brought up to date only when it is read.
    awaited: Tally,
    /// The slots that requests wait for, and those that are expected, of all profiles.
    waiting: usize,
    expected: usize,
    lines: usize,
    accepted: u64,
    gone: u64,
    changes: Changes,
}

impl Ledger {
    /// Makes an entry for `profile`. It lasts until a [`tidy`](Self::tidy) finds it unused.
    pub(in crate::pool::driver) fn open(&mut self, profile: &ProfileRef) {
        let entry = self.entries.get_mut(profile.id);
        if entry.is_none() {
            let (profile, [uses, booked, demanded, waiting, lacking, expected]) =
                (profile.clone(), [0; 6]);
            self.changes.note(profile.id);
            *entry = Some(Entry {
                profile,
                uses,
                booked,
                demanded,
                waiting,
                lacking,
                expected,
                pressure: 0,
                withheld: Withheld::default(),
            });
        }
    }

    #[inline]
    pub(in crate::pool::driver) fn get(&self, profile: ProfileId) -> Option<&Entry> {
        self.entries.get(profile)?.as_ref()
    }

    /// The handle of a profile that is in use.
    #[inline]
    pub(in crate::pool::driver) fn profile(&self, profile: ProfileId) -> &ProfileRef {
        &self.get(profile).expect("a profile in use has an entry").profile
    }

    pub(in crate::pool::driver) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter_map(|(_, entry)| entry.as_ref())
    }

    /// The profiles of which any slots are required.
    pub(in crate::pool::driver) fn required(&self) -> &ProfileSet {
        &self.required
    }

    #[inline]
    pub(in crate::pool::driver) fn tally(&self) -> &Tally {
        &self.tally
    }

    /// The slots of `own` that a request can hope for, or under "unknown" those of all profiles.
    #[inline]
    pub(in crate::pool::driver) fn attainable(&self, own: ProfileId) -> usize {
        let Indefinite { held, coming } = self.indefinite.of(own);
        self.tally.slots(own) - held.saturating_sub(coming)
    }

    #[inline]
    pub(in crate::pool::driver) fn changes(&mut self) -> &mut Changes {
        &mut self.changes
    }

    /// The requirement that an offered slot would meet, its own profile first.
    #[inline]
    pub(in crate::pool::driver) fn unmet_for(&self, own: ProfileId) -> Option<ProfileId> {
        self.unmet.contains(own).then_some(own).or_else(|| first_fitted(&self.unmet, own))
    }

    /// As [`unmet_for`](Self::unmet_for), but also among the requirements that are met.
    pub(in crate::pool::driver) fn required_for(&self, own: ProfileId) -> Option<ProfileId> {
        self.required.contains(own).then_some(own).or_else(|| first_fitted(&self.required, own))
    }

    /// A booking for an offered slot that meets no unmet profile, if it lets more of the demand be
    /// met all the same, by setting free a slot that is booked to a requirement that many fit.
    pub(in crate::pool::driver) fn indirect_use_for(&self, own: ProfileId) -> Option<ProfileId> {
        first_fitted(&self.required, own).filter(|_| self.tally.could_use(own))
    }

    /// Why demand cannot spare a slot of `class`, if it cannot. With `can_rebook` that includes a
    /// slot which is of use only under other bookings.
    pub(in crate::pool::driver) fn need_for(
        &self,
        class: ClassId,
        can_rebook: bool,
    ) -> Option<Need> {
        let (booking, tally) = (class.booking(), &self.tally);
        if self.get(booking).is_some_and(|entry| entry.booked <= entry.required()) {
            return Some(match booking {
                ProfileId::UNKNOWN => Need::BookedToUnknown,
                ProfileId::ANY => Need::BookedToAny,
                _ => Need::Profile,
            });
        }
        let has_stand_in = tally.own_room(class.own()) > 0 || tally.any_room() > 0;
        match (can_rebook, tally.total_room() > 0, has_stand_in) {
            (true, false, _) => Some(Need::AllRequired),
            (true, true, false) => Some(Need::AnyRequired),
            _ => None,
        }
    }

    /// How many slots of `class` can go before there is a [`need_for`](Self::need_for) the next.
    pub(in crate::pool::driver) fn surplus(&self, class: ClassId, can_rebook: bool) -> usize {
        let beyond_demand = |entry: &Entry| entry.booked.saturating_sub(entry.required());
        let booked = self.get(class.booking()).map_or(usize::MAX, beyond_demand);
        if can_rebook { booked.min(self.tally.room(class.own())) } else { booked }
    }

    /// Whether some client has declared slots that it has yet to ask for.
    #[inline]
    pub(in crate::pool::driver) fn has_expected(&self) -> bool {
        self.expected > 0
    }

    /// How many slots of `own` can go before the rest are too few for those who are gathering
    /// slots. If none can, why not.
    pub(in crate::pool::driver) fn unawaited(&mut self, own: ProfileId) -> Result<usize, Need> {
        while let Some(profile) = self.changes.unread(Reader::Awaited).pop() {
            let wanted =
                self.get(profile).map_or(0, |e| e.waiting + e.expected - e.withheld.awaited);
            self.awaited.set_wanted(profile, wanted);
            if profile != ProfileId::UNKNOWN {
                let slots = self.tally.slots(profile) - self.indefinite.of(profile).held;
                self.awaited.set_slots(profile, slots);
            }
        }
        match self.awaited.room(own) {
            0 if self.awaited.total_room() <= 0 => Err(Need::AllAwaited),
            0 => Err(Need::AnyAwaited),
            slots => Ok(slots),
        }
    }

    #[inline]
    pub(in crate::pool::driver) fn add_slot(&mut self, class: ClassId) {
        self.accepted += 1;
        self.tally.set_slots(class.own(), self.tally.slots(class.own()) + 1);
        self.changes.note_supply(class.own());
        self.book(class);
    }

    /// The cells go on referring to their class until [`forget_cells`](Self::forget_cells).
    #[inline]
    pub(in crate::pool::driver) fn remove_slots(&mut self, class: ClassId, count: usize) {
        self.gone += count as u64;
        self.tally.set_slots(class.own(), self.tally.slots(class.own()) - count);
        self.changes.note_supply(class.own());
        self.changes.note(class.own());
        self.change_booked(class.booking(), |booked| booked - count);
    }

    #[inline]
    pub(in crate::pool::driver) fn forget_cells(&mut self, class: ClassId, count: usize) {
        self.entry_mut(class.own()).uses -= count;
        self.entry_mut(class.booking()).uses -= count;
    }

    pub(in crate::pool::driver) fn rebook(&mut self, from: ClassId, to: ClassId) {
        self.change_booked(from.booking(), |booked| booked - 1);
        self.forget_cells(from, 1);
        self.book(to);
    }

    /// Brings the pressure on the profiles that have changed up to date.
    pub(in crate::pool::driver) fn measure_pressure(&mut self, census: Census<'_>) {
        let mut changed = mem::take(self.changes.unread(Reader::Pressure));
        if !changed.is_empty() {
            // A slot of any profile may be booked to these two.
            changed.insert(ProfileId::UNKNOWN);
            changed.insert(ProfileId::ANY);
        }
        for profile in changed.iter() {
            let Some(entry) = self.get(profile) else { continue };
            let leased = || entry.booked.saturating_sub(census.booked_to(profile));
            let waiting = entry.allowed_waiting();
            let pressure = if waiting > 0 { waiting + leased() } else { 0 };
            if pressure != entry.pressure {
                self.change_required(profile, |entry| entry.pressure = pressure);
            }
        }
    }

    /// Lets other threads see the figures that have changed.
    #[inline]
    pub(in crate::pool::driver) fn publish(&mut self, gauges: &Gauges) {
        if self.changes.unread(Reader::Gauges).is_empty() {
            return;
        }
        self.changes.unread(Reader::Gauges).insert(ProfileId::UNKNOWN);
        while let Some(own) = self.changes.unread(Reader::Gauges).pop() {
            gauges.existing.set(own, self.tally.slots(own));
            gauges.attainable.set(own, self.attainable(own));
        }
        gauges.accepted.set(self.accepted);
        gauges.gone.set(self.gone);
    }

    /// Drops the entries that nothing refers to any more.
    pub(in crate::pool::driver) fn tidy(&mut self) {
        while let Some(profile) = self.changes.unread(Reader::Tidy).pop() {
            self.entries.get_mut(profile).take_if(|entry| entry.uses + entry.required() == 0);
        }
    }

    /// The slots that requests wait for, of all profiles.
    #[inline]
    pub(in crate::pool::driver) fn waiting(&self) -> usize {
        self.waiting
    }

    #[inline]
    pub(super) fn lines(&self) -> usize {
        self.lines
    }

    /// The demand for all profiles, before any maximum. It looks at each of them.
    pub(super) fn demanded(&self) -> usize {
        self.entries().map(|entry| entry.demanded).sum()
    }

    pub(super) fn add_line(&mut self, profile: ProfileId) {
        self.lines += 1;
        self.entry_mut(profile).uses += 1;
    }

    pub(super) fn remove_line(&mut self, profile: ProfileId) {
        self.lines -= 1;
        self.entry_mut(profile).uses -= 1;
    }

    /// Replaces one line's [sums](super::line::Line::sums).
    #[inline]
    pub(super) fn replace_line(&mut self, profile: ProfileId, old: [usize; 4], new: [usize; 4]) {
        self.waiting = self.waiting - old[1] + new[1];
        self.expected = self.expected - old[3] + new[3];
        self.change_required(profile, |entry| {
            entry.demanded = entry.demanded - old[0] + new[0];
            entry.waiting = entry.waiting - old[1] + new[1];
            entry.lacking = entry.lacking - old[2] + new[2];
            entry.expected = entry.expected - old[3] + new[3];
        });
    }

    pub(super) fn set_withheld(&mut self, profile: ProfileId, withheld: Withheld) {
        self.change_required(profile, |entry| entry.withheld = withheld);
    }

    pub(super) fn change_indefinite(&mut self, own: ProfileId, change: impl Fn(&mut Indefinite)) {
        change(self.indefinite.get_mut(own));
        self.changes.note(own);
        self.changes.note_supply(own);
    }

    /// Compares the entries with those of a `recount`, in which nothing was ever taken back.
    pub(super) fn check(&self, recount: &Self) {
        for (id, _) in self.entries.iter().chain(recount.entries.iter()) {
            let figures = |ledger: &Self| {
                let entry = ledger
                    .get(id)
                    .map(|e| [e.uses, e.booked, e.demanded, e.waiting, e.lacking, e.expected]);
                (entry.unwrap_or_default(), ledger.tally.slots(id), ledger.indefinite.of(id))
            };
            assert_eq!(figures(self), figures(recount), "the figures of {id:?}");
            let (required, unmet) = self.get(id).map_or((0, 0), |e| (e.required(), e.unmet()));
            let kept = (self.tally.wanted(id), self.required.contains(id), self.unmet.contains(id));
            assert_eq!(kept, (required, required > 0, unmet > 0), "what {id:?} requires");
        }
        let all = ProfileId::UNKNOWN;
        let sums = |ledger: &Self| [ledger.waiting, ledger.expected, ledger.lines];
        assert_eq!(sums(self), sums(recount));
        assert_eq!(self.indefinite.of(all), recount.indefinite.of(all));
        assert_eq!(self.accepted - self.gone, recount.tally.slots(all) as u64);
    }

    #[inline]
    fn entry_mut(&mut self, profile: ProfileId) -> &mut Entry {
        self.changes.note(profile);
        self.entries.get_mut(profile).as_mut().expect("a profile in use has an entry")
    }

    #[inline]
    fn book(&mut self, class: ClassId) {
        self.entry_mut(class.own()).uses += 1;
        self.entry_mut(class.booking()).uses += 1;
        self.change_booked(class.booking(), |booked| booked + 1);
    }

    #[inline]
    fn change_booked(&mut self, profile: ProfileId, change: impl FnOnce(usize) -> usize) {
        let entry = self.entry_mut(profile);
        entry.booked = change(entry.booked);
        let is_unmet = entry.unmet() > 0;
        self.unmet.set(profile, is_unmet);
    }

    #[inline]
    fn change_required(&mut self, profile: ProfileId, change: impl FnOnce(&mut Entry)) {
        let entry = self.entry_mut(profile);
        let (before, booked) = (entry.required(), entry.booked);
        change(entry);
        let required = entry.required();
        if required != before {
            self.tally.set_wanted(profile, required);
        }
        if (required > 0) != (before > 0) {
            self.required.set(profile, required > 0);
        }
        if (required > booked) != (before > booked) {
            self.unmet.set(profile, required > booked);
        }
    }
}

/// One of `requirements` that a slot of `own` fits. "Unknown", which any slot can meet, comes last.
#[inline]
fn first_fitted(requirements: &ProfileSet, own: ProfileId) -> Option<ProfileId> {
    match own.requirements() {
        Some(fitted) => fitted.into_iter().find(|&profile| requirements.contains(profile)),
        None => requirements.last(),
    }
}
