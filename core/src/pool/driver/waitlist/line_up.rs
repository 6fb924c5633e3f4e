//! Keeps each group where it belongs: on the shelf, or in the order with its gates closed.
//!
//! A group that needs several profiles waits its turn for one of them, the one in which it last
//! found others ahead of it. A group that is collecting waits for all that it still lacks.

use smallvec::SmallVec;

use super::arrivals::Arrivals;
use super::earmarks::{Earmarks, Promised};
use super::groups::{GroupId, Groups, Kind, RowId};
use super::order::{Listing, Order};
use super::shelf::Shelf;
use super::spare::Spare;
use crate::fit::{PerProfile, ProfileId};
use crate::pool::driver::books::{AccountId, Books, Ledger, LineId, Rank, Reader};
use crate::pool::driver::collections::IdMap;
use crate::pool::series::Run;
use crate::table::Table;

#[derive(Default)]
pub(super) struct LineUp {
    groups: Groups,
    order: Order,
    shelf: Shelf,
    earmarks: Earmarks,
    spare: Spare,
    /// The part of its needs for which a group waits its turn, unless that is the first.
    standing: IdMap<GroupId, usize>,
    /// How many groups that are not shelved need each profile, and how many there are.
    in_line: PerProfile<u32>,
    all_in_line: usize,
}

impl LineUp {
    #[inline]
    pub(super) fn groups(&self) -> &Groups {
        &self.groups
    }

    #[inline]
    pub(super) fn order(&self) -> &Order {
        &self.order
    }

    #[inline]
    pub(super) fn shelf(&self) -> &Shelf {
        &self.shelf
    }

    #[inline]
    pub(super) fn earmarks(&self) -> &Earmarks {
        &self.earmarks
    }

    #[inline]
    pub(super) fn spare(&self) -> &Spare {
        &self.spare
    }

    /// For counts and promises. What is dry goes through [`set_dry`](Self::set_dry).
    #[inline]
    pub(super) fn spare_mut(&mut self) -> &mut Spare {
        &mut self.spare
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.all_in_line == 0
    }

    /// Whether every gate is closed, so that every change to the free slots is reported.
    #[inline]
    pub(super) fn sees_all_slots(&self) -> bool {
        self.in_line.of(ProfileId::UNKNOWN) > 0
    }

    /// Whether the group waits for a profile that a spare slot may fit.
    #[inline]
    pub(super) fn is_open(&self, group: GroupId) -> bool {
        let listing = self.order.listing(group);
        listing.is_some_and(|listing| listing.profiles.iter().any(|&p| self.spare.is_open(p)))
    }

    /// Whether the open group has one row, which gets every turn while slots are spare for it.
    #[inline]
    pub(super) fn is_unrivalled(&self, group: GroupId) -> bool {
        self.groups.has_one_row(group)
            && self.earmarks.is_empty()
            && self.order.has_one_open(self.spare.dry())
    }

    #[inline]
    pub(super) fn standing(&self, group: GroupId) -> usize {
        self.standing.get(group).copied().unwrap_or(0)
    }

    /// Adds requests that the books count as waiting.
    #[inline]
    pub(super) fn add(
        &mut self,
        kind: &Kind,
        (account, run): (AccountId, Run),
        books: &Books,
        table: &Table,
    ) -> RowId {
        let group = self.groups.find(kind).unwrap_or_else(|| {
            let group = self.groups.add(kind);
            self.shelf.judge(group, &kind.needs, books.ledger());
            if !self.shelf.holds(group) {
                self.close_gates(group, table);
            }
            group
        });
        let (row, is_head) = self.groups.push(group, account, run, books);
        if is_head {
            self.relist(group, table);
        }
        row
    }

    /// Takes one request out of its row, or several from its head, and frees their earmarks. The
    /// group stays, with its gates as they are, until [`remove_if_empty`](Self::remove_if_empty).
    #[inline]
    pub(super) fn withdraw(&mut self, row: RowId, run: Run, books: &mut Books, table: &Table) {
        let (group, is_head) = (self.groups.group_of(row), self.groups.head(row) == run.first());
        if is_head && self.collects_for(row) {
            self.give_up(group, books.ledger_mut(), table);
        }
        self.groups.withdraw(row, run, books);
        if is_head {
            self.relist(group, table);
        }
    }

    /// Takes all of a client's requests of one group out of the order, and gives them.
    pub(super) fn withdraw_all(
        &mut self,
        row: RowId,
        ledger: &mut Ledger,
        table: &Table,
    ) -> Arrivals {
        let group = self.groups.group_of(row);
        if self.collects_for(row) {
            self.give_up(group, ledger, table);
        }
        let arrivals = self.groups.remove_row(row);
        self.relist(group, table);
        self.remove_if_empty(group, table);
        arrivals
    }

    #[inline]
    pub(super) fn remove_if_empty(&mut self, group: GroupId, table: &Table) {
        if self.groups.first(group, 0).is_none() {
            if !self.shelf.holds(group) {
                self.open_gates(group, table);
            }
            self.shelf.forget(group);
            self.standing.remove(group);
            self.groups.remove(group);
        }
    }

    /// Moves the line's rows to where the books now put them.
    #[inline]
    pub(super) fn rerank(&mut self, line: LineId, books: &Books, table: &Table) {
        for position in 0..self.groups.rows_of(line).len() {
            let row = self.groups.rows_of(line)[position];
            if self.groups.rerank(row, books) {
                self.relist(self.groups.group_of(row), table);
            }
        }
    }

    /// Shelves the group if it is hopeless, and otherwise has it in line.
    pub(super) fn judge(&mut self, group: GroupId, ledger: &mut Ledger, table: &Table) {
        let was_shelved = self.shelf.holds(group);
        self.shelf.judge(group, &self.groups.kind(group).needs, ledger);
        match (was_shelved, self.shelf.holds(group)) {
            (true, false) => self.close_gates(group, table),
            (false, true) => {
                self.give_up(group, ledger, table);
                self.open_gates(group, table);
            }
            _ => return,
        }
        self.relist(group, table);
    }

    /// Has the group wait its turn for another part of its needs.
    pub(super) fn stand_for(&mut self, group: GroupId, part: usize, table: &Table) {
        self.standing.insert(group, part);
        self.relist(group, table);
    }

    /// Keeps what has been promised to the request at the head of `row`, as its earmarks.
    pub(super) fn collect(&mut self, row: RowId, promised: Promised, table: &Table) {
        let group = self.groups.group_of(row);
        self.earmarks.set(group, row, promised);
        self.relist(group, table);
    }

    /// Ends the row's collection, if it has one, because that is complete. Its promises stand.
    #[inline]
    pub(super) fn complete(&mut self, row: RowId) {
        if self.collects_for(row) {
            self.earmarks.remove(self.groups.group_of(row));
        }
    }

    /// Frees the group's earmarks, if it has any.
    pub(super) fn give_up(&mut self, group: GroupId, ledger: &mut Ledger, table: &Table) {
        let Some(promised) = self.earmarks.remove(group) else { return };
        for (part, slots) in promised.into_iter().enumerate() {
            let (profile, _) = self.groups.kind(group).needs.part(part);
            self.spare.end_promise(profile, slots);
            self.reopen(profile, table);
            ledger.changes().unread(Reader::Overdue).insert(profile);
        }
        self.relist(group, table);
    }

    /// Has the slots that `requirement` fits counted again before they are taken to be dry.
    pub(super) fn reopen(&mut self, requirement: ProfileId, table: &Table) {
        for own in [requirement, ProfileId::ANY, ProfileId::UNKNOWN] {
            self.set_dry(own, false, table);
        }
    }

    #[inline]
    pub(super) fn set_dry(&mut self, own: ProfileId, is_dry: bool, table: &Table) {
        if self.spare.set_dry(own, is_dry, table.census()) {
            self.order.refresh(own, self.spare.dry());
        }
    }

    /// Recounts the gates, the order and the earmarks, and counts the requests.
    pub(super) fn check(&self) -> usize {
        let (mut in_line, mut promised) = (PerProfile::<u32>::default(), PerProfile::default());
        for group in self.groups.iter() {
            let needs = &self.groups.kind(group).needs;
            assert!(self.groups.first(group, 0).is_some(), "{group:?} is empty");
            assert_eq!(self.order.listing(group), self.listing(group).as_ref(), "{group:?}");
            if !self.shelf.holds(group) {
                needs.profiles().for_each(|profile| *in_line.get_mut(profile) += 1);
            }
            let earmarks = self.earmarks.get(group).into_iter().flat_map(|c| &c.promised);
            for ((profile, needed), &slots) in needs.iter().zip(earmarks) {
                assert!(slots <= needed && !self.shelf.holds(group), "{group:?} has too much");
                *promised.get_mut(profile) += slots;
            }
        }
        for (profile, &groups) in self.in_line.iter() {
            let kept = (groups, self.spare.promised(profile));
            assert_eq!(kept, (in_line.of(profile), promised.of(profile)), "{profile:?}");
        }
        let is_watched =
            |own| self.in_line.of(own) > 0 || (own == ProfileId::ANY && !self.is_empty());
        assert!(self.spare.dry().iter().all(is_watched), "a profile is dry behind an open gate");
        self.groups.check()
    }

    #[inline]
    fn collects_for(&self, row: RowId) -> bool {
        self.earmarks.get(self.groups.group_of(row)).is_some_and(|c| c.row == row)
    }

    #[inline]
    fn listing(&self, group: GroupId) -> Option<Listing> {
        let part = self.standing(group);
        let (rank, _) = self.groups.first(group, part).filter(|_| !self.shelf.holds(group))?;
        let Kind { is_hosts, needs, .. } = self.groups.kind(group);
        let Some(collection) = self.earmarks.get(group) else {
            let profiles = SmallVec::from_buf_and_len([needs.part(part).0; 4], 1);
            return Some(Listing { rank, is_hosts: *is_hosts, profiles });
        };
        let lacking = needs.iter().zip(&collection.promised).filter(|(part, has)| part.1 > **has);
        let rank = rank.min(Rank::collecting(collection.since));
        Some(Listing { rank, is_hosts: false, profiles: lacking.map(|(part, _)| part.0).collect() })
    }

    #[inline]
    fn relist(&mut self, group: GroupId, table: &Table) {
        let listing = self.listing(group);
        if listing.as_ref() == self.order.listing(group) {
            return;
        }
        // A request with precedence can take others' earmarks, so it needs a turn even if all is
        // dry.
        if let Some(listing) = listing.as_ref().filter(|l| l.rank.plain_arrival().is_none())
            && !self.earmarks.is_empty()
        {
            listing.profiles.iter().for_each(|&profile| self.reopen(profile, table));
        }
        self.order.set(group, listing, self.spare.dry());
    }

    fn close_gates(&mut self, group: GroupId, table: &Table) {
        let saw_all_slots = self.sees_all_slots();
        self.all_in_line += 1;
        for profile in self.groups.kind(group).needs.profiles() {
            let groups = self.in_line.get_mut(profile);
            *groups += 1;
            if *groups == 1 {
                table.gates.close(profile);
            }
        }
        if !saw_all_slots {
            self.spare.forget();
        }
    }

    fn open_gates(&mut self, group: GroupId, table: &Table) {
        self.all_in_line -= 1;
        for part in 0..self.groups.kind(group).needs.len() {
            let (profile, _) = self.groups.kind(group).needs.part(part);
            let groups = self.in_line.get_mut(profile);
            *groups -= 1;
            if *groups == 0 {
                table.gates.open(profile);
                self.set_dry(profile, false, table);
            }
        }
        if self.is_empty() {
            self.set_dry(ProfileId::ANY, false, table);
        }
    }
}
