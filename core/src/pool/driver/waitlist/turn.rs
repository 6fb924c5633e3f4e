//! One group's turn at the spare slots.
//!
//! A request that they cover is planned for. One that they do not cover *earmarks* what there is,
//! and what it lacks is dry from then on, so nobody behind it gets a turn.
//!
//! Requests for one slot whose turns would follow each other take them in one step.

use smallvec::smallvec;

use super::earmarks::Promised;
use super::groups::{GroupId, RowId};
use super::line_up::LineUp;
use super::queued;
use crate::fit::ProfileId;
use crate::pool::driver::books::{AccountId, Books, LineId};
use crate::pool::series::Run;
use crate::table::Table;

/// So few lines of one client are quicker to go through than the profiles that are not dry.
const FEW_LINES: usize = 8;

/// Requests whose slots are all promised. They have left their row, and count as granted.
#[derive(Clone, Copy, Debug)]
pub(in crate::pool::driver) struct Planned {
    pub(in crate::pool::driver) run: Run,
    pub(super) group: GroupId,
}

impl Planned {
    /// Takes off the first `len` requests.
    #[inline]
    pub(in crate::pool::driver) fn take(&mut self, len: usize) -> Self {
        Self { run: self.run.take(len), group: self.group }
    }
}

pub(super) struct Turn<'a> {
    line_up: &'a mut LineUp,
    books: &'a mut Books,
    table: &'a Table,
}

impl<'a> Turn<'a> {
    #[inline]
    pub(super) fn new(line_up: &'a mut LineUp, books: &'a mut Books, table: &'a Table) -> Self {
        Self { line_up, books, table }
    }

    /// Gives `group` its turn. Unless a request is planned for, the group that had the turn is not
    /// open any more. `is_in_order` says that no open group comes before it. No more than
    /// `most` requests are planned for.
    #[inline]
    pub(super) fn take(
        mut self,
        group: GroupId,
        is_in_order: bool,
        most: usize,
    ) -> Option<Planned> {
        if self.books.has_policy() && !self.line_up.earmarks().is_empty() {
            let group = queued::first_of(group, self.line_up, self.books.limits());
            let row = self.whose_turn(group);
            return self.attempt(row, true);
        }
        let mut row = self.whose_turn(group);
        if self.line_up.is_unrivalled(group) && !self.line_up.groups().kind(group).needs.is_bulk() {
            return self.attempt_run(group, row, most);
        }
        let listing = self.line_up.order().listing(group).expect("the group is in the order");
        // One that may take others' earmarks must not pass its turn on, or two could wait for each
        // other.
        if listing.rank.is_urgent() && !self.line_up.earmarks().is_empty() {
            return self.attempt(row, true);
        }
        // The host's requests are ranked by arrival anyway.
        let is_oldest = is_in_order && listing.is_hosts;
        while !is_oldest && let Some(older) = self.older_rival(row) {
            let group = self.line_up.groups().group_of(older);
            if self.line_up.earmarks().get(group).is_some() {
                let row = self.whose_turn(group);
                return self.attempt(row, true);
            }
            row = older;
        }
        self.attempt(row, false)
    }

    /// Frees earmarks, the latest first, until the free slots cover the rest.
    pub(super) fn mend_earmarks(self) {
        while let Some(short) = self.line_up.spare_mut().overpromised(self.table.census()) {
            let spare = self.line_up.spare();
            let counts_on_it = |profile| short == ProfileId::UNKNOWN || spare.overflows(profile);
            let Some(group) = self.latest_collection(|_| true, counts_on_it) else { return };
            self.line_up.give_up(group, self.books.ledger_mut(), self.table);
        }
    }

    /// The row that is collecting, unless one with precedence or below its minimum has got ahead of it.
    #[inline]
    fn whose_turn(&mut self, group: GroupId) -> RowId {
        let first = self.line_up.groups().first(group, self.line_up.standing(group));
        let (rank, first) = first.expect("a group in the order has a row");
        let rank_of = |row| self.line_up.groups().rank(row, self.line_up.standing(group));
        match self
            .line_up
            .earmarks()
            .get(group)
            .map(|collection| (collection.row, collection.since))
        {
            Some((row, since)) if rank_of(row).collecting(since) <= rank => return row,
            Some(_) => self.line_up.give_up(group, self.books.ledger_mut(), self.table),
            None => {}
        }
        first
    }

    /// The same client's oldest request that could use the slots which this one would take.
    #[inline]
    fn older_rival(&mut self, row: RowId) -> Option<RowId> {
        let account = self.line_up.groups().account_of(row);
        match self.books.lines_of(account) {
            [(_, line)] if self.line_up.groups().rows_of(*line).len() == 1 => None,
            _ => self.oldest_rival(row, account),
        }
    }

    fn oldest_rival(&mut self, row: RowId, account: AccountId) -> Option<RowId> {
        let needs = self.line_up.groups().kind(self.line_up.groups().group_of(row)).needs.clone();
        let (census, spare) = (self.table.census(), self.line_up.spare_mut());
        let has_any = !spare.dry().contains(ProfileId::ANY);
        let takes_shared_slots = needs.iter().any(|(profile, slots)| {
            profile == ProfileId::UNKNOWN || (has_any && spare.own(profile, census) < slots)
        });
        let (line_up, lines) = (&*self.line_up, self.books.lines_of(account));
        let groups = line_up.groups();
        let oldest = |lines: &mut dyn Iterator<Item = LineId>| {
            let rows = lines.flat_map(|line| groups.rows_of(line)).copied();
            let older = rows.filter(|&other| groups.head(other) < groups.head(row));
            older
                .filter(|&other| line_up.is_open(groups.group_of(other)) && self.has_room(other))
                .min_by_key(|&q| groups.head(q))
        };
        let line = |profile| self.books.line(account, profile);
        if !takes_shared_slots {
            oldest(&mut needs.profiles().chain([ProfileId::UNKNOWN]).filter_map(line))
        } else if lines.len() > FEW_LINES && !self.may_have_any_slots() {
            oldest(&mut line_up.order().open().iter().filter_map(line))
        } else {
            oldest(&mut lines.iter().map(|&(_, line)| line))
        }
    }

    #[inline]
    fn has_room(&self, row: RowId) -> bool {
        !self.books.has_policy() || queued::has_room(row, self.line_up, self.books.limits())
    }

    fn may_have_any_slots(&self) -> bool {
        !self.line_up.spare().dry().contains(ProfileId::ANY)
            && self.books.ledger().tally().slots(ProfileId::ANY) > 0
    }

    /// For the requests at the head of `row`, which are for one slot each and have no rival.
    #[inline]
    fn attempt_run(&mut self, group: GroupId, row: RowId, most: usize) -> Option<Planned> {
        let (profile, _) = self.line_up.groups().kind(group).needs.part(0);
        let mut wanted = most.min(self.line_up.groups().head_run(row).len());
        if self.books.has_policy() {
            wanted = wanted.min(self.books.limits().room(self.line_up.groups().account_of(row)));
        }
        match self.line_up.spare_mut().promise(profile, wanted, self.table.census()) {
            0 => {
                self.wait(group, row, smallvec![0]);
                None
            }
            requests => Some(self.plan(row, requests)),
        }
    }

    /// With `has_precedence`, the client's older requests have not been considered yet.
    #[inline]
    fn attempt(&mut self, row: RowId, has_precedence: bool) -> Option<Planned> {
        let group = self.line_up.groups().group_of(row);
        let parts = self.line_up.groups().kind(group).needs.len();
        let earmarked = self.line_up.earmarks().get(group).map(|c| c.promised.clone());
        if earmarked.is_none() && parts > 1 && self.steps_behind_others(group, row) {
            return None;
        }
        let mut must_yield = has_precedence;
        let mut promised = earmarked.unwrap_or_else(|| smallvec![0; parts]);
        while !self.top_up(group, &mut promised) {
            let Some(victim) = self.victim(group, row, &promised) else {
                self.wait(group, row, promised);
                return None;
            };
            self.line_up.give_up(victim, self.books.ledger_mut(), self.table);
            must_yield = true;
        }
        let row = if must_yield { self.yield_to_older(row, promised)? } else { row };
        Some(self.plan(row, 1))
    }

    /// If the slots that are promised to this request are all that an older one of its client
    /// lacks, they pass to that one. Gives the row that has them, unless a slot has just been
    /// taken.
    fn yield_to_older(&mut self, row: RowId, promised: Promised) -> Option<RowId> {
        let groups = self.line_up.groups();
        let (group, lines) = (groups.group_of(row), self.books.lines_of(groups.account_of(row)));
        let rows = lines.iter().flat_map(|&(_, line)| groups.rows_of(line)).copied();
        let is_older = |&other: &RowId| groups.head(other) < groups.head(row);
        let in_line = |&other: &RowId| {
            !self.line_up.shelf().holds(groups.group_of(other)) && self.has_room(other)
        };
        let mut older = Vec::from_iter(rows.filter(is_older).filter(in_line));
        if older.is_empty() {
            return Some(row);
        }
        older.sort_unstable_by_key(|&other| groups.head(other));
        self.line_up.collect(row, promised);
        self.line_up.give_up(group, self.books.ledger_mut(), self.table);
        older.into_iter().chain([row]).find(|&other| self.promise_all(other))
    }

    /// Promises the request all that it lacks, and says so, or else nothing.
    fn promise_all(&mut self, row: RowId) -> bool {
        let group = self.line_up.groups().group_of(row);
        let needs = self.line_up.groups().kind(group).needs.clone();
        let own = self.line_up.earmarks().get(group).filter(|collection| collection.row == row);
        let before = own.map_or_else(|| smallvec![0; needs.len()], |own| own.promised.clone());
        let mut promised = before.clone();
        let is_complete = self.top_up(group, &mut promised);
        if !is_complete {
            for ((profile, has), had) in needs.profiles().zip(promised).zip(before) {
                self.line_up.spare_mut().end_promise(profile, has - had);
            }
        }
        is_complete
    }

    /// Has the group wait for a dry profile in which others come first, if there is one. It must
    /// not earmark the other profiles' slots while it cannot even collect that one.
    fn steps_behind_others(&mut self, group: GroupId, row: RowId) -> bool {
        let (line_up, groups) = (&*self.line_up, self.line_up.groups());
        let kind = groups.kind(group);
        let behind = kind.needs.profiles().enumerate().position(|(part, profile)| {
            let own = (group, profile, groups.rank(row, part));
            !line_up.spare().is_open(profile)
                && queued::standings(own, line_up, self.books.limits()).any(|(queue, rank, own)| {
                    line_up.order().has_one_before((queue, profile), (rank, own), kind.is_hosts)
                })
        });
        behind.inspect(|&part| self.line_up.stand_for(group, part, self.table)).is_some()
    }

    /// Promises what is spare of what the request lacks, and says whether that is all.
    #[inline]
    fn top_up(&mut self, group: GroupId, promised: &mut Promised) -> bool {
        let mut is_complete = true;
        for (part, has) in promised.iter_mut().enumerate() {
            let (profile, needed) = self.line_up.groups().kind(group).needs.part(part);
            if *has < needed {
                *has +=
                    self.line_up.spare_mut().promise(profile, needed - *has, self.table.census());
            }
            is_complete &= *has == needed;
        }
        is_complete
    }

    /// A group that comes after this request, and has earmarked slots that it lacks.
    fn victim(&self, group: GroupId, row: RowId, promised: &Promised) -> Option<GroupId> {
        let (line_up, spare) = (&*self.line_up, self.line_up.spare());
        let rank = line_up.groups().rank(row, line_up.standing(group));
        let rank = line_up.earmarks().get(group).map_or(rank, |own| rank.collecting(own.since));
        if line_up.earmarks().is_empty() || !(rank.is_urgent() || self.books.has_policy()) {
            return None;
        }
        let comes_after = |profile, other| {
            other != group
                && queued::goes_before((group, profile, rank), other, line_up, self.books.limits())
        };
        let parts = line_up.groups().kind(group).needs.iter().zip(promised);
        let mut lacking = parts
            .filter(|&((profile, needed), &has)| has < needed && spare.has_more_than(profile, has));
        lacking.find_map(|((profile, _), _)| {
            self.latest_collection(
                |other| comes_after(profile, other),
                |other| spare.competes(profile, other),
            )
        })
    }

    fn latest_collection(
        &self,
        is_eligible: impl Fn(GroupId) -> bool,
        is_wanted: impl Fn(ProfileId) -> bool,
    ) -> Option<GroupId> {
        let found = self.line_up.earmarks().iter().find(|&(group, collection)| {
            let mut parts =
                self.line_up.groups().kind(group).needs.profiles().zip(&collection.promised);
            is_eligible(group) && parts.any(|(profile, &slots)| slots > 0 && is_wanted(profile))
        });
        found.map(|(group, _)| group)
    }

    fn wait(&mut self, group: GroupId, row: RowId, promised: Promised) {
        if promised.iter().any(|&slots| slots > 0) {
            self.line_up.collect(row, promised.clone());
        }
        for (part, has) in promised.into_iter().enumerate() {
            let (profile, needed) = self.line_up.groups().kind(group).needs.part(part);
            if has < needed {
                let lacking = self.line_up.spare_mut().lacking(profile, self.table.census());
                lacking.into_iter().for_each(|own| self.line_up.set_dry(own, true, self.table));
            }
        }
    }

    #[inline]
    fn plan(&mut self, row: RowId, requests: usize) -> Planned {
        let groups = self.line_up.groups();
        let group = groups.group_of(row);
        let (account, run, kind) =
            (groups.account_of(row), groups.head_run(row).take(requests), groups.kind(group));
        self.books.grant(account, (&kind.needs, requests), kind.is_indefinite);
        self.line_up.complete(row);
        self.line_up.withdraw(row, run, self.books, self.table);
        // The client's other rows for these profiles fall back too.
        for part in 0..self.line_up.groups().kind(group).needs.len() {
            let (profile, _) = self.line_up.groups().kind(group).needs.part(part);
            let line = self.books.line(account, profile).expect("it has just been granted");
            if self.line_up.groups().rows_of(line) != [row] {
                self.line_up.rerank(line, self.books, self.table);
            }
        }
        Planned { run, group }
    }
}
