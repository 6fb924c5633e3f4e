//! The waiting requests, their order, their earmarks and their gates.
//!
//! `groups` sorts the requests by what they ask for. `line_up` keeps each group on the `shelf` or
//! in the `order`, and a `turn` promises it what is `spare`. That gives a plan of grants, by counts
//! alone, for the driver to carry out.

mod earmarks;
mod groups;
mod line_up;
mod order;
mod shelf;
mod spare;
mod turn;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use groups::{GroupId, Kind, QueueId};
use line_up::LineUp;
pub(super) use turn::Planned;
use turn::Turn;

use super::books::{AccountId, Books, Ledger, LineId};
use super::budget::Budget;
use super::need::Need;
use crate::fit::{Needs, ProfileId, ProfileSet};
use crate::table::{ClassId, Table};

/// How many shelved groups one new slot may look at before it falls free. The poll does the rest.
const LOOKS_PER_SLOT: usize = 4;

struct Entry<R> {
    account: AccountId,
    /// Stale once the request is planned for, or its client has closed.
    queue: QueueId,
    request: R,
}

/// Requests are named by their number of arrival. Of each it keeps an `R` for the caller.
pub(super) struct Waitlist<R> {
    /// Boxed, because the tree's nodes are half empty.
    requests: BTreeMap<u64, Box<Entry<R>>>,
    line_up: LineUp,
    /// The requests of clients that have closed, which have yet to be ended.
    abandoned: VecDeque<BTreeSet<u64>>,
    /// The groups that the plan at hand has taken requests from.
    planned: Vec<GroupId>,
    turns: u64,
    /// The profile that was last served out of turn.
    favoured: ProfileId,
}

impl<R> Waitlist<R> {
    pub(super) fn new() -> Self {
        let (requests, line_up, abandoned, planned) = Default::default();
        Self { requests, line_up, abandoned, planned, turns: 0, favoured: ProfileId::UNKNOWN }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.requests.len()
    }

    #[inline]
    pub(super) fn get(&self, arrival: u64) -> Option<(AccountId, &R)> {
        self.requests.get(&arrival).map(|entry| (entry.account, &entry.request))
    }

    pub(super) fn get_mut(&mut self, arrival: u64) -> Option<&mut R> {
        self.requests.get_mut(&arrival).map(|entry| &mut entry.request)
    }

    pub(super) fn oldest(&self) -> Option<u64> {
        self.requests.keys().next().copied()
    }

    /// Oldest first.
    pub(super) fn iter(&self) -> impl Iterator<Item = (u64, AccountId, &R)> {
        self.requests.iter().map(|(&arrival, entry)| (arrival, entry.account, &entry.request))
    }

    /// The free slots that requests are collecting.
    pub(super) fn earmarked(&self) -> usize {
        self.line_up.spare().all_promised()
    }

    /// How many turns there have been.
    pub(super) fn turns(&self) -> u64 {
        self.turns
    }

    /// Queues a request for at least one slot, counts it in the books, and takes over its gates.
    #[inline]
    pub(super) fn add(
        &mut self,
        (account, arrival): (AccountId, u64),
        (needs, is_indefinite): (Needs, bool),
        request: R,
        books: &mut Books,
        table: &Table,
    ) {
        books.add_request(account, &needs, is_indefinite);
        let kind = Kind { is_indefinite, is_hosts: account == books.host(), needs };
        let queue = self.line_up.add(&kind, (account, arrival), books, table);
        kind.needs.profiles().for_each(|profile| table.gates.open(profile));
        self.requests.insert(arrival, Box::new(Entry { account, queue, request }));
    }

    /// Takes out a request that ends without slots. The caller takes it out of the books.
    pub(super) fn withdraw(
        &mut self,
        arrival: u64,
        books: &mut Books,
        table: &Table,
    ) -> Option<(AccountId, R)> {
        let Entry { account, queue, request } = *self.requests.remove(&arrival)?;
        if books.is_open(account) {
            let group = self.line_up.groups().group_of(queue);
            self.line_up.withdraw(queue, arrival, books, table);
            self.line_up.remove_if_empty(group, table);
        }
        Some((account, request))
    }

    /// Takes the requests of a client that is about to close out of the order, all at once.
    pub(super) fn abandon(&mut self, account: AccountId, books: &mut Books, table: &Table) {
        for position in 0..books.lines_of(account).len() {
            let (_, line) = books.lines_of(account)[position];
            while let Some(&queue) = self.line_up.groups().queues_of(line).last() {
                self.abandoned.push_back(self.line_up.withdraw_all(
                    queue,
                    books.ledger_mut(),
                    table,
                ));
            }
        }
    }

    /// A request of a client that has closed. It may have ended since.
    pub(super) fn next_abandoned(&mut self) -> Option<u64> {
        let arrival = self.abandoned.front_mut()?.pop_first();
        self.abandoned.pop_front_if(|arrivals| arrivals.is_empty());
        arrival
    }

    #[inline]
    pub(super) fn has_abandoned(&self) -> bool {
        !self.abandoned.is_empty()
    }

    /// Moves the line's requests to where the books now put them.
    #[inline]
    pub(super) fn rerank(&mut self, line: LineId, books: &Books, table: &Table) {
        self.line_up.rerank(line, books, table);
    }

    /// Shelves the groups that have turned hopeless, and brings back those that no longer are. Says
    /// whether it got through them.
    pub(super) fn review(
        &mut self,
        ledger: &mut Ledger,
        table: &Table,
        budget: &mut Budget,
    ) -> bool {
        while let Some(group) = self.line_up.shelf().next_due(ledger) {
            if !budget.spend() {
                return false;
            }
            self.line_up.judge(group, ledger, table);
        }
        true
    }

    /// Closes the gates of a shelved request that a slot of `own`, about to fall free, makes enough
    /// for.
    #[inline]
    pub(super) fn expect_slot(&mut self, own: ProfileId, ledger: &mut Ledger, table: &Table) {
        for _ in 0..if self.line_up.shelf().has_any() { LOOKS_PER_SLOT } else { 0 } {
            let Some(group) = self.line_up.shelf().within_reach(own, ledger) else { return };
            self.line_up.judge(group, ledger, table);
        }
    }

    /// Whether a poll could change anything here, given the profiles whose free slots have
    /// `changed`.
    pub(super) fn has_work(&self, changed: &ProfileSet, ledger: &mut Ledger) -> bool {
        self.has_open_group()
            || self.has_abandoned()
            || !(changed.is_empty() || self.line_up.is_empty())
            || self.line_up.shelf().next_due(ledger).is_some()
    }

    /// Whether a spare slot may fit some request.
    #[inline]
    pub(super) fn has_open_group(&self) -> bool {
        !self.line_up.is_empty() && self.line_up.order().next(self.line_up.spare().dry()).is_some()
    }

    /// Whether a spare slot may fit this request.
    pub(super) fn is_open(&self, arrival: u64, books: &Books) -> bool {
        let entry = self.requests.get(&arrival).filter(|entry| books.is_open(entry.account));
        entry.is_some_and(|entry| {
            let group = self.line_up.groups().group_of(entry.queue);
            self.line_up.is_open(group) || self.line_up.shelf().holds(group)
        })
    }

    /// Takes in the profiles whose free slots have `changed`, and empties that set.
    pub(super) fn restock(&mut self, changed: &mut ProfileSet, books: &mut Books, table: &Table) {
        if self.line_up.is_empty() {
            return changed.clear();
        }
        if !self.line_up.sees_all_slots() {
            self.line_up.spare_mut().forget();
        }
        if changed.is_empty() {
            return;
        }
        while let Some(own) = changed.pop() {
            // A slot of its own takes the place of an "any" slot that was earmarked for a profile.
            if self.line_up.spare().overflows(own) {
                self.line_up.set_dry(ProfileId::ANY, false, table);
            }
            self.line_up.spare_mut().recount(own, table.census());
            self.line_up.set_dry(own, false, table);
        }
        self.line_up.set_dry(ProfileId::UNKNOWN, false, table);
        Turn::new(&mut self.line_up, books, table).mend_earmarks();
    }

    /// Adds to `plan` the requests that the spare slots cover, in the order of their turns.
    pub(super) fn plan(
        &mut self,
        plan: &mut Vec<Planned>,
        books: &mut Books,
        table: &Table,
        budget: &mut Budget,
    ) {
        let mut has_unknown = false;
        while !budget.is_spent()
            && let Some(group) = self.line_up.order().next(self.line_up.spare().dry())
        {
            self.take_turn(group, true, plan, books, table, budget);
            // A later turn may free earmarked slots. A request for "unknown" must be claimed before
            // that, or it could get one of them ahead of an older request that only those fit.
            has_unknown |= plan.last().is_some_and(|planned| {
                let needs = &self.line_up.groups().kind(planned.group).needs;
                needs.profiles().any(|profile| profile == ProfileId::UNKNOWN)
            });
            if has_unknown && !self.line_up.earmarks().is_empty() {
                return;
            }
        }
    }

    /// Gives one profile after another a go at its own slots. While every poll runs out of budget,
    /// a busy profile could otherwise keep those that share no slot with it waiting for ever.
    pub(super) fn plan_out_of_turn(
        &mut self,
        plan: &mut Vec<Planned>,
        books: &mut Books,
        table: &Table,
        mut budget: Budget,
    ) {
        let open = || self.line_up.order().open().iter().filter(|profile| profile.is_concrete());
        let Some(profile) = open().find(|&p| p > self.favoured).or_else(|| open().next()) else {
            return;
        };
        self.favoured = profile;
        while !budget.is_spent()
            && let Some(group) = self.line_up.order().next_for(profile)
            && self.line_up.is_open(group)
        {
            let needs = self.line_up.groups().kind(group).needs.clone();
            let spare = self.line_up.spare_mut();
            if needs.iter().any(|(profile, slots)| spare.own(profile, table.census()) < slots) {
                return;
            }
            self.take_turn(group, false, plan, books, table, &mut budget);
        }
    }

    /// Lets the slots of the `plan` be claimed. Only earmarks are promised from here on.
    pub(super) fn begin_claims(&mut self, plan: &[Planned], table: &Table) {
        for planned in plan {
            for part in 0..self.line_up.groups().kind(planned.group).needs.len() {
                let (profile, slots) = self.line_up.groups().kind(planned.group).needs.part(part);
                // The claim may find a slot of its own that has only just been released, and leave
                // the "any" slot that it was promised. No report tells of that one.
                if profile.is_concrete() && self.line_up.spare().overflows(profile) {
                    self.line_up.set_dry(ProfileId::ANY, false, table);
                }
                self.line_up.spare_mut().end_promise(profile, slots);
            }
        }
    }

    /// The profiles whose slots a claim for "unknown" must leave alone.
    #[inline]
    pub(super) fn barred(&self) -> &ProfileSet {
        self.line_up.spare().barred()
    }

    /// Takes note that the driver has claimed or removed a free slot of `class`.
    #[inline]
    pub(super) fn note_taken(&mut self, class: ClassId) {
        self.line_up.spare_mut().note_change(class, -1);
    }

    /// Takes note that so many free slots have expired.
    #[inline]
    pub(super) fn note_expired(&mut self, class: ClassId, count: usize) {
        self.line_up.spare_mut().note_change(class, -count.cast_signed());
    }

    /// Takes note that the driver has put back a slot that it had claimed.
    pub(super) fn note_put_back(&mut self, class: ClassId, table: &Table) {
        self.line_up.spare_mut().note_change(class, 1);
        self.line_up.reopen(class.own(), table);
    }

    /// Takes note that a claim has found no slot of `own`, or for "unknown" none at all.
    pub(super) fn note_none_left(&mut self, own: ProfileId) {
        self.line_up.spare_mut().note_none_left(own);
    }

    /// Takes out a request of the plan, to claim its slots.
    #[inline]
    pub(super) fn take_planned(&mut self, planned: Planned) -> (AccountId, R) {
        let entry = self.requests.remove(&planned.arrival).expect("the request is waiting");
        (entry.account, entry.request)
    }

    /// Puts a request of the plan back in its place, because its slots could not be claimed.
    pub(super) fn put_back(
        &mut self,
        Planned { arrival, group }: Planned,
        (account, request): (AccountId, R),
        books: &mut Books,
        table: &Table,
    ) {
        let kind = self.line_up.groups().kind(group).clone();
        books.take_back(account, &kind.needs, kind.is_indefinite);
        let queue = self.line_up.add(&kind, (account, arrival), books, table);
        kind.needs.profiles().for_each(|profile| self.line_up.reopen(profile, table));
        self.requests.insert(arrival, Box::new(Entry { account, queue, request }));
    }

    /// Opens the gates of the groups that the plan has emptied.
    pub(super) fn end_plan(&mut self, table: &Table) {
        self.planned.sort_unstable();
        self.planned.dedup();
        self.planned.drain(..).for_each(|group| self.line_up.remove_if_empty(group, table));
    }

    /// Why the earmarks cannot spare a free slot of `own`, if they cannot.
    #[inline]
    pub(super) fn need_for(&mut self, own: ProfileId, table: &Table) -> Option<Need> {
        let has_earmarks = !self.line_up.earmarks().is_empty();
        has_earmarks.then(|| self.line_up.spare_mut().need_for(own, table.census())).flatten()
    }

    /// The indefinite requests that too few slots exist for.
    pub(super) fn unavailable(&self, books: &Books) -> impl Iterator<Item = u64> {
        let groups = self.line_up.groups();
        let hopeless = groups.indefinite().filter(|&g| books.is_hopeless(&groups.kind(g).needs));
        hopeless.flat_map(|group| groups.arrivals(group))
    }

    /// # Panics
    ///
    /// If any record is not as a recount has it.
    pub(super) fn check(&self, books: &Books) {
        let queued = self.requests.values().filter(|entry| books.is_open(entry.account));
        assert_eq!(self.line_up.check(), queued.count(), "the requests in the queues");
    }

    #[inline]
    fn take_turn(
        &mut self,
        group: GroupId,
        is_in_order: bool,
        plan: &mut Vec<Planned>,
        books: &mut Books,
        table: &Table,
        budget: &mut Budget,
    ) {
        self.turns += 1;
        let Some(planned) = Turn::new(&mut self.line_up, books, table).take(group, is_in_order)
        else {
            return budget.charge(1);
        };
        budget.charge(self.line_up.groups().kind(planned.group).needs.total());
        if self.planned.last() != Some(&planned.group) {
            self.planned.push(planned.group);
        }
        plan.push(planned);
    }
}
