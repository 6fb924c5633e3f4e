//! Which slots are in the wrong hands.
//!
//! Shares count on the best match of slots to requirements. But a line for "unknown" may hold any
//! slot for good, and a concrete one an "any" slot. Such slots are *borrowed*. Where the other
//! shares cannot be met without some of them, they are *wanted back*, and the borrower takes others.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::accounts::LineId;
use crate::fit::{PerProfile, ProfileId, ProfileSet, Tally};

const ANY: ProfileId = ProfileId::ANY;
const UNKNOWN: ProfileId = ProfileId::UNKNOWN;

/// The slots of one profile of their own that are borrowed for one requirement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Loan {
    pub(super) own: ProfileId,
    pub(super) requirement: ProfileId,
}

#[derive(Default)]
struct Borrowers {
    slots: usize,
    lines: BTreeMap<LineId, usize>,
}

/// How many of its slots a line can be asked for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Leeway {
    /// Those beyond its share, which it gives up anyway.
    pub(super) excess: usize,
    pub(super) swaps: bool,
}

#[derive(Default)]
pub(super) struct Swaps {
    loans: BTreeMap<Loan, Borrowers>,
    wanted_back: BTreeMap<(LineId, ProfileId), usize>,
    /// What `wanted_back` was worked out from, apart from the lines.
    claims: (usize, Vec<(Loan, usize)>),
    have_lines_changed: bool,
}

impl Swaps {
    /// Notes a slot that is held indefinitely, if it is borrowed.
    pub(super) fn add(&mut self, line: LineId, loan: Loan) {
        if loan.own != loan.requirement {
            let borrowers = self.loans.entry(loan).or_default();
            borrowers.slots += 1;
            *borrowers.lines.entry(line).or_default() += 1;
            self.have_lines_changed = true;
        }
    }

    pub(super) fn remove(&mut self, line: LineId, loan: Loan) {
        let Some(borrowers) = self.loans.get_mut(&loan) else { return };
        let slots = borrowers.lines.get_mut(&line).expect("the line has borrowed such a slot");
        (*slots, borrowers.slots) = (*slots - 1, borrowers.slots - 1);
        if *slots == 0 {
            borrowers.lines.remove(&line);
        }
        if borrowers.slots == 0 {
            self.loans.remove(&loan);
        }
        self.have_lines_changed = true;
    }

    /// Notes that the [`Leeway`] of some line may have changed.
    pub(super) fn note_change(&mut self) {
        self.have_lines_changed = true;
    }

    /// What is wanted back from the line, by the slots' own profile.
    pub(super) fn wanted_from(&self, line: LineId) -> impl Iterator<Item = (ProfileId, usize)> {
        let own = self.wanted_back.range((line, UNKNOWN)..=(line, ProfileId(u16::MAX)));
        own.map(|(&(_, own), &slots)| (own, slots))
    }

    /// Drops what is wanted of a line that is about to go.
    pub(super) fn forget(&mut self, line: LineId) {
        let own = (line, UNKNOWN)..=(line, ProfileId(u16::MAX));
        self.wanted_back.extract_if(own, |_, _| true).for_each(drop);
    }

    /// Works out what is wanted back under these `shares`, and gives the lines for which that has
    /// changed. It looks at lines only while some slots are in the wrong hands.
    pub(super) fn revise(
        &mut self,
        shares: &Tally,
        leeway: impl Fn(LineId) -> Leeway,
    ) -> BTreeSet<LineId> {
        let missing = if self.loans.is_empty() { 0 } else { self.any_room(shares).min(0) };
        let claims = match missing {
            0 => Default::default(),
            _ => (-missing as usize, self.of_use(shares)),
        };
        if !mem::take(&mut self.have_lines_changed) && claims == self.claims {
            return BTreeSet::new();
        }
        self.claims = claims;
        let new = self.share_out(leeway);
        let old = mem::replace(&mut self.wanted_back, new);
        let differs = |key: &&(LineId, ProfileId)| old.get(key) != self.wanted_back.get(key);
        old.keys().chain(self.wanted_back.keys()).filter(differs).map(|key| key.0).collect()
    }

    /// What the shares of the `required` profiles leave for "unknown" to borrow.
    pub(super) fn reserves(&self, shares: &Tally, required: &ProfileSet) -> Reserves {
        let mut reserves = Reserves::default();
        for own in required.iter().filter(|own| own.is_concrete()) {
            let room = shares.own_room(own).saturating_sub(self.borrowed(own, UNKNOWN));
            reserves.limit(own, room);
        }
        if shares.all_wanted() > shares.wanted(UNKNOWN) {
            reserves.limit(ANY, self.any_room(shares).max(0) as usize);
        }
        reserves
    }

    fn borrowed(&self, own: ProfileId, requirement: ProfileId) -> usize {
        self.loans.get(&Loan { own, requirement }).map_or(0, |borrowers| borrowers.slots)
    }

    /// The "any" slots that the shares of a concrete profile need while "unknown" keeps what it has.
    fn overflow(&self, profile: ProfileId, shares: &Tally) -> usize {
        let wanted = shares.wanted(profile) + self.borrowed(profile, UNKNOWN);
        wanted.saturating_sub(shares.slots(profile))
    }

    /// The "any" slots that are left, or below zero those that are missing, if nothing is swapped.
    fn any_room(&self, shares: &Tally) -> i64 {
        let mut profiles = ProfileSet::default();
        for loan in self.loans.keys() {
            profiles.insert(if loan.own == ANY { loan.requirement } else { loan.own });
        }
        let beyond_best_match = |profile| match profile {
            UNKNOWN => self.borrowed(ANY, UNKNOWN),
            _ => {
                // What it holds beyond its share it gives up anyway.
                let held = self.borrowed(ANY, profile).min(shares.wanted(profile));
                self.overflow(profile, shares).max(held) - shares.overflow(profile)
            }
        };
        shares.any_room().max(0) - profiles.iter().map(beyond_best_match).sum::<usize>() as i64
    }

    /// How many slots of each loan would each set an "any" slot free, the concrete ones first.
    fn of_use(&self, shares: &Tally) -> Vec<(Loan, usize)> {
        let of_use = |(&loan, borrowers): (&Loan, &Borrowers)| {
            let (slots, needed) = match loan {
                Loan { own: ANY, requirement: UNKNOWN } => (borrowers.slots, 0),
                Loan { own: ANY, requirement } => {
                    (borrowers.slots, self.overflow(requirement, shares))
                }
                Loan { own, .. } => {
                    (self.overflow(own, shares), shares.overflow(own).max(self.borrowed(ANY, own)))
                }
            };
            (loan, slots.saturating_sub(needed))
        };
        self.loans.iter().rev().map(of_use).filter(|&(_, slots)| slots > 0).collect()
    }

    /// Those who shrink anyway are asked first, since that restarts nobody else.
    fn share_out(&self, leeway: impl Fn(LineId) -> Leeway) -> BTreeMap<(LineId, ProfileId), usize> {
        let (mut missing, mut claims) = self.claims.clone();
        let mut wanted_back = BTreeMap::<_, usize>::new();
        let mut asked = BTreeMap::<LineId, usize>::new();
        for may_swap in [false, true] {
            for (loan, of_use) in &mut claims {
                for (&line, &held) in &self.loans[loan].lines {
                    if missing.min(*of_use) == 0 {
                        break;
                    }
                    let Leeway { excess, swaps } = leeway(line);
                    let most = match may_swap && swaps {
                        true => usize::MAX,
                        false => excess.saturating_sub(asked.get(&line).copied().unwrap_or(0)),
                    };
                    let left = held - wanted_back.get(&(line, loan.own)).unwrap_or(&0);
                    let slots = left.min(most).min(*of_use).min(missing);
                    if slots > 0 {
                        *wanted_back.entry((line, loan.own)).or_default() += slots;
                        *asked.entry(line).or_default() += slots;
                        (*of_use, missing) = (*of_use - slots, missing - slots);
                    }
                }
            }
        }
        wanted_back
    }
}

/// How many more slots of each profile can be borrowed before some would be wanted back.
#[derive(Default)]
pub(in crate::pool::driver) struct Reserves {
    room: PerProfile<Option<usize>>,
    used_up: ProfileSet,
    has_limits: bool,
}

impl Reserves {
    pub(in crate::pool::driver) fn is_empty(&self) -> bool {
        !self.has_limits
    }

    pub(in crate::pool::driver) fn used_up(&self) -> &ProfileSet {
        &self.used_up
    }

    pub(in crate::pool::driver) fn note_taken(&mut self, own: ProfileId) {
        if let Some(room) = self.room.of(own) {
            self.limit(own, room.saturating_sub(1));
        }
    }

    fn limit(&mut self, own: ProfileId, room: usize) {
        (*self.room.get_mut(own), self.has_limits) = (Some(room), true);
        self.used_up.set(own, room == 0);
    }
}
