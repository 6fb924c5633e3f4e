//! Whose minimum is set aside.
//!
//! What a client already holds of its minimum is *kept*, and stands first. What it lacks is
//! *admitted*, whole or not at all, if it fits beside what older clients have been admitted. A
//! client that is refused is filed under the profile that it is short of, and is looked at again
//! only when there is room for it there.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::accounts::AccountId;
use super::age_tree::{AgeTree, Slots};
use crate::collections::Tournament;
use crate::fit::{PerProfile, ProfileId, Tally};
use crate::pool::mailbox::ClientId;

/// Under "unknown", which every slot fits, stand the sums over all profiles.
const ALL: ProfileId = ProfileId::UNKNOWN;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    Admitted,
    ShortOf(ProfileId),
    /// Each of its profiles would fit alone, but they count on the same "any" slots.
    ShortOfAnySlots,
}

/// A client that lacks some of its minimum.
#[derive(Debug)]
struct Candidate {
    account: AccountId,
    lacks: BTreeMap<ProfileId, usize>,
    total: usize,
    verdict: Verdict,
}

impl Candidate {
    /// What it takes in the tree of `profile`.
    fn slots_in(&self, profile: ProfileId) -> usize {
        if profile == ALL { self.total } else { self.lacks.get(&profile).copied().unwrap_or(0) }
    }

    fn trees(&self) -> impl Iterator<Item = ProfileId> {
        [ALL].into_iter().chain(self.lacks.keys().copied().filter(|&profile| profile != ALL))
    }
}

#[derive(Default)]
pub(super) struct Minimums {
    kept: Tally,
    /// What is kept or admitted.
    set_aside: Tally,
    candidates: BTreeMap<ClientId, Candidate>,
    trees: PerProfile<AgeTree>,
    /// By profile, how many "any" slots must be spare for a refused client to fit.
    nearest: Tournament<i64>,
    /// The youngest admitted client of each profile that counts on "any" slots.
    youngest: Tournament<Reverse<ClientId>>,
    /// Those that are `ShortOfAnySlots`. No one figure says when they fit, so after any change they
    /// are all tried again, in a round that goes on from `retry_from`.
    short_of_any: BTreeSet<ClientId>,
    retry_from: Option<ClientId>,
    needs_retry: bool,
    /// The accounts that have been admitted or refused since the caller last looked.
    news: Vec<(AccountId, bool)>,
}

impl Minimums {
    pub(super) fn set_slots(&mut self, own: ProfileId, slots: usize) {
        if self.kept.slots(own) != slots {
            self.kept.set_slots(own, slots);
            self.set_aside.set_slots(own, slots);
            self.note_change(own);
        }
    }

    pub(super) fn replace_kept(&mut self, profile: ProfileId, old: usize, new: usize) {
        self.kept.replace_wanted(profile, old, new);
        self.set_aside.replace_wanted(profile, old, new);
        self.note_change(profile);
    }

    /// Sets how much of its minimum for `profile` the client does not hold. That is a change.
    pub(super) fn set_lack(
        &mut self,
        (client, account): (ClientId, AccountId),
        profile: ProfileId,
        lack: usize,
    ) {
        let new =
            || Candidate { account, lacks: BTreeMap::new(), total: 0, verdict: Verdict::Admitted };
        let mut candidate = self.candidates.remove(&client).unwrap_or_else(new);
        let old = match lack {
            0 => candidate.lacks.remove(&profile),
            _ => candidate.lacks.insert(profile, lack),
        };
        let old = old.unwrap_or(0);
        candidate.total = candidate.total - old + lack;
        if candidate.verdict == Verdict::Admitted {
            self.set_aside.replace_wanted(profile, old, lack);
            for tree in [ALL].into_iter().chain((profile != ALL).then_some(profile)) {
                let slots = Some(candidate.slots_in(tree)).filter(|&slots| slots > 0);
                self.enter(tree, client, slots.map(Slots::Admitted));
            }
            let is_short = |&tree: &ProfileId| self.is_short(client, &candidate, tree);
            if let Some(tree) = [ALL, profile].into_iter().filter(|_| lack > old).find(is_short) {
                self.judge(client, &mut candidate, Verdict::ShortOf(tree));
            }
        } else {
            self.try_to_admit(client, &mut candidate);
        }
        self.needs_retry = true;
        if candidate.total > 0 {
            self.candidates.insert(client, candidate);
        }
    }

    /// Admits or refuses one client whose verdict is out of date. Says whether there was one.
    pub(super) fn step(&mut self) -> bool {
        if self.candidates.is_empty() {
            return false;
        }
        let too_much = self.one_too_many();
        let Some(client) = too_much.or_else(|| self.one_that_fits()) else { return false };
        let mut candidate = self.candidates.remove(&client).expect("the trees name candidates");
        if too_much.is_some() {
            // Which room it lacks only shows once its own claims are gone.
            self.judge(client, &mut candidate, Verdict::ShortOfAnySlots);
            let is_short = |&tree: &ProfileId| {
                let room = self.room_in(tree) - self.before(client, tree) as i64;
                room < candidate.slots_in(tree) as i64
            };
            let tree = candidate.trees().find(is_short);
            tree.into_iter()
                .for_each(|tree| self.judge(client, &mut candidate, Verdict::ShortOf(tree)));
        } else {
            self.try_to_admit(client, &mut candidate);
        }
        self.candidates.insert(client, candidate);
        true
    }

    /// An account whose minimum has been admitted or refused, and which of the two.
    pub(super) fn take_news(&mut self) -> impl Iterator<Item = (AccountId, bool)> {
        self.news.drain(..)
    }

    /// The youngest admitted client among those that together have more than there is.
    fn one_too_many(&self) -> Option<ClientId> {
        if self.set_aside.all_wanted() > self.set_aside.slots(ALL) {
            self.trees.get(ALL)?.youngest_admitted()
        } else {
            self.youngest.least().filter(|_| self.set_aside.any_room() < 0).map(|least| least.0.0)
        }
    }

    fn one_that_fits(&mut self) -> Option<ClientId> {
        let nearest = self.nearest.least().filter(|least| least.0 <= self.set_aside.any_room());
        let trees = [ALL].into_iter().chain(nearest.map(|(_, profile)| profile));
        let fitting =
            |tree| self.trees.get(tree)?.oldest_fitting(self.room_in(tree).try_into().ok()?);
        trees.filter_map(fitting).min().or_else(|| self.next_to_retry())
    }

    fn next_to_retry(&mut self) -> Option<ClientId> {
        let rest = self.retry_from.and_then(|from| self.short_of_any.range(from..).next());
        let first = || self.short_of_any.first().filter(|_| mem::take(&mut self.needs_retry));
        let next = rest.or_else(first).copied();
        self.retry_from = next.map(|client| ClientId(client.0 + 1));
        next
    }

    /// The slots that the admitted clients of one tree can have between them.
    fn room_in(&self, tree: ProfileId) -> i64 {
        if tree == ALL {
            return self.kept.slots(ALL) as i64 - self.kept.all_wanted() as i64;
        }
        let admitted = self.trees.get(tree).map_or(0, AgeTree::admitted);
        (admitted + self.set_aside.own_room(tree)) as i64 + self.set_aside.any_room()
    }

    fn before(&self, client: ClientId, tree: ProfileId) -> usize {
        self.trees.get(tree).map_or(0, |tree| tree.admitted_before(client))
    }

    /// Whether it would not fit even if no other profile had been admitted any slot.
    fn is_short(&self, client: ClientId, candidate: &Candidate, tree: ProfileId) -> bool {
        let room = match tree {
            ALL => self.room_in(ALL),
            _ => self.kept.own_room(tree) as i64 + self.kept.any_room(),
        };
        let slots = candidate.slots_in(tree);
        slots > 0 && (self.before(client, tree) + slots) as i64 > room
    }

    /// If that admits too much, the next steps refuse the youngest again.
    fn try_to_admit(&mut self, client: ClientId, candidate: &mut Candidate) {
        let last_time = if let Verdict::ShortOf(tree) = candidate.verdict { tree } else { ALL };
        let trees = [last_time].into_iter().chain(candidate.trees());
        let short = { trees }.find(|&tree| self.is_short(client, candidate, tree));
        self.judge(client, candidate, short.map_or(Verdict::Admitted, Verdict::ShortOf));
    }

    fn judge(&mut self, client: ClientId, candidate: &mut Candidate, verdict: Verdict) {
        let old = mem::replace(&mut candidate.verdict, verdict);
        match old {
            Verdict::Admitted => self.count(client, candidate, false),
            Verdict::ShortOf(tree) => self.enter(tree, client, None),
            Verdict::ShortOfAnySlots => _ = self.short_of_any.remove(&client),
        }
        match verdict {
            Verdict::Admitted => self.count(client, candidate, true),
            Verdict::ShortOf(tree) => {
                self.enter(tree, client, Some(Slots::Refused(candidate.slots_in(tree))));
            }
            Verdict::ShortOfAnySlots => _ = self.short_of_any.insert(client),
        }
    }

    /// Sets aside what the client lacks, or takes that back.
    fn count(&mut self, client: ClientId, candidate: &Candidate, is_admitted: bool) {
        for (&profile, &lack) in &candidate.lacks {
            let (old, new) = if is_admitted { (0, lack) } else { (lack, 0) };
            self.set_aside.replace_wanted(profile, old, new);
        }
        for tree in candidate.trees() {
            let slots = Some(candidate.slots_in(tree)).filter(|&slots| is_admitted && slots > 0);
            self.enter(tree, client, slots.map(Slots::Admitted));
        }
        self.news.push((candidate.account, is_admitted));
    }

    fn enter(&mut self, tree: ProfileId, client: ClientId, slots: Option<Slots>) {
        self.trees.get_mut(tree).set(client, slots);
        self.refresh(tree);
    }

    fn note_change(&mut self, profile: ProfileId) {
        self.needs_retry = true;
        self.refresh(profile);
    }

    fn refresh(&mut self, profile: ProfileId) {
        let Some(tree) = self.trees.get(profile).filter(|_| profile != ALL) else { return };
        let own_room = tree.admitted() + self.set_aside.own_room(profile);
        self.nearest.set(profile, tree.least_room().map(|room| room as i64 - own_room as i64));
        let overflows = self.set_aside.overflow(profile) > 0;
        self.youngest.set(profile, tree.youngest_admitted().filter(|_| overflows).map(Reverse));
    }
}
