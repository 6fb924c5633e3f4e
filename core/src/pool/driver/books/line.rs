//! What one client wants and holds of one profile.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::ledger::Ledger;
use super::queues::{Counted, Wants};
use crate::fit::{Needs, ProfileId};

/// The slots of one profile of their own that a line holds indefinitely.
#[derive(Clone, Copy, Debug)]
struct Holding {
    own: ProfileId,
    held: u32,
    coming: u32,
}

/// What one request asks for of one profile.
#[derive(Clone, Copy, Debug)]
pub(super) struct Part {
    pub(super) slots: usize,
    is_indefinite: bool,
    is_of_bulk: bool,
}

impl Part {
    #[inline]
    pub(super) fn all(
        needs: &Needs,
        is_indefinite: bool,
    ) -> impl Iterator<Item = (ProfileId, Self)> {
        let is_of_bulk = needs.is_bulk();
        needs
            .iter()
            .map(move |(profile, slots)| (profile, Self { slots, is_indefinite, is_of_bulk }))
    }
}

/// What is set aside for a line before the rest of the pool is divided.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Minimum {
    /// Below this the client can do nothing.
    pub(super) slots: usize,
    /// The part of that which it holds, and which therefore stands whatever others need.
    pub(super) kept: usize,
}

#[derive(Debug, Default)]
pub(super) struct Line {
    sufficient: usize,
    desired: usize,
    waiting: usize,
    held: usize,
    /// The parts of `waiting` and of `held` that belong to indefinite requests.
    waiting_indefinitely: usize,
    held_indefinitely: usize,
    /// Of the waiting requests for several slots, how many ask for each number of this profile.
    bulks: BTreeMap<usize, usize>,
    /// By rising profile.
    holdings: SmallVec<[Holding; 1]>,
    /// How many of the slots that it holds indefinitely it is to give up.
    coming: usize,
    /// Whether its client rescales into all that it desires.
    is_elastic: bool,
    /// How many of its slots it is to exchange for others.
    to_swap: usize,
    /// How many of its slots have been recalled for other clients.
    recalled: u32,
    /// How many that were recalled for it have been released, and not granted yet.
    credit: u32,
}

impl Line {
    #[inline]
    pub(super) fn demand(&self) -> usize {
        self.desired.max(self.waiting + self.held)
    }

    /// What the ledger adds up: its demand, what it waits for, and what it has yet to ask for of the
    /// sufficient slots and of those that it is sure to take.
    #[inline]
    pub(super) fn sums(&self) -> [usize; 4] {
        let to_come = |slots: usize| slots.saturating_sub(self.held_indefinitely + self.waiting);
        let to_swap = self.to_swap.min(self.held_indefinitely);
        let taken = if self.is_elastic { self.desired + to_swap } else { self.sufficient };
        [self.demand(), self.waiting, to_come(self.sufficient), to_come(taken)]
    }

    #[inline]
    pub(super) fn desired(&self) -> usize {
        self.desired
    }

    #[inline]
    pub(super) fn waiting(&self) -> usize {
        self.waiting
    }

    #[inline]
    pub(super) fn held(&self) -> usize {
        self.held
    }

    pub(super) fn waiting_indefinitely(&self) -> usize {
        self.waiting_indefinitely
    }

    pub(super) fn holds_indefinitely(&self) -> bool {
        self.held_indefinitely > 0
    }

    #[inline]
    pub(super) fn counted(&self) -> Counted {
        let lasting = self.held_indefinitely.saturating_sub(self.coming);
        Counted { held: self.held as u32, lasting: lasting as u32 }
    }

    /// A client that `is_declining` needs others beside the slots that it holds.
    pub(super) fn wants(&self, is_declining: bool) -> Wants {
        let (held, [demand, waiting, _, expected]) = (self.held, self.sums());
        let replacements = if is_declining { waiting.min(held) } else { 0 };
        [held + replacements, held + waiting, held + waiting + expected, demand]
    }

    pub(super) fn recalled(&self) -> usize {
        self.recalled as usize
    }

    pub(super) fn set_recalled(&mut self, slots: usize) {
        self.recalled = slots as u32;
    }

    #[inline]
    pub(super) fn credit(&self) -> usize {
        self.credit as usize
    }

    #[inline]
    pub(super) fn set_credit(&mut self, slots: usize) {
        self.credit = slots as u32;
    }

    /// Whether some of its slots count as coming, or are about to.
    pub(super) fn has_coming(&self) -> bool {
        self.coming > 0
            || self.recalled > 0
            || self.holdings.iter().any(|holding| holding.coming > 0)
    }

    /// What it holds indefinitely beyond `share`.
    pub(super) fn excess(&self, share: usize) -> usize {
        self.held_indefinitely.saturating_sub(share)
    }

    /// What it has declared as sufficient, or else what it wants indefinitely. A share that is
    /// smaller than one of its requests would be of no use either.
    pub(super) fn minimum(&self, is_told_its_share: bool) -> Minimum {
        if self.desired > 0 && is_told_its_share {
            return Minimum { slots: self.sufficient, kept: self.held.min(self.sufficient) };
        }
        let largest_bulk = self.bulks.last_key_value().map_or(0, |(&slots, _)| slots);
        let indefinite = self.held_indefinitely + self.waiting_indefinitely;
        Minimum { slots: indefinite.max(largest_bulk), kept: self.held_indefinitely }
    }

    /// A large request alone does not count here, or a client could stay first for ever by asking
    /// for two slots at a time.
    #[inline]
    pub(super) fn is_below_minimum(&self) -> bool {
        if self.desired > 0 { self.held < self.sufficient } else { self.waiting_indefinitely > 0 }
    }

    pub(super) fn declare(&mut self, sufficient: usize, desired: usize) {
        (self.sufficient, self.desired) = (sufficient, desired);
    }

    pub(super) fn set_elastic(&mut self, is_elastic: bool) {
        self.is_elastic = is_elastic;
    }

    pub(super) fn to_swap(&self) -> usize {
        self.to_swap
    }

    pub(super) fn set_to_swap(&mut self, slots: usize) {
        self.to_swap = slots;
    }

    #[inline]
    pub(super) fn add_waiting(&mut self, part: Part, requests: usize) {
        let Part { slots, is_indefinite, is_of_bulk } = part;
        self.waiting += slots * requests;
        self.waiting_indefinitely += if is_indefinite { slots * requests } else { 0 };
        if is_of_bulk {
            *self.bulks.entry(slots).or_default() += requests;
        }
    }

    #[inline]
    pub(super) fn remove_waiting(&mut self, part: Part, requests: usize) {
        let Part { slots, is_indefinite, is_of_bulk } = part;
        self.waiting -= slots * requests;
        self.waiting_indefinitely -= if is_indefinite { slots * requests } else { 0 };
        if is_of_bulk {
            let left = self.bulks.get_mut(&slots).expect("the requests are counted");
            *left -= requests;
            if *left == 0 {
                self.bulks.remove(&slots);
            }
        }
    }

    #[inline]
    pub(super) fn add_held(&mut self, slots: usize, is_indefinite: bool) {
        self.held += slots;
        self.held_indefinitely += if is_indefinite { slots } else { 0 };
    }

    #[inline]
    pub(super) fn remove_held(&mut self, slots: usize, is_indefinite: bool) {
        self.held -= slots;
        self.held_indefinitely -= if is_indefinite { slots } else { 0 };
    }

    /// Notes that one of the slots that it holds indefinitely has the profile `own`.
    pub(super) fn add_holding(&mut self, own: ProfileId, ledger: &mut Ledger) {
        match self.holdings.binary_search_by_key(&own, |holding| holding.own) {
            Ok(position) => self.holdings[position].held += 1,
            Err(position) => self.holdings.insert(position, Holding { own, held: 1, coming: 0 }),
        }
        for profile in [own, ProfileId::UNKNOWN] {
            ledger.change_indefinite(profile, |slots| slots.held += 1);
        }
    }

    /// Follows [`remove_held`](Self::remove_held).
    pub(super) fn remove_holding(&mut self, own: ProfileId, ledger: &mut Ledger) {
        let position = self.holdings.binary_search_by_key(&own, |holding| holding.own);
        let position = position.expect("the line holds such a slot");
        let holding = &mut self.holdings[position];
        holding.held -= 1;
        // No more can be coming than is held. The rest is corrected when the share is next looked
        // at.
        let own_come = holding.coming.saturating_sub(holding.held);
        let all_come = self.coming.saturating_sub(self.held_indefinitely);
        holding.coming -= own_come;
        self.coming -= all_come;
        if holding.held == 0 {
            self.holdings.remove(position);
        }
        for (profile, come) in [(own, own_come as usize), (ProfileId::UNKNOWN, all_come)] {
            ledger.change_indefinite(profile, |slots| {
                (slots.held, slots.coming) = (slots.held - 1, slots.coming - come);
            });
        }
    }

    /// Counts so many slots as coming as are recalled, or as are in `excess` of its share unless it is
    /// asking for more; and so many of each profile as are `wanted_back`.
    ///
    /// Which other slots it will give up is not known, so they count for each profile that it holds.
    /// That may keep a request waiting until they have come, but fails none that could be served.
    pub(super) fn expect(
        &mut self,
        excess: usize,
        wanted_back: &[(ProfileId, usize)],
        ledger: &mut Ledger,
    ) {
        let coming = if self.waiting == 0 { excess } else { 0 };
        let coming = coming.max(self.recalled().min(self.held_indefinitely));
        if coming == 0 && wanted_back.is_empty() && !self.has_coming() {
            return;
        }
        let mut replace = |profile, old: usize, new: usize| {
            if old != new {
                ledger.change_indefinite(profile, |slots| slots.coming = slots.coming - old + new);
            }
        };
        for holding in &mut self.holdings {
            let wanted = wanted_back.iter().find(|wanted| wanted.0 == holding.own);
            let own_coming = wanted.map_or(coming, |wanted| wanted.1.max(coming));
            let own_coming = own_coming.min(holding.held as usize);
            replace(holding.own, holding.coming as usize, own_coming);
            holding.coming = own_coming as u32;
        }
        replace(ProfileId::UNKNOWN, self.coming, coming);
        self.coming = coming;
    }

    /// Compares it with a `recount` from requests and leases, and enters what is coming in
    /// `ledger`.
    pub(super) fn check(&self, recount: &Self, ledger: &mut Ledger) {
        let figures = |line: &Self| {
            let holdings = Vec::from_iter(line.holdings.iter().map(|h| (h.own, h.held)));
            let counts =
                [line.waiting, line.held, line.waiting_indefinitely, line.held_indefinitely];
            (counts, line.bulks.clone(), holdings)
        };
        assert_eq!(figures(self), figures(recount), "a client's line");
        assert!(self.coming <= self.held_indefinitely, "{self:?}");
        assert!(self.holdings.iter().all(|holding| holding.coming <= holding.held), "{self:?}");
        let by_profile = self.holdings.iter().map(|h| (h.own, h.coming as usize));
        for (profile, coming) in by_profile.chain([(ProfileId::UNKNOWN, self.coming)]) {
            ledger.change_indefinite(profile, |slots| slots.coming += coming);
        }
    }
}
