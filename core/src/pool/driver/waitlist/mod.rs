//! The waiting requests, their order, their earmarks and their gates.
//!
//! `groups` sorts the requests by what they ask for. `line_up` keeps each group on the `shelf` or
//! in the `order`, and a `turn` promises it what is `spare`. That gives a plan of grants, by counts
//! alone, for the driver to carry out. `queued` adds what queues and limits call for.

mod arrivals;
mod earmarks;
mod groups;
mod line_up;
mod order;
mod overflow;
mod queued;
mod requests;
mod shelf;
mod spare;
mod turn;
mod wanted;

use std::collections::VecDeque;

use arrivals::Arrivals;
use groups::{GroupId, Kind, RowId};
use line_up::LineUp;
use overflow::Overflow;
use requests::{Entry, Requests};
pub(super) use turn::Planned;
use turn::Turn;

use super::books::{AccountId, Books, Head, LineId};
use super::budget::Budget;
use super::need::Need;
use crate::fit::{Needs, PerProfile, ProfileId, ProfileSet};
use crate::pool::series::Run;
use crate::table::{ClassId, Table};

/// How many shelved groups one new slot may look at before it falls free. The poll does the rest.
const LOOKS_PER_SLOT: usize = 4;

/// Requests of the plan that shared a record.
pub(super) struct Taken<R> {
    pub(super) planned: Planned,
    pub(super) account: AccountId,
    pub(super) request: R,
    /// Whether later ones of that record were left behind.
    pub(super) is_split_off: bool,
}

/// Requests are named by their number of arrival. Of each run of them that was added together it
/// keeps an `R` for the caller.
pub(super) struct Waitlist<R> {
    requests: Requests<R>,
    line_up: LineUp,
    /// The requests of clients that have closed, which have yet to be ended.
    abandoned: VecDeque<Arrivals>,
    /// The groups that the plan at hand has taken requests from.
    planned: Vec<GroupId>,
    overflow: Overflow,
    turns: u64,
    /// The profile that was last served out of turn.
    favoured: ProfileId,
    /// In a pool with a desk no request lines up. Then this has how many wait for each profile, whose
    /// gate is closed meanwhile.
    at_desk: Option<PerProfile<usize>>,
}

impl<R: Clone> Waitlist<R> {
    pub(super) fn new(has_desk: bool) -> Self {
        let (requests, line_up, abandoned, planned, overflow) = Default::default();
        Self {
            requests,
            line_up,
            abandoned,
            planned,
            overflow,
            turns: 0,
            favoured: ProfileId::UNKNOWN,
            at_desk: has_desk.then(PerProfile::default),
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.requests.len()
    }

    #[inline]
    pub(super) fn get(&self, arrival: u64) -> Option<(AccountId, &R)> {
        self.requests.get(arrival).map(|entry| (entry.account, &entry.request))
    }

    /// The requests that share a record with this one.
    pub(super) fn run_of(&self, arrival: u64) -> Option<Run> {
        self.requests.get(arrival).map(|entry| entry.run)
    }

    /// Gives the request a record of its own. `on_split` sees each record that this adds.
    #[inline]
    pub(super) fn isolate(&mut self, arrival: u64, mut on_split: impl FnMut(Run, &R)) {
        self.requests.isolate(arrival, |entry| on_split(entry.run, &entry.request));
    }

    /// The request has been isolated.
    pub(super) fn get_mut(&mut self, arrival: u64) -> Option<&mut R> {
        self.requests.get_mut(arrival).map(|entry| &mut entry.request)
    }

    pub(super) fn oldest(&self) -> Option<u64> {
        self.requests.iter().next().map(|entry| entry.run.first())
    }

    /// Oldest first.
    pub(super) fn iter(&self) -> impl Iterator<Item = (u64, AccountId, &R)> {
        self.requests.iter().flat_map(|entry| {
            entry.run.iter().map(|arrival| (arrival, entry.account, &entry.request))
        })
    }

    /// The free slots that requests are collecting.
    pub(super) fn earmarked(&self) -> usize {
        self.line_up.spare().all_promised()
    }

    /// Whether too few slots exist for some request for several.
    #[inline]
    pub(super) fn has_shelved(&self) -> bool {
        self.line_up.shelf().has_any()
    }

    /// How many turns there have been.
    pub(super) fn turns(&self) -> u64 {
        self.turns
    }

    /// Adds requests for at least one slot, counts them in the books, and takes over their gates.
    #[inline]
    pub(super) fn add(
        &mut self,
        (account, run): (AccountId, Run),
        (needs, is_indefinite): (Needs, bool),
        request: R,
        books: &mut Books,
        table: &Table,
    ) {
        books.add_requests(account, (&needs, run.len()), is_indefinite);
        if let Some(waiting) = &mut self.at_desk {
            for profile in needs.profiles() {
                if waiting.of(profile) > 0 {
                    table.gates.open(profile);
                }
                *waiting.get_mut(profile) += run.len();
            }
            return self.requests.insert(Entry { run, account, row: RowId::NONE, request });
        }
        let (is_hosts, queue) = (account == books.host(), books.queue_of(account));
        let kind = Kind { is_indefinite, is_hosts, queue, needs };
        let row = self.line_up.add(&kind, (account, run), books, table);
        self.follow_policy(books, table);
        kind.needs.profiles().for_each(|profile| table.gates.open(profile));
        self.requests.insert(Entry { run, account, row, request });
    }

    /// Takes out an isolated request that no plan has served. The caller takes it out of the books.
    pub(super) fn withdraw(
        &mut self,
        (arrival, needs): (u64, &Needs),
        books: &mut Books,
        table: &Table,
    ) -> Option<(AccountId, R)> {
        let Entry { run, account, row, request } = self.requests.remove(arrival)?;
        if let Some(waiting) = &mut self.at_desk {
            for profile in needs.profiles() {
                *waiting.get_mut(profile) -= 1;
                if waiting.of(profile) == 0 {
                    table.gates.open(profile);
                }
            }
        } else if books.is_open(account) {
            let group = self.line_up.groups().group_of(row);
            self.line_up.withdraw(row, run, books, table);
            self.line_up.remove_if_empty(group, table);
            self.follow_policy(books, table);
        }
        Some((account, request))
    }

    /// Takes the requests of a client that is about to close out of the order, all at once.
    pub(super) fn abandon(&mut self, account: AccountId, books: &mut Books, table: &Table) {
        for position in 0..books.lines_of(account).len() {
            let (_, line) = books.lines_of(account)[position];
            while let Some(&row) = self.line_up.groups().rows_of(line).last() {
                self.abandoned.push_back(self.line_up.withdraw_all(row, books.ledger_mut(), table));
            }
        }
        self.follow_policy(books, table);
    }

    /// Takes in what has become of the queues' holdings and limits. No plan is at hand.
    #[inline]
    pub(super) fn follow_policy(&mut self, books: &mut Books, table: &Table) {
        if books.has_policy() {
            queued::follow(&mut self.line_up, books, true, table);
            self.line_up.open_unwanted_gates(table);
        }
    }

    /// A request of a client that has closed. It may have ended since.
    pub(super) fn next_abandoned(&mut self) -> Option<u64> {
        let arrivals = self.abandoned.front_mut()?;
        let oldest = arrivals.head().take(1);
        arrivals.remove(oldest);
        self.abandoned.pop_front_if(|arrivals| arrivals.is_empty());
        Some(oldest.first())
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
    pub(super) fn review(&mut self, books: &mut Books, table: &Table, budget: &mut Budget) -> bool {
        while let Some(group) = self.line_up.shelf().next_due(books.ledger_mut())
            && budget.spend()
        {
            self.line_up.judge(group, books, table);
        }
        self.follow_policy(books, table);
        !budget.is_spent() || self.line_up.shelf().next_due(books.ledger_mut()).is_none()
    }

    /// Closes the gates of a request that a slot of `own`, about to fall free, makes enough slots or
    /// enough room for.
    #[inline]
    pub(super) fn expect_slot(&mut self, own: ProfileId, books: &mut Books, table: &Table) {
        if books.has_policy() || self.line_up.shelf().has_any() {
            self.look_ahead(own, books, table);
        }
    }

    #[inline(never)]
    fn look_ahead(&mut self, own: ProfileId, books: &mut Books, table: &Table) {
        if books.has_news_of_limits() {
            self.follow_policy(books, table);
        }
        for _ in 0..LOOKS_PER_SLOT {
            let Some(group) = self.line_up.shelf().within_reach(own, books.ledger()) else {
                return;
            };
            self.line_up.judge(group, books, table);
            self.follow_policy(books, table);
        }
    }

    /// Whether a poll could change anything here, given the profiles whose free slots have
    /// `changed`.
    pub(super) fn has_work(&self, changed: &ProfileSet, books: &mut Books) -> bool {
        self.has_open_group()
            || self.has_abandoned()
            || !(changed.is_empty() || self.line_up.is_empty())
            || self.line_up.shelf().next_due(books.ledger_mut()).is_some()
            || books.has_news()
            || self.line_up.has_stale()
    }

    /// Whether a spare slot may fit some request.
    #[inline]
    pub(super) fn has_open_group(&self) -> bool {
        !self.line_up.is_empty() && self.line_up.order().has_next(self.line_up.spare().dry())
    }

    /// Whether a spare slot may fit this request.
    pub(super) fn is_open(&self, arrival: u64, books: &Books) -> bool {
        let entry = self
            .requests
            .get(arrival)
            .filter(|entry| self.at_desk.is_none() && books.is_open(entry.account));
        entry.is_some_and(|entry| {
            let group = self.line_up.groups().group_of(entry.row);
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
            && let Some(group) =
                self.line_up.order().next(self.line_up.spare().dry(), books.limits())
        {
            let most = *budget.left();
            budget.charge(self.take_turns(group, (true, most), plan, books, table));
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
            && let Some(group) = self.line_up.order().next_for(profile, books.limits())
            && self.line_up.is_open(group)
        {
            let needs = self.line_up.groups().kind(group).needs.clone();
            let spare = self.line_up.spare_mut();
            let mut most = *budget.left();
            for (profile, slots) in needs.iter() {
                most = most.min(spare.own(profile, table.census()) / slots);
                if most == 0 {
                    return;
                }
            }
            budget.charge(self.take_turns(group, (false, most), plan, books, table));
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
                let spare = self.line_up.spare_mut();
                let before = spare.overflow(profile);
                spare.end_promise(profile, slots * planned.run.len());
                self.overflow.add(profile, before - spare.overflow(profile));
            }
        }
    }

    /// The profiles whose slots a claim for "unknown" must leave alone.
    #[inline]
    pub(super) fn barred(&self) -> &ProfileSet {
        self.line_up.spare().barred()
    }

    /// Whether a claim for `requirement` can take an "any" slot that the rest of the plan and the
    /// earmarks do not count on.
    pub(super) fn may_overflow(&mut self, requirement: ProfileId, table: &Table) -> bool {
        let planned = self.overflow.total();
        self.overflow.has(requirement)
            || self.line_up.spare_mut().has_any_beyond(planned, table.census())
    }

    /// Takes note that a claim for `requirement` has taken an "any" slot.
    #[inline]
    pub(super) fn note_overflow(&mut self, requirement: ProfileId) {
        self.overflow.note_claimed(requirement);
    }

    /// Takes note that the driver has claimed or removed so many free `slots` of `class`.
    #[inline]
    pub(super) fn note_taken(&mut self, class: ClassId, slots: usize) {
        self.line_up.spare_mut().note_change(class, -slots.cast_signed());
    }

    /// Takes note that the driver has put back a slot that it had claimed.
    pub(super) fn note_put_back(&mut self, class: ClassId, table: &Table) {
        self.line_up.spare_mut().note_change(class, 1);
        self.line_up.reopen(class.own(), table);
    }

    /// Takes note that a claim has left the slot of `own` that it was promised, for an "any" slot.
    pub(super) fn note_passed_over(&mut self, own: ProfileId, table: &Table) {
        self.line_up.reopen(own, table);
    }

    /// Takes note that a claim has found no slot of `own`, or for "unknown" none at all.
    pub(super) fn note_none_left(&mut self, own: ProfileId) {
        self.line_up.spare_mut().note_none_left(own);
    }

    /// Takes out the first of the `planned` requests, to claim their slots, and leaves the rest.
    #[inline]
    pub(super) fn take_planned(&mut self, planned: &mut Planned) -> Taken<R> {
        let (Entry { run, account, request, .. }, is_split_off) =
            self.requests.take_front(planned.run);
        Taken { planned: planned.take(run.len()), account, request, is_split_off }
    }

    /// Puts requests of the plan back in their place, because their slots could not be claimed.
    pub(super) fn put_back(
        &mut self,
        Taken { planned: Planned { run, group }, account, request, .. }: Taken<R>,
        books: &mut Books,
        table: &Table,
    ) {
        let kind = self.line_up.groups().kind(group).clone();
        books.take_back(account, (&kind.needs, run.len()), kind.is_indefinite);
        let row = self.line_up.add(&kind, (account, run), books, table);
        kind.needs.profiles().for_each(|profile| self.line_up.reopen(profile, table));
        self.requests.insert(Entry { run, account, row, request });
    }

    /// Opens the gates of the groups that the plan has emptied.
    pub(super) fn end_plan(&mut self, books: &mut Books, table: &Table) {
        self.overflow.clear();
        self.planned.sort_unstable();
        self.planned.dedup();
        self.planned.drain(..).for_each(|group| self.line_up.remove_if_empty(group, table));
        self.follow_policy(books, table);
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

    /// The line's oldest request.
    pub(super) fn head_of(&self, line: LineId) -> Option<Head> {
        let groups = self.line_up.groups();
        let &row = groups.rows_of(line).iter().min_by_key(|&&row| groups.head(row))?;
        let Kind { is_indefinite, needs, .. } = groups.kind(groups.group_of(row)).clone();
        Some(Head { needs, is_indefinite })
    }

    /// Each line that is collecting, with its profile and the slots that it has earmarked.
    pub(super) fn earmarks(&self) -> impl Iterator<Item = (LineId, ProfileId, usize)> {
        let groups = self.line_up.groups();
        self.line_up.earmarks().iter().flat_map(move |(group, collection)| {
            let parts = groups.kind(group).needs.profiles().zip(&collection.promised).enumerate();
            parts.map(move |(part, (profile, &slots))| {
                (groups.line_of(collection.row, part), profile, slots)
            })
        })
    }

    /// The first client in the order that wants slots which `needs` could use, and how many it wants.
    pub(super) fn first_rival(&self, needs: &Needs, books: &Books) -> Option<(AccountId, usize)> {
        let has_any_slots = books.ledger().tally().slots(ProfileId::ANY) > 0;
        let competes = |other| {
            let is_wide = |profile| has_any_slots || profile == ProfileId::UNKNOWN;
            is_wide(other) || needs.profiles().any(|own| own == other || is_wide(own))
        };
        let (groups, group) =
            (self.line_up.groups(), self.line_up.order().first_of_clients(competes)?);
        let (_, row) = groups.first(group, self.line_up.standing(group))?;
        Some((groups.account_of(row), groups.kind(group).needs.total()))
    }

    /// What each kind of request needs, with the requests of that kind.
    pub(super) fn kinds(&self) -> impl Iterator<Item = (&Needs, impl Iterator<Item = u64>)> {
        let groups = self.line_up.groups();
        groups.iter().map(|group| (&groups.kind(group).needs, groups.arrivals(group)))
    }

    /// # Panics
    ///
    /// If any record is not as a recount has it.
    pub(super) fn check(&self, books: &Books) {
        assert_eq!(self.iter().count(), self.len(), "the requests in the records");
        let queued =
            self.iter().filter(|&(_, account, _)| self.at_desk.is_none() && books.is_open(account));
        assert_eq!(self.line_up.check(books.limits()), queued.count(), "the requests in the rows");
    }

    /// Gives `group` a turn, or up to `most` if they would follow each other. Says what they cost.
    #[inline]
    fn take_turns(
        &mut self,
        group: GroupId,
        (is_in_order, most): (bool, usize),
        plan: &mut Vec<Planned>,
        books: &mut Books,
        table: &Table,
    ) -> usize {
        let turn = Turn::new(&mut self.line_up, books, table);
        let planned = turn.take(group, is_in_order, most);
        if books.has_policy() {
            queued::follow(&mut self.line_up, books, planned.is_some(), table);
        }
        let Some(planned) = planned else {
            self.turns += 1;
            return 1;
        };
        self.turns += planned.run.len() as u64;
        if self.planned.last() != Some(&planned.group) {
            self.planned.push(planned.group);
        }
        plan.push(planned);
        self.line_up.groups().kind(planned.group).needs.total() * planned.run.len()
    }
}
