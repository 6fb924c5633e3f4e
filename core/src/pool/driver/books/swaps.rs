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
    /// Those of them that give slots back within their share too.
    swapping: BTreeSet<LineId>,
}

#[derive(Default)]
pub(super) struct Swaps {
    loans: BTreeMap<Loan, Borrowers>,
    /// The lines that are about to give up slots anyway, and how many.
    shrinking: BTreeMap<LineId, usize>,
    wanted_back: BTreeMap<(LineId, ProfileId), usize>,
    /// What `wanted_back` was worked out from, apart from the lines.
    claims: (usize, Vec<(Loan, usize)>),
    have_lines_changed: bool,
}

impl Swaps {
    /// Notes a slot that is held indefinitely, if it is borrowed.
    pub(super) fn add(&mut self, line: LineId, loan: Loan, swaps: bool) {
        if loan.own != loan.requirement {
            let borrowers = self.loans.entry(loan).or_default();
            borrowers.slots += 1;
            *borrowers.lines.entry(line).or_default() += 1;
            borrowers.swapping.extend(swaps.then_some(line));
            self.have_lines_changed = true;
        }
    }

    pub(super) fn remove(&mut self, line: LineId, loan: Loan) {
        let Some(borrowers) = self.loans.get_mut(&loan) else { return };
        let slots = borrowers.lines.get_mut(&line).expect("the line has borrowed such a slot");
        (*slots, borrowers.slots) = (*slots - 1, borrowers.slots - 1);
        if *slots == 0 {
            borrowers.lines.remove(&line);
            borrowers.swapping.remove(&line);
        }
        if borrowers.slots == 0 {
            self.loans.remove(&loan);
        }
        self.have_lines_changed = true;
    }

    /// Sets how many slots the line has been told to give up.
    pub(super) fn set_excess(&mut self, line: LineId, excess: usize) {
        let old = match excess {
            0 => self.shrinking.remove(&line),
            _ => self.shrinking.insert(line, excess),
        };
        self.have_lines_changed |= old.unwrap_or(0) != excess;
    }

    /// What is wanted back from the line, by the slots' own profile.
    pub(super) fn wanted_from(&self, line: LineId) -> impl Iterator<Item = (ProfileId, usize)> {
        let own = self.wanted_back.range((line, UNKNOWN)..=(line, ProfileId(u16::MAX)));
        own.map(|(&(_, own), &slots)| (own, slots))
    }

    /// Drops what is wanted of a line that is about to go.
    pub(super) fn forget(&mut self, line: LineId) {
        self.shrinking.remove(&line);
        let own = (line, UNKNOWN)..=(line, ProfileId(u16::MAX));
        self.wanted_back.extract_if(own, |_, _| true).for_each(drop);
    }

    /// Works out what is wanted back under these `shares`, and gives the lines for which that has
    /// changed. It looks at lines only while some slots are in the wrong hands.
    pub(super) fn revise(&mut self, shares: &Tally) -> BTreeSet<LineId> {
        let missing = if self.loans.is_empty() { 0 } else { self.any_room(shares).min(0) };
        let claims = match missing {
            0 => Default::default(),
            _ => (-missing as usize, self.of_use(shares)),
        };
        if !mem::take(&mut self.have_lines_changed) && claims == self.claims {
            return BTreeSet::new();
        }
        self.claims = claims;
        let new = self.share_out();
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
    fn share_out(&self) -> BTreeMap<(LineId, ProfileId), usize> {
        let (mut missing, mut claims) = self.claims.clone();
        let mut wanted_back = BTreeMap::<_, usize>::new();
        if claims.is_empty() {
            return wanted_back;
        }
        // Gives how many it has asked for, or `None` once no more of that loan are of use.
        let mut ask = |line, (loan, of_use): &mut (Loan, usize), most: usize| {
            let held = self.loans[loan].lines.get(&line).unwrap_or(&0);
            let left =
                held - wanted_back.get(&(line, loan.own)).filter(|_| *held > 0).unwrap_or(&0);
            let slots = Some(missing.min(*of_use)).filter(|&slots| slots > 0)?.min(left).min(most);
            if slots > 0 {
                *wanted_back.entry((line, loan.own)).or_default() += slots;
                (*of_use, missing) = (*of_use - slots, missing - slots);
            }
            Some(slots)
        };
        for (&line, &excess) in &self.shrinking {
            claims
                .iter_mut()
                .fold(excess, |left, claim| left - ask(line, claim, left).unwrap_or(0));
        }
        for claim in &mut claims {
            let lines = self.loans[&claim.0].swapping.iter();
            lines.map_while(|&line| ask(line, claim, usize::MAX)).for_each(drop);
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
