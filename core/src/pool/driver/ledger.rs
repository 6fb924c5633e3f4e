//! Supply and demand, by profile.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::pool::counts::Gauges;
use crate::pool::matching::{Needs, Supply};
use crate::table::{ClassId, ProfileId, ProfileRef};

/// What is counted under one profile, as a requirement.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    /// Keeps the profile's number from being reused while anything below refers to it.
    pub(super) profile: ProfileRef,
    /// The cells, lost ones included, whose class names the profile.
    cells: usize,
    pub(super) booked: usize,
    /// The sum of the clients' demands.
    pub(super) demanded: usize,
    pub(super) waiting: usize,
    /// While requests wait: those, and the booked slots that are leased. Leases taken on the data
    /// plane are in nobody's demand, and would otherwise hide that more slots are needed.
    pub(super) pressure: usize,
    /// For the slots that have this as their own profile.
    pub(super) idle_timeout: Option<Duration>,
}

impl Entry {
    pub(super) fn required(&self) -> usize {
        self.demanded.max(self.pressure)
    }

    pub(super) fn unmet(&self) -> usize {
        self.required().saturating_sub(self.booked)
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    /// By the profile's number.
    entries: Vec<Option<Entry>>,
    pub(super) existing: Supply,
    /// The slots that are not held indefinitely.
    pub(super) attainable: Supply,
    class_sizes: Vec<usize>,
    /// The classes that have slots.
    pub(super) classes: BTreeSet<ClassId>,
    pub(super) accepted: u64,
    pub(super) gone: u64,
    /// Whether anything has changed since demand and shares were last worked out.
    pub(super) has_changed: bool,
    /// Whether `attainable` has fallen since waiting requests were last checked against it.
    pub(super) has_shrunk: bool,
}

impl Ledger {
    /// Makes an entry for `profile`. It lasts until a [`tidy`](Self::tidy) finds it unused.
    pub(super) fn open(&mut self, profile: &ProfileRef) -> &mut Entry {
        self.has_changed = true;
        if self.entries.len() <= profile.id.index() {
            self.entries.resize(profile.id.index() + 1, None);
        }
        self.entries[profile.id.index()].get_or_insert_with(|| Entry {
            profile: profile.clone(),
            cells: 0,
            booked: 0,
            demanded: 0,
            waiting: 0,
            pressure: 0,
            idle_timeout: None,
        })
    }

    #[inline]
    pub(super) fn get(&self, profile: ProfileId) -> Option<&Entry> {
        self.entries.get(profile.index())?.as_ref()
    }

    /// The entry of a profile that is in use.
    #[inline]
    pub(super) fn entry(&self, profile: ProfileId) -> &Entry {
        self.get(profile).expect("a profile in use has an entry")
    }

    #[inline]
    pub(super) fn entry_mut(&mut self, profile: ProfileId) -> &mut Entry {
        self.has_changed = true;
        self.entries[profile.index()].as_mut().expect("a profile in use has an entry")
    }

    pub(super) fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.entries.iter().flatten()
    }

    pub(super) fn tidy(&mut self) {
        for entry in &mut self.entries {
            entry.take_if(|entry| {
                entry.cells == 0 && entry.required() == 0 && entry.idle_timeout.is_none()
            });
        }
    }

    /// The requirement that an offered slot would meet, its own profile first.
    pub(super) fn unmet_for(&self, own: ProfileId) -> Option<ProfileId> {
        let is_unmet = |&profile: &ProfileId| self.get(profile).is_some_and(|e| e.unmet() > 0);
        match own {
            // From the highest, so that "unknown", which any slot can meet, comes last.
            ProfileId::ANY => {
                let others = self.entries().rev().map(|entry| entry.profile.id);
                [own].into_iter().chain(others).find(is_unmet)
            }
            _ => [own, ProfileId::UNKNOWN].into_iter().find(is_unmet),
        }
    }

    pub(super) fn required(&self) -> Needs {
        self.entries().map(|entry| (entry.profile.id, entry.required())).collect()
    }

    /// A booking for an offered slot that meets no unmet profile, if it lets more of the demand be
    /// met all the same, by setting free a slot that is booked to a requirement that many fit.
    pub(super) fn indirect_use_for(&self, own: ProfileId) -> Option<ProfileId> {
        let required = self.required();
        let met_with = |change| required.met_with(&self.existing, own, change);
        required.profiles().find(|&profile| own.fits(profile)).filter(|_| met_with(1) > met_with(0))
    }

    /// Whether less of the demand could be met without one slot of `own`, whatever the bookings.
    pub(super) fn relies_on(&self, own: ProfileId) -> bool {
        let required = self.required();
        required.met_with(&self.existing, own, -1) < required.met_with(&self.existing, own, 0)
    }

    #[inline]
    pub(super) fn add_slot(&mut self, class: ClassId, gauges: &Gauges) {
        self.accepted += 1;
        self.existing.add(class.own(), 1);
        self.attainable.add(class.own(), 1);
        self.book(class);
        self.show(class.own(), gauges);
    }

    /// The cell goes on referring to its class until [`forget_cell`](Self::forget_cell).
    #[inline]
    pub(super) fn remove_slot(&mut self, class: ClassId, gauges: &Gauges) {
        self.gone += 1;
        self.existing.take(class.own(), 1);
        self.unbook(class);
        self.set_attainable(class.own(), false, gauges);
    }

    #[inline]
    pub(super) fn forget_cell(&mut self, class: ClassId) {
        self.entry_mut(class.own()).cells -= 1;
        self.entry_mut(class.booking()).cells -= 1;
    }

    pub(super) fn rebook(&mut self, from: ClassId, to: ClassId) {
        self.unbook(from);
        self.forget_cell(from);
        self.book(to);
    }

    /// Counts one slot in, or out of, those that a request can hope for.
    #[inline]
    pub(super) fn set_attainable(&mut self, own: ProfileId, is_attainable: bool, gauges: &Gauges) {
        if is_attainable {
            self.attainable.add(own, 1);
        } else {
            self.attainable.take(own, 1);
            self.has_shrunk = true;
        }
        self.show(own, gauges);
    }

    #[inline]
    fn book(&mut self, class: ClassId) {
        self.entry_mut(class.own()).cells += 1;
        let booking = self.entry_mut(class.booking());
        booking.cells += 1;
        booking.booked += 1;
        if self.class_sizes.len() <= class.index() {
            self.class_sizes.resize(class.index() + 1, 0);
        }
        self.class_sizes[class.index()] += 1;
        if self.class_sizes[class.index()] == 1 {
            self.classes.insert(class);
        }
    }

    #[inline]
    fn unbook(&mut self, class: ClassId) {
        self.entry_mut(class.booking()).booked -= 1;
        self.class_sizes[class.index()] -= 1;
        if self.class_sizes[class.index()] == 0 {
            self.classes.remove(&class);
        }
    }

    #[inline]
    fn show(&self, own: ProfileId, gauges: &Gauges) {
        for profile in [own, ProfileId::UNKNOWN] {
            gauges.existing.0[profile.index()].set(self.existing.of(profile) as u64);
            gauges.attainable.0[profile.index()].set(self.attainable.of(profile) as u64);
        }
        gauges.accepted.set(self.accepted);
        gauges.gone.set(self.gone);
    }
}
